import { isBuiltIn } from '../../api/built-in-kinds.ts';
import type { KubeObject } from '../../api/object.ts';
import type { HealthRule } from '../../api/package.ts';
import { getGroupKind } from '../discovery.ts';
import { BUILT_IN_RULES } from './built-in.ts';
import { evaluateGenericHealth } from './generic.ts';
import { findLibraryRule } from './library.ts';
import { failed, HEALTHY, type Health, progressing, STALE, unknown } from './result.ts';
import { evaluateRule, type RuleExpressions } from './rule.ts';
import { hasReportedStatus, isStatusStale } from './status.ts';

export { hasHealthRule, isStatelessKind } from './library.ts';
export { type Health, progressing, STALE } from './result.ts';
export { getObservedGeneration, hasReportedStatus, isStatusStale } from './status.ts';
export { evaluatePendingPvc, getPendingStorageClass } from './storage-class.ts';

const NO_STATUS = unknown('has no status');

/**
 * Whether the health of `kind` (`Kind.group`) depends on more than its existence. For other kinds only metadata is read.
 * They include Services and Ingresses, because a cluster may have no controller that assigns their addresses.
 */
export function isHealthChecked(kind: string): boolean {
  return BUILT_IN_RULES.has(kind) || !isBuiltIn(kind);
}

/** The first of `rules` whose `kind`, with or without a group, names the kind of `object`. */
export function findPackageRule(rules: readonly HealthRule[], object: KubeObject): HealthRule | undefined {
  return rules.find(({ kind }) => kind === object.kind || kind === getGroupKind(object));
}

/** A package's rule may read any field, so it is evaluated even on an object with no status. */
function evaluatePackageRule(rule: RuleExpressions, object: KubeObject): Health {
  if (isStatusStale(object)) return STALE;
  const result = evaluateRule(rule, object);
  if (result.outcome === 'ready') return HEALTHY;
  if (result.outcome === 'failed') return failed(`has failed by the rule \`${rule.failed}\``);
  const readsStatus = /\bstatus\b/.test(rule.ready);
  if (readsStatus && !isBuiltIn(getGroupKind(object)) && !hasReportedStatus(object)) return NO_STATUS;
  return progressing(
    `does not meet \`${rule.ready}\`${result.outcome === 'error' ? ` (${result.error.message})` : ''}`,
  );
}

/** The rule decides the state. The generic reading supplies the reason, since it quotes the controller's own message. */
function evaluateLibraryRule(rule: RuleExpressions, object: KubeObject): Health {
  const result = evaluateRule(rule, object);
  if (result.outcome === 'ready') return HEALTHY;
  const generic = evaluateGenericHealth(object);
  const reason = generic.state === 'Progressing' || generic.state === 'Failed' ? generic.reason : undefined;
  if (result.outcome === 'failed') return failed(reason ?? `has failed by the library rule \`${rule.failed}\``);
  if (reason !== undefined) return progressing(reason);
  if (result.outcome !== 'error') return progressing(`does not meet the library rule \`${rule.ready}\``);
  return unknown(`has a status that the library rule cannot read (${result.error.message})`);
}

/** `packageRule` replaces the built-in rule, the library rule and the generic reading. */
export function evaluateHealth(object: KubeObject, packageRule?: RuleExpressions): Health {
  if (object.metadata.deletionTimestamp) return progressing('is being deleted');
  if (packageRule) return evaluatePackageRule(packageRule, object);
  const kind = getGroupKind(object);
  if (isBuiltIn(kind)) return BUILT_IN_RULES.get(kind)?.(object) ?? HEALTHY;
  if (!hasReportedStatus(object)) return NO_STATUS;
  if (isStatusStale(object)) return STALE;
  const libraryRule = findLibraryRule(kind);
  return libraryRule ? evaluateLibraryRule(libraryRule, object) : evaluateGenericHealth(object);
}
