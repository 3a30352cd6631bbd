import { expect, onTestFinished, test } from 'vitest';
import { openWorkingTree } from '../../src/clients/git/index.ts';
import { createServices } from '../../src/manager/index.ts';
import { loadVersion, resolveAppTarget } from '../../src/planner/index.ts';
import { findBumps } from '../../src/workflows/bump/bump.ts';
import { serveFiles } from '../support/file-server.ts';
import { buildSettings, createDirectory } from '../workflows/lint/support.ts';

test('bump reads appVersion and release dates from a Helm index, and groups the apps of a lockstep', async () => {
  const releases = [
    ['1.0.0', '5.0.0', '2020-01-01T00:00:00.123456789Z'],
    ['9.0.0', 'v5.1.0', '2020-02-01T00:00:00Z'],
    ['9.1.0', '5.2.0', new Date().toISOString()],
  ].map(([version, appVersion, created]) => ({ version, appVersion, created, urls: ['web.tgz'] }));
  const server = await serveFiles({ '/index.yaml': JSON.stringify({ entries: { web: releases } }) });
  onTestFinished(() => server.stop());
  const rules = 'upgrade: {rulesOn: appVersion, minAge: 3d, lockstep: [one, two]}';
  const pkg = `source: {helm: {repo: "${server.url}", chart: web}}\n${rules}`;
  const dir = await createDirectory({
    'packages/one/package.yaml': pkg,
    'packages/two/package.yaml': pkg,
    'apps/one.yaml': 'version: 1.0.0',
    'apps/two.yaml': 'version: 1.0.0',
  });
  const { bumps, notes } = await findBumps(
    dir,
    openWorkingTree(dir),
    { limit: { within: 'major' } },
    buildSettings(dir),
  );
  expect(bumps.map(({ to }) => to)).toEqual(['9.0.0', '9.0.0']);
  expect(bumps[0].groupKey).toBe(bumps[1].groupKey);
  expect(notes[0]).toContain('9.1.0 is newer than upgrade.minAge allows');
});

test("a package's patches apply by the appVersion in Chart.yaml", async () => {
  const dir = await createDirectory({
    'packages/web/package.yaml':
      'upgrade: {rulesOn: appVersion}\nversions: {"5.10": {patches: [{target: Job/a, remove: true}]}, "1": {patches: [{target: Job/b, remove: true}]}}',
    'packages/web/1.0.0/Chart.yaml': 'apiVersion: v2\nname: web\nversion: 1.0.0\nappVersion: 5.10',
    'apps/web.yaml': 'version: "1"',
  });
  const [context, tree] = [createServices(buildSettings(dir)), openWorkingTree(dir)];
  const resolved = await resolveAppTarget(context, tree, (await context.reader.readApps(tree, 'apps')).apps[0]);
  const { packageVersion } = await loadVersion(context, resolved, '1.0.0');
  expect(packageVersion.patches).toHaveLength(1);
  expect(JSON.stringify(packageVersion.patches)).toContain('Job/a');
});
