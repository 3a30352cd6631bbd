import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { createMemoryTree } from '../../src/clients/git/index.ts';
import { requireProgram } from '../support/programs.ts';
import { hasRegistry, startRegistry } from '../support/registry.ts';
import { catchProblem, createPackage, openPackageSource, readText, startSources } from './fixtures.ts';

/** A closed port, so that cosign can reach no public service. Go never proxies loopback requests. */
const CLOSED_PROXY = 'http://127.0.0.1:1';
const OFFLINE_FLAGS = ['--yes', '--tlog-upload=false', '--use-signing-config=false', '--allow-http-registry'];

describe.skipIf(!hasRegistry)('a chart source with verify', () => {
  let cosign: string;
  beforeAll(async () => {
    cosign = await requireProgram('cosign');
  });

  it.each([true, false])('accepts only what its key has signed (bundle format: %s)', async (isBundle) => {
    const registry = await startRegistry();
    onTestFinished(() => registry.remove());
    const cwd = registry.directory;
    const env = { HOME: cwd, COSIGN_PASSWORD: '', HTTPS_PROXY: CLOSED_PROXY, HTTP_PROXY: CLOSED_PROXY };
    const runCosign = (...args) => promisify(execFile)(cosign, args, { cwd, env });
    for (const [version, key] of [['1.0.0', 'ours'], ['1.1.0', 'theirs'], ['1.2.0']]) {
      await registry.publish('web', version);
      if (key === undefined) continue;
      await runCosign('generate-key-pair', `--output-key-prefix=${key}`);
      const chart = `${registry.host}/charts/web:${version}`;
      await runCosign('sign', `--key=${key}.key`, `--new-bundle-format=${isBundle}`, ...OFFLINE_FLAGS, chart);
    }
    const sources = startSources();
    const source = { kind: 'helm', repo: registry.url, chart: 'web' } as const;
    await openPackageSource(source, sources).loadRelease('1.2.0');
    const tree = createMemoryTree(new Map([['packages/web/cosign.pub', readFileSync(join(cwd, 'ours.pub'))]]));
    const openVerified = (publicKeyFile) =>
      sources.getPackageSource(tree, createPackage({ ...source, verify: { publicKeyFile } }));
    const getMessage = async (version, file = 'cosign.pub') =>
      (await catchProblem(openVerified(file).loadRelease(version)))?.message;

    expect(await readText(await openVerified('cosign.pub').loadRelease('1.0.0'), 'Chart.yaml')).toContain('1.0.0');
    expect(await getMessage('1.1.0')).toContain('web:1.1.0 has no valid signature');
    expect(await getMessage('1.2.0')).toContain('web:1.2.0 is not signed');
    expect(await getMessage('1.0.0', 'missing.pub')).toBe('packages/web/missing.pub does not exist.');
    await registry.publish('web', '1.0.0', { 'values.yaml': 'tampered: true' });
    expect(await getMessage('1.0.0')).toContain('web:1.0.0 is not signed');
  });
});
