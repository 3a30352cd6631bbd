import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pMap from 'p-map';
import { FatalError, formatProblems, getErrorMessage, type Problem, selectErrors } from '../../api/problem.ts';
import type { Tree } from '../../api/tree.ts';
import { connectForge, ProposalBranches, type ProposalResult, proposeBump } from '../../clients/forge/index.ts';
import { describeCheckout, LocalGit, openWorkingTree } from '../../clients/git/index.ts';
import { formatMarkdown, formatTable } from '../../reporting/index.ts';
import { type BumpRequest, type Bumps, findBumps } from '../../workflows/bump/bump.ts';
import { parseBumpLimit } from '../../workflows/bump/next-version.ts';
import { withClusterPlanners } from '../../workflows/plan/index.ts';
import { type ForgeFlags, resolveForgeRepository } from '../forge.ts';
import { print, redactor } from '../output.ts';
import { buildPlanSettings, resolveRemoteUrl } from '../plan-settings.ts';

interface BumpFlags extends ForgeFlags {
  readonly dir: string;
  readonly to?: string;
  readonly patch?: boolean;
  readonly minor?: boolean;
  readonly pr?: boolean;
  readonly dryRun?: boolean;
}

type Request = Pick<BumpRequest, 'app' | 'limit'>;
type Result = Bumps & { readonly pullRequests?: readonly ProposalResult[] };

const RESULT_TEXTS: Readonly<Record<ProposalResult['result'], string>> = {
  opened: 'opened',
  updated: 'updated',
  unchanged: 'up to date',
  declined: 'was closed without merging, so it is not proposed again',
  edited: "has someone else's commits, so it is not updated",
};

async function editInPlace(flags: BumpFlags, request: Request): Promise<Result> {
  const { dir } = flags;
  const tree = openWorkingTree(dir);
  const { services, cluster, path } = buildPlanSettings(flags, undefined);
  const found = await findBumps(dir, tree, { ...request, cluster, path }, services);
  for (const { file, text } of flags.dryRun ? [] : found.bumps) {
    try {
      writeFileSync(join(dir, file), text);
    } catch (error) {
      throw new FatalError(`${file} cannot be written: ${getErrorMessage(error)}`);
    }
  }
  return found;
}

/** Bases each proposal on the remote branch, so that local changes never reach a pull request. */
async function proposeAll(flags: BumpFlags, request: Request, git: LocalGit): Promise<Result> {
  const { dir } = flags;
  if (!(await describeCheckout(dir)))
    throw new FatalError(`${dir} is not the root of a git checkout. Run --pr in one.`);
  const url = await resolveRemoteUrl(flags, dir);
  const provider = resolveForgeRepository(flags, url);
  const settings = buildPlanSettings(flags, url, provider);
  const { cluster, path } = settings;
  const branches = new ProposalBranches(git, { ...settings.remote, url: url ?? '' });
  const base = await branches.fetchBase(flags.branch);
  const tree = (await git.readCommitTree(base.commit)) as Tree;
  const found = await findBumps(dir, tree, { ...request, cluster, path }, settings.services);
  if (flags.dryRun || found.bumps.length === 0) return found;

  const forge = await connectForge(provider, { caFile: flags.caFile, env: process.env });
  const problems = [...found.problems];
  const pullRequests = await withClusterPlanners(git, tree, { ...settings, base: base.commit }, async (planners) => {
    const describe = async (changed: Tree, limit: number): Promise<string> =>
      formatMarkdown(await pMap(planners, (planner) => planner.plan(changed), { concurrency: 1 }), { limit });
    const context = { forge, git, branches, base, scope: cluster ?? path, describe };
    const proposeOne = ([app, bumps]: [string, Bumps['bumps']]): Promise<ProposalResult[]> =>
      proposeBump(context, app, bumps).then(
        (proposed) => [proposed],
        (error: unknown) => {
          if (!(error instanceof FatalError)) throw error;
          problems.push(toProposalProblem(app, error));
          return [];
        },
      );
    const groups = Map.groupBy(found.bumps, ({ groupKey }) => groupKey).values();
    const proposals = new Map(groups.map((bumps) => [bumps.map(({ app }) => app).sort()[0] as string, bumps]));
    return (await pMap(proposals, proposeOne, { concurrency: 1 })).flat();
  });
  return { ...found, problems, pullRequests };
}

function toProposalProblem(app: string, { message }: FatalError): Problem {
  return { code: 'Rejected', message: `${app} was not proposed: ${message}`, fix: 'Run the command again to retry.' };
}

export async function runBumpCommand(flags: BumpFlags, [app]: string[]): Promise<number> {
  const request = { app, limit: parseBumpLimit(flags) };
  if (flags.to !== undefined && app === undefined)
    throw new FatalError('--to sets the version of one app. Name it: rungs bump APP --to VERSION.');
  const git = new LocalGit(flags.dir, process.env);
  const result = await (flags.pr ? proposeAll(flags, request, git) : editInPlace(flags, request)).finally(() =>
    git.close(),
  );
  const bumps = result.bumps.map(({ text: _text, groupKey: _groupKey, ...rest }) => rest);
  const problems = result.problems.map((problem) => ({ ...problem, message: redactor.redact(problem.message) }));
  const { notes, pullRequests } = result;
  const text = (): string =>
    [
      formatTable(bumps.map(({ app: name, file, from, to }) => [name, `${from} → ${to}`, file])),
      ...(pullRequests ?? []).map(
        ({ app: name, result: end, url, branch }) => `${name}: ${url ?? branch} ${RESULT_TEXTS[end]}`,
      ),
      ...notes,
      formatProblems(problems),
    ]
      .filter(Boolean)
      .join('\n') || 'Every version is up to date.';
  print(flags, { bumps, pullRequests, notes, problems }, text);
  return selectErrors(problems).length > 0 ? 1 : 0;
}
