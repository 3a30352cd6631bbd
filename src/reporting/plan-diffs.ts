import type { ChangeSummary } from '../api/change-summary.ts';
import { formatKindName } from '../api/object.ts';
import type { StepPlan } from '../api/plan.ts';
import { summarizeNames } from '../lib/summarize-names.ts';
import { listSchemaFields } from './plan-findings.ts';
import { formatChangeLine, formatHookLine } from './plan-summary.ts';

const MAX_LISTED_FIELDS = 10;
const MAX_LISTED_OBJECTS = 10;

export interface DiffEntry {
  /** One line. */
  readonly heading: string;
  readonly diff: string;
}

function formatSummaryDiff({ crd, fields }: ChangeSummary = {}): string {
  const formatFields = (key: 'removed' | 'added' | 'changed', sign: string): string => {
    const paths = crd ? listSchemaFields(crd, key) : [];
    return paths.length > 0 ? `${sign}  ${key} fields: ${summarizeNames(paths, MAX_LISTED_FIELDS)}` : '';
  };
  return [formatFields('removed', '-'), formatFields('added', '+'), formatFields('changed', '!'), fields]
    .filter(Boolean)
    .join('\n');
}

/**
 * With `isFull`, every object's whole diff. Otherwise what the step's findings do not already say, and objects with the
 * same diff share an entry.
 */
export function listDiffEntries({ changes, hooks }: StepPlan, isFull: boolean): DiffEntry[] {
  const entries = [...changes, ...hooks].flatMap((subject) => {
    const diff = isFull ? subject.diff : formatSummaryDiff(subject.summary);
    const heading = 'when' in subject ? formatHookLine(subject) : formatChangeLine(subject);
    const action = 'when' in subject ? subject.when : subject.action;
    return diff ? [{ heading, diff, action, ref: subject.ref }] : [];
  });
  if (isFull) return entries;
  return [...Map.groupBy(entries, ({ action, diff }) => `${action} ${diff}`).values()].map((group) => ({
    heading: summarizeNames(
      group.map(({ heading, ref }, index) => (index === 0 ? heading : formatKindName(ref))),
      MAX_LISTED_OBJECTS,
    ),
    diff: group[0]?.diff ?? '',
  }));
}
