// The lines of a plan that say what roles and bindings grant.
import { formatKindName } from '../api/object.ts';
import type { Change, StepPlan } from '../api/plan.ts';
import { summarizeNames } from '../lib/summarize-names.ts';
import type { Verbosity } from './plan-summary.ts';

const MAX_LISTED_GRANTS = { brief: 1, normal: 6, full: Number.POSITIVE_INFINITY } as const;
const MAX_BRIEF_TARGETS = 3;
/** A grant with a wildcard, or one that exposes credentials or leads to more permissions. It is never truncated. */
const PRIVILEGED_GRANT =
  /\*|\b(secrets|escalate|bind|impersonate|exec|token|proxy|cluster-admin|system:\w*authenticated)\b/;

type Subject = Pick<Change, 'ref' | 'summary'>;

export function listRbacChanges({ changes, hooks }: StepPlan): Subject[] {
  const subjects = [...changes, ...hooks].filter(({ summary }) => summary?.rbac);
  return [...new Map(subjects.map((subject) => [JSON.stringify(subject.ref), subject])).values()];
}

function isPrivileged(grant: string): boolean {
  return PRIVILEGED_GRANT.test(grant);
}

/** `items` with the privileged ones first, and how many to list: `limit`, or more to cover all of those. */
function sortPrivilegedFirst(items: readonly string[], limit: number): [sorted: string[], listedCount: number] {
  const privileged = items.filter(isPrivileged);
  return [[...privileged, ...items.filter((item) => !isPrivileged(item))], Math.max(limit, privileged.length)];
}

/** Shortens the resources of `VERBS on RESOURCES`, unless a verb is what makes the grant privileged. */
function shortenGrant(grant: string): string {
  const [, verbs, targets] = /^(.+?) on (.+)$/s.exec(grant) ?? [];
  if (verbs === undefined || targets === undefined || isPrivileged(verbs)) return grant;
  const [sorted, listedCount] = sortPrivilegedFirst(targets.split(', '), MAX_BRIEF_TARGETS);
  return `${verbs} on ${sorted.slice(0, listedCount).join(', ')}${sorted.length > listedCount ? ', …' : ''}`;
}

function formatRbacLine({ ref, summary }: Subject, verbosity: Verbosity): string {
  const { granted = [], revoked = [] } = summary?.rbac ?? {};
  const formatGrants = (verb: string, grants: readonly string[]): string[] => {
    const texts = verbosity === 'brief' ? grants.map(shortenGrant) : grants;
    return grants.length > 0
      ? [`${verb} ${summarizeNames(...sortPrivilegedFirst(texts, MAX_LISTED_GRANTS[verbosity]), '; ')}`]
      : [];
  };
  const description = [...formatGrants('grants', granted), ...formatGrants('revokes', revoked)].join('; ');
  return `RBAC ${formatKindName(ref)}: ${description || 'see its diff'}`;
}

export function listRbacLines(step: StepPlan, verbosity: Verbosity): string[] {
  return listRbacChanges(step).map((subject) => formatRbacLine(subject, verbosity));
}

/** The brief lines of the objects that grant something privileged. */
export function listPrivilegedRbacLines(step: StepPlan): string[] {
  return listRbacChanges(step)
    .filter(({ summary }) => summary?.rbac?.granted.some(isPrivileged))
    .map((subject) => formatRbacLine(subject, 'brief'));
}
