import { mkdir, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { LocalGit, openWorkingTree } from '../../../src/clients/git/index.ts';
import { Renderer } from '../../../src/render/index.ts';
import { withClusterPlanners } from '../../../src/workflows/plan/index.ts';
import { createRepo } from '../../support/git.ts';
import { buildConfigMap, buildSettings, type Files } from '../lint/support.ts';

/** The plan for `edits`, in a cluster that runs `files`, and the apps that were rendered for it. '' deletes a file. */
async function planned(files: Files, edits: Files) {
  const repo = await createRepo();
  const local = new LocalGit(repo.dir, process.env);
  const render = vi.spyOn(Renderer.prototype, 'render');
  onTestFinished(async () => {
    render.mockRestore();
    local.close();
    await repo.remove();
  });
  await repo.commit(files);
  for (const [path, text] of Object.entries(edits)) {
    await mkdir(dirname(join(repo.dir, path)), { recursive: true });
    await (text === '' ? rm(join(repo.dir, path)) : writeFile(join(repo.dir, path), text));
  }
  const tree = openWorkingTree(repo.dir);
  const remote = { statusBranch: 'rungs-status', env: process.env, cacheDirectory: join(repo.root, 'cache') };
  const settings = { services: buildSettings(repo.root), remote, base: 'HEAD' };
  const { apps } = await withClusterPlanners(local, tree, settings, ([review]) =>
    review.plan(tree, { fullDiffs: true }),
  );
  return { apps, rendered: [...new Set(render.mock.calls.map(([{ app }]) => app.name))].sort() };
}

const WEB = {
  'apps/web.yaml': 'version: 1.0.0\nnamespace: shop',
  'packages/web/1.0.0/a.yaml': buildConfigMap('shared', 'a: one'),
  'packages/web/1.1.0/a.yaml': buildConfigMap('shared', 'a: two'),
  'packages/web/1.2.0/a.yaml': buildConfigMap('own', 'a: two'),
};
const OTHER = { 'apps/other.yaml': 'version: 1.0.0\nnamespace: shop' };
const webAt = (version: string): Files => ({ 'apps/web.yaml': `version: ${version}\nnamespace: shop` });

test.each([
  ['by name', { ...OTHER, 'packages/other/1.0.0/deep/a.yml': buildConfigMap('shared', 'a: one') }],
  [
    'from another namespace',
    {
      'apps/other.yaml': 'version: 1.0.0',
      'packages/other/1.0.0/a.yaml': buildConfigMap('shared\n  namespace: shop', 'a: one'),
    },
  ],
  ['with an escape', { ...OTHER, 'packages/other/1.0.0/a.yaml': buildConfigMap('"\\x73hared"', 'a: one') }],
  [
    'in a template',
    { ...OTHER, 'packages/other/1.0.0/templates/a.yaml': buildConfigMap("${{ 'sha' + 'red' }}", 'a: one') },
  ],
])('an untouched app that has the same object %s is found', async (_, other) => {
  const { apps } = await planned({ ...WEB, ...other }, webAt('1.1.0'));
  expect(apps).toMatchObject([{ app: 'web', action: 'blocked', problems: [{ code: 'Conflict' }] }]);
});

test('an object that an untouched app has is kept, and apps that cannot have it are not rendered', async () => {
  const { apps, rendered } = await planned(
    {
      ...WEB,
      ...OTHER,
      'packages/web/package.yaml': 'upgrade: {step: direct}',
      'packages/other/1.0.0/a.yaml': buildConfigMap('shared', 'a: one'),
      'apps/far.yaml': 'version: 1.0.0\npackage: other',
      'apps/near.yaml': 'version: 1.0.0\nnamespace: shop',
      'packages/near/1.0.0/a.yaml': buildConfigMap('shared-not', 'a: one'),
    },
    webAt('1.2.0'),
  );
  expect(apps[0].steps[0].changes).toContainEqual(
    expect.objectContaining({ action: 'keep', reason: 'desired by other' }),
  );
  expect(rendered).toEqual(['other', 'web']);
});

test("an app that is not rendered still holds another to its version's requirements", async () => {
  const { apps, rendered } = await planned(
    {
      ...WEB,
      'apps/other.yaml': 'version: 1.0.0',
      'packages/other/package.yaml': 'versions: {"*": {requires: {apps: {web: "<1.1"}}}}',
      'packages/other/1.0.0/a.yaml': buildConfigMap('other', 'a: one'),
    },
    webAt('1.1.0'),
  );
  expect(apps).toMatchObject([{ app: 'web', problems: [{ code: 'Requirement' }] }]);
  expect(rendered).toEqual(['web']);
});

test('deleting an app is a rename only if another of its package is new', async () => {
  const files = {
    ...WEB,
    'apps/other.yaml': 'version: 1.0.0',
    'packages/other/1.0.0/a.yaml': buildConfigMap('b', 'a: b'),
  };
  const neverInstalled = { 'apps/next.yaml': 'version: 9.0.0\npackage: web' };
  const unrelated = await planned({ ...files, ...neverInstalled }, { 'apps/web.yaml': '' });
  expect(unrelated.apps).toMatchObject([{ app: 'web', action: 'remove', problems: [] }]);
  const renamed = await planned(files, { ...neverInstalled, 'apps/web.yaml': '' });
  expect(renamed.apps.at(-1)).toMatchObject({ app: 'web', action: 'blocked', problems: [{ code: 'Identity' }] });
});

test('a diff hides what a template makes of a secret parameter, on both sides', async () => {
  const made = (key: string): string =>
    buildConfigMap(
      'a',
      `${key}: \${{ params.password.upperAscii() }}\n  file: "plain=${key}\\nkey=\${{ params.password.upperAscii() }}"`,
    );
  const { apps } = await planned(
    {
      'apps/web.yaml': 'version: 1.0.0\nparameters: {password: first-word}',
      'packages/web/params.yaml': 'parameters: [{name: password, secret: true}]',
      'packages/web/1.0.0/templates/a.yaml': made('old'),
      'packages/web/1.1.0/templates/a.yaml': made('new'),
    },
    { 'apps/web.yaml': 'version: 1.1.0\nparameters: {password: second-word}' },
  );
  const { diff, summary } = apps[0].steps[0].changes[0];
  expect(diff).toMatch(/^\+ +plain=new$/m);
  expect(summary.fields).toMatch(/^\+ +plain=new$/m);
  expect(JSON.stringify(apps)).not.toMatch(/-word/i);
});
