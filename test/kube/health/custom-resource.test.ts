import { describe, expect, test } from 'vitest';
import { evaluateHealth, findPackageRule, getObservedGeneration } from '../../../src/kube/health/index.ts';
import { createObject, withConditions } from './support.ts';

const WIDGET = 'Widget.example.com';
const STALE = 'Progressing has a change that its controller has not seen yet';
const UNREADABLE = 'Unknown has a status that no health rule covers';

function describeHealth(object, rule = undefined): string {
  const { state, reason = '' } = evaluateHealth(object, rule);
  return `${state} ${reason}`.trim();
}

describe('the generic reading', () => {
  test.each([
    [undefined, 'Unknown has no status'],
    [null, 'Unknown has no status'],
    [{}, 'Unknown has no status'],
    [{ conditions: [], endpoints: {} }, 'Unknown has no status'],
    [{ observedGeneration: 2 }, UNREADABLE],
    [{ replicas: 3, readyReplicas: 3 }, UNREADABLE],
    [{ conditions: 'Ready' }, UNREADABLE],
    [{ conditions: [null, 7, { type: 7, status: {} }], phase: 7 }, UNREADABLE],
    [['Ready'], UNREADABLE],
    [withConditions('Degraded=False'), UNREADABLE],
    [withConditions('UpgradeAvailable'), UNREADABLE],
    [withConditions('Synced=True:ReconcileSuccess'), UNREADABLE],
    [{ phase: 'Purple' }, 'Unknown has phase "Purple" that no health rule covers'],

    [withConditions('Ready'), 'Healthy'],
    [{ conditions: [{ type: 'Ready', status: true }] }, 'Healthy'],
    [withConditions('Ready Available=False'), 'Healthy'],
    [withConditions('Ready NoErrors FailureDomainsReady Degraded=False'), 'Healthy'],
    [withConditions('Available Progressing=True:NewReplicaSetAvailable'), 'Healthy'],
    [withConditions('ACK.ResourceSynced'), 'Healthy'],
    [withConditions('Ready', { phase: 'Serving' }), 'Healthy'],
    [{ phase: 'Running' }, 'Healthy'],
    [{ widgetStatus: 'ACTIVE' }, 'Healthy'],
    [{ state: 'WidgetRunning' }, 'Healthy'],
    [{ ready: true }, 'Healthy'],
    [{ ancestors: [withConditions('Accepted')] }, 'Healthy'],

    [withConditions('Ready=False:Pending', { phase: 'Running' }), 'Progressing is not ready (Pending)'],
    [
      { conditions: [{ type: 'Ready', status: 'False', message: 'no\n  quorum' }] },
      'Progressing is not ready (no quorum)',
    ],
    [withConditions('Available=Unknown'), 'Progressing is not available'],
    [withConditions('Ready Reconciling'), 'Progressing is reconciling'],
    [withConditions('Ready Synced=False'), 'Progressing is not synced'],
    [withConditions('Ready Degraded'), 'Progressing is degraded'],
    [withConditions('Ready Paused'), 'Progressing has the condition Paused=True'],
    [withConditions('NotReady'), 'Progressing has the condition NotReady=True'],
    [withConditions('Ready EngineUpgrading'), 'Progressing has the condition EngineUpgrading=True'],
    [withConditions('Available Progressing'), 'Progressing has the condition Progressing=True'],
    [withConditions('ConfigValid PodsReady=False'), 'Progressing has the condition PodsReady=False'],
    [withConditions('Ready', { phase: 'Upgrading' }), 'Progressing has phase "Upgrading"'],
    [{ phase: 'NotReady' }, 'Progressing has phase "NotReady"'],
    [{ phase: 'Running', health: 'red' }, 'Progressing has health "red"'],
    [{ phase: 'Running', ready: false }, 'Progressing is not ready'],
    [{ phase: 'Running', replicas: 3, updatedReplicas: 1 }, 'Progressing has 1 of 3 replicas updated'],

    [withConditions('Stalled'), 'Failed is stalled'],
    [withConditions('ACK.Terminal'), 'Failed has the condition ACK.Terminal=True'],
    [
      withConditions('Available Progressing=False:ProgressDeadlineExceeded'),
      'Failed has the condition Progressing=False (ProgressDeadlineExceeded)',
    ],
    [{ phase: 'UpdateFailed', message: 'disk full' }, 'Failed has phase "UpdateFailed" (disk full)'],
    [withConditions('Ready', { state: 'ERROR' }), 'Failed has state "ERROR"'],

    [{ observedGeneration: -1 }, STALE],
    [{ observedGeneration: 1, phase: 'Failed' }, STALE],
    [withConditions('Ready@1'), STALE],
    [withConditions('Stalled@1'), STALE],
    [withConditions('Ready@2 Stalled@1'), 'Healthy'],
  ])('of the status %j is %s', (status, expected) => {
    expect(describeHealth(createObject(WIDGET, status))).toBe(expected);
  });

  test('a kind that runs to completion is not healthy while it runs', () => {
    expect(evaluateHealth(createObject('EtcdBackup.example.com', { phase: 'Running' })).state).toBe('Progressing');
    expect(evaluateHealth(createObject('EtcdBackup.example.com', { phase: 'Completed' })).state).toBe('Healthy');
  });

  test('applies to a custom kind that has the name of a built-in one', () => {
    expect(describeHealth(createObject('Deployment.example.com', withConditions('Ready')))).toBe('Healthy');
  });
});

