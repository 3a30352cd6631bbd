import { describe, expect, test } from 'vitest';
import { LIMITS } from '../../src/api/limits.ts';
import { createOfflineClusterView } from '../../src/render/index.ts';
import { Redactor } from '../../src/secrets/redactor.ts';
import {
  buildConfigMap,
  createRenderer,
  getField,
  getProblems,
  listNames,
  listObjects,
  renderPackage,
} from './setup.ts';

const CRD = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: things.x.io}
spec:
  group: x.io
  scope: Cluster
  names: {kind: Thing}
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        properties:
          spec:
            properties:
              plain: {type: string}
              maybe: {type: string, nullable: true, default: null}
              free: {type: object, x-kubernetes-preserve-unknown-fields: true}
`;

describe('plain manifests', () => {
  test('are read at any depth, as written, and without the files that are not manifests', async () => {
    const rendered = await renderPackage({
      '1.0.0/a.yaml': buildConfigMap('a', 'data: {text: "${{ params.x }}"}'),
      '1.0.0/deep/er/b.yml': `\ufeff${buildConfigMap('b').replaceAll('\n', '\r\n')}`,
      '1.0.0/c.json': '{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}}',
      '1.0.0/params.yaml': 'parameters: []',
      '1.0.0/operator.yaml': 'apiVersion: kudo.dev/v1beta1\nname: web',
      '1.0.0/.github/ci.yaml': 'on: push',
      '1.0.0/README.md': 'Hello',
    });
    expect(listNames(rendered)).toEqual(['ConfigMap/a', 'ConfigMap/c', 'ConfigMap/b']);
    expect(getField(rendered, 'ConfigMap/a', 'data', 'text')).toBe('${{ params.x }}');
    expect(rendered.objects[0]?.at).toEqual({ file: 'packages/web/1.0.0/a.yaml', line: 1 });
  });

  test('include an operator.yaml that is a manifest', async () => {
    expect(listNames(await renderPackage({ '1.0.0/operator.yaml': buildConfigMap('a') }))).toEqual(['ConfigMap/a']);
  });

  test('are the same instances in every version that has the same file', async () => {
    const renderer = createRenderer();
    const files = { '1.0.0/a.yaml': buildConfigMap('a'), '1.1.0/a.yaml': buildConfigMap('a') };
    const [first, second] = [
      await renderPackage(files, { renderer }),
      await renderPackage(files, { renderer, version: '1.1.0' }),
    ];
    expect(second.objects[0]?.object).toBe(first.objects[0]?.object);
    expect(second.objects[0]?.at.file).toBe('packages/web/1.1.0/a.yaml');
    expect(
      getField(await renderPackage(files, { renderer, namespace: 'b' }), 'ConfigMap/a', 'metadata', 'namespace'),
    ).toBe('b');
    expect(getField(first, 'ConfigMap/a', 'metadata', 'namespace')).toBe('shop');
  });

  test('report every broken file at once', async () => {
    const problems = await getProblems(renderPackage({ '1.0.0/a.yaml': 'a: [', '1.0.0/b.yaml': 'kind: Service' }));
    expect(problems.map(({ at }) => at?.file)).toEqual(['packages/web/1.0.0/a.yaml', 'packages/web/1.0.0/b.yaml']);
  });

  test.each([
    ['nothing to apply', { '1.0.0/a.yaml': '# later\n---\n' }, /renders no objects/],
    ['a kustomization in a subdirectory', { '1.0.0/base/kustomization.yaml': 'resources: []' }, /Set `path`.*base/],
    [
      'two different objects of one name',
      { '1.0.0/a.yaml': buildConfigMap('a'), '1.0.0/b.yaml': buildConfigMap('a', 'data: {a: b}') },
      /b\.yaml:1 .*also in packages\/web\/1\.0\.0\/a\.yaml:1/,
    ],
    [
      'too many objects',
      { '1.0.0/a.yaml': `${buildConfigMap('a')}---\n`.repeat(LIMITS.objectsPerApp + 1) },
      /more than 10000 objects/,
    ],
    [
      'a number as a secret',
      { '1.0.0/a.yaml': 'apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {pin: 0123}' },
      /non-string value in stringData\.pin/,
    ],
  ])('are refused with %s', async (_, files, message) => {
    await expect(renderPackage(files)).rejects.toThrow(message);
  });

  test('count an equal object once, with or without the default namespace', async () => {
    const files = { '1.0.0/a.yaml': buildConfigMap('a'), '1.0.0/b.yaml': buildConfigMap('a', '  namespace: shop') };
    expect(listNames(await renderPackage(files))).toEqual(['ConfigMap/a']);
  });
});

describe('the namespace', () => {
  const cluster = {
    ...createOfflineClusterView('prod'),
    isNamespaced: async (_: string, kind: string) => ({ Thing: true, Zone: false })[kind],
  };

  test.each([
    ['v1', 'Service', '', 'shop'],
    ['v1', 'Service', 'other', 'other'],
    ['rbac.authorization.k8s.io/v1', 'ClusterRole', 'other', undefined],
    ['x.io/v1', 'Thing', 'other', undefined],
    ['y.io/v1', 'Zone', '', undefined],
    ['y.io/v1', 'Unknown', '', 'shop'],
    ['y.io/v1', 'ClusterIssuer', '', undefined],
  ])('of a %s %s written with "%s" is %s', async (apiVersion, kind, written, namespace) => {
    const object = JSON.stringify({ apiVersion, kind, metadata: { name: 'a', namespace: written } });
    const rendered = await renderPackage({ '1.0.0/a.json': object, '1.0.0/crd.yaml': CRD }, { cluster });
    expect(getField(rendered, `${kind}/a`, 'metadata', 'namespace')).toBe(namespace);
  });
});

describe('normalization', () => {
  test('drops server-populated fields, and treats nulls as a create request does', async () => {
    const rendered = await renderPackage({
      '1.0.0/a.yaml': `apiVersion: apps/v1
