import { readdir, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { createTestEnvironment } from '../support/environment.ts';

/** Takes minutes, so it runs only when asked: `ENDURANCE_COMMITS=1000 npx vitest run endurance`. */
const COMMITS = Number(process.env.ENDURANCE_COMMITS ?? 0);
const SAMPLES = 10;
const APPS = 10;
/** Two branches of at most 64 packs with their indexes, and a few small files each. */
const MAX_CACHE_FILES = 2 * (64 * 2 + 8);
const PROBE = `
  require('node:v8').setFlagsFromString('--expose-gc');
  const collect = require('node:vm').runInNewContext('gc');
  process.on('SIGUSR2', () => {
    collect();
    console.log(JSON.stringify(process.memoryUsage()));
  });`;

/** Retries, because the controller can delete a subdirectory while it is being listed. */
function listEntries(directory) {
  return vi.waitFor(() => readdir(directory, { recursive: true }), { timeout: 90_000 });
}

async function getDirectorySize(directory) {
  const names = await listEntries(directory);
  const files = await Promise.all(names.map((name) => stat(join(directory, name)).catch(() => undefined)));
  return files.reduce((sum, file) => sum + (file?.isFile() ? file.size : 0), 0);
}

test.skipIf(COMMITS === 0)(
  'memory and git cache size stay bounded over many commits',
  { timeout: 3_600_000 },
  async () => {
    const env = await createTestEnvironment();
    const [probe, cache] = [join(env.repo.root, 'probe.cjs'), join(env.repo.root, 'cache')];
    await writeFile(probe, PROBE);
    env.processEnv.NODE_OPTIONS = `--require ${probe}`;
    const buildAppFileAt = (commit) => env.buildAppFile(`app-${commit % APPS}`, `1.0.${commit}`, 'package: web');
    await env.repo.commit({
      'packages/web/package.yaml': 'source: {any: true}',
      'packages/web/templates/all.yaml': `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: \${{ app.name }}\ndata:\n  version: v\${{ version }}\n`,
      ...buildAppFileAt(0),
    });
    const running = env.startCli([
      'run',
      '--repo',
      env.repo.url,
      '--interval',
      '50ms',
      '--listen',
      '127.0.0.1:0',
      '--cache-dir',
      cache,
    ]);

    const samples = [];
    for (let commit = 1; commit <= COMMITS; commit++) {
      await env.repo.commit(buildAppFileAt(commit));
      const getAppliedVersion = async () => (await env.kube.get('ConfigMap', `app-${commit % APPS}`))?.data.version;
      await expect.poll(getAppliedVersion, { interval: 30 }).toBe(`v1.0.${commit}`);
      if (commit % Math.ceil(COMMITS / SAMPLES) !== 0) continue;
      running.stdout = '';
      running.child.kill('SIGUSR2');
      await expect.poll(() => running.stdout).toContain('\n');
      const { heapUsed, external, rss } = JSON.parse(running.stdout);
      const toMebibytes = (bytes) => Math.round((bytes / 2 ** 20) * 100) / 100;
      samples.push({
        commit,
        retained: toMebibytes(heapUsed + external),
        rss: toMebibytes(rss),
        cache: toMebibytes(await getDirectorySize(cache)),
        cacheFiles: (await listEntries(join(cache, 'git'))).length,
      });
    }
    console.info(samples.map((sample) => JSON.stringify(sample)).join('\n'));
    // The first half includes warming up, and at least one whole cycle of the git store.
    const getPeak = (half, key) => Math.max(...half.map((sample) => sample[key]));
    const [early, late] = [samples.slice(0, SAMPLES / 2), samples.slice(SAMPLES / 2)];
    expect(getPeak(late, 'retained')).toBeLessThan(getPeak(early, 'retained') * 1.15);
    // Status commits are batched by time, so the length of that branch's cycle in commits depends on the machine.
    expect(getPeak(samples, 'cacheFiles')).toBeLessThanOrEqual(MAX_CACHE_FILES);
    expect(getPeak(samples, 'cache')).toBeLessThan(1);
  },
);
