import pMap from 'p-map';
import { type ClusterPlan, hasProblem } from '../../api/plan.ts';
import { FatalError } from '../../api/problem.ts';
import type { Tree } from '../../api/tree.ts';
import { connectForge, detectCiPullRequest, type Forge, upsertComment } from '../../clients/forge/index.ts';
import { describeCheckout, LocalGit, openWorkingTree } from '../../clients/git/index.ts';
import { formatClusterPlans, formatMarkdown } from '../../reporting/index.ts';
import { type ClusterPlanner, type PlanSettings, withClusterPlanners } from '../../workflows/plan/index.ts';
import { needsRehearsal, simulateUpgrade } from '../../workflows/rehearse/rehearse.ts';
import { buildClusterSettings } from '../cluster-settings.ts';
import { type ForgeFlags, resolveForgeRepository } from '../forge.ts';
import { print, printError, printStyled } from '../output.ts';
import { buildPlanSettings, resolveRemoteUrl } from '../plan-settings.ts';
import { buildWriteSettings } from '../settings.ts';

interface PlanFlags extends ForgeFlags {
  readonly base?: string;
  readonly live?: boolean;
  readonly full?: boolean;
  readonly rehearse?: boolean;
  readonly kubeVersion?: string;
  readonly comment?: boolean;
  readonly prNumber?: string;
}

async function resolvePullRequestNumber(flags: PlanFlags, forge: Forge, dir: string): Promise<number> {
  const explicit = flags.prNumber ?? detectCiPullRequest(process.env);
  if (explicit !== undefined && /^[1-9]\d{0,9}$/.test(explicit)) return Number(explicit);
  if (explicit !== undefined)
    throw new FatalError(`--pr-number is ${JSON.stringify(explicit)}. Give a pull request's number.`);
  const branch = (await describeCheckout(dir))?.branch;
  const found = branch === undefined ? undefined : await forge.findPullRequest(branch, 'open');
  if (found) return found.number;
  throw new FatalError(
    `There is no open pull request from ${branch ?? 'this commit'} to comment on. Name one with --pr-number.`,
  );
}

/** Each cluster gets its own sandbox, which is the only API server that the rehearsal can reach. */
async function rehearseInSandbox(
  planner: ClusterPlanner,
  tree: Tree,
  plan: ClusterPlan,
  flags: PlanFlags,
  { services }: PlanSettings,
): Promise<ClusterPlan> {
  const { startSandbox } = await import('../../sandbox/index.ts');
  const settings = { ...(await buildWriteSettings({ ...flags, cluster: plan.cluster })), sources: services.sources };
  printError(`Rehearsing ${plan.cluster} in a sandbox. Containers do not run there.`);
  const { kubeconfig, crashed, stop } = await startSandbox({
    snapshots: false,
    kubeVersion: flags.kubeVersion,
    env: process.env,
    signal: settings.signal,
    onProgress: printError,
  });
  const signal = AbortSignal.any([settings.signal, crashed]);
  return simulateUpgrade(planner, tree, plan, { ...settings, kubeconfig, context: undefined, signal }).finally(stop);
}

export async function runPlanCommand(flags: PlanFlags, [dir = '.']: string[]): Promise<number> {
  const [tree, remote] = [openWorkingTree(dir), await resolveRemoteUrl(flags, dir)];
  // A version that the sandbox cannot install is refused before anything is planned.
  if (flags.rehearse && flags.kubeVersion)
    (await import('../../sandbox/index.ts')).resolveKubernetesRelease(flags.kubeVersion);
  const provider = flags.comment ? resolveForgeRepository(flags, remote) : undefined;
  const forge = provider && (await connectForge(provider, { caFile: flags.caFile, env: process.env }));
  const number = forge && (await resolvePullRequestNumber(flags, forge, dir));
  const live = flags.live ? buildClusterSettings(flags) : undefined;
  const settings = { ...buildPlanSettings(flags, remote, provider), base: flags.base, live };
  const local = new LocalGit(dir, process.env);
  const planCluster = async (planner: ClusterPlanner): Promise<ClusterPlan> => {
    const found = await planner.plan(tree, { fullDiffs: flags.full === true || flags.output === 'json' });
    return flags.rehearse && needsRehearsal(found) ? rehearseInSandbox(planner, tree, found, flags, settings) : found;
  };
  const clusters = await withClusterPlanners(local, tree, settings, (planners) =>
    pMap(planners, planCluster, { concurrency: 1 }),
  ).finally(() => local.close());

  const now = new Date();
  const { full } = flags;
  if (flags.output === 'text') printStyled(formatClusterPlans(clusters, { now, full }));
  else print(flags, { clusters }, () => formatMarkdown(clusters, { now, full }));
  if (forge && number) {
    const result = await upsertComment(forge, number, flags.cluster ?? flags.path ?? 'all', (limit) =>
      formatMarkdown(clusters, { limit, full }),
    );
    printError(`The comment on #${number} is ${result === 'unchanged' ? 'up to date' : result}.`);
  }
  return clusters.some(({ apps }) => apps.some(hasProblem)) ? 1 : 0;
}
