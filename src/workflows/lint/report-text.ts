import { formatProblem, selectErrors } from '../../api/problem.ts';
import { pluralize } from '../../reporting/index.ts';
import type { Fixes } from './fix.ts';
import type { LintReport } from './lint.ts';

/** One line for each applied fix, declined fix and required follow-up. */
export function describeFixes({ moved, replace, declined }: Fixes): string[] {
  const advice = [...Map.groupBy(replace, (one) => one.package)].flatMap(([name, all]) => {
    const byFile = Map.groupBy(all, ({ file }) => file);
    // An app at an earlier version also passes through that version's objects, so it needs those too.
    const general = byFile.get(undefined) ?? [];
    if (byFile.size > 1) byFile.delete(undefined);
    return [...byFile].map(([file, own]) => {
      const objects = [...new Set([...general, ...own].map(({ object }) => object))];
      return `  ${file ?? `each app of ${name}`}: add \`replace: [${objects.join(', ')}]\``;
    });
  });
  return [
    ...[...Map.groupBy(moved, ({ file }) => file)].map(
      ([file, labels]) => `Fixed ${file}: moved ${labels.map(({ label }) => label).join(', ')}.`,
    ),
    ...declined.map((reason) => `Not fixed: ${reason}`),
    ...(advice.length > 0
      ? ['Selectors and PVC templates are immutable, so apps already running need `replace` once:']
      : []),
    ...advice,
  ];
}

export function formatReport({ checked, problems, skipped, fixes }: LintReport): string {
  const errors = selectErrors(problems).length;
  const scope = `${pluralize(checked.apps, 'app')}, ${pluralize(checked.packages, 'package')} and ${pluralize(checked.versions, 'version')}`;
  const outcome =
    problems.length > 0
      ? `${pluralize(errors, 'error')}, ${pluralize(problems.length - errors, 'warning')}`
      : 'no problems';
  return [
    ...problems.map(formatProblem),
    ...skipped.map((what) => `Skipped: ${what}`),
    ...(fixes ? describeFixes(fixes) : []),
    `Checked ${scope}: ${outcome}.`,
  ].join('\n');
}
