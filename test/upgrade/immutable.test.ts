import { describe, expect, it } from 'vitest';
import type { KubeObject } from '../../src/api/object.ts';
import type { JsonMap } from '../../src/lib/json.ts';
import { findImmutableChanges, getReplacementPolicy } from '../../src/upgrade/index.ts';

function object(apiVersion: string, kind: string, body: JsonMap): KubeObject {
  return { apiVersion, kind, metadata: { name: 'web' }, ...body };
}

function pvc(storage: string, rest: JsonMap = {}, status?: JsonMap): KubeObject {
  return object('v1', 'PersistentVolumeClaim', { spec: { resources: { requests: { storage } }, ...rest }, status });
}

describe('an immutable change', () => {
  it('shows a selector whole', () => {
    const [before, after] = ['1', '2'].map((version) => ({ matchLabels: { app: 'web', version } }));
    const deployment = (selector?: JsonMap): KubeObject => object('apps/v1', 'Deployment', { spec: { selector } });
    expect(findImmutableChanges(deployment(before), deployment(after))).toEqual([
      { field: 'spec.selector', before, after },
    ]);
  });

  it('points at the label inside a PVC template', () => {
    const set = (version: string): KubeObject =>
      object('apps/v1', 'StatefulSet', {
        spec: { volumeClaimTemplates: [{ metadata: { labels: { 'a.io/version': version } } }] },
      });
    expect(findImmutableChanges(set('1'), set('2'))).toEqual([
      { field: 'spec.volumeClaimTemplates[0].metadata.labels["a.io/version"]', before: '1', after: '2' },
    ]);
  });

  it("holds none of a Secret's data", () => {
    const before = object('v1', 'Secret', { immutable: true, data: { same: 'b25l', key: 'b25l' } });
    const after = object('v1', 'Secret', { immutable: true, stringData: { same: 'one', key: 'two', added: 'three' } });
    expect(findImmutableChanges(before, after)).toEqual([
      { field: 'data.key', before: '[redacted]', after: '[redacted]' },
      { field: 'data.added', before: undefined, after: '[redacted]' },
    ]);
  });

  it.each([
    ['grows', pvc('1Gi'), pvc('2Gi'), 0],
    ['shrinks', pvc('2Gi'), pvc('1Gi'), 1],
    [
      'takes back part of a growth that has not happened',
      pvc('9Gi', {}, { capacity: { storage: '1Gi' } }),
      pvc('2Gi'),
      0,
    ],
    ['was given a class and a volume', pvc('1Gi', { storageClassName: 'fast', volumeName: 'pv-1' }), pvc('1Gi'), 0],
  ])('is evaluated for a live PVC that %s', (_, before, after, count) => {
    expect(findImmutableChanges(before, after, { live: true })).toHaveLength(count);
  });

  it('is not what admission added to a live Job', () => {
    const job = (env: JsonMap[]): KubeObject =>
      object('batch/v1', 'Job', { spec: { template: { spec: { containers: [{ name: 'a', env }] } } } });
    const fields = {
      'f:containers': { 'k:{"name":"a"}': { 'f:name': {}, 'f:env': { 'k:{"name":"OWN"}': { 'f:name': {} } } } },
    };
    const managedFields = [
      { manager: 'rungs', operation: 'Apply', fieldsV1: { 'f:spec': { 'f:template': { 'f:spec': fields } } } },
    ];
    const live = { ...job([{ name: 'OWN' }, { name: 'PROXY' }]), metadata: { managedFields } };
    expect(findImmutableChanges(live, job([{ name: 'OWN' }]), { live: true })).toEqual([]);
    expect(findImmutableChanges(live, job([]), { live: true })).toHaveLength(1);
  });

  it('is not found in a custom kind that shares a name', () => {
    const service = (clusterIP: string): KubeObject =>
      object('serving.knative.dev/v1', 'Service', { spec: { clusterIP } });
    expect(findImmutableChanges(service('a'), service('b'))).toEqual([]);
  });
});

it.each([
  ['batch', 'Job', 'automatic'],
  ['rbac.authorization.k8s.io', 'ClusterRoleBinding', 'automatic'],
  ['apps', 'StatefulSet', 'consent'],
  ['example.com', 'Job', 'consent'],
  ['', 'PersistentVolumeClaim', 'never'],
  ['apiextensions.k8s.io', 'CustomResourceDefinition', 'never'],
])('replacing a %s %s: %s, and never without a cause', (group, kind, expected) => {
  expect(getReplacementPolicy({ group, kind }, [{ field: 'spec', before: 1, after: 2 }])).toBe(expected);
  expect(getReplacementPolicy({ group, kind }, [])).toBe('never');
});
