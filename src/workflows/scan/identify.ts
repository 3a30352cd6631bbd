// Matches charts and workloads with catalog entries.
import type { CatalogEntry } from '../../api/catalog.ts';
import { getMinor, isOrdered, normalizeVersion } from '../../api/version.ts';
import type { Component } from './components.ts';
import type { Finding } from './types.ts';

/** Bitnami publishes charts under the upstream charts' names, with other version numbers. */
const REPACKAGER_PATTERN = /bitnami/;

export function hasMinor({ releases }: CatalogEntry, version = ''): boolean {
  return releases.some((release) => getMinor(release.version) === getMinor(version));
}

/** A chart name such as `base` or `gateway` needs a second sign: the project's name, or one of its known minors. */
function isUpstreamChart(entry: CatalogEntry, finding: Partial<Finding>): boolean {
  const { chart = '', chartOrigin = '', version = finding.requestedVersion } = finding;
  if (REPACKAGER_PATTERN.test(chartOrigin)) return false;
  const [project = entry.name] = entry.name.split('-');
  return chart.includes(project) || chartOrigin.includes(project) || hasMinor(entry, version);
}

export function findChartEntry(catalog: readonly CatalogEntry[], finding: Partial<Finding>): CatalogEntry | undefined {
  const { chart = '' } = finding;
  return catalog.find((entry) => entry.detect.charts.includes(chart) && isUpstreamChart(entry, finding));
}

/** Splits `registry/path:tag@digest`. As in Docker, `traefik` is `library/traefik`. */
function parseImage(image: string): { readonly path: string; readonly tag?: string } {
  const [, repository = '', tag] = /^([^@]*?)(?::([^:/@]+))?(?:@.*)?$/.exec(image) ?? [];
  const path = repository.replace(/^(localhost|[^/]*[.:][^/]*)\//, '');
  return { path: path.includes('/') ? path : `library/${path}`, tag };
}

export interface Match {
  readonly entry: CatalogEntry;
  readonly appVersion?: string;
}

/** Drops the variant of an image, such as `-distroless`. */
function parseAppVersion(text = ''): string | undefined {
  const version = text.replace(/-(?!(alpha|beta|rc)).*/, '');
  return isOrdered(version) ? normalizeVersion(version) : undefined;
}

/** A mirror may replace the registry of an image, and add a prefix to its path. */
export function createWorkloadMatcher(catalog: readonly CatalogEntry[]): (workload: Component) => Match | undefined {
  const images = catalog.flatMap((entry) => entry.detect.images.map((image) => ({ entry, ...parseImage(image) })));
  return ({ image = '', labels }) => {
    const { path, tag } = parseImage(image);
    const byImage = images.find((known) => `/${path}`.endsWith(`/${known.path}`))?.entry;
    const hasLabels = ({ detect }: CatalogEntry): boolean =>
      Object.keys(detect.labels).length > 0 &&
      Object.entries(detect.labels).every(([key, value]) => labels[key] === value);
    const entry = byImage ?? catalog.find(hasLabels);
    if (entry === undefined) return undefined;
    const [fromTag, fromLabel] = [parseAppVersion(tag), parseAppVersion(labels[entry.pkg.versionLabel])];
    const prefersTag = byImage && entry.detect.version === 'imageTag';
    return { entry, appVersion: prefersTag ? (fromTag ?? fromLabel) : (fromLabel ?? fromTag) };
  };
}

export function matchCrd(
  catalog: readonly CatalogEntry[],
  { name, labels, annotations }: Component,
): Match | undefined {
  const entry = catalog.find(({ detect }) => detect.crds.includes(name));
  const key = entry?.detect.crdVersionKey ?? '';
  return entry && { entry, appVersion: parseAppVersion(annotations[key] ?? labels[key]) };
}
