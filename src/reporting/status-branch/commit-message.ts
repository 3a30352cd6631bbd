import type { AppStatus } from '../../api/status.ts';
import { truncateLine } from './readme.ts';

const MAX_LINES = 100;
const MAX_SUBJECT_LENGTH = 100;

export interface AppChange {
  readonly app: string;
  readonly before?: AppStatus;
  /** Absent when the app is removed. */
  readonly after?: AppStatus;
}

function describeChange({ app, before, after }: AppChange): string {
  if (after === undefined) return truncateLine(`${app} removed`, MAX_SUBJECT_LENGTH);
  const to = after.attempted ?? after.installed;
  const from = to === after.installed ? before?.installed : after.installed;
  const versions = [...new Set([from, to])].filter(Boolean).join(' -> ');
  return truncateLine(`${app} ${versions} ${after.phase}`, MAX_SUBJECT_LENGTH);
}

/** Status messages are omitted: a forge would act on a "fixes #12" or a mention in them. */
export function formatCommitMessage(cluster: string, changes: readonly AppChange[], defaultSubject: string): string {
  const lines = changes.slice(0, MAX_LINES).map(describeChange);
  const all = lines.join(', ') || defaultSubject;
  if (changes.length <= 1 || all.length <= MAX_SUBJECT_LENGTH) return `${cluster}: ${all} [skip ci]`;
  const more = changes.length > MAX_LINES ? [`and ${changes.length - MAX_LINES} more`] : [];
  return [`${cluster}: ${lines[0]} and ${changes.length - 1} more [skip ci]`, '', ...lines, ...more].join('\n');
}
