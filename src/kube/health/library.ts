import rules from '../../../config/health/rules.json' with { type: 'json' };
import statelessKinds from '../../../config/health/stateless-kinds.json' with { type: 'json' };
import { formatGroupKind } from '../../api/object.ts';
import { getNestedList } from '../../lib/json.ts';
import type { RuleExpressions } from './rule.ts';

let rulesByKind: ReadonlyMap<string, RuleExpressions> | undefined;

/** `qualifiedKind` is `Kind.group`. The index is built on first use. */
export function findLibraryRule(qualifiedKind: string): RuleExpressions | undefined {
  rulesByKind ??= new Map(rules.flatMap((rule) => rule.kinds.map((kind) => [kind, rule] as const)));
  return rulesByKind.get(qualifiedKind);
}

/** Whether the library has a rule for the custom kind, which implies that its controller writes a status. */
export function hasHealthRule(group: string, kind: string): boolean {
  return findLibraryRule(formatGroupKind({ group, kind })) !== undefined;
}

/** Whether deleting an object of the custom kind loses no data, key, address or cloud resource. */
export function isStatelessKind(group: string, kind: string): boolean {
  return getNestedList(statelessKinds, group).includes(kind);
}
