import semver from 'semver';
import type { Patch } from './app.ts';
import { type Declaration, deduplicateDeclarations, type Package } from './package.ts';
import { normalizeRange, satisfies } from './version.ts';

/** The merged package.yaml rules for one version. */
export interface VersionRules {
  readonly requires: { readonly apps: Record<string, string> };
  readonly declare: Declaration[];
  readonly patches: Patch[];
  readonly replace: string[];
}

/** What the package's rules count for `version`: its appVersion under `rulesOn: appVersion`, otherwise itself. */
export function getRuleVersion({ upgrade, releaseMetadata }: Package, version: string): string {
  return (upgrade.rulesOn === 'appVersion' && releaseMetadata?.get(version)?.appVersion) || version;
}

/** Whether `version` is in `range`, a range from package.yaml. */
export function matchesRule(pkg: Package, version: string, range: string): boolean {
  return satisfies(getRuleVersion(pkg, version), range);
}

export function resolveVersionRules(pkg: Package, version: string, appVersion?: string): VersionRules {
  const matching = pkg.versions.filter(({ range }) => satisfies(appVersion ?? getRuleVersion(pkg, version), range));
  const apps = new Map<string, string>();
  for (const [app, range] of matching.flatMap(({ requires }) => Object.entries(requires.apps))) {
    apps.set(app, intersectRanges(apps.get(app) ?? range, range));
  }
  const declared = [...pkg.declare, ...matching.flatMap(({ declare }) => declare)];
  return {
    requires: { apps: Object.fromEntries(apps) },
    declare: deduplicateDeclarations(declared),
    patches: matching.flatMap(({ patches }) => patches),
    replace: [...new Set(matching.flatMap(({ replace }) => replace))],
  };
}

export function intersectRanges(left: string, right: string): string {
  if (left === right) return left;
  return splitAlternatives(left)
    .flatMap((one) => splitAlternatives(right).map((other) => `${one} ${other}`))
    .join(' || ');
}

function splitAlternatives(range: string): string[] {
  // A hyphen range such as `1.2 - 1.4` cannot be combined with other comparators, so it is expanded.
  return normalizeRange(range)
    .split('||')
    .map((part) => (/\s-\s/.test(part) ? (semver.validRange(part) ?? part) : part).trim());
}
