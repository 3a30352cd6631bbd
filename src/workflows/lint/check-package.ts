import pMap from 'p-map';
import type { App } from '../../api/app.ts';
import type { Package } from '../../api/package.ts';
import { collectProblems, type Problem } from '../../api/problem.ts';
import type { Tree } from '../../api/tree.ts';
import { listFilesRecursively } from '../../api/tree-listing.ts';
import { compareVersions, getMinVersion, getSeries } from '../../api/version.ts';
import type { Json } from '../../lib/json.ts';
import type { LoadedVersion, PlanContext, ResolvedApp, Step } from '../../planner/index.ts';
import {
  checkBlankManifests,
  checkBlankPackageFile,
  isRemote,
  loadReleaseMetadata,
  loadVersion,
} from '../../planner/index.ts';
import { planPath, resolveVersionRules } from '../../upgrade/index.ts';
import { checkIgnoredManifests, checkSkippedHooks } from '../plan/index.ts';
import { checkReversibleHooks } from './check-reversible-hooks.ts';
import { isKustomization, type LintResult, type LintTarget, listKustomizeInputs } from './lint-target.ts';
import { extractSelection } from './selectors.ts';
import { createDefaultApp, renderInstall, runTrialRender } from './trial-render.ts';

const VERSION_CONCURRENCY = 8;

/** An app that uses the package, and its target version if resolved. */
export interface PackageUsage {
  readonly app: App;
  readonly target?: string;
}

/** A `source: {any: true}` package lists no versions, so sample `targets` and the lower bound of each rule's range. */
export function listSampleVersions({ versions }: Package, targets: readonly string[] = []): string[] {
  const starts = versions.flatMap(({ range }) => getMinVersion(range) ?? []);
  const samples = [...new Set([...targets, ...starts.filter((start) => start !== '0.0.0')])].sort(compareVersions);
  return samples.length > 0 ? samples : ['1.0.0'];
}

/**
 * Checks every version of a local package. For a remote package, checks the apps' targets, or else the newest version.
 */
