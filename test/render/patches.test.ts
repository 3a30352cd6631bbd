import { expect, test } from 'vitest';
import type { Patch } from '../../src/api/app.ts';
import { buildConfigMap, createRenderer, getField, listNames, renderPackage } from './setup.ts';

const FILES = {
  '1.0.0/a.yaml': `apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: &labels {app: web}}
spec:
  big: 9007199254740993
  selector: {matchLabels: *labels}
  containers:
  - name: web
    args: [a, b]
    env: [{name: A, value: a}, {name: B, value: b}]
    volumeMounts: [{name: v, mountPath: /a}, {name: v, mountPath: /b}]
  - name: side
---
${buildConfigMap('a')}`,
};
const target = 'Deployment/web';

test.each([
  [
    'merges named items by name',
    {
      env: [
        { name: 'B', value: 'x' },
        { name: 'C', value: 'c' },
      ],
    },
    {
      env: [
        { name: 'A', value: 'a' },
        { name: 'B', value: 'x' },
        { name: 'C', value: 'c' },
      ],
    },
  ],
  ['replaces other lists', { args: ['c'] }, { args: ['c'] }],
  ['deletes a named item', { env: [{ name: 'A', $patch: 'delete' }] }, { env: [{ name: 'B' }] }],
  [
    'tells mounts of one volume apart',
    { volumeMounts: [{ name: 'v', mountPath: '/b', readOnly: true }] },
    { volumeMounts: [{ mountPath: '/a' }, { mountPath: '/b', readOnly: true }] },
  ],
])('a merge patch %s', async (_, change, container) => {
  const patches = [{ target, merge: { spec: { containers: [{ name: 'web', ...change }] } } }];
  expect(getField(await renderPackage(FILES, { patches }), target, 'spec', 'containers')).toMatchObject([
    container,
    { name: 'side' },
  ]);
});

test('null deletes a key', async () => {
  const rendered = await renderPackage(FILES, {
    patches: [{ target, merge: { spec: { containers: null, selector: null } } }],
  });
  expect(getField(rendered, target, 'spec')).toStrictEqual({ big: 9007199254740993n });
});

test('a JSON patch changes only its own path, and not what other apps get', async () => {
  const renderer = createRenderer();
  const patches = [{ target, json: [{ op: 'add', path: '/metadata/labels/a~1b', value: 'c' }] }];
  const rendered = await renderPackage(FILES, { renderer, patches });
  expect(getField(rendered, target, 'metadata', 'labels')).toEqual({ app: 'web', 'a/b': 'c' });
  expect(getField(rendered, target, 'spec')).toMatchObject({ big: 9007199254740993n });
  expect(getField(rendered, target, 'spec', 'selector', 'matchLabels')).toEqual({ app: 'web' });
  expect(getField(await renderPackage(FILES, { renderer }), target, 'metadata', 'labels')).toEqual({ app: 'web' });
});

test("the app's patches follow the package's, and those without a target are listed", async () => {
  const rules = `versions:
  ">=1": {patches: [{target: Service/none, remove: true}, {target: ${target}, merge: {spec: {a: 1, b: 1}}}]}
  ">=2": {patches: [{target: ${target}, remove: true}]}`;
  const patches: Patch[] = [
    { target, merge: { spec: { b: 2 } } },
    { target: 'Job/none', remove: true },
    { target: 'ConfigMap/shop/a', remove: true },
  ];
  const rendered = await renderPackage({ ...FILES, 'package.yaml': rules }, { patches });
  expect(getField(rendered, target, 'spec')).toMatchObject({ a: 1, b: 2 });
  expect([listNames(rendered), rendered.unmatchedPatches]).toEqual([[target], [1]]);
});

test.each<[Patch, RegExp]>([
  [
    { target, json: [{ op: 'replace', path: '/spec/none/x', value: 1 }] },
    /operation 1 \(replace \/spec\/none\/x\): there is no such path/,
  ],
  [{ target, json: [{ op: 'test', path: '/metadata/name', value: 'x' }] }, /the value differs/],
  [{ target, merge: { metadata: null } }, /removes its apiVersion, kind or name/],
  [{ target, merge: { kind: 'ClusterRoleBinding' } }, /changes its kind from \S+ to ClusterRoleBinding/],
  [{ target, json: [{ op: 'replace', path: '/kind', value: 'Secret' }] }, /changes its kind/],
  [{ target, json: [{ op: 'copy', from: '/metadata/name', path: '/kind' }] }, /changes its kind/],
  [{ target, merge: { apiVersion: 'serving.knative.dev/v1' } }, /changes its kind from \S+ to \w+.serving.knative.dev/],
])('%j is refused', async (patch, message) => {
  await expect(renderPackage(FILES, { patches: [patch] })).rejects.toThrow(message);
});

test.each([
  ['batch/v1beta1', 'CronJob', 'batch/v1'],
  ['extensions/v1beta1', 'Ingress', 'networking.k8s.io/v1'],
])('a patch moves %s %s to %s', async (from, kind, apiVersion) => {
  const rendered = await renderPackage(
    { '1.0.0/a.yaml': `{apiVersion: ${from}, kind: ${kind}, metadata: {name: a}}` },
    { patches: [{ target: `${kind}/a`, merge: { apiVersion } }] },
  );
  expect(getField(rendered, `${kind}/a`, 'apiVersion')).toBe(apiVersion);
});
