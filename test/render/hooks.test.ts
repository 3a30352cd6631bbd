import { expect, test } from 'vitest';
import { formatKindName, getObjectRef } from '../../src/api/object.ts';
import { buildConfigMap, listNames, renderPackage } from './setup.ts';

function buildAnnotatedObject(
  annotations: Record<string, string>,
  kind = 'Job',
  metadata: object = { name: 'j' },
): string {
  const apiVersion = kind === 'Job' ? 'batch/v1' : 'v1';
  return `---\n${JSON.stringify({ apiVersion, kind, metadata: { ...metadata, annotations } })}\n`;
}

function buildFiles(...documents: string[]): Record<string, string> {
  return { '1.0.0/a.yaml': buildConfigMap('a'), '1.0.0/hooks.yaml': documents.join('') };
}

test.each([
  [
    { 'rungs.dev/hook': 'pre' },
    { events: ['pre-install', 'pre-upgrade'], weight: 0, deletePolicies: ['before-hook-creation'] },
  ],
  [
    { 'rungs.dev/hook': 'post, pre-delete', 'rungs.dev/hook-weight': '-5' },
    { events: ['post-install', 'post-upgrade', 'pre-delete'], weight: -5 },
  ],
  [
    {
      'helm.sh/hook': 'post-upgrade,post-rollback',
      'helm.sh/hook-weight': 'x',
      'helm.sh/hook-delete-policy': 'hook-failed, hook-succeeded',
    },
    { events: ['post-upgrade'], weight: 0, deletePolicies: ['hook-succeeded', 'hook-failed'] },
  ],
  [{ 'rungs.dev/hook': 'pre-upgrade', 'helm.sh/hook': 'post-install' }, { events: ['pre-upgrade'] }],
])('%j makes a hook', async (annotations, hook) => {
  const rendered = await renderPackage(buildFiles(buildAnnotatedObject(annotations)));
  expect(rendered.hooks).toMatchObject([hook]);
  expect(listNames(rendered)).toEqual(['ConfigMap/a']);
});

test.each(['test', 'test-success', 'pre-rollback'])('a %s hook is dropped', async (event) => {
  const rendered = await renderPackage(buildFiles(buildAnnotatedObject({ 'helm.sh/hook': event })));
  expect([listNames(rendered), rendered.hooks]).toEqual([['ConfigMap/a'], []]);
});

test("Helm 2's crd-install marks an ordinary object", async () => {
  expect(listNames(await renderPackage(buildFiles(buildAnnotatedObject({ 'helm.sh/hook': 'crd-install' }))))).toContain(
    'Job/j',
  );
});

test('each Job with only generateName is a hook of version changes', async () => {
  const job = buildAnnotatedObject({}, 'Job', { generateName: 'migrate-' });
  expect((await renderPackage(buildFiles(job, job))).hooks.map(({ events }) => events)).toEqual([
    ['post-version'],
    ['post-version'],
  ]);
});

test('an install hook and an upgrade hook may share a name', async () => {
  const files = buildFiles(
    buildAnnotatedObject({ 'helm.sh/hook': 'pre-install' }),
    buildAnnotatedObject({ 'helm.sh/hook': 'pre-upgrade' }),
  );
  expect((await renderPackage(files)).hooks).toHaveLength(2);
});

test('hooks are ordered by weight, then kind, then name', async () => {
  const hook = (weight: number, kind: string, name: string): string =>
    buildAnnotatedObject({ 'rungs.dev/hook': 'pre', 'rungs.dev/hook-weight': `${weight}` }, kind, { name });
  const { hooks } = await renderPackage(
    buildFiles(hook(10, 'Secret', 'a'), hook(2, 'Job', 'b'), hook(2, 'Job', 'a'), hook(2, 'ServiceAccount', 'z')),
  );
  expect(hooks.map(({ object }) => formatKindName(getObjectRef(object)))).toEqual([
    'ServiceAccount/z',
    'Job/a',
    'Job/b',
    'Secret/a',
  ]);
});

test.each([
  [buildAnnotatedObject({ 'rungs.dev/hook': 'pre-upgarde' }), /Did you mean "pre-upgrade"/],
  [buildAnnotatedObject({ 'rungs.dev/hook': 'pre', 'rungs.dev/hook-weight': 'first' }), /hook weight "first"/],
  [buildAnnotatedObject({ 'rungs.dev/hook': 'pre', 'rungs.dev/hook-delete-policy': 'never' }), /unknown value "never"/],
  [buildAnnotatedObject({}, 'Pod', { generateName: 'p-' }), /only generateName/],
])('a mistake in %s is refused', async (document, message) => {
  await expect(renderPackage(buildFiles(document))).rejects.toThrow(message);
});
