import { listAncestors } from './owner.ts';
import type { AppDraft, Owner } from './types.ts';

/**
 * Returns a function that lists the apps that an owner's apps depend on. A dependency on an owner is one on all apps
 * under it, and an owner inherits those of its ancestors. Apps of another cluster are left out.
 */
export function createDependencyResolver(owners: readonly Owner[]): (owner: Owner) => AppDraft[] {
  const subtrees = new Map(owners.map((owner) => [owner, [owner]]));
  for (const owner of owners) for (const ancestor of listAncestors(owner)) subtrees.get(ancestor)?.push(owner);
  return (owner) => {
    const lineage = [owner, ...listAncestors(owner)];
    const dependencies = new Set(lineage.flatMap(({ dependsOn }) => dependsOn));
    // A parent's workloads may need its children, so only a parent without any comes first.
    const parentApps = owner.parent?.cluster === owner.cluster ? (owner.parent?.apps ?? []) : [];
    const apps = new Set(parentApps.filter(({ isPrerequisite }) => isPrerequisite));
    for (const dependency of dependencies) {
      const members = lineage.includes(dependency) ? [dependency] : (subtrees.get(dependency) ?? []);
      const found = members.flatMap((member) => (member.cluster === owner.cluster ? member.apps : []));
      for (const app of found) apps.add(app);
      if (found.length === 0) for (const next of dependency.dependsOn) dependencies.add(next);
    }
    return [...apps].filter((app) => !owner.apps.includes(app));
  };
}
