import { describe, expect, test } from 'vitest';
import { loadCatalog } from '../../src/config/index.ts';
import { compileExpression } from '../../src/lib/cel/expression.ts';
import type { JsonMap } from '../../src/lib/json.ts';

interface Samples {
  readonly passing: readonly JsonMap[];
  readonly failing: readonly JsonMap[];
}

const WITHOUT_STATUS: readonly JsonMap[] = [{}, { status: {} }];

function createBackingImage(...states: string[]): JsonMap {
  return {
    status: { diskFileStatusMap: Object.fromEntries(states.map((state, index) => [`disk-${index}`, { state }])) },
  };
}

function createCephCluster(phase: string, health: string): JsonMap {
  return { status: { phase, ceph: { health } } };
}

/** By `ENTRY/CHECK`. */
const CHECK_SAMPLES: Readonly<Record<string, Samples>> = {
  'cloudnative-pg/no-rolling-update-in-progress': {
    passing: [...WITHOUT_STATUS, { status: { phase: 'Cluster in healthy state' } }],
    failing: [{ status: { phase: 'Upgrading cluster' } }, { status: { phase: 'Waiting for user action' } }],
  },
  'crossplane/pipeline-compositions': {
    passing: [{ spec: { mode: 'Pipeline' } }],
    failing: [{ spec: { mode: 'Resources' } }, { spec: {} }],
  },
  'longhorn/no-faulted-volumes': {
    passing: [
      ...WITHOUT_STATUS,
      ...['healthy', 'degraded', 'unknown'].map((robustness) => ({ status: { robustness } })),
    ],
    failing: [{ status: { robustness: 'faulted' } }],
  },
  'longhorn/no-failed-backing-images': {
    passing: [
      ...WITHOUT_STATUS,
      { status: { diskFileStatusMap: null } },
      { status: { diskFileStatusMap: { 'disk-0': {} } } },
      createBackingImage(),
      createBackingImage('failed', 'ready'),
    ],
    failing: [createBackingImage('failed'), createBackingImage('failed', 'failed')],
  },
  'rook-ceph/no-ceph-health-error': {
    passing: [...WITHOUT_STATUS, createCephCluster('Ready', 'HEALTH_OK'), createCephCluster('Ready', 'HEALTH_WARN')],
    failing: [createCephCluster('Ready', 'HEALTH_ERR')],
  },
  'rook-ceph/no-ceph-update-in-progress': {
    passing: [...WITHOUT_STATUS, createCephCluster('Ready', 'HEALTH_OK'), createCephCluster('Connected', 'HEALTH_OK')],
    failing: [createCephCluster('Progressing', 'HEALTH_OK')],
  },
  'strimzi/kraft-clusters': {
    passing: [...WITHOUT_STATUS, { status: { kafkaMetadataState: 'KRaft' } }],
    failing: [{ status: { kafkaMetadataState: 'ZooKeeper' } }, { status: { kafkaMetadataState: 'KRaftDualWriting' } }],
  },
  'strimzi/converted-connect-clusters': {
    passing: [
      {
        spec: { replicas: 1, groupId: 'g', configStorageTopic: 'c', statusStorageTopic: 's', offsetStorageTopic: 'o' },
      },
    ],
    failing: [{}, { spec: { replicas: 1, config: { 'group.id': 'g' } } }],
  },
  'strimzi/converted-mirror-makers': {
    passing: [{ spec: { replicas: 1, target: { alias: 'b' }, mirrors: [] } }],
    failing: [{}, { spec: { replicas: 1, connectCluster: 'b', mirrors: [] } }],
  },
  'strimzi/converted-bridges': {
    passing: [{ spec: { replicas: 0 } }],
    failing: [{}, { spec: { bootstrapServers: 'kafka:9092' } }],
  },
};

/** By `ENTRY/KIND`. */
const HEALTH_SAMPLES: Readonly<Record<string, Samples>> = {
  'rook-ceph-cluster/CephCluster.ceph.rook.io': {
    passing: [createCephCluster('Ready', 'HEALTH_WARN'), createCephCluster('Connected', 'HEALTH_OK')],
    failing: [createCephCluster('Ready', 'HEALTH_ERR'), createCephCluster('Progressing', 'HEALTH_OK')],
  },
};

const CHECKS = loadCatalog().flatMap(({ name, pkg }) =>
  [pkg, ...pkg.versions]
    .flatMap(({ checks = [] }) => checks)
    .map((check) => [`${name}/${check.name}`, check.expression] as const),
);
const HEALTH_RULES = loadCatalog().flatMap(({ name, pkg }) =>
  pkg.health.map(({ kind, ready }) => [`${name}/${kind}`, ready] as const),
);

describe.each(CHECKS)('the check %s', (key, source) => {
  const samples = CHECK_SAMPLES[key];
  const evaluateCheck = (objects: readonly JsonMap[]): unknown => compileExpression(source).evaluate({ objects });

  test('passes for ordinary objects, and for no objects', () => {
    expect.assert(samples, 'Add it to CHECK_SAMPLES');
    expect([evaluateCheck([]), evaluateCheck(samples.passing)]).toEqual([true, true]);
  });

  test('fails when one object is affected', () => {
    expect.assert(samples, 'Add it to CHECK_SAMPLES');
    for (const object of samples.failing) expect(evaluateCheck([...samples.passing, object])).toBe(false);
  });
});

test.each(HEALTH_RULES)('the health rule %s is true only for ready objects', (key, source) => {
  const samples = HEALTH_SAMPLES[key];
  expect.assert(samples, 'Add it to HEALTH_SAMPLES');
  const ready = compileExpression(source);
  for (const object of samples.passing) expect(ready.evaluate(object)).toBe(true);
  for (const object of samples.failing) expect(ready.evaluate(object)).toBe(false);
});
