// Expands `upgrade.lockstep` into `requires.apps`, which the dependency graph enforces in both directions.
import type { App } from '../../api/app.ts';
import type { Package, VersionRule } from '../../api/package.ts';
import { collectProblems } from '../../api/problem.ts';
import type { Tree } from '../../api/tree.ts';
import { compareVersions, getCoreVersion, getMinor, isNewer, isOrdered, parseVersion } from '../../api/version.ts';
import { getRuleVersion } from '../../api/version-rules.ts';
import type { Installation } from '../../installation/index.ts';
import type { PlanContext } from '../context/plan-context.ts';

interface LockstepRequest {
  readonly tree: Tree;
  /** The directory of app files. */
  readonly directory: string;
  readonly app: App;
  readonly pkg: Package;
  readonly versions: readonly string[] | 'any';
  /** The installed version and the steps. */
  readonly path: readonly string[];
  readonly record?: Installation;
}

function findMemberIndex(lockstep: readonly string[], { name, catalog }: Package): number {
  return lockstep.findIndex((member) => member === catalog?.name || member === name);
}

/** The apps of the members before `pkg`. An app that cannot be read counts if its name or the record suggests so. */
async function listPrecedingApps({ reader }: PlanContext, request: LockstepRequest): Promise<string[]> {
  const { tree, directory, app, pkg, record } = request;
  const { lockstep = [] } = pkg.upgrade;
  const members = lockstep.slice(0, Math.max(0, findMemberIndex(lockstep, pkg)));
  if (members.length === 0) return [];
  const mayPrecede = (name: string): boolean =>
    members.includes(name) || Object.hasOwn(record?.installed?.requires ?? {}, name);
  const { apps, broken } = await reader.readApps(tree, directory);
  const names = broken.map(({ name }) => name).filter(mayPrecede);
  const peers = apps.filter(({ name, tenant }) => name !== app.name && tenant?.path === app.tenant?.path);
  for (const [packageName, users] of Map.groupBy(peers, (peer) => peer.package)) {
    const other = await collectProblems([], () => reader.readPackage(tree, packageName));
    const userNames = users.map(({ name }) => name);
    if (other === undefined) names.push(...userNames.filter(mayPrecede));
    else if (findMemberIndex(members, other) >= 0) names.push(...userNames);
  }
  return names;
}

function getNextMinor(versions: readonly string[] | 'any', version: string): string {
  const isLaterMinor = (other: string): boolean => isNewer(getMinor(other), getMinor(version));
  const listed = versions === 'any' ? undefined : versions.find(isLaterMinor);
  const { major = 0, minor = 0 } = parseVersion(version) ?? {};
  return listed ? getMinor(listed) : `${major}.${minor + 1}`;
}

/**
 * Each version requires the preceding apps at its own minor or the next. If one is already further ahead, the range
 * ends there, so that this app can catch up while that one is held.
 */
export async function addLockstepRules(context: PlanContext, request: LockstepRequest): Promise<Package> {
  const { pkg, versions, path } = request;
  const installedVersions = new Map<string, string | undefined>();
  for (const name of await listPrecedingApps(context, request)) {
    const version = context.cluster
      ? context.cluster.records.get(name)?.installed?.version
      : (await context.readClusterStatus?.(context.clusterName, name))?.installed;
    installedVersions.set(name, version);
  }
  if (installedVersions.size === 0) return pkg;
  const rules = path.filter(isOrdered).map((version): VersionRule => {
    const next = getNextMinor(versions, version);
    const formatRange = (installed = next): string =>
      `${getMinor(version)} - ${compareVersions(installed, next) > 0 ? getMinor(installed) : next}`;
    return {
      range: getCoreVersion(getRuleVersion(pkg, version)),
      requires: { apps: Object.fromEntries([...installedVersions].map(([name, one]) => [name, formatRange(one)])) },
      declare: [],
      patches: [],
      replace: [],
    };
  });
  return { ...pkg, versions: [...pkg.versions, ...rules] };
}
