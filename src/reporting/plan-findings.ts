// What a reviewer must see of a step. Every output format lists these before any diff.

import type { ChangeSummary, CrdChange, ImageChange, SchemaChange } from '../api/change-summary.ts';
import { formatKindName } from '../api/object.ts';
import type { Change, StepPlan } from '../api/plan.ts';
import { summarizeNames } from '../lib/summarize-names.ts';
import { listRbacLines } from './plan-rbac.ts';
import { formatChangeLine, formatCheckLine, formatHookLine, type Verbosity } from './plan-summary.ts';
import { formatPreparationLines } from './preparation-text.ts';
import { pluralize } from './text.ts';

const MAX_LISTED_FIELDS = 5;
const MAX_LISTED_REASONS = 2;
const MAX_LISTED_NAMES = 4;
/** A hook of one of these kinds runs nothing. It accompanies a Job. */
const SUPPORTING_KIND = /^(ServiceAccount|(Cluster)?Role(Binding)?|ConfigMap|Secret|NetworkPolicy)$/;
/** Labels that change in every release of a chart. */
const VERSION_LABEL = /(^|[./-])(version|chart)$/i;

export interface Finding {
  /** `destructive`: an object or an API goes away. `info`: a fact that carries no risk. */
  readonly severity: 'destructive' | 'caution' | 'info';
  readonly text: string;
}

export function listSchemaFields({ schemas }: CrdChange, key: keyof Omit<SchemaChange, 'version'>): string[] {
  return [...new Set(schemas.flatMap((schema) => schema[key]))];
}

export function isCrdChange({ action, ref, summary }: Change): boolean {
  const isApplied = action !== 'prune' && action !== 'keep';
  return ref.kind === 'CustomResourceDefinition' && isApplied && (!summary || !!summary.crd || !!summary.fields);
}

function formatCrdChange(change: Change, verbosity: Verbosity): string {
  const { crd } = change.summary ?? {};
  if (change.action === 'create') return `new${crd ? `, with ${crd.addedVersions.join(', ')}` : ''}`;
  if (crd === undefined) return '';
  const limit = { brief: 1, normal: MAX_LISTED_FIELDS, full: Number.POSITIVE_INFINITY }[verbosity];
  const formatFields = (
    key: 'added' | 'removed' | 'required' | 'narrowed' | 'changed',
    verb: string,
    isListed: boolean,
  ): string => {
    const paths = listSchemaFields(crd, key);
    const names = isListed ? ` (${summarizeNames(paths, limit)})` : '';
    return paths.length > 0 ? `${pluralize(paths.length, 'field')} ${verb}${names}` : '';
  };
  return [
    ...crd.removedVersions.map((version) => `${version} removed`),
    ...crd.unservedVersions.map((version) => `${version} no longer served`),
    ...crd.addedVersions.map((version) => `${version} added`),
    crd.storageVersion && `stored as ${crd.storageVersion}`,
    formatFields('removed', 'removed', true),
    formatFields('required', 'newly required', true),
    formatFields('narrowed', 'narrowed', true),
    formatFields('added', 'added', verbosity === 'full'),
    formatFields('changed', 'changed', verbosity === 'full'),
  ]
    .filter(Boolean)
    .join('; ');
}

/** Whether existing custom resources or clients may stop working. */
function isBreaking({ crd }: ChangeSummary = {}): boolean {
  return (
    crd !== undefined &&
    (crd.removedVersions.length + crd.unservedVersions.length > 0 ||
      crd.schemas.some(({ removed, required, narrowed }) => removed.length + required.length + narrowed.length > 0))
  );
}

/** CRDs with the same description share a line. */
function listCrdFindings({ changes }: StepPlan, verbosity: Verbosity): Finding[] {
  const describeChange = (change: Change): string =>
    verbosity === 'brief' && !isBreaking(change.summary) && change.action !== 'create'
      ? 'no field or version removed'
      : formatCrdChange(change, verbosity) || (change.summary ? 'same fields and versions' : 'changed');
  const crds = changes.filter(isCrdChange);
  const sorted = crds.toSorted((left, right) => Number(isBreaking(right.summary)) - Number(isBreaking(left.summary)));
  return [...Map.groupBy(sorted, describeChange)].map(([description, group]) => {
    const { crd } = group[0]?.summary ?? {};
    const names = group.map(({ ref }) => ref.name);
    const isComplete = verbosity !== 'brief' || isBreaking(group[0]?.summary);
    return {
      severity: crd?.removedVersions.length || crd?.unservedVersions.length ? 'destructive' : 'caution',
      text: `CRD ${summarizeNames(names, isComplete ? names.length : MAX_LISTED_NAMES)}: ${description}`,
    };
  });
}

