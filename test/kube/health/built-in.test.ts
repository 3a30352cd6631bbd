import { describe, expect, test } from 'vitest';
import { evaluateHealth } from '../../../src/kube/index.ts';

const withCondition = (type, status, fields = {}) => ({ conditions: [{ type, status, ...fields }] });
const ROLLED_OUT = { observedGeneration: 2, replicas: 3, updatedReplicas: 3, availableReplicas: 3 };
const SCHEDULED = { observedGeneration: 2, desiredNumberScheduled: 2, numberAvailable: 2, updatedNumberScheduled: 2 };
const STALE = 'Progressing has a change that its controller has not seen yet';

/** By kind: a status, the expected health, and the spec where it matters. Every object is at generation 2, with 3 replicas. */
const CASES = {
  'apps/v1 Deployment': [
    [ROLLED_OUT, 'Healthy'],
    [{}, STALE],
    [{ ...ROLLED_OUT, observedGeneration: 1 }, STALE],
    [{ ...ROLLED_OUT, availableReplicas: 1 }, 'Progressing has 1 of 3 replicas ready'],
    [{ ...ROLLED_OUT, replicas: 4, updatedReplicas: 1 }, 'Progressing has 1 of 3 replicas updated'],
    [{ ...ROLLED_OUT, replicas: 4 }, 'Progressing still runs 1 old replica'],
    [{ ...ROLLED_OUT, updatedReplicas: 0 }, 'Progressing has 0 of 3 replicas updated, and is paused', { paused: true }],
    [{ observedGeneration: 2 }, 'Healthy', { replicas: 0 }],
    [
      { observedGeneration: 2, ...withCondition('ReplicaFailure', 'True', { message: 'exceeded quota' }) },
      'Progressing cannot create its Pods (exceeded quota)',
    ],
    [
      { observedGeneration: 2, ...withCondition('Progressing', 'False', { reason: 'ProgressDeadlineExceeded' }) },
      'Failed has 0 of 3 replicas ready, past its progress deadline',
    ],
  ],
  'apps/v1 StatefulSet': [
    [ROLLED_OUT, 'Healthy'],
    [{ ...ROLLED_OUT, observedGeneration: 1 }, STALE],
    [{ ...ROLLED_OUT, updatedReplicas: 1 }, 'Progressing has 1 of 3 replicas updated'],
    [{ ...ROLLED_OUT, updatedReplicas: 1 }, 'Healthy', { updateStrategy: { rollingUpdate: { partition: 2 } } }],
    [{ ...ROLLED_OUT, updatedReplicas: 0 }, 'Healthy', { updateStrategy: { type: 'OnDelete' } }],
    [{ ...ROLLED_OUT, replicas: 4 }, 'Progressing is scaling down'],
  ],
  'apps/v1 DaemonSet': [
    [SCHEDULED, 'Healthy'],
    [{ observedGeneration: 2, desiredNumberScheduled: 0 }, 'Healthy'],
    [{ ...SCHEDULED, numberAvailable: 1 }, 'Progressing has 1 of 2 Pods ready'],
    [{ ...SCHEDULED, updatedNumberScheduled: 0 }, 'Progressing has 0 of 2 Pods updated'],
    [{ ...SCHEDULED, updatedNumberScheduled: 0 }, 'Healthy', { updateStrategy: { type: 'OnDelete' } }],
  ],
  'apps/v1 ReplicaSet': [
    [ROLLED_OUT, 'Healthy'],
    [{ observedGeneration: 2 }, 'Progressing has 0 of 3 replicas ready'],
  ],
  'batch/v1 Job': [
    [withCondition('Complete', 'True'), 'Healthy'],
    [{ active: 1 }, 'Progressing has not finished'],
    [{}, 'Healthy', { suspend: true }],
    [withCondition('Failed', 'True', { reason: 'DeadlineExceeded' }), 'Failed failed (DeadlineExceeded)'],
  ],
  'v1 Pod': [
    [withCondition('Ready', 'True'), 'Healthy'],
    [{ phase: 'Succeeded' }, 'Healthy'],
    [{ phase: 'Running' }, 'Progressing is not ready'],
    [{ phase: 'Failed' }, 'Failed failed'],
  ],
  'v1 PersistentVolumeClaim': [
    [{ phase: 'Bound' }, 'Healthy'],
    [{ phase: 'Pending' }, 'Healthy'],
    [{ phase: 'Pending' }, 'Progressing is not bound to a volume', { volumeName: 'data' }],
    [{ phase: 'Lost' }, 'Failed has lost its volume'],
  ],
  'v1 Service': [[{ loadBalancer: {} }, 'Healthy', { type: 'LoadBalancer' }]],
  'autoscaling/v2 HorizontalPodAutoscaler': [[withCondition('ScalingActive', 'False'), 'Healthy']],
  'apiextensions.k8s.io/v1 CustomResourceDefinition': [
    [withCondition('Established', 'True'), 'Healthy'],
    [{}, 'Progressing is not established'],
    [withCondition('NamesAccepted', 'False'), 'Failed has names that are taken'],
    [{ ...withCondition('Established', 'True'), acceptedNames: { plural: 'a' } }, STALE, { names: { plural: 'b' } }],
    [
      {
        conditions: [
          { type: 'Established', status: 'True' },
          { type: 'NamesAccepted', status: 'False' },
        ],
        acceptedNames: { plural: 'a' },
      },
      'Healthy',
      { names: { plural: 'a' } },
    ],
  ],
  'apiregistration.k8s.io/v1 APIService': [
    [withCondition('Available', 'True'), 'Healthy'],
    [
      withCondition('Available', 'False', { reason: 'MissingEndpoints' }),
      'Progressing is not available (MissingEndpoints)',
    ],
  ],
};

describe.each(Object.entries(CASES))('%s', (type, cases) => {
  const [apiVersion, kind] = type.split(' ');
  test.each(cases)('with the status %j is %s', (status, expected, spec = {}) => {
    const { state, reason } = evaluateHealth({
      apiVersion,
      kind,
      metadata: { generation: 2 },
      spec: { replicas: 3, ...spec },
      status,
    });
    expect([state, reason].join(' ').trim()).toBe(expected);
  });
});
