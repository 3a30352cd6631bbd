import type { App } from '../../api/app.ts';
import type { Package } from '../../api/package.ts';
import type { Problem } from '../../api/problem.ts';
import { findClosestName } from '../../lib/suggest.ts';

/** A misspelled name in `skipChecks` leaves the check running. It is a warning, because a package may drop a check. */
export function checkSkippedChecks(app: App, pkg: Package): Problem[] {
  const names = [pkg, ...pkg.versions].flatMap(({ checks = [] }) => checks.map(({ name }) => name));
  return (app.skipChecks ?? []).flatMap((name, index): Problem[] => {
    if (names.includes(name)) return [];
    const suggestion = findClosestName(name, names);
    const message = `skipChecks names ${name}, and the package ${pkg.name} has no such check.`;
    const fix = suggestion ? `Did you mean ${suggestion}?` : 'Remove it.';
    return [{ code: 'InvalidFile', at: app.locate('skipChecks', index), message, fix, warning: true }];
  });
}