function listHookLines({ hooks }: StepPlan, verbosity: Verbosity): string[] {
  return [...Map.groupBy(hooks, ({ when }) => when).values()].flatMap((phase) => {
    const active = phase.filter(({ ref }) => !SUPPORTING_KIND.test(ref.kind));
    if (verbosity === 'full' || active.length === 0 || active.length === phase.length) return phase.map(formatHookLine);
    const suffix = ` (with ${pluralize(phase.length - active.length, 'supporting object')})`;
    return active.map((hook, index) => formatHookLine(hook) + (index === active.length - 1 ? suffix : ''));
  });
}

const RESTART_SUFFIXES = {
  template: '',
  labels: ' (only Pod labels change)',
  checksum: ' (a configuration checksum changes)',
  onDelete: ' (OnDelete: once you delete the Pods)',
} as const;

function listWorkloadLines({ changes }: StepPlan): string[] {
  const formatNames = (predicate: (summary: ChangeSummary) => boolean | undefined): string =>
    changes.flatMap(({ ref, summary }) => (summary && predicate(summary) ? formatKindName(ref) : [])).join(', ');
  const selectorNames = formatNames(({ selector }) => selector);
  return [
    ...changes.flatMap(({ ref, summary }) =>
      summary?.unselectedBy
        ? `the labels of ${formatKindName(ref)} no longer match the selector of ${summary.unselectedBy.join(', ')}`
        : [],
    ),
    ...(selectorNames ? [`change the selector of ${selectorNames}`] : []),
    ...Object.entries(RESTART_SUFFIXES).flatMap(([cause, suffix]) => {
      const names = formatNames(({ restart }) => restart === cause);
      return names ? `restart ${names}${suffix}` : [];
    }),
  ];
}

function formatImageChange({ from, to }: ImageChange): string {
  const shortenDigest = (image: string): string => image.replace(/(@sha\d+:[\da-f]{12})[\da-f]+$/, '$1');
  return from === undefined
    ? `image ${shortenDigest(to)} (new)`
    : `image ${shortenDigest(from)} → ${shortenDigest(to)}`;
}

/** One line for each distinct image change. It names the updated objects that no `restart` line names. */
function listImageLines({ changes, hooks }: StepPlan, limit: number): string[] {
  const namesByLine = new Map<string, string[]>();
  for (const subject of [...changes, ...hooks]) {
    for (const image of subject.summary?.images ?? []) {
      const names = namesByLine.getOrInsert(formatImageChange(image), []);
      const isNamed = 'when' in subject || image.from === undefined || subject.summary?.restart !== undefined;
      if (!isNamed) names.push(formatKindName(subject.ref));
    }
  }
  return [...namesByLine].map(([line, names]) =>
    names.length > 0 ? `${line} in ${summarizeNames(names, limit)}` : line,
  );
}

/** The image lines, and one for the labels that are not version labels. */
function listInfoLines(step: StepPlan, verbosity: Verbosity): string[] {
  const { changes, hooks } = step;
  const limit = verbosity === 'full' ? Number.POSITIVE_INFINITY : MAX_LISTED_FIELDS;
  const summaries = [...changes, ...hooks].flatMap(({ summary }) => summary ?? []);
  const labels = new Set(summaries.flatMap(({ labels = [] }) => labels.filter((key) => !VERSION_LABEL.test(key))));
  return [
    ...listImageLines(step, limit),
    ...(labels.size > 0 ? [`label keys that change: ${summarizeNames([...labels], limit)}`] : []),
  ];
}

/** Most severe first. */
export function listFindings(step: StepPlan, verbosity: Verbosity): Finding[] {
  const { changes, checks = [], reversible, irreversibleReasons: reasons = [] } = step;
  const listChangeLines = (action: Change['action']): string[] =>
    changes.filter((change) => change.action === action).map(formatChangeLine);
  const toFindings = (severity: Finding['severity'], texts: readonly string[]): Finding[] =>
    texts.map((text) => ({ severity, text }));
  const reasonLimit = { brief: 1, normal: MAX_LISTED_REASONS, full: reasons.length }[verbosity];
  return [
    ...toFindings('destructive', [...listChangeLines('prune'), ...listChangeLines('replace')]),
    ...listCrdFindings(step, verbosity),
    ...toFindings('caution', [
      ...listRbacLines(step, verbosity),
      ...formatPreparationLines(step),
      ...listHookLines(step, verbosity),
      ...checks.map(formatCheckLine),
      ...listWorkloadLines(step),
      ...(reversible === false
        ? [
            `not reversible: ${reasons.slice(0, reasonLimit).join('; ')}${reasons.length > reasonLimit ? '; and more' : ''}`,
          ]
        : []),
    ]),
    ...toFindings('info', [
      ...listChangeLines('keep'),
      ...(reversible ? ['reversible'] : []),
      ...listInfoLines(step, verbosity),
    ]),
  ];
}
