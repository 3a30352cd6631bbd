import type { Package } from '../../api/package.ts';
import type { Problem } from '../../api/problem.ts';
import { consentsTo, getCoreVersion, isNewer, type ParsedVersion, parseVersion } from '../../api/version.ts';
import { getRuleVersion, matchesRule } from '../../api/version-rules.ts';
import type { Installation } from '../../installation/index.ts';
import { findReversibleLimit, hasIrreversibleHooks } from '../../installation/index.ts';
import type { PathRequest, UpgradePath } from '../../upgrade/index.ts';
import { isSkipped, planPath } from '../../upgrade/index.ts';

/** The range of the versions that may replace an announced one: its newer patches, or minors under `step: major`. */
function getReplacementRange(pkg: Package, announced: string): string {
  const { upgrade } = pkg;
  const version = getRuleVersion(pkg, announced);
  const { major, minor } = parseVersion(version) as ParsedVersion;
  return `>=${getCoreVersion(version)} <${upgrade.step === 'major' ? `${major + 1}.0` : `${major}.${minor + 1}`}.0-0`;
}

/** The announced versions that lie before the target and that `path` omits. `upgrade.skip` releases one. */
function findOmittedVersions(
  { pkg, installed }: PathRequest,
  path: UpgradePath,
  announced: readonly string[],
): string[] {
  const { target, steps } = path;
  if (installed === undefined || target === undefined || steps.length === 0) return [];
  return announced.filter(
    (version) =>
      isNewer(version, installed) &&
      isNewer(target, version) &&
      !isSkipped(pkg, version) &&
      !steps.some((step) => matchesRule(pkg, step, getReplacementRange(pkg, version))),
  );
}

function keepAnnouncedVersions(request: PathRequest, announced: readonly string[]): UpgradePath {
  const { app, pkg } = request;
  const path = planPath(request);
  const omitted = findOmittedVersions(request, path, announced);
  if (omitted.length === 0) return path;
  const stops = [...pkg.upgrade.stops, ...omitted.map((version) => getReplacementRange(pkg, version))];
  const withStops = planPath({ ...request, pkg: { ...pkg, upgrade: { ...pkg.upgrade, stops } } });
  if (withStops.problems.length === 0) return withStops;
  const problem: Problem = {
    code: 'VersionGap',
    at: app.locate('version'),
    message: `The upgrade to ${path.target} started with ${omitted.join(', ')} on its path, and ${pkg.name} no longer provides that version or a newer patch of it.`,
    fix: `Restore it, or add \`upgrade: {skip: ${JSON.stringify(omitted)}}\` to package.yaml if it is not required.`,
  };
  return { target: path.target, steps: [], problems: [...path.problems, problem] };
}

/** The newest version above `target` whose step ran an upgrade hook. An entry that does not say counts if it had hooks. */
function findMigratedVersion({ installed, attempt, history }: Installation, target: string): string | undefined {
  const attemptRanHooks =
    attempt &&
    hasIrreversibleHooks(attempt) &&
    (attempt.completedHooks.length > 0 || attempt.currentHook !== undefined);
  if (attemptRanHooks && isNewer(attempt.version, target)) return attempt.version;
  const lastAtTarget = history.findLastIndex(({ version }) => !isNewer(version, target));
  const migrated = history
    .slice(lastAtTarget + 1)
    .findLast(({ from, ranHooks }) => from !== undefined && (ranHooks ?? installed?.hooks !== undefined));
  return migrated?.version;
}

function checkPatchDowngrade({ app, pkg }: PathRequest, path: UpgradePath, record: Installation): Problem[] {
  const { target, steps, problems } = path;
  if (target === undefined || steps.length === 0 || problems.length > 0 || pkg.upgrade.downgrade !== 'patch') return [];
  const migrated = consentsTo(app.acceptDowngrade, target) ? undefined : findMigratedVersion(record, target);
  if (migrated === undefined) return [];
  return [
    {
      code: 'Downgrade',
      at: app.locate('version'),
      message: `${target} is a downgrade from ${migrated}, whose step ran an upgrade hook that may have migrated data.`,
      fix: `Set \`version: ${migrated}\` or newer, or add \`acceptDowngrade: ${target}\` if ${target} can read that data.`,
    },
  ];
}

/** The package's upgrade path, constrained by what the record says has been announced and migrated. */
export function planRecordedPath(request: PathRequest, record: Installation | undefined): UpgradePath {
  const reversibleLimit = record && findReversibleLimit(record, request.pkg);
  const path = keepAnnouncedVersions({ ...request, reversibleLimit }, record?.announced ?? []);
  return record ? { ...path, problems: [...path.problems, ...checkPatchDowngrade(request, path, record)] } : path;
}
