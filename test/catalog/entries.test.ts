import { describe, expect, test } from 'vitest';
import type { CatalogEntry } from '../../src/api/catalog.ts';
import { toJson } from '../../src/api/files/config-node.ts';
import { selectErrors } from '../../src/api/problem.ts';
import { isNewer, satisfies } from '../../src/api/version.ts';
import { readEntryNode } from '../../src/config/catalog-merge.ts';
import { listCatalogNames, loadCatalogEntry } from '../../src/config/index.ts';
import { planCatalogPath } from '../../src/upgrade/index.ts';

const MAX_STEPS_PER_YEAR = 20;

/** The release that was current a year before the newest. Other entries must meet the limit from their oldest release. */
const YEAR_OLD_VERSIONS: Readonly<Record<string, string>> = {
  'external-secrets': '1.2.1',
  'kube-prometheus-stack': '80.14.4',
};

/** The version that the entry's rules count for `version`, one of its releases. */
function getRuleVersion({ pkg, releases }: CatalogEntry, version: string): string {
  const appVersion = releases.find((release) => release.version === version)?.appVersion;
  return pkg.upgrade.rulesOn === 'appVersion' && appVersion ? appVersion : version;
}

/** The keys of the rules that have neither a reference nor their range's `url`. */
function listUnlinkedRules({ name, pkg, references }: CatalogEntry): string[] {
  const file = toJson(readEntryNode(name)) as { upgrade?: object; versions?: Record<string, { url?: string }> };
  const topLevelKeys = [
    ...Object.keys(file.upgrade ?? {}).flatMap((key) => (key === 'rulesOn' ? [] : `upgrade.${key}`)),
    ...(pkg.checks?.length ? ['checks'] : []),
    ...(pkg.health.length ? ['health'] : []),
  ];
  const rangeKeys = Object.values(file.versions ?? {}).flatMap(({ url, ...rules }) =>
    // A range's url is the page behind its notes, which rarely states the Kubernetes versions.
    Object.keys(rules).flatMap((key) => (url && key !== 'tested' ? [] : `versions.${key}`)),
  );
  return [...topLevelKeys, ...rangeKeys].filter((key) => !(key in references));
}

describe.each(listCatalogNames())('the entry "%s"', (name) => {
  test('is valid, and names only existing entries', () => {
    const { install, pkg } = loadCatalogEntry(name);
    expect(listCatalogNames()).toEqual(expect.arrayContaining([...install.dependsOn, ...(pkg.upgrade.lockstep ?? [])]));
    for (const member of pkg.upgrade.lockstep ?? [])
      expect(loadCatalogEntry(member).pkg.upgrade.lockstep).toEqual(pkg.upgrade.lockstep);
  });

  test('links every rule to an upstream page', () => {
    expect(listUnlinkedRules(loadCatalogEntry(name))).toEqual([]);
  });

  test('lists only releases that its source has', () => {
    const { pkg, releases } = loadCatalogEntry(name);
    const { source } = pkg;
    expect(['helm', 'urls']).toContain(source.kind);
    expect(releases.filter(({ version }) => source.kind === 'urls' && !source.versions.includes(version))).toEqual([]);
  });

  test('has a tested Kubernetes range for every release or for none', () => {
    const entry = loadCatalogEntry(name);
    const testedRules = entry.pkg.versions.filter(({ tested }) => tested?.kubernetes);
    const untested = entry.releases.filter(
      ({ version }) => !testedRules.some(({ range }) => satisfies(getRuleVersion(entry, version), range)),
    );
    expect(testedRules.length > 0 ? untested : []).toEqual([]);
  });

  test('has a path from each release to the newest that includes its stops and no avoided release', () => {
    const entry = loadCatalogEntry(name);
    const { pkg, releases } = entry;
    const avoided = [...pkg.upgrade.skip, ...pkg.versions.flatMap(({ avoid, range }) => (avoid ? range : []))];
    const matches = (version: string, range: string): boolean => satisfies(getRuleVersion(entry, version), range);
    expect(releases.length).toBeGreaterThan(1);
    for (const release of releases.slice(0, -1)) {
      const { path, problems } = planCatalogPath(entry, release);
      expect(selectErrors(problems), release.version).toEqual([]);
      expect(path.at(-1)).toBe(releases.at(-1)?.version);
      expect(path.filter((version) => avoided.some((range) => matches(version, range)))).toEqual([]);
      for (const stop of pkg.upgrade.stops) {
        const stopVersion = releases.findLast(({ version }) => matches(version, stop))?.version;
        expect(stopVersion, stop).toBeDefined();
        if (stopVersion && isNewer(stopVersion, release.version)) expect(path).toContain(stopVersion);
      }
    }
  });

  test(`takes at most ${MAX_STEPS_PER_YEAR} steps for a year of releases`, () => {
    const entry = loadCatalogEntry(name);
    const start = entry.releases.find(({ version }) => version === (YEAR_OLD_VERSIONS[name] ?? version));
    expect.assert(start);
    expect(planCatalogPath(entry, start).path.length).toBeLessThanOrEqual(MAX_STEPS_PER_YEAR);
  });
});

test.each([
  ['cilium', '1.17.3', '1.19.12', ['1.17.18', '1.18.18', '1.19.12']],
  ['rook-ceph', '1.19.2', '1.20.11', ['1.19.12', '1.20.11']],
  ['crossplane', '1.19.3', '2.1.8', ['1.20.15', '2.0.8', '2.1.8']],
  ['calico', '3.29.7', '3.33.1', ['3.31.7', '3.33.1']],
  ['kube-prometheus-stack', '77.12.1', '79.12.0', ['78.5.0', '79.12.0']],
])('%s goes from %s to %s by the path that upstream documents', (name, version, target, expected) => {
  expect(planCatalogPath(loadCatalogEntry(name), { version, appVersion: version }, { target }).path).toEqual(expected);
});
