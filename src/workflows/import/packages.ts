import { posix } from 'node:path';
import type { CatalogEntry } from '../../api/catalog.ts';
import { loadCatalog } from '../../config/index.ts';
import type { JsonMap } from '../../lib/json.ts';
import type { AppDraft } from './types.ts';

export interface PackageDraft {
  readonly name: string;
  readonly settings: JsonMap;
  /** Undefined for the package of an app with `path`. */
  readonly version?: string;
}

/**
 * Another repository counts as a mirror, except for Bitnami's charts, which have their own versions, and for a chart
 * whose name, such as `base`, does not identify the software.
 */
function matchesEntry({ name, pkg: { source }, detect }: CatalogEntry, repo: string, chart: string): boolean {
  if (source.kind !== 'helm' || ![source.chart, ...detect.charts].includes(chart)) return false;
  if (source.repo === repo) return true;
  const [project = name] = name.split('-');
  return /bitnami/.test(repo) === /bitnami/.test(source.repo) && `${repo}/${chart}`.includes(project);
}

function draftChartPackage(repo: string, chart: string): JsonMap {
  const entry = loadCatalog().find((candidate) => matchesEntry(candidate, repo, chart));
  const source = entry?.pkg.source;
  const isEntrySource = source?.kind === 'helm' && source.repo.replace(/\/$/, '') === repo && source.chart === chart;
  return { catalog: entry?.name, source: isEntrySource ? undefined : { helm: { repo, chart } } };
}

/** Undefined for an app that needs only `path`. */
export function draftPackage(name: string, { source, skipCrds }: AppDraft): PackageDraft | undefined {
  const crds = skipCrds ? 'skip' : undefined;
  if (source.kind === 'helm') {
    const settings = draftChartPackage(source.repo, source.chart);
    const packageName = String(settings.catalog ?? posix.basename(source.chart));
    return { name: packageName, settings: { ...settings, crds }, version: source.version };
  }
  if (source.kind !== 'directory' || source.source.release === undefined) return crds && { name, settings: { crds } };
  const { url, tag, version } = source.source.release;
  return { name, settings: { source: { git: { url, tag } }, path: source.path || undefined, crds }, version };
}
