import { expect, test } from 'vitest';
import { buildHookJob } from '../../support/hooks.ts';
import { buildPackage } from '../../support/manifests.ts';
import { lintFiles, summarizeProblems } from './support.ts';

const PACKAGE = buildPackage('web', {
  '1.0.0': [buildHookJob('seed', 'post-install', 'seed')],
  '1.1.0': [buildHookJob('warm', 'pre-upgrade', 'warm')],
});

test('a reversibleHooks entry that names no upgrade hook is an error at its line', async () => {
  const entries = ['Job/warm', 'warm', 'Job/wram', 'Job/seed'].map((entry) => `  - ${entry}\n`).join('');
  const report = await lintFiles({ ...PACKAGE, 'packages/web/package.yaml': `reversibleHooks:\n${entries}` });
  expect(summarizeProblems(report)).toEqual(
    [4, 5].map((line) => `error InvalidPackage packages/web/package.yaml:${line}`),
  );
  expect(report.problems[0].fix).toContain('Job/warm');
});

test('an unknown onFailure value is an error at its line', async () => {
  const report = await lintFiles({ ...PACKAGE, 'apps/web.yaml': 'version: 1.1.0\nonFailure: revert' });
  expect(summarizeProblems(report)).toEqual(['error InvalidFile apps/web.yaml:2']);
});
