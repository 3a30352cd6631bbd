import { type AppPlan, type ClusterPlan, hasProblem } from '../api/plan.ts';
import { formatProblems } from '../api/problem.ts';
import { createCodePart, fitParts, measureParts, type Part } from './comment-parts.ts';
import { escapeInline } from './markdown.ts';
import { listDiffEntries } from './plan-diffs.ts';
import { type Finding, listFindings } from './plan-findings.ts';
import { listPrivilegedRbacLines } from './plan-rbac.ts';
import {
  formatBasisLines,
  formatChangeCounts,
  formatReleaseNotes,
  formatUpgradePath,
  listAppFacts,
  type Verbosity,
} from './plan-summary.ts';
import {
  type ClusterApp,
  formatTotals,
  listDestructiveLines,
  listNotableApps,
  listTitledSteps,
} from './plan-totals.ts';
import { collapseWhitespace, pluralize } from './text.ts';

/** Just under GitHub's comment size limit, the lowest among the forges. */
const MAX_COMMENT_BYTES = 65_000;
const NAMES_PER_LINE = 20;

const PRIORITY = { title: 0, required: 1, grants: 2, optional: 3 } as const;
/** Forges highlight these prefixes in a `diff` block. */
const SEVERITY_PREFIXES: Readonly<Record<Finding['severity'], string>> = { destructive: '-', caution: '!', info: ' ' };

const TRUNCATION_NOTICE: Part = {
  priority: PRIORITY.title,
  text: '_Cut to fit a comment. `rungs plan --full` prints all of it._',
};

function emphasize(text: string): string {
  return `**${text}**`;
}

function formatBullets(lines: readonly string[]): string {
  return lines.map((line) => `- ${escapeInline(line)}`).join('\n');
}

function createRequiredBlock(language: string, lines: readonly string[]): Part[] {
  const content = lines.filter(Boolean).join('\n');
  return content ? [createCodePart(PRIORITY.required, language, content)] : [];
}

function formatResult(plan: AppPlan, formatStrong: (text: string) => string): string {
  if (plan.action === 'suspended') return 'Suspended';
  if (hasProblem(plan)) return formatStrong(plan.action === 'blocked' ? 'Blocked' : 'Problem');
  return [formatTotals([plan], formatStrong), plan.waits.length > 0 && 'waits', plan.rehearsal?.passed && 'rehearsed']
    .filter(Boolean)
    .join(', ');
}

function createTitlePart(apps: readonly ClusterApp[]): Part {
  const failingCount = apps.filter(({ plan }) => hasProblem(plan)).length;
  const changed = apps.map(({ plan }) => plan).filter(({ action }) => action !== 'none');
  const problems = failingCount > 0 ? emphasize(`${failingCount} with problems`) : 'no problems';
  const totals = changed.length > 1 ? formatTotals(changed, emphasize) : '';
  const summary = `${pluralize(changed.length, 'app')} to change, ${problems}${totals && `: ${totals}`}.`;
  return { priority: PRIORITY.title, text: `## Rungs plan\n\n${changed.length > 0 ? summary : 'No app changes.'}` };
}

function createTableParts(apps: readonly ClusterApp[]): Part[] {
  const rows = apps.map(({ cluster, plan }) => {
    const cells = [cluster, plan.app, formatUpgradePath(plan)].map(escapeInline);
    return `| ${cells.join(' | ')} | ${formatResult(plan, emphasize)} |`;
  });
  const text = ['| Cluster | App | Path | Result |', '| --- | --- | --- | --- |', ...rows].join('\n');
  return rows.length > 0 ? [{ priority: PRIORITY.required, text }] : [];
}

/** A note that applies to every cluster is listed once. */
function listClusterNotes(plans: readonly ClusterPlan[], now: Date | undefined): string[] {
  const notes = plans.flatMap((plan) =>
    [...formatBasisLines(plan, now), ...plan.notes].map((note) => ({ note, plan })),
  );
  return [...Map.groupBy(notes, ({ note }) => note)].map(([note, group]) =>
    group.length < plans.length ? `${group.map(({ plan }) => plan.cluster).join(', ')}: ${note}` : note,
  );
}

function createDiffParts(plan: AppPlan, isFull: boolean): Part[] {
  return listTitledSteps(plan).flatMap(({ title, step }) => {
    // Shortest first, so that truncation keeps the most objects.
    const entries = listDiffEntries(step, isFull)
      .sort((left, right) => left.diff.length - right.diff.length)
      .map(({ heading, diff }) => `# ${collapseWhitespace(heading)}\n${diff}`);
    const summary = `Diff of ${title}`.replace(/[^\w .+-]/g, '');
    const wrap = (code: string): string => `<details><summary>${summary}</summary>\n\n${code}\n\n</details>`;
    return entries.length > 0 ? createCodePart(PRIORITY.optional, 'diff', entries.join('\n'), wrap) : [];
  });
}

function listStepLines(plan: AppPlan, verbosity: Verbosity): string[] {
  return listTitledSteps(plan).flatMap(({ title, step }) => [
    `@@ ${collapseWhitespace(title)}: ${formatChangeCounts(step)} @@`,
    ...listFindings(step, verbosity).map(
      ({ severity, text }) => `${SEVERITY_PREFIXES[severity]} ${collapseWhitespace(text)}`,
    ),
  ]);
}

