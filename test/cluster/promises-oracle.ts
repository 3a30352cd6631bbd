import { expect } from 'vitest';
import type { CompletedWrite } from '../support/api-proxy.ts';
import { FAIL_ANNOTATIONS, getImage } from '../support/hooks.ts';
import { getMinor } from './promises-scenario.ts';

/** The rollouts and migrations of an app that the API server accepted, in order. */
export function listOperations(writes: readonly CompletedWrite[], app: string) {
  return writes.flatMap(({ method, path, body, status }) => {
    const rollout = path.endsWith(`/deployments/${app}`) && method === 'PATCH' && status < 300;
    const migration = path.endsWith(`/jobs/${app}-migrate`) && status === 201;
    if (!rollout && !migration) return [];
    const version = getImage(JSON.parse(body)).split(':')[1];
    return [{ version, migration, fails: body.includes(Object.keys(FAIL_ANNOTATIONS)[0]) }];
  });
}

export function expectNoSkip(writes: readonly CompletedWrite[], app: string): void {
  const operations = listOperations(writes, app);
  const labels = operations.map(({ version, migration, fails }) => `${migration ? (fails ? '!' : '+') : ''}${version}`);
  const context = `${app} (+ is a migration, ! one that fails): ${labels.join(' ')}`;
  // Every minor up to `migrated` has run its migration, and has not been downgraded from since.
  let [currentMinor, migrated] = [0, 0];
  for (const { version, migration, fails } of operations) {
    const minor = getMinor(version);
    expect(Math.abs(minor - currentMinor), context).toBeLessThanOrEqual(migration ? 0 : 1);
    expect(minor, context).toBeLessThanOrEqual(migrated + 1);
    currentMinor = minor;
    migrated = migration && !fails ? minor : Math.min(migrated, minor);
  }
}
