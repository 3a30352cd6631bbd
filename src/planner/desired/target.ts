import { hash } from 'node:crypto';
import type { App } from '../../api/app.ts';
import type { Package, PackageSource } from '../../api/package.ts';
import type { Problem } from '../../api/problem.ts';
import { collectProblems, selectErrors, ValidationError } from '../../api/problem.ts';
import type { AppStatus } from '../../api/status.ts';
import type { Tree } from '../../api/tree.ts';
import { compareVersions, getMinor, isNewer, satisfies } from '../../api/version.ts';
import { getRuleVersion } from '../../api/version-rules.ts';
import { listLeaderClusters } from '../../config/leaders.ts';
import type { Installation, Revision } from '../../installation/index.ts';
import { computeDigest, computeInputsDigest } from '../../installation/index.ts';
import type { DependencyRelease, PackageVersion } from '../../render/index.ts';
import { readAppVersion } from '../../source/index.ts';
import type { UpgradePath } from '../../upgrade/index.ts';
import { reportUnorderedTags } from '../../upgrade/index.ts';
import type { PlanContext } from '../context/plan-context.ts';
import { addLockstepRules } from './lockstep.ts';
import { planRecordedPath } from './recorded-path.ts';
import { loadReleaseMetadata } from './release-metadata.ts';
import type { ResolvedSecrets } from './secret-refs.ts';
import { resolveSecrets } from './secret-refs.ts';

/** An app with its package: enough to render any of its versions. */
export interface ResolvedApp extends ResolvedSecrets {
  readonly tree: Tree;
  readonly pkg: Package;
  readonly source: PackageSource;
}

export type LeaderStatuses = ReadonlyMap<string, AppStatus | undefined>;

/** What an app's files request. Resolving it renders nothing, which is all that an unchanged app needs. */
export interface ResolvedTarget extends ResolvedApp {
  readonly versions: readonly string[] | 'any';
  readonly path: UpgradePath;
  /** See `Revision`. */
  readonly inputs: string;
  readonly settings: string;
  /** The digest of the target version's files. */
  readonly content?: string;
  /** `app` with its references unresolved. */
  readonly declaredApp: App;
  /** Set when these are the installed version's files at `commit`, because the step to `requested` was rolled back. */
  readonly held?: { readonly commit: string; readonly requested: ResolvedTarget };
  /** The app's status in each cluster that it follows, at the last poll. */
  readonly leaders: LeaderStatuses;
  /** When the inputs can change although the app file and the package directory do not. */
  readonly volatility?: 'perCommit' | 'always';
  readonly problems: readonly Problem[];
}

export interface LoadedVersion {
  readonly packageVersion: PackageVersion;
  readonly release: Revision['release'];
  /** Set under `rulesOn: appVersion`. */
  readonly appVersion?: string;
}

export function isRemote({ source }: Package): boolean {
  return source.kind !== 'directory' && source.kind !== 'any' && source.kind !== 'path';
}

export function listDependencyReleases({ base }: PackageVersion): readonly DependencyRelease[] {
  return base.kind === 'chart' ? base.chart.dependencies : [];
}

export async function resolveApp(context: PlanContext, tree: Tree, app: App): Promise<ResolvedApp> {
  const problems: Problem[] = [];
  const pkg = await collectProblems(problems, () => context.reader.readAppPackage(tree, app));
  // A missing package has no file for the problem to point at.
  if (pkg === undefined)
    throw new ValidationError(...problems.map((problem) => ({ ...problem, at: problem.at ?? app.locate('package') })));
  return { ...(await resolveSecrets(context, app)), tree, pkg, source: context.sources.getPackageSource(tree, pkg) };
}

export async function loadVersion(
  context: PlanContext,
  { tree, pkg, source }: ResolvedApp,
  version: string,
): Promise<LoadedVersion> {
  const release = await source.loadRelease(version);
  const appVersion = pkg.upgrade.rulesOn === 'appVersion' ? await readAppVersion(source, version) : undefined;
  return {
    packageVersion: await context.renderer.loadPackageVersion(tree, pkg, { ...release, appVersion }),
    release: isRemote(pkg)
      ? { source: context.digests.digestSource(pkg), id: getContentId(pkg, release.id) }
      : undefined,
    appVersion,
  };
}

/**
 * A catalog entry can affect a render in three ways: `source`, `path`, and `rulesOn`, which selects the package's own
 * patches and declarations. All three count as upstream content, so `checkUpstreamContent` refuses a change to any.
 */
function getContentId({ catalog, path, upgrade, versions }: Package, releaseId: string): string {
  if (catalog === undefined) return releaseId;
  const hasRenderRules = versions.some(({ declare, patches }) => declare.length + patches.length > 0);
  const rulesOn = hasRenderRules && upgrade.rulesOn === 'appVersion';
  return path === '' && !rulesOn ? releaseId : computeDigest(`${releaseId} ${path} ${rulesOn}`);
}

/**
 * Omits the patches that are newer than those the leading cluster installed, so that this cluster takes the same
 * steps. Older ones stay, because the leader may have been installed past a version that this cluster must stop at.
 */
export function limitToLeaderVersions(
  leader: AppStatus | undefined,
  versions: readonly string[],
  keep: readonly unknown[],
  getSeriesKey = getMinor,
): string[] {
  const installed = (leader?.steps ?? []).map(({ version }) => version).filter((version) => versions.includes(version));
  const newest = new Map(installed.sort(compareVersions).map((version) => [getSeriesKey(version), version]));
  return versions.filter(
    (version) => keep.includes(version) || !isNewer(version, newest.get(getSeriesKey(version)) ?? version),
  );
}

