import type { AppDetail, AppRow } from '../api/dashboard.ts';
import { formatDuration } from '../lib/duration.ts';
import type { CommandTarget, FleetEntry } from '../reporting/index.ts';
import {
  buildLabelledSteps,
  formatMigrationLines,
  formatPinnedLines,
  getStepDurationMs,
  listBackups,
  listFacts,
  listNextActions,
  summarizeApp,
} from '../reporting/index.ts';

const MAX_SUMMARY_LENGTH = 240;

/** Cuts between words, so that no timestamp is split, and closes a code span that the cut leaves open. */
function truncateMessage(message: string): string {
  if (message.length <= MAX_SUMMARY_LENGTH) return message;
  const prefix = message.slice(0, MAX_SUMMARY_LENGTH).replace(/\s\S{0,40}$/, '');
  return `${prefix}…${prefix.split('`').length % 2 === 0 ? '`' : ''}`;
}

export function buildAppRow({ key, cluster, status }: FleetEntry): AppRow {
  const { app, phase, namespace, newest, message } = status;
  return {
    key,
    cluster,
    app,
    phase,
    package: status.package,
    namespace,
    newest,
    ...summarizeApp(status),
    ladder: buildLabelledSteps(status),
    summary: truncateMessage(message),
  };
}

export function buildAppDetail(entry: FleetEntry, commandTarget?: CommandTarget): Omit<AppDetail, 'hasObjects'> {
  const { status } = entry;
  const { message, commit, unhealthy = [], unverified = [], kept = [], checks = [] } = status;
  const history = status.steps.toReversed().map((step) => {
    const { from, version, commit, finished, rollback, approvedBy } = step;
    return { from, version, commit, finished, rollback, approvedBy, took: formatDuration(getStepDurationMs(step)) };
  });
  return {
    ...buildAppRow(entry),
    message,
    actions: listNextActions(status, commandTarget),
    facts: listFacts(status),
    commit,
    unhealthy,
    unverified,
    kept,
    checks,
    backups: listBackups(status),
    migrations: formatMigrationLines(status),
    pinned: formatPinnedLines(status),
    history,
  };
}
