import type { RbacChange } from '../../api/change-summary.ts';
import type { Json } from '../../lib/json.ts';
import { getNestedField, getNestedList } from '../../lib/json.ts';

/** A rule grants the product of its lists. A role with more permissions than this is shown as a diff instead. */
const MAX_PERMISSIONS = 100_000;

/** The verbs on each resource or URL. */
type Permissions = Map<string, Set<string>>;

function expandRules(role: Json | undefined): Permissions | undefined {
  const permissions: Permissions = new Map();
  let permissionCount = 0;
  for (const rule of getNestedList(role, 'rules')) {
    const readList = (key: string): string[] => getNestedList(rule, key).map((item) => String(item ?? ''));
    const [groups, resources, verbs] = [readList('apiGroups'), readList('resources'), readList('verbs')];
    const [names, urls] = [readList('resourceNames'), readList('nonResourceURLs')];
    const suffixes = names.length > 0 ? names.map((name) => `[${name}]`) : [''];
    permissionCount += (groups.length * resources.length * suffixes.length + urls.length) * (verbs.length || 1);
    if (permissionCount > MAX_PERMISSIONS) return undefined;
    // kubectl's notation: `deployments.apps/scale`.
    const targets = groups.flatMap((group) =>
      resources.flatMap((resource) =>
        suffixes.map((suffix) => resource.replace(/^[^/]*/, (name) => (group ? `${name}.${group}` : name)) + suffix),
      ),
    );
    for (const target of [...targets, ...urls]) {
      for (const verb of verbs) permissions.getOrInsertComputed(target, () => new Set()).add(verb);
    }
  }
  return permissions;
}

/** What `permissions` allows and `other` does not, grouped by verbs. */
function subtractPermissions(permissions: Permissions, other: Permissions): string[] {
  const targetsByVerbs = new Map<string, string[]>();
  for (const [target, verbs] of permissions) {
    const otherVerbs = other.get(target) ?? new Set();
    const extraVerbs = otherVerbs.has('*') ? [] : [...verbs.difference(otherVerbs)].sort();
    if (extraVerbs.length > 0) targetsByVerbs.getOrInsert(extraVerbs.join(', '), []).push(target);
  }
  return [...targetsByVerbs].map(([verbs, targets]) => `${verbs} on ${targets.join(', ')}`);
}

/** Compares effective permissions, so that reordered or regrouped rules are no change. Undefined past the limit. */
export function summarizeRole(before: Json | undefined, after: Json | undefined): RbacChange | undefined {
  const [oldPermissions, newPermissions] = [expandRules(before), expandRules(after)];
  if (!oldPermissions || !newPermissions) return undefined;
  return {
    granted: subtractPermissions(newPermissions, oldPermissions),
    revoked: subtractPermissions(oldPermissions, newPermissions),
  };
}

function listGrants(binding: Json | undefined): Set<string> {
  const formatReference = (reference: Json | undefined): string =>
    ['kind', 'namespace', 'name'].flatMap((key) => getNestedField(reference, key) || []).join('/');
  const role = formatReference(getNestedField(binding, 'roleRef'));
  return new Set(getNestedList(binding, 'subjects').map((subject) => `${role} to ${formatReference(subject)}`));
}

export function summarizeBinding(before: Json | undefined, after: Json | undefined): RbacChange {
  const [oldGrants, newGrants] = [listGrants(before), listGrants(after)];
  return { granted: [...newGrants.difference(oldGrants)], revoked: [...oldGrants.difference(newGrants)] };
}
