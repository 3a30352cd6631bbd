import { expect, test } from 'vitest';
import { lintFiles } from './support.ts';

async function lintAnnotation(annotation) {
  const { problems } = await lintFiles({
    'apps/web.yaml': 'version: 1.0.0\n',
    'packages/web/1.0.0/a.yaml': 'apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: web}\n',
    'packages/web/1.0.0/b.yaml': `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: web, annotations: {${annotation}}}\n`,
  });
  return problems;
}

test.each([
  ['hook: SyncFail', /SyncFail hook/],
  ['hook: PreSnyc', /presync/i],
  ['sync-options: "Replace=true, Force=true"', /Force=true/],
  ['sync-wave: first', /not an integer/],
])('argocd.argoproj.io/%s is an error', async (annotation, cause) => {
  const problems = await lintAnnotation(`argocd.argoproj.io/${annotation}`);
  expect(problems).toMatchObject([{ at: { file: 'packages/web/1.0.0/b.yaml', line: 1 } }]);
  expect(problems[0].warning).toBeFalsy();
  expect(`${problems[0].message} ${problems[0].fix}`).toMatch(cause);
});

test.each(['hook: Skip', 'hook: PreSync', 'sync-wave: "-1"', 'sync-options: Prune=false'])(
  'argocd.argoproj.io/%s is accepted',
  async (annotation) => {
    expect(await lintAnnotation(`argocd.argoproj.io/${annotation}`)).toEqual([]);
  },
);

test.each([
  ['ssa: IfNotPresent', 1],
  ['ssa: Ignore', 1],
  ['reconcile: disabled', 1],
  ['ssa: Merge', 0],
  ['prune: disabled', 0],
])('kustomize.toolkit.fluxcd.io/%s gives %i errors', async (annotation, errorCount) => {
  expect(await lintAnnotation(`kustomize.toolkit.fluxcd.io/${annotation}`)).toHaveLength(errorCount);
});
