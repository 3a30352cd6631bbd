import { join } from 'node:path';
import type { AppStatus } from '../../src/api/status.ts';
import { openRepository } from '../../src/clients/git/index.ts';
import { StatusBranch } from '../../src/reporting/status-branch/index.ts';
import type { TestRepo } from './git.ts';

export function buildSyncedStatus(app: string, overrides: Partial<AppStatus> = {}): AppStatus {
  const versions = { installed: '1.0.0', target: '1.0.0', remaining: [] };
  return { app, phase: 'Synced', ...versions, commit: 'old', message: '1.0.0 is healthy.', steps: [], ...overrides };
}

/** A step that took 90 seconds, in the hour of its version's minor. */
export function buildStepStatus(version: string, from: string | undefined, commit: string) {
  const hour = `2025-01-01T0${version.split('.')[1]}`;
  return { from, version, commit, started: `${hour}:00:00.000Z`, finished: `${hour}:01:30.000Z` };
}

/** Writes to the status branch as a cluster's Rungs would. A name alone removes that app. */
export async function pushStatuses(repo: TestRepo, cluster: string, statuses: readonly (AppStatus | string)[]) {
  const repository = await openRepository({
    url: repo.url,
    env: process.env,
    cacheDirectory: join(repo.root, 'writer-cache'),
  });
  const branch = new StatusBranch(repository, { branch: 'rungs-status', cluster, onError: () => undefined });
  for (const status of statuses) {
    if (typeof status === 'string') branch.remove(status);
    else branch.set(status);
  }
  await branch.flush();
  await branch.close();
  await repository.close();
}
