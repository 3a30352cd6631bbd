import { setTimeout as sleep } from 'node:timers/promises';
import { getGroupKind, listWorkloadPods } from '../../kube/index.ts';
import { getNestedField } from '../../lib/json.ts';
import type { DesiredObject } from '../../planner/index.ts';
import type { Operation } from '../operation/operation.ts';
import { PROXY_LAG_MS } from './replace.ts';

/** A Pod's default grace period, and a little more. A Pod on a lost node may never go. */
const MAX_DRAIN_MS = 35_000;
const POLL_INTERVAL_MS = 500;

/**
 * Waits until the Pods that `changed` replaced get no more requests. A workload is healthy once they start to
 * terminate, but kube-proxy routes to them a moment longer, and open connections last until they exit.
 */
export async function waitForDrainedPods(operation: Operation, changed: readonly DesiredObject[]): Promise<void> {
  const { objects, signal } = operation.context;
  const workloads = changed.filter(({ object }) => getNestedField(object, 'spec', 'template') !== undefined);
  if (workloads.length === 0 || !operation.inventory.list().some((entry) => getGroupKind(entry) === 'Service')) return;
  const deadline = Date.now() + MAX_DRAIN_MS;
  await sleep(PROXY_LAG_MS, undefined, { signal });
  for (const { object } of workloads) {
    const hasTerminatingPod = async (): Promise<boolean> =>
      (await listWorkloadPods(objects.client, object)).some((pod) =>
        getNestedField(pod, 'metadata', 'deletionTimestamp'),
      );
    while (Date.now() < deadline && (await hasTerminatingPod())) await sleep(POLL_INTERVAL_MS, undefined, { signal });
  }
}
