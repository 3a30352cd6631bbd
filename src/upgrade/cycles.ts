interface Visit {
  readonly name: string;
  readonly edges: Iterator<string>;
  /** The position in `componentStack`. */
  readonly index: number;
  lowLink: number;
  isAssigned: boolean;
}

/**
 * Returns each strongly connected component that has a cycle, in dependency order. Tarjan's algorithm is iterative here
 * because a chain of 10,000 apps would overflow the call stack.
 */
export function findDependencyCycles(
  apps: readonly { readonly name: string; readonly dependsOn: readonly string[] }[],
): string[][] {
  const edges = new Map(apps.map(({ name, dependsOn }) => [name, dependsOn]));
  const visits = new Map<string, Visit>();
  const componentStack: Visit[] = [];
  const callStack: Visit[] = [];
  const cycles: string[][] = [];

  function enter(name: string): void {
    const index = componentStack.length;
    const visit = { name, edges: (edges.get(name) ?? []).values(), index, lowLink: index, isAssigned: false };
    visits.set(name, visit);
    componentStack.push(visit);
    callStack.push(visit);
  }

  function leave(visit: Visit): void {
    callStack.pop();
    const parent = callStack.at(-1);
    if (parent) parent.lowLink = Math.min(parent.lowLink, visit.lowLink);
    if (visit.lowLink < visit.index) return;
    const component = componentStack.splice(visit.index);
    for (const member of component) member.isAssigned = true;
    if (component.length > 1 || edges.get(visit.name)?.includes(visit.name))
      cycles.push(component.map(({ name }) => name));
  }

  for (const { name } of apps) {
    if (!visits.has(name)) enter(name);
    for (let visit = callStack.at(-1); visit; visit = callStack.at(-1)) {
      const edge = visit.edges.next();
      const seen = edge.done ? undefined : visits.get(edge.value);
      if (edge.done) leave(visit);
      else if (seen === undefined) enter(edge.value);
      else if (!seen.isAssigned) visit.lowLink = Math.min(visit.lowLink, seen.index);
    }
  }
  return cycles;
}
