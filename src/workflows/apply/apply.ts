import { realpath, stat } from 'node:fs/promises';
import type { AppPlan } from '../../api/plan.ts';
import { FatalError } from '../../api/problem.ts';
import type { AppStatus } from '../../api/status.ts';
import type { Tree } from '../../api/tree.ts';
import { describeCheckout, getRepositoryIdentity, openWorkingTree } from '../../clients/git/index.ts';
import type { Settings } from '../../manager/index.ts';
import { openReadOnlyContext, reconcileUntilIdle, runAsLeader, withServices } from '../../manager/index.ts';
import type { Decision, SourceSnapshot } from '../../planner/index.ts';
import { previewApps } from '../plan/index.ts';
import { createStepApproval } from './approval.ts';

/** Keeps each file's first content, so that an edit during the prompt is not applied. */
function freezeTree(tree: Tree): Tree {
  const contents = new Map<string, Promise<Uint8Array | undefined>>();
  return {
    list: (path) => tree.list(path),
    id: (path) => tree.id(path),
    tracePath: tree.tracePath,
    read: (path) => contents.getOrInsertComputed(path, () => tree.read(path)),
  };
}

/** A checkout counts as the repository that it was cloned from, so `apply` and `sync` can manage the same apps. */
export async function openWorkingSnapshot(dir: string, path: string): Promise<SourceSnapshot> {
  if (!(await stat(dir).catch(() => undefined))?.isDirectory()) {
    throw new FatalError(
      `${dir} is not a directory. Give the root of the repository, which holds ${path} and packages.`,
    );
  }
  const checkout = await describeCheckout(dir);
  const repository = getRepositoryIdentity(checkout?.remoteUrl ?? (await realpath(dir)));
  return { tree: freezeTree(openWorkingTree(dir)), origin: { repository, branch: checkout?.branch, path } };
}

/** `rungs apply`: takes the steps that `approve` accepts, and no others. Undefined when it accepts none. */
export function applyWorkingTree(
  snapshot: SourceSnapshot,
  settings: Settings,
  approve: (plans: readonly AppPlan[]) => Promise<boolean>,
): Promise<AppStatus[] | undefined> {
  return withServices(settings, async (client, services) => {
    const context = await openReadOnlyContext(client, services, settings);
    const decisions = new Map<string, Decision>();
    const options = {
      takeOver: settings.takeOver,
      onDecision: (name: string, decision: Decision) => decisions.set(name, decision),
    };
    const plans = await previewApps(context, snapshot, context.cluster.records.list(), options).finally(() =>
      context.close(),
    );
    if (!(await approve(plans.filter(({ action }) => action !== 'remove')))) return undefined;
    const checkApproval = createStepApproval(
      new Map(plans.map((plan) => [plan.app, { plan, decision: decisions.get(plan.app) as Decision }])),
    );
    return runAsLeader(client, services, settings, (session) =>
      reconcileUntilIdle(session, settings, {
        snapshot,
        checkApproval,
        accepts: (_, action) => action.kind !== 'removed',
      }),
    );
  });
}