export async function resolveAppTarget(
  context: PlanContext,
  tree: Tree,
  declared: App,
  record?: Installation,
  appsDirectory = record?.source.path,
): Promise<ResolvedTarget> {
  const resolved = await resolveApp(context, tree, declared);
  const { app, source } = resolved;
  const installed = record?.installed?.version;
  const attempted = record?.attempt?.revertingFrom ?? record?.attempt?.version;
  const problems: Problem[] = [];
  const versions = (await collectProblems(problems, () => source.listVersions({ requiredVersion: app.version }))) ?? [];
  const revertingFrom = record?.attempt?.revertingFrom;
  const applied = [
    record?.installed ?? [],
    record?.attempt ?? [],
    revertingFrom ? { version: revertingFrom } : [],
  ].flat();
  const pkg =
    (await collectProblems(problems, () =>
      loadReleaseMetadata({ ...resolved, versions, requested: app.version, applied }),
    )) ?? resolved.pkg;
  const request = { app, pkg, versions, installed, attempted };
  let path: UpgradePath = problems.length > 0 ? { steps: [], problems: [] } : planRecordedPath(request, record);

  const leaders = new Map<string, AppStatus | undefined>();
  for (const cluster of listLeaderClusters(declared, context.clusterName))
    leaders.set(cluster, await context.readClusterStatus?.(cluster, app.name));
  if (leaders.size > 0 && versions !== 'any' && path.steps.length > 1) {
    const keep = [installed, attempted, path.target];
    const getRuleMinor = (version: string): string => getMinor(getRuleVersion(pkg, version));
    const limited = leaders
      .values()
      .reduce((rest, leader) => limitToLeaderVersions(leader, rest, keep, getRuleMinor), versions);
    const pinned = { ...app, version: path.target ?? app.version };
    const leaderPath = planRecordedPath({ ...request, app: pinned, versions: limited }, record);
    if (leaderPath.problems.length === 0) path = leaderPath;
  }

  const { target } = path;
  if (installed !== undefined && target !== undefined && path.steps.length > 0)
    problems.push(...reportUnorderedTags(pkg, await source.listUnorderedTags(), installed, target));
  const loaded =
    target === undefined ? undefined : await collectProblems(problems, () => loadVersion(context, resolved, target));
  const settings = context.digests.digestSettings(app, pkg, context.clusterName);
  const lockstep = { tree, app, pkg, versions, record, path: [installed ?? [], path.steps].flat() };
  return {
    ...resolved,
    pkg: appsDirectory === undefined ? pkg : await addLockstepRules(context, { ...lockstep, directory: appsDirectory }),
    versions,
    path,
    settings,
    inputs: computeInputsDigest(settings, target, loaded?.packageVersion.id),
    content: loaded?.packageVersion.id,
    declaredApp: declared,
    leaders,
    volatility: getVolatility(resolved, loaded),
    problems: [
      ...resolved.secretProblems,
      ...path.problems,
      ...problems,
      ...checkUpstreamContent(resolved, record?.installed, loaded),
    ],
  };
}

/** Whether the installed revision was applied from these inputs, so that nothing needs to be rendered. */
export function isUpToDate({ app, path, inputs, settings, problems }: ResolvedTarget, record: Installation): boolean {
  const { installed, attempt } = record;
  if (installed === undefined || attempt !== undefined) return false;
  const errors = selectErrors(problems);
  if (errors.length === 0) return installed.inputs === inputs && installed.version === path.target;
  // An unreachable source blocks only new steps, and unchanged files request none.
  const isAtTarget =
    path.target === undefined ? satisfies(installed.version, app.version) : installed.version === path.target;
  return isAtTarget && installed.settings === settings && errors.every(({ code }) => code === 'SourceUnreachable');
}

function getVolatility(
  { pkg, secretPaths, configMapSources }: ResolvedApp,
  loaded: LoadedVersion | undefined,
): ResolvedTarget['volatility'] {
  if (isRemote(pkg) || secretPaths.length > 0 || configMapSources || loaded === undefined) return 'always';
  if (listDependencyReleases(loaded.packageVersion).length > 0) return 'always';
  return loaded.packageVersion.kind === 'manifests' && pkg.source.kind !== 'path' ? undefined : 'perCommit';
}

function checkUpstreamContent(
  { app, pkg }: ResolvedApp,
  installed: Revision | undefined,
  loaded: LoadedVersion | undefined,
): Problem[] {
  if (installed === undefined || loaded?.packageVersion.version !== installed.version) return [];
  const { release, packageVersion } = loaded;
  const isReleaseChanged = release?.source === installed.release?.source && release?.id !== installed.release?.id;
  const changed = listDependencyReleases(packageVersion).filter(
    ({ key, id }) => (installed.dependencies?.[key] ?? id) !== id,
  );
  if (!isReleaseChanged && changed.length === 0) return [];
  // An app file has one `acceptContent`, so its id covers every change at once.
  const ids = [release?.id ?? '', ...changed.map(({ id }) => id)].join(' ');
  const contentId = (changed.length > 0 ? hash('sha256', ids) : ids).slice(0, 12);
  if (app.acceptContent === contentId) return [];
  const causes = [
    ...(isReleaseChanged ? ['its source'] : []),
    ...new Set(changed.map(({ label }) => `the repository of its dependency ${label}`)),
  ].map((source) => `${source} now serves other content under that version`);
  return [
    {
      code: 'SourceChanged',
      at: release ? pkg.locate('source') : app.locate('version'),
      message: `${pkg.name} ${installed.version} is installed, and ${causes.join(', and ')}.`,
      fix: `Find out why. Then go to another version, or add \`acceptContent: "${contentId}"\` to ${app.file}.`,
    },
  ];
}
