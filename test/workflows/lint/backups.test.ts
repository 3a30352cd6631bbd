import { expect, test } from 'vitest';
import { buildHookJob } from '../../support/hooks.ts';
import { serializeManifests } from '../../support/manifests.ts';
import { buildConfigMap, lintFiles, summarizeProblems } from './support.ts';

test.each([
  ['volumeSnapshotClass: csi\n  keep: 3', []],
  ['volumeSnapshotClass: csi\n  keep: 0', ['error InvalidFile apps/db.yaml:4']],
  ['volumeSnapshotClass: csi\n  kep: 3', ['error InvalidFile apps/db.yaml:4']],
  ['volumeSnapshotClass: Not Valid', ['error InvalidFile apps/db.yaml:3']],
  ['keep: 3', ['error InvalidFile apps/db.yaml:2']],
])('the backup key %j has the problems %j', async (yaml, expected) => {
  const files = {
    'packages/db/1.0.0/all.yaml': buildConfigMap('db', 'a: b'),
    'apps/db.yaml': `version: 1.0.0\nbackup:\n  ${yaml}\n`,
  };
  expect(summarizeProblems(await lintFiles(files))).toEqual(expected);
});

test('a misspelt backup event is reported with its correction', async () => {
  const manifest = serializeManifests(buildHookJob('dump', 'backups', 'dump'));
  const { problems } = await lintFiles({ 'packages/db/1.0.0/all.yaml': manifest, 'apps/db.yaml': 'version: 1.0.0' });
  expect(problems).toMatchObject([
    { at: { file: 'packages/db/1.0.0/all.yaml', line: 1 }, fix: 'Did you mean "backup"?' },
  ]);
});