export async function checkPackage(
  context: PlanContext,
  tree: Tree,
  pkg: Package,
  usages: readonly PackageUsage[],
): Promise<LintResult> {
  const result: LintResult = { problems: checkBlankPackageFile(pkg), skipped: [], lintTargets: [] };
  const defaultApp = createDefaultApp(context, tree, pkg);
  const listed = (await collectProblems(result.problems, () => defaultApp.source.listVersions())) ?? [];
  const targets = [...new Set(usages.flatMap(({ target }) => target ?? []))];
  let versions = listed === 'any' ? listSampleVersions(pkg, targets) : listed;
  if (isRemote(pkg)) versions = targets.length > 0 ? targets.sort(compareVersions) : versions.slice(-1);
  const fullPath =
    isRemote(pkg) || listed === 'any'
      ? undefined
      : await collectProblems(result.problems, () => planFullPath(defaultApp, listed));
  result.problems.push(...(fullPath?.gaps ?? []));

  const open = async (version: string): Promise<[LoadedVersion | undefined, Problem[]]> => {
    const problems: Problem[] = [];
    return [await collectProblems(problems, () => loadVersion(context, defaultApp, version)), problems];
  };
  const opened = await pMap(versions, open, { concurrency: VERSION_CONCURRENCY });
  const pins = await collectInitialPins(opened.flatMap(([version]) => version ?? []));
  const steps: Step[] = [];
  const check = async (version: string, index: number): Promise<LintResult> => {
    const [files, problems = []] = opened[index] ?? [];
    const { step, app, values, inconclusive, ...trial } = files
      ? await runTrialRender(context, defaultApp, files, { usage: usages[0]?.app, pins })
      : { problems: [] };
    const rerender = async (edited: Tree) => {
      const subject = { ...createDefaultApp(context, edited, pkg), app: app ?? defaultApp.app };
      return renderInstall(context, subject, await loadVersion(context, subject, version));
    };
    const packageVersion = files?.packageVersion;
    if (step) steps.push(step);
    if (packageVersion) {
      problems.push(
        ...(await checkBlankManifests(pkg, packageVersion)),
        ...(await checkIgnoredManifests(tree, pkg, packageVersion)),
      );
    }
    const built = packageVersion && (step !== undefined || packageVersion.kind !== 'manifests');
    const lintTarget: LintTarget = {
      ...(step ? { ...extractSelection(step), rerender } : { labelSets: [], pods: [] }),
      pkg,
      version,
      packageVersion,
      series: values && `${pkg.name} ${values}`,
      kustomizations: built
        ? listKustomizeInputs(packageVersion).filter(isKustomization)
        : await listVersionKustomizations(defaultApp, version),
      replaced: resolveVersionRules(pkg, version, files?.appVersion).replace,
    };
    const cause = inconclusive?.message.split('\n')[0];
    const skipped = inconclusive
      ? [`The objects of ${pkg.name} ${version}, which needs an app's values to render: ${cause}`]
      : [];
    return { problems: [...problems, ...trial.problems], skipped, lintTargets: [lintTarget] };
  };
  const checked = await pMap(versions, check, { concurrency: VERSION_CONCURRENCY });

  result.problems.push(...checkSkippedHooks(pkg, fullPath?.versions ?? [], steps));
  const isExhaustive = !isRemote(pkg) && steps.length === versions.length && usages.length <= 1;
  result.problems.push(...(await checkReversibleHooks(tree, pkg, steps, isExhaustive)));

  // A problem in a file shared by several versions is reported once.
  const seen = new Set<string>();
  for (const [index, { problems, skipped, lintTargets }] of checked.entries()) {
    for (const problem of problems) {
      const key = JSON.stringify([problem.at, problem.message.replaceAll(versions[index] ?? '', '')]);
      if (!seen.has(key)) result.problems.push(problem);
      seen.add(key);
    }
    result.skipped.push(...skipped);
    result.lintTargets.push(...lintTargets);
  }
  return result;
}

/** An immutable parameter is pinned at its first default, so a later default cannot change a selector. */
async function collectInitialPins(versions: readonly LoadedVersion[]): Promise<Record<string, Json>> {
  const pins: Record<string, Json> = {};
  for (const { packageVersion } of versions) {
    for (const { name, immutable, default: value } of (await collectProblems([], () => packageVersion.declarations)) ??
      []) {
      if (immutable && value !== undefined && value !== '') pins[name] ??= value;
    }
  }
  return pins;
}

/** The upgrade from the oldest release to the newest, including both, and the version gaps that would block it. */
async function planFullPath(
  resolved: ResolvedApp,
  versions: readonly string[],
): Promise<{ versions: string[]; gaps: Problem[] }> {
  const installed = versions.find((version) => getSeries(version) !== undefined);
  if (installed === undefined) return { versions: [], gaps: [] };
  const { app } = resolved;
  const pkg = await loadReleaseMetadata({
    ...resolved,
    versions,
    requested: app.version,
    applied: [{ version: installed }],
  });
  const { steps, problems } = planPath({ app, pkg, versions, installed });
  const gaps = problems.filter(({ code }) => code === 'VersionGap').map((problem) => ({ ...problem, warning: true }));
  return { versions: [installed, ...steps], gaps };
}

/**
 * Finds the kustomizations of a version with no known build path, so that their `commonLabels` can still be checked.
 */
async function listVersionKustomizations({ tree, pkg, source }: ResolvedApp, version: string): Promise<string[]> {
  const found = await collectProblems([], async () => {
    const { directory } = await source.loadRelease(version);
    return directory === undefined || isRemote(pkg) ? [] : listFilesRecursively(tree, directory);
  });
  return found?.filter(isKustomization) ?? [];
}