function createAppParts({ cluster, plan }: ClusterApp, verbosity: Verbosity): Part[] {
  const heading = [`### ${escapeInline(plan.app)} in ${escapeInline(cluster)}`, formatBullets(listAppFacts(plan))];
  return [
    { priority: PRIORITY.required, text: heading.filter(Boolean).join('\n\n') },
    ...createRequiredBlock('text', [formatProblems(plan.problems), formatReleaseNotes(plan)]),
    ...createRequiredBlock('diff', listStepLines(plan, verbosity)),
  ];
}

/** Prints each distinct text once, under the names of the apps that have it. */
function groupApps(apps: readonly ClusterApp[], describeApp: (plan: AppPlan) => string): string[] {
  return [...Map.groupBy(apps, ({ plan }) => describeApp(plan))].flatMap(([text, group]) =>
    [...Map.groupBy(text ? group : [], ({ cluster }) => cluster)].flatMap(([cluster, members]) =>
      [...Map.groupBy(members, (_, index) => Math.floor(index / NAMES_PER_LINE)).values()].map((chunk) => {
        const names = collapseWhitespace(`${cluster}/${chunk.map(({ plan }) => plan.app).join(', ')}`);
        return `${names}:${text.includes('\n') ? '\n' : ' '}${text}`;
      }),
    ),
  );
}

/**
 * For more apps than have room for a section each. Every problem, destructive change, path and upstream note is listed.
 * Each app's totals follow its path if they fit in `maxBytes`, and its privileged grants and then its other
 * findings get the space that is left.
 */
function createCompactParts(apps: readonly ClusterApp[], clusterNotes: readonly string[], maxBytes: number): Part[] {
  const failing = apps.filter(({ plan }) => hasProblem(plan));
  const passing = apps.filter(({ plan }) => !hasProblem(plan));
  const formatAppProblems = (plan: AppPlan): string => formatProblems(plan.problems);
  const createParts = (formatPath: (plan: AppPlan) => string): Part[] => [
    ...createRequiredBlock('text', groupApps(failing, formatAppProblems)),
    ...createRequiredBlock('text', apps.flatMap(listDestructiveLines).map(collapseWhitespace)),
    ...createRequiredBlock('text', groupApps(apps, formatPath)),
    ...createRequiredBlock('text', [...groupApps(passing, formatAppProblems), ...groupApps(apps, formatReleaseNotes)]),
    ...createRequiredBlock('text', clusterNotes),
  ];
  const withTotals = createParts((plan) => `${formatUpgradePath(plan)} (${formatResult(plan, String)})`);
  const findings = groupApps(apps, (plan) => [...listAppFacts(plan), ...listStepLines(plan, 'brief')].join('\n'));
  const grants = groupApps(apps, (plan) =>
    listTitledSteps(plan)
      .flatMap(({ step }) => listPrivilegedRbacLines(step).map(collapseWhitespace))
      .join('\n'),
  );
  return [
    ...(measureParts(withTotals) <= maxBytes ? withTotals : createParts(formatUpgradePath)),
    ...(grants.length > 0 ? [createCodePart(PRIORITY.grants, 'text', grants.join('\n'))] : []),
    createCodePart(PRIORITY.optional, 'diff', findings.join('\n')),
  ];
}

export interface MarkdownOptions {
  /** In bytes. */
  readonly limit?: number;
  /** Omit it for text that is stored on a forge, where a relative age would become stale. */
  readonly now?: Date;
  /** Whole diffs instead of summaries. */
  readonly full?: boolean;
}

/**
 * Formats `plans` in at most `limit` bytes. Diffs get the space that the steps and their findings leave. If those alone
 * do not fit, they are shortened, and then apps are grouped.
 */
export function formatMarkdown(
  plans: readonly ClusterPlan[],
  { limit = MAX_COMMENT_BYTES, now, full = false }: MarkdownOptions = {},
): string {
  const apps = listNotableApps(plans).sort(
    (left, right) => Number(hasProblem(right.plan)) - Number(hasProblem(left.plan)),
  );
  const title = createTitlePart(apps);
  const clusterNotes = listClusterNotes(plans, now);
  const destructiveLines = apps.length > 1 ? apps.flatMap(listDestructiveLines) : [];
  const overview = [
    title,
    ...createRequiredBlock(
      'diff',
      destructiveLines.map((line) => `- ${collapseWhitespace(line)}`),
    ),
    ...createTableParts(apps),
    ...(clusterNotes.length > 0 ? [{ priority: PRIORITY.required, text: formatBullets(clusterNotes) }] : []),
  ];
  const diffs = apps.map(({ plan }) => createDiffParts(plan, full));
  const verbosities: Verbosity[] = full ? ['full', 'normal', 'brief'] : ['normal', 'brief'];
  for (const verbosity of verbosities) {
    const parts = [
      ...overview,
      ...apps.flatMap((app, index) => [...createAppParts(app, verbosity), ...(diffs[index] ?? [])]),
    ];
    if (verbosity === verbosities[0] && measureParts(parts) <= limit) return fitParts(parts, limit);
    const required = parts.filter(({ priority }) => priority !== PRIORITY.optional);
    if (measureParts([...required, TRUNCATION_NOTICE]) <= limit) return fitParts([...parts, TRUNCATION_NOTICE], limit);
  }
  return fitParts(
    [
      title,
      ...createCompactParts(apps, clusterNotes, limit - measureParts([title, TRUNCATION_NOTICE])),
      TRUNCATION_NOTICE,
    ],
    limit,
  );
}
