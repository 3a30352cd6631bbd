import type { App } from '../../api/app.ts';
import { formatKindName } from '../../api/object.ts';
import type { Problem } from '../../api/problem.ts';
import type { Installation } from '../../installation/index.ts';
import { CRD, getCrdGroupKind, getGroupKind, listCrdResources } from '../../kube/index.ts';
import type { ObjectOwner, OwnershipReader } from '../desired/coordinator.ts';
import type { Step } from '../desired/step.ts';
import type { Gate } from './gate.ts';
export const dependencyGate: Gate = {
  async check({ coordinator, resolved }) {
    const block = coordinator.dependencies.findBlock(resolved.app);
    return block && { kind: 'dependency', block };
  },
  forecast({ coordinator, resolved: { app }, steps }) {
    const needs = [
      ...app.dependsOn.map((dependency) => ({ subject: 'Each step', dependency })),
      ...steps.flatMap(({ version, rules }) =>
        Object.entries(rules.requires.apps).map(([name, range]) => ({
          subject: `The step to ${version}`,
          dependency: { app: name, version: range },
        })),
      ),
    ];
    return needs
      .filter(({ dependency }) => coordinator.dependencies.findUnready({ name: app.name, dependsOn: [dependency] }))
      .map(
        ({ subject, dependency: { app: name, version } }) =>
          `${subject} waits for ${name} to be ${version ? `healthy at ${version}` : 'Synced'}.`,
      );
  },
};

/** The objects of other apps in an API version that the step's CRDs no longer serve. */
function findUnservedUsers(ownership: OwnershipReader, record: Installation, step: Step): ObjectOwner[] {
  const crds = step.objects.filter(({ object }) => getGroupKind(object) === CRD);
  if (crds.length === 0 || record.installed === undefined) return [];
  const served = new Map(
    crds.map(({ object }) => [getCrdGroupKind(object), listCrdResources(object).map(({ apiVersion }) => apiVersion)]),
  );
  return ownership.listMatchingOwners(
    record.name,
    (entry) => served.get(getGroupKind(entry))?.includes(entry.apiVersion) === false,
  );
}

/** An app that moves off an API in the same commit goes first. One that does not is reported by `checkApiUsers`. */
export const apiUsersGate: Gate = {
  async check({ coordinator, record, next }) {
    const [user] = findUnservedUsers(coordinator.ownership, record, next);
    return user && { kind: 'apiInUse', user, next: next.version };
  },
};

/** The apps that would be left with an API that is not served, and a problem for each. */
export function checkApiUsers(
  ownership: OwnershipReader,
  app: App,
  record: Installation,
  steps: readonly Step[],
): Map<string, Problem> {
  const problems = new Map<string, Problem>();
  for (const step of steps) {
    for (const { app: user, entry } of findUnservedUsers(ownership, record, step).filter(
      (owner) => !ownership.isMovingOff(owner),
    )) {
      problems.getOrInsert(user, {
        code: 'Conflict',
        at: app.locate('version'),
        message: `${step.version} stops serving ${entry.kind} in ${entry.apiVersion}, which the app ${user} uses for ${formatKindName(entry)}.`,
        fix: `Move ${user} to a served API version, in this commit or an earlier one.`,
      });
    }
  }
  return problems;
}
