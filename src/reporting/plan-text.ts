import { type AppPlan, type ClusterPlan, hasProblem } from '../api/plan.ts';
import { formatProblems } from '../api/problem.ts';
import { listDiffEntries } from './plan-diffs.ts';
import { type Finding, listFindings } from './plan-findings.ts';
import type { Verbosity } from './plan-summary.ts';
import {
  formatBasisLines,
  formatChangeCounts,
  formatReleaseNotes,
  formatUpgradePath,
  isNotable,
  listAppFacts,
} from './plan-summary.ts';
import {
  type ClusterApp,
  formatTotals,
  listDestructiveLines,
  listNotableApps,
  listTitledSteps,
} from './plan-totals.ts';
import { collapseWhitespace, indent, pluralize, type StyledText } from './text.ts';

const SEVERITY_STYLES: Readonly<Record<Finding['severity'], StyledText['style']>> = {
  destructive: 'red',
  caution: 'yellow',
  info: undefined,
};
const DIFF_STYLES: Readonly<Record<string, StyledText['style']>> = { '+': 'green', '-': 'red', '@': 'cyan' };
const BLANK_LINE: StyledText = { text: '' };

function formatHeading(plan: AppPlan): string {
  const path = formatUpgradePath(plan);
  if (plan.action !== 'blocked' && plan.action !== 'suspended') return `${plan.app}: ${path}`;
  return `${plan.app}: ${plan.action === 'blocked' ? 'Blocked' : 'Suspended'}${path && ` (${path})`}`;
}

function formatApp(plan: AppPlan, verbosity: Verbosity): StyledText[] {
  const steps = listTitledSteps(plan).flatMap(({ title, step }): StyledText[] => [
    { text: `${title}: ${formatChangeCounts(step)}` },
    ...listFindings(step, verbosity).map(({ severity, text }) => ({
      text: `  ${collapseWhitespace(text)}`,
      style: SEVERITY_STYLES[severity],
    })),
  ]);
  const details: StyledText[] = [
    { text: formatProblems(plan.problems), style: hasProblem(plan) ? 'red' : 'yellow' },
    { text: formatReleaseNotes(plan), style: 'yellow' },
    ...steps,
    ...listAppFacts(plan).map((text) => ({ text })),
  ];
  return [
    { text: formatHeading(plan), style: 'bold' },
    ...details.filter(({ text }) => text).map(({ text, style }) => ({ text: indent(text, 2), style })),
  ];
}

function joinSections(sections: readonly (readonly StyledText[])[]): StyledText[] {
  return sections.flatMap((section) => (section.length > 0 ? [BLANK_LINE, ...section] : [])).slice(1);
}

function formatApps(plans: readonly AppPlan[], verbosity: Verbosity): StyledText[] {
  if (plans.length === 0) return [{ text: 'No app changes.' }];
  const shown = plans.filter(isNotable);
  const idleCount = plans.length - shown.length;
  const idle = idleCount > 0 ? [{ text: `${idleCount} ${idleCount === 1 ? 'app needs' : 'apps need'} no step.` }] : [];
  return joinSections([...shown.map((plan) => formatApp(plan, verbosity)), idle]);
}

/** Summarizes each app's steps, without diffs. */
export function formatPlans(plans: readonly AppPlan[]): string {
  return formatApps(plans, 'normal')
    .map(({ text }) => text)
    .join('\n');
}

function formatDiffs({ cluster, plan }: ClusterApp, isFull: boolean): StyledText[][] {
  return listTitledSteps(plan).map(({ title, step }) =>
    listDiffEntries(step, isFull).flatMap(({ heading, diff }): StyledText[] => [
      { text: collapseWhitespace(`=== ${cluster}/${plan.app} ${title}: ${heading}`), style: 'bold' },
      ...diff.split('\n').map((text) => ({ text, style: DIFF_STYLES[text.charAt(0)] })),
    ]),
  );
}

function formatOverview(apps: readonly ClusterApp[]): StyledText[] {
  const changed = apps.map(({ plan }) => plan).filter(({ action }) => action !== 'none');
  const failing = apps.filter(({ plan }) => hasProblem(plan)).map(({ cluster, plan }) => `${cluster}/${plan.app}`);
  const totals = formatTotals(changed);
  return [
    { text: `${pluralize(changed.length, 'app')} to change${totals && `: ${totals}`}.`, style: 'bold' },
    ...(failing.length > 0 ? [{ text: `Problems in ${failing.join(', ')}.`, style: 'red' } as const] : []),
  ];
}

/** The risks come first and the diffs last. The totals are repeated at the end, where a terminal shows them. */
export function formatClusterPlans(
  plans: readonly ClusterPlan[],
  { now, full = false }: { readonly now: Date; readonly full?: boolean },
): StyledText[] {
  const apps = listNotableApps(plans);
  const overview = formatOverview(apps);
  const destructive = apps
    .flatMap(listDestructiveLines)
    .map((line): StyledText => ({ text: `  ${collapseWhitespace(line)}`, style: 'red' }));
  const summaries = plans.flatMap((plan): StyledText[][] => [
    [
      { text: `Cluster ${plan.cluster} (${plan.path || '.'})`, style: 'bold' },
      ...[...formatBasisLines(plan, now), ...plan.notes].map((note) => ({ text: indent(note, 2) })),
    ],
    formatApps(plan.apps, full ? 'full' : 'normal'),
  ]);
  const diffs = joinSections(apps.flatMap((app) => formatDiffs(app, full)));
  const hint = full ? [] : [{ text: 'Diffs are summarized. --full prints all of them.' }];
  return joinSections([
    apps.length > 1 ? [...overview, ...destructive] : [],
    ...summaries,
    diffs,
    diffs.length > 0 ? [...overview, ...hint] : [],
  ]);
}