kind: Deployment
metadata: {name: a, uid: u, resourceVersion: "1", creationTimestamp: null, managedFields: []}
spec:
  template:
    metadata: {creationTimestamp: null, labels: {empty: null}}
    spec: {volumes: null, containers: [{name: c, args: [null], env: [{name: A, value: null}]}]}
status: {replicas: 1}`,
    });
    expect(listObjects(rendered)).toStrictEqual([
      {
        apiVersion: 'apps/v1',
        kind: 'Deployment',
        metadata: { name: 'a', namespace: 'shop' },
        spec: {
          template: {
            metadata: { labels: { empty: '' } },
            spec: { containers: [{ name: 'c', args: [''], env: [{ name: 'A' }] }] },
          },
        },
      },
    ]);
  });

  test("keeps a custom resource's nulls only where the schema stores them", async () => {
    const spec = '{plain: null, maybe: null, free: {a: null}, values: {a: null}}';
    const rendered = await renderPackage({
      '1.0.0/crd.yaml': CRD,
      '1.0.0/a.yaml': `{apiVersion: x.io/v1, kind: Thing, metadata: {name: a}, spec: ${spec}}`,
      '1.0.0/b.yaml': `{apiVersion: y.io/v1, kind: Other, metadata: {name: a}, spec: ${spec}}`,
    });
    expect(getField(rendered, 'Thing/a', 'spec')).toStrictEqual({ maybe: null, free: { a: null }, values: {} });
    expect(getField(rendered, 'Other/a', 'spec')).toStrictEqual({ free: {}, values: { a: null } });
  });

  test("moves a Secret's stringData into data, and registers all values with the redactor", async () => {
    const redactor = new Redactor();
    const file = `apiVersion: v1\nkind: Secret\nmetadata: {name: s}\ndata: {a: ${btoa('first-value')}, b: eA==, c: }\nstringData: {b: second-value}`;
    const rendered = await renderPackage({ '1.0.0/a.yaml': file }, { renderer: createRenderer({ redactor }) });
    expect(getField(rendered, 'Secret/s', 'data')).toEqual({ a: btoa('first-value'), b: btoa('second-value'), c: '' });
    expect(getField(rendered, 'Secret/s', 'stringData')).toBeUndefined();
    expect(redactor.redact(`first-value ${btoa('second-value')}`)).toBe('[redacted] [redacted]');
  });
});
