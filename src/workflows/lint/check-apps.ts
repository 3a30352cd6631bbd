import type { App } from '../../api/app.ts';
import type { Package, PackageSource } from '../../api/package.ts';
import { collectProblems, FatalError, type Problem, ValidationError } from '../../api/problem.ts';
import type { Tree } from '../../api/tree.ts';
import type { Decision, PlanContext, Step } from '../../planner/index.ts';
import { isRemote, renderUpgradePath, resolveAppTarget } from '../../planner/index.ts';
import { Sources } from '../../source/index.ts';
import { checkAppDirectory, previewApps } from '../plan/index.ts';
import { checkAnnotations } from './check-annotations.ts';
import { checkKinds } from './check-kinds.ts';
import { checkLeaders } from './check-leaders.ts';
import type { PackageUsage } from './check-package.ts';
import { checkSkippedChecks } from './check-skipped-checks.ts';
import type { AppDirectory } from './checkout.ts';
import { isKustomization, type LintResult, listKustomizeInputs } from './lint-target.ts';
import { extractSelection } from './selectors.ts';

/** Rejects every remote source without a network request. */
export class LocalSources extends Sources {
  override getPackageSource(repository: Tree, pkg: Package): PackageSource {
    if (!isRemote(pkg)) return super.getPackageSource(repository, pkg);
    const reject = (): Promise<never> =>
      Promise.reject(
        new ValidationError({
          code: 'SourceUnreachable',
          message: 'The remote source was not fetched.',
          fix: 'Pass --remote.',
        }),
      );
    return { listVersions: reject, listUnorderedTags: reject, readMetadata: reject, loadRelease: reject };
  }
}

export interface AppLintResult extends LintResult {
  readonly usages: PackageUsage[];
}

export function withClusterName(context: PlanContext, { cluster }: AppDirectory): PlanContext {
  return { ...context, clusterName: cluster ?? context.clusterName };
}

/** Plans the apps of each directory as first installs on an empty cluster. */
export async function checkApps(
  context: PlanContext,
  tree: Tree,
  directories: readonly AppDirectory[],
): Promise<AppLintResult> {
  const result: AppLintResult = { problems: [], skipped: [], lintTargets: [], usages: [] };
  const read = await Promise.all(directories.map(({ path }) => context.reader.readApps(tree, path)));
  // Problems in a base file are reported through the files that extend it.
  const isBase = (file: string): boolean => read.some(({ bases }) => bases?.has(file));
  const bases = new Set(read.flatMap(({ versionless = [] }) => versionless).filter(isBase));
  for (const [index, directory] of directories.entries()) {
    const { found, apps = [], broken = [] } = read[index] ?? {};
    if (!found) throw new FatalError(`There is no directory ${directory.path}. Give --path a directory of app files.`);
    const ignored = new Set(broken.filter(({ file }) => bases.has(file)).flatMap(({ name, file }) => [name, file]));
    for (const { name } of apps) ignored.delete(name);
    await checkDirectory(withClusterName(context, directory), tree, directory.path, { apps, ignored }, result);
    result.problems.push(...(await checkAppDirectory(context, tree, directory.path, result.problems)));
  }
  result.problems.push(
    ...(await checkLeaders(
      context.reader,
      tree,
      directories.map(({ path }) => path),
    )),
  );
  return result;
}

async function checkDirectory(
  context: PlanContext,
  tree: Tree,
  path: string,
  { apps, ignored }: { readonly apps: readonly App[]; readonly ignored: ReadonlySet<string> },
  result: AppLintResult,
): Promise<void> {
  const targets = new Map<string, Step>();
  const onDecision = (name: string, { steps: [step] }: Decision): void => void (step && targets.set(name, step));
  const plans = await previewApps(context, { tree, origin: { repository: '', path } }, [], { onDecision });
  const byName = new Map(apps.map((app) => [app.name, app]));
  const isSkippedSource = ({ code }: Problem): boolean =>
    code === 'SourceUnreachable' && context.sources instanceof LocalSources;
  const skippedApps = new Set(plans.filter(({ problems }) => problems.some(isSkippedSource)).map(({ app }) => app));
  // A requirement on a skipped app cannot be verified, because that app's versions were not fetched.
  const hasUnknownVersions = [...targets.values()].some(({ rules }) =>
    Object.keys(rules.requires.apps).some((n) => skippedApps.has(n)),
  );

  for (const { app: name, target, problems } of plans.filter((plan) => !ignored.has(plan.app))) {
    const app = byName.get(name);
    const isUnverifiable = ({ code, at }: Problem): boolean =>
      hasUnknownVersions && code === 'Requirement' && at?.line === app?.locate('version').line;
    const confirmed = problems.filter((problem) => !isSkippedSource(problem) && !isUnverifiable(problem));
    result.problems.push(...confirmed.map((problem) => ({ ...problem, at: problem.at ?? app?.locate('package') })));
    if (app === undefined) continue;
    result.usages.push({ app, target });
    const pkg = app.skipChecks && (await collectProblems([], () => context.reader.readAppPackage(tree, app)));
    if (pkg) result.problems.push(...checkSkippedChecks(app, pkg));
    if (app.placeholders)
      result.skipped.push(`The encrypted values of ${app.file}, because no decryption key is available.`);
    const step = targets.get(name);
    if (step === undefined) continue;
    result.problems.push(...checkKinds(step), ...checkAnnotations(step));
    const { version, packageVersion, rules } = step;
    result.lintTargets.push({
      ...extractSelection(step),
      pkg: await context.reader.readAppPackage(tree, app),
      version,
      packageVersion,
      usage: { app, directory: path },
      kustomizations: listKustomizeInputs(packageVersion).filter(isKustomization),
      replaced: rules.replace,
      rerender: (edited) =>
        collectProblems(
          [],
          async () => (await renderUpgradePath(context, await resolveAppTarget(context, edited, app))).steps[0],
        ),
    });
  }
}
