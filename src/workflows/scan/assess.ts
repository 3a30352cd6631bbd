import type { ScannedApp, ScanProblem } from '../../api/scan.ts';
import { satisfies } from '../../api/version.ts';
import { findTestedRule } from '../../upgrade/index.ts';
import { type BlockerContext, findBlockers } from './blockers.ts';
import type { Finding } from './types.ts';
import { formatVersion, type Versions } from './versions.ts';

function describeTestedRange(versions: Versions, path: readonly string[], kubernetes: string): ScannedApp['tested'] {
  const getRange = (version: string): string | undefined => findTestedRule(versions.pkg, version)?.tested?.kubernetes;
  const isInRange = (version: string): boolean => satisfies(kubernetes, getRange(version) ?? '<0.0.0');
  const { version: installed } = versions.installed;
  if (![installed, ...path].some(getRange)) return undefined;
  const newest = path.findLast(isInRange);
  const newestInRange = newest && formatVersion(versions, newest);
  return { kubernetes: getRange(installed), inRange: isInRange(installed), newestInRange };
}

function checkVersionEvidence(
  { entry, version, requestedVersion, appVersion }: Finding,
  isKnown: boolean,
): ScanProblem[] {
  if (entry === undefined || (isKnown && (version !== undefined || requestedVersion === undefined))) return [];
  const running = version ?? appVersion;
  const unknown = running
    ? `The catalog cannot relate ${running} to a release of ${entry.name}.`
    : 'Its version is unknown.';
  const message = isKnown ? `${requestedVersion} is the requested version, and nothing shows that it runs.` : unknown;
  return [{ code: 'UnknownVersion', message, fix: 'Check which version runs before you upgrade it.', warning: true }];
}

/** `versions` is undefined for software that the catalog does not know, or whose version is unknown. */
export async function assessApp(
  context: BlockerContext,
  finding: Finding,
  versions: Versions | undefined,
): Promise<ScannedApp> {
  const { name, namespace, manager, entry, managedBy, partOf, chart, appVersion, attempted } = finding;
  const app: ScannedApp = {
    name,
    namespace,
    manager,
    catalog: entry?.name ?? null,
    installed: finding.version ?? finding.requestedVersion ?? appVersion ?? null,
    latest: null,
    path: [],
    problems: [...finding.problems, ...checkVersionEvidence(finding, versions !== undefined)],
    managedBy,
    partOf,
    chart,
    appVersion,
    attempted,
  };
  if (versions === undefined) return app;

  const { installed, versionsFrom, shownField, pkg } = versions;
  const { latest, path, problems, notes } = versions.plan;
  const blockers = await findBlockers(context, { finding, pkg, installed: installed.version, path });
  // The planner's advice is about a repository's files, and a scan has none.
  const fix =
    versionsFrom === 'catalog'
      ? "The catalog lists only recent releases. Without --offline, the source's are used."
      : `See ${versions.entry.references['upgrade.step'] ?? versions.entry.url}`;
  const pathProblems = problems.filter(({ code }) => code !== 'LongPath').map((problem) => ({ ...problem, fix }));
  const format = (version: string): string => formatVersion(versions, version);
  return {
    ...app,
    latest: format(latest ?? installed.version),
    path: [...new Set(path.map(format))].filter((version) => version !== format(installed.version)),
    problems: [...app.problems, ...versions.problems, ...pathProblems, ...blockers].map(
      ({ code, message, fix: advice, warning }) => ({ code, message, fix: advice, warning }),
    ),
    versionsOf: shownField === 'appVersion' ? shownField : undefined,
    versionsFrom,
    tested: describeTestedRange(versions, path, context.kubernetes),
    notes: notes.map((note) => ({ ...note, version: format(note.version) })),
  };
}
