import type { AppSummary, NextAction, StepView } from '../api/dashboard.ts';
import { APP_STATES, compareUrgency, formatHeadline, NOT_INSTALLED } from '../api/dashboard.ts';
import { type AppStatus, isSettled } from '../api/status.ts';
import { formatDuration } from '../lib/duration.ts';
import { canonicalJson } from '../lib/json.ts';
import { listFacts, summarizeApp } from './app-summary.ts';
import { getStepDurationMs } from './duration.ts';
import { type CommandTarget, listNextActions } from './next-actions.ts';
import { formatBackupLines, formatMigrationLines } from './preparation-text.ts';
import { buildStepList } from './step-list.ts';
import { formatTable, indent } from './text.ts';

/** Longer messages are printed below the table. */
const MAX_MESSAGE_WIDTH = 100;
const STEP_SYMBOLS: Readonly<Record<StepView['state'], string>> = { done: '✓', current: '▶', remaining: '·' };

/** `cluster` is set when the status was read from the status branch. */
export type StatusView = AppStatus & { readonly cluster?: string };

function fitsInTable({ message }: AppStatus): boolean {
  return message.length <= MAX_MESSAGE_WIDTH && !message.includes('\n');
}

function formatAppName({ cluster, app }: StatusView): string {
  return cluster === undefined ? app : `${cluster}/${app}`;
}

function formatInstalled({ installed = NOT_INSTALLED, isDegraded }: AppSummary): string {
  return isDegraded ? `${installed} (degraded)` : installed;
}

/** Such as `1.2.0 (2 of 3)`. */
function formatCurrentStep(status: AppStatus): string | undefined {
  const [next] = status.remaining;
  if (next === undefined) return undefined;
  // The first entry is the starting version, not a step.
  const completedCount = Math.max(0, buildStepList(status).filter(({ state }) => state === 'done').length - 1);
  const stepCount = completedCount + status.remaining.length;
  return stepCount > 1 ? `${next} (${completedCount + 1} of ${stepCount})` : next;
}

/** One row per app, most urgent first. Long messages follow in full, and then the problems that no phase shows. */
export function formatStatuses(statuses: readonly StatusView[]): string {
  if (statuses.length === 0) return 'No apps.';
  const sorted = statuses
    .map((status) => ({ status, summary: summarizeApp(status), name: formatAppName(status) }))
    .sort((left, right) => compareUrgency(left.summary, right.summary) || (left.name < right.name ? -1 : 1));
  const hasClusters = statuses.some(({ cluster }) => cluster !== undefined);
  const hasSteps = statuses.some(({ remaining }) => remaining.length > 0);
  const selectColumns = (cells: readonly string[]): string[] =>
    cells.filter((_, column) => (column !== 0 || hasClusters) && (column !== 4 || hasSteps));
  const rows = sorted.map(({ status, summary }) => [
    status.cluster ?? '-',
    status.app,
    summary.state,
    formatInstalled(summary),
    formatCurrentStep(status) ?? '-',
    status.target ?? '-',
    fitsInTable(status) ? status.message : 'see below',
  ]);
  const long = sorted
    .filter(({ status }) => !fitsInTable(status))
    .map(({ status, summary, name }) => `${name} is ${summary.state}:\n${indent(status.message, 2)}`);
  const notes = sorted
    .filter(({ status: { phase }, summary }) => summary.attention && (isSettled(phase) || phase === 'Progressing'))
    .map(({ summary, name }) => `${name} needs attention: ${summary.attention}.`);
  const header = ['CLUSTER', 'APP', 'PHASE', 'INSTALLED', 'STEP', 'TARGET', 'MESSAGE'];
  return [formatTable([header, ...rows].map(selectColumns)), ...long, notes.join('\n')].filter(Boolean).join('\n\n');
}

/** Such as `1 of 12 apps needs attention: 1 Failed, 11 Synced`. */
export function formatPhaseCounts(statuses: readonly AppStatus[]): string {
  const summaries = statuses.map(summarizeApp);
  const counts = APP_STATES.flatMap((state) => {
    const { length } = summaries.filter((summary) => summary.state === state);
    return length > 0 ? `${length} ${state}` : [];
  });
  return `${formatHeadline(summaries)}${counts.length > 0 ? ': ' : ''}${counts.join(', ')}`;
}

/** One entry of the `status --watch` stream. */
export function formatChange(status: StatusView): string {
  const step = formatCurrentStep(status);
  const header = `${formatAppName(status)} is ${summarizeApp(status).state}${step ? ` at ${step}` : ''}:`;
  return fitsInTable(status) ? `${header} ${status.message}` : `${header}\n${indent(status.message, 2)}`;
}

function formatNextAction({ text, command }: NextAction): string {
  return command === undefined ? text : `${text}\n${indent(command, 2)}`;
}

/** The detailed view of one app, with its upgrade path and history. */
export function formatStatus(status: StatusView, commandTarget?: CommandTarget): string {
  const path = buildStepList(status).map(({ version, state }) => `${STEP_SYMBOLS[state]} ${version}`);
  const summary = summarizeApp(status);
  const fields = [
    ['App', status.app],
    ['Cluster', status.cluster],
    ['Phase', summary.state],
    ['Needs attention', summary.attention],
    ['Installed', formatInstalled(summary)],
    ['Path', path.length > 1 ? path.join('  ') : undefined],
    ...listFacts(status),
    ['Commit', status.commit],
  ].flatMap(([name, value]) => (value ? [[`${name}:`, value]] : []));
  const formatSection = (title: string, text: string | undefined): string[] =>
    text ? [`${title}:\n${indent(text, 2)}`] : [];
  const steps = status.steps.map((step) => [
    `${step.from && step.from !== step.version ? `${step.from} → ` : ''}${step.version}${step.rollback ? ' (rollback)' : ''}`,
    step.finished,
    formatDuration(getStepDurationMs(step)),
    step.commit?.slice(0, 8) ?? '',
    step.approvedBy ?? '',
  ]);
  const checks = status.checks?.map(({ name, when, version, state }) => [name, `${when} ${version}`, state]);
  return [
    formatTable(fields),
    ...formatSection('Message', status.message),
    ...formatSection('What to do', listNextActions(status, commandTarget).map(formatNextAction).join('\n')),
    ...formatSection('Checks', checks && formatTable([['CHECK', 'WHEN', 'STATE'], ...checks])),
    ...formatSection('Unhealthy', status.unhealthy?.join('\n')),
    ...formatSection('Unverified', status.unverified?.join('\n')),
    ...formatSection('Kept', status.kept?.join('\n')),
    ...formatSection('Backups', formatBackupLines(status).join('\n')),
    ...formatSection('Storage migrations', formatMigrationLines(status).join('\n')),
    ...formatSection('Pinned', formatPinnedLines(status).join('\n')),
    ...formatSection(
      'History',
      steps.length > 0
        ? formatTable([
            [
              'STEP',
              'HEALTHY AT',
              'DURATION',
              'COMMIT',
              status.steps.some(({ approvedBy }) => approvedBy) ? 'APPROVED BY' : '',
            ],
            ...steps,
          ])
        : undefined,
    ),
  ].join('\n\n');
}

export function formatPinnedLines({ pinned = {} }: AppStatus): string[] {
  return Object.entries(pinned).map(([name, value]) => `${name}: ${canonicalJson(value)}`);
}
