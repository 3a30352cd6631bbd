import type { PlannedCheck } from '../api/check.ts';
import { formatKindName, formatObjectName } from '../api/object.ts';
import type { AppPlan, Change, ClusterPlan, Rehearsal, StepPlan } from '../api/plan.ts';
import { UNVERSIONED } from '../api/version.ts';
import { pluralize, stripControlCharacters } from './text.ts';

/** `brief` keeps only the risky part of CRD and RBAC changes. `full` truncates no list. */
export type Verbosity = 'brief' | 'normal' | 'full';

const COUNTED_ACTIONS = ['create', 'adopt', 'update', 'reapply', 'replace', 'prune', 'keep'] as const;

const AGE_UNITS = [
  ['day', 86_400_000],
  ['hour', 3_600_000],
  ['minute', 60_000],
] as const;

/** Whether the app has an action, a problem or a note to report. */
export function isNotable({ action, problems, notes }: AppPlan): boolean {
  return action !== 'none' || problems.length > 0 || notes.length > 0;
}

function listChangedAspects({ summary = {} }: Change): string[] {
  return Object.entries(summary).flatMap(([aspect, value]) => (value === undefined ? [] : aspect));
}

/** An update that changes no value is not counted as one. */
function getCountedAction(change: Change): (typeof COUNTED_ACTIONS)[number] {
  if (change.action !== 'update' || listChangedAspects(change).length > 0) return change.action;
  if (change.adopted) return 'adopt';
  return change.summary ? 'reapply' : 'update';
}

export function formatChangeCounts({ changes, unchanged }: StepPlan): string {
  const groups = Map.groupBy(changes, getCountedAction);
  const counts = COUNTED_ACTIONS.flatMap((action) => {
    const group = groups.get(action) ?? [];
    if (group.length === 0) return [];
    const labelOnlyCount = group.filter((change) => listChangedAspects(change).join() === 'labels').length;
    const hasNoEffect = (action === 'adopt' || action === 'reapply') && group.every(({ summary }) => summary);
    const suffix =
      labelOnlyCount > 0 ? ` (${labelOnlyCount} only in labels)` : hasNoEffect ? ' (no value changes)' : '';
    return `${group.length} to ${action}${suffix}`;
  });
  return [...counts, `${unchanged} unchanged`].join(', ');
}

export function formatChangeLine({ action, ref, reason, referencedBy }: Change): string {
  const remark = referencedBy
    ? `in use by Pod/${referencedBy}: deleted by the first sync after no Pod uses it`
    : reason;
  return `${action} ${formatObjectName(ref)}${remark ? ` (${remark})` : ''}`;
}

export function formatHookLine({ when, ref }: StepPlan['hooks'][number]): string {
  return `${when} hook ${formatKindName(ref)}`;
}

const CHECK_RESULTS = { passed: 'passes now', failed: 'fails now', unknown: 'cannot be evaluated now' } as const;

export function formatCheckLine({ when, name, objects, prometheus, expression, result }: PlannedCheck): string {
  const source = objects
    ? `${objects.kind}${objects.namespace ? ` in ${objects.namespace}` : ''}${objects.labelSelector ? ` with ${objects.labelSelector}` : ''}`
    : prometheus.query;
  const value = result?.value === undefined ? '' : ` at value ${result.value}`;
  const outcome = result && `${CHECK_RESULTS[result.state]}${value}${result.message ? `: ${result.message}` : ''}`;
  return `${when} check ${name} on ${source}: ${result?.message ? '' : `${expression}${result ? '; ' : ''}`}${outcome ?? ''}`
    .replace(/\s+/g, ' ')
    .trim();
}

/** For example `1.2.0 → 1.3.1 → 1.4.0`. Without planned steps, the installed and target versions. */
export function formatUpgradePath({ action, installed, adopted, target, steps }: AppPlan): string {
  const from = installed && `${installed}${adopted ? ' (adopted)' : ''}`;
  if (action === 'remove') return `remove ${installed ?? ''}`.trim();
  if (action === 'none') return 'no change';
  if (target === UNVERSIONED && (installed ?? target) === target) {
    if (installed === undefined) return 'install';
    return adopted ? 'adopt' : 'new inputs';
  }
  const versions = steps.length > 0 ? steps.map(({ version }) => version) : [target ?? []].flat();
  if (from === undefined) return versions.length > 0 ? `install ${versions.join(' → ')}` : '';
  const sameVersion = versions.every((version) => version === installed);
  return sameVersion ? `${from}${steps.length > 0 ? ' with new inputs' : ''}` : [from, ...versions].join(' → ');
}

/** Each note with its link on the next line. */
export function formatReleaseNotes({ releaseNotes = [] }: AppPlan): string {
  const lines = releaseNotes.flatMap(({ kind, version, text, url }) => {
    const prefix = { note: `Note for ${version}:`, avoid: `${version} is avoided:`, minAge: 'Not selected:' }[kind];
    return [[prefix, text?.trim().replace(/\s+/g, ' ')].filter(Boolean).join(' '), ...(url ? [`  ${url}`] : [])];
  });
  return stripControlCharacters(lines.join('\n'));
}

function formatRehearsalResult({ passed, from, walked }: Rehearsal): string {
  const path = [from ?? [], walked].flat().join(' → ');
  return passed ? `Rehearsal passed: ${path}.` : `Rehearsal failed${path && ` after ${path}`}.`;
}

/** What the app waits for, the result of its rehearsal, and its notes. */
export function listAppFacts({ waits, rehearsal, notes }: AppPlan): string[] {
  return [...waits, ...(rehearsal ? [formatRehearsalResult(rehearsal)] : []), ...notes];
}

/** Names the source of the installed versions. With `now`, includes the age of the status. */
export function formatBasisLines({ basis, statusAt }: ClusterPlan, now?: Date): string[] {
  if (basis === 'live') return ['Installed versions and objects are from the live cluster.'];
  if (basis !== 'status') return [];
  const ms = now && statusAt ? now.getTime() - Date.parse(statusAt) : Number.NaN;
  const [unit, size] = AGE_UNITS.find(([, unitMs]) => ms >= unitMs) ?? ['second', 1000];
  const age = Number.isNaN(ms) ? '' : `, ${pluralize(Math.max(0, Math.floor(ms / size)), unit)} ago`;
  const when = statusAt ? `last changed ${statusAt}${age}` : 'does not say when it last changed';
  return [`Installed versions and pins are from the status branch, which ${when}.`];
}