test.each([
  [undefined, undefined],
  [withConditions('Ready'), undefined],
  [{ observedGeneration: 2 }, 2],
  [{ observedGeneration: '2' }, 2],
  [{ observedGeneration: '6886f85bff' }, undefined],
  [withConditions('Ready@1', { observedGeneration: 2 }), 1],
  [withConditions('Ready@2', { observedGeneration: 1 }), 1],
  [withConditions('Initialized@1 Ready@2'), 2],
  [withConditions('Accepted@2 Programmed@1'), 1],
  [withConditions('Initialized@1 Synced@2'), 2],
  [{ parents: [withConditions('Accepted@1')] }, 1],
])('the observed generation of the status %j is %s', (status, expected) => {
  expect(getObservedGeneration(createObject(WIDGET, status))).toBe(expected);
});

describe("a package's rule", () => {
  const rule = { kind: 'Widget', all: false, ready: 'status.color == "blue"', failed: 'status.color == "black"' };

  test.each([
    [withConditions('Ready=False', { color: 'blue' }), 'Healthy'],
    [withConditions('Ready', { color: 'pink' }), 'Progressing does not meet `status.color == "blue"`'],
    [{ color: 'black' }, 'Failed has failed by the rule `status.color == "black"`'],
    [{ size: 1 }, 'Progressing does not meet `status.color == "blue"` (No such key: color.)'],
    [{ color: 'blue', observedGeneration: 1 }, STALE],
    [undefined, 'Unknown has no status'],
  ])('makes the status %j %s', (status, expected) => {
    expect(describeHealth(createObject(WIDGET, status), rule)).toBe(expected);
  });

  test('replaces the library rule, and needs no status', () => {
    expect(describeHealth(createObject('Backup.velero.io', { phase: 'Failed' }), { ready: 'true' })).toBe('Healthy');
    expect(describeHealth(createObject(WIDGET, undefined, { size: 1 }), { ready: 'spec.size == 1' })).toBe('Healthy');
  });

  test.each([
    ['Widget', true],
    [WIDGET, true],
    ['Widget.example.org', false],
  ])('for %s matches a Widget of example.com: %s', (kind, expected) => {
    expect(findPackageRule([{ ...rule, kind }], createObject(WIDGET, {})) !== undefined).toBe(expected);
  });
});
