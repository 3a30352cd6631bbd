import type { Check } from '../../api/check.ts';
import { expandCheck } from '../../api/check-placeholders.ts';
import { matchesRule } from '../../api/version-rules.ts';
import { canonicalJson } from '../../lib/json.ts';
import type { ResolvedApp } from '../desired/target.ts';

/** The checks of the step from `installed` to `version`: the package's, then the app file's. Only a version step has any. */
export function selectChecks(
  { app, pkg }: Pick<ResolvedApp, 'app' | 'pkg'>,
  installed: string | undefined,
  version: string,
  when?: Check['when'],
): Check[] {
  if (installed === undefined || installed === version) return [];
  const packageChecks = [pkg, ...pkg.versions.filter(({ range }) => matchesRule(pkg, version, range))]
    .flatMap(({ checks = [] }) => checks)
    .filter(({ name }) => !app.skipChecks?.includes(name));
  const checks = [...packageChecks, ...(app.checks ?? [])].filter((check) => when === undefined || check.when === when);
  const values = { 'app.name': app.name, 'app.namespace': app.namespace, version };
  return [...new Map(checks.map((check) => [canonicalJson(check), check])).values()].map((check) =>
    expandCheck(check, values),
  );
}
