import { setTimeout } from 'node:timers/promises';
import { onTestFinished } from 'vitest';
import { buildCrd } from '../support/manifests.ts';
import { getMinor } from './promises-scenario.ts';

const POLL_INTERVAL_MS = 100;

/** How the operator treats one Database. */
export interface OperatorBehaviour {
  /** The time from a spec change to its status update. With Infinity, the status is never updated. */
  lagMs: number;
  fails: boolean;
  reportsGeneration: boolean;
}

/** Creates the Database CRD in `group`, and reports on each Database in `env.id` as `getBehaviour` says. */
export async function startOperator(env, group: string, getBehaviour: (name: string) => OperatorBehaviour) {
  const kind = `Database@${group}/v1`;
  /** The minor version that each Database has last been upgraded to. */
  const completedMinors = new Map<string, number>();
  const firstSeenAt = new Map<string, number>();

  async function reconcileDatabase({ metadata: { name, generation }, spec: { version }, status }): Promise<void> {
    const { lagMs, fails, reportsGeneration } = getBehaviour(name);
    const phase = fails ? 'UpdateFailed' : 'Ready';
    if (status?.version === version && (status.phase === 'Ready' || fails)) return;
    if (Date.now() - firstSeenAt.getOrInsert(`${name}/${generation}`, Date.now()) < lagMs) return;
    if (!fails) completedMinors.set(name, getMinor(version));
    const update = { status: { version, phase, observedGeneration: reportsGeneration ? generation : undefined } };
    await env.kube.patch(kind, name, update, { subresource: 'status', manager: 'operator' });
  }

  await env.kube.create(buildCrd('Database', group));
  const path = `/apis/${group}/v1/namespaces/${env.id}/databases`;
  let isStopped = false;
  const loop = (async () => {
    while (!isStopped) {
      await Promise.all((await env.kube.client.request({ method: 'GET', path })).items.map(reconcileDatabase));
      await setTimeout(POLL_INTERVAL_MS);
    }
  })();
  onTestFinished(() => {
    isStopped = true;
    return loop;
  });
  return { kind, completedMinors };
}
