import type { App, BrokenApp } from '../api/app.ts';
import type { Problem } from '../api/problem.ts';
import { collectProblems, FatalError } from '../api/problem.ts';
import { findTenant } from '../api/tenant.ts';
import type { Installation } from '../installation/index.ts';
import { isDeployed } from '../installation/index.ts';
import { isJsonEqual } from '../lib/json.ts';
import { findDependencyCycles } from '../upgrade/index.ts';
import type { Services, SourceSnapshot } from './context/plan-context.ts';
import { resolveAppNames } from './ownership/app-names.ts';
import { isSameOrigin } from './ownership/identity.ts';
import type { HistoryCheck, RemovalCheck, RemovalContext, RenameCandidate } from './removal/commit-guards.ts';
import { buildRenameProblem, checkRemoval, findSuccessors } from './removal/commit-guards.ts';

const MAX_LISTED_PREDECESSORS = 3;
const MAX_LISTED_CYCLE = 20;

/** What a snapshot says about one app, including what only the whole set of files shows. */
export type AppAction =
  | {
      readonly kind: 'valid';
      readonly app: App;
      /** Problems with the app's relation to the others, such as a dependency cycle. */
      readonly problems: readonly Problem[];
      /** The content id of the package directory. */
      readonly packageId?: string;
      /** The removed apps that this one may be a new name for. Its `Identity` problems are about them. */
      readonly predecessors: readonly string[];
      /** See `Installation.successor`. */
      readonly successor: boolean;
    }
  | { readonly kind: 'invalid'; readonly app: BrokenApp; readonly successor: boolean }
  | { readonly kind: 'removed'; readonly removal: RemovalCheck };

/** The reader returns the same App object for the same files. */
export function isSameAction(left: AppAction, right: AppAction): boolean {
  if (left.kind !== 'valid' || right.kind !== 'valid') return left.kind === right.kind && isJsonEqual(left, right);
  const isSameApp = left.app === right.app && left.packageId === right.packageId && left.successor === right.successor;
  return isSameApp && isJsonEqual(left.problems, right.problems);
}

/** An action for every app in the files, and for every record of this origin. */
export async function classifyApps(
  services: Services,
  snapshot: SourceSnapshot,
  records: readonly Installation[],
  isHistoryRewritten?: HistoryCheck,
): Promise<Map<string, AppAction>> {
  const { tree, origin } = snapshot;
  const { found, ...files } = await services.reader.readApps(tree, origin.path);
  const ownRecords = new Map(
    records.filter(({ source }) => isSameOrigin(source, origin)).map((record) => [record.name, record]),
  );
  if (!found && ownRecords.size === 0) {
    throw new FatalError(
      `${origin.repository} has no directory ${origin.path}. Put parameter files there, or choose theirs with --path.`,
    );
  }

  const { tenants } = services;
  const { refused, refusedMoves } = resolveAppNames(tenants, [...files.apps, ...files.broken], records);
  const apps = files.apps.filter((app) => !refused.has(app));
  const broken = [...files.broken.filter((app) => !refused.has(app)), ...refused.values()];
  // A tenant's files cannot delay the removal of an app that is not the tenant's.
  const mayAffect = (file: string, record: Installation): boolean =>
    [undefined, findTenant(tenants, record.file)].includes(findTenant(tenants, file));

  const actions = new Map<string, AppAction>();
  const validNames = new Set(apps.map(({ name }) => name));
  const brokenNames = nameBrokenApps(broken, ownRecords, validNames);
  const presentNames = new Set([...validNames, ...brokenNames.values()]);
  const removed = [...ownRecords.values()].filter(({ name }) => !presentNames.has(name));
  const removedDeployed = removed.filter(isDeployed);
  const packageIds = new Map<string, string | undefined>();
  // A directory that cannot be read blocks its own apps, when they load it.
  for (const name of new Set(apps.map((app) => app.package)))
    packageIds.set(name, await collectProblems([], () => tree.id(`packages/${name}`)));

  // A file that was observed alongside the removed apps is none of them. Any other may be, until it can be read.
  const mayBeSuccessor = (name: string, file: string): boolean => {
    const record = ownRecords.get(name);
    const wasObserved = record?.file === file && !record.successor && !record.removal;
    return removedDeployed.length > 0 && !isDeployed(record) && !wasObserved;
  };
  const renameCandidates: RenameCandidate[] = [];
  for (const [app, name] of brokenNames) {
    const successor = mayBeSuccessor(name, app.file);
    if (successor) renameCandidates.push({ file: app.file });
    actions.set(name, { kind: 'invalid', app, successor });
  }

  const added = (removedDeployed.length > 0 ? apps : [])
    .filter(({ name, file }) => mayBeSuccessor(name, file))
    .map((app) => ({ app, packageId: packageIds.get(app.package) }));
  const successors = new Map<Installation, App[]>();
  const predecessors = new Map<App, Installation[]>();
  for (const record of removedDeployed) {
    const candidates = added.filter(({ app }) => mayAffect(app.file, record));
    successors.set(record, await findSuccessors(services, snapshot, record, candidates));
    for (const app of successors.get(record) ?? []) predecessors.getOrInsert(app, []).push(record);
  }
  const dependents = apps
    .filter(({ dependsOn }) => dependsOn.length > 0)
    .map(({ name, dependsOn }) => ({ name, dependsOn: dependsOn.map(({ app }) => app) }));
  const cycles = new Map(
    findDependencyCycles(dependents).flatMap((cycle) => cycle.map((name) => [name, cycle] as const)),
  );
  for (const app of apps) {
    const replaced = predecessors.get(app)?.slice(0, MAX_LISTED_PREDECESSORS) ?? [];
    const packageId = packageIds.get(app.package);
    const isCandidate = packageId === undefined && app.path === undefined && mayBeSuccessor(app.name, app.file);
    if (isCandidate) renameCandidates.push({ file: app.file, app });
    actions.set(app.name, {
      kind: 'valid',
      app,
      packageId,
      problems: [
        ...replaced.map((record) => buildRenameProblem(record, app)),
        ...checkCycle(app, cycles.get(app.name)),
      ],
      predecessors: replaced.map(({ name }) => name),
      successor: isCandidate || replaced.length > 0,
    });
  }

  const context: RemovalContext = {
    removedCount: removedDeployed.length,
    remainingCount: apps.length + [...brokenNames.values()].filter((name) => isDeployed(ownRecords.get(name))).length,
    renameCandidates,
    deployedApps: apps.filter(({ name }) => isDeployed(ownRecords.get(name))),
    isHistoryRewritten,
  };
  for (const record of removed) {
    const refusedMove = refusedMoves.get(record.name);
    const removal = await checkRemoval(snapshot, record, successors.get(record) ?? [], {
      ...context,
      renameCandidates: renameCandidates.filter(({ file }) => mayAffect(file, record)),
      deployedApps: context.deployedApps.filter(({ file }) => mayAffect(file, record)),
    });
    actions.set(record.name, {
      kind: 'removed',
      removal: refusedMove ? { ...removal, problems: [refusedMove] } : removal,
    });
  }
  return actions;
}

/** The app that each broken file stands for. Where that name is taken, the file's own path. */
function nameBrokenApps(
  broken: readonly BrokenApp[],
  records: ReadonlyMap<string, Installation>,
  validNames: ReadonlySet<string>,
): Map<BrokenApp, string> {
  const deployed = broken.length > 0 ? [...records.values()].filter(isDeployed) : [];
  const namesByFile = new Map(deployed.map(({ file, name }) => [file, name]));
  const takenNames = new Set(validNames);
  return new Map(
    broken.map((app) => {
      // The record knows which app a file was, even when the error is in its `name`.
      const name = app.named && isDeployed(records.get(app.name)) ? app.name : (namesByFile.get(app.file) ?? app.name);
      const uniqueName = takenNames.has(name) ? app.file : name;
      takenNames.add(uniqueName);
      return [app, uniqueName];
    }),
  );
}

function checkCycle(app: App, cycle: readonly string[] | undefined): Problem[] {
  if (cycle === undefined) return [];
  const message = `These apps depend on each other: ${[...cycle.slice(0, MAX_LISTED_CYCLE), cycle[0]].join(' → ')}.`;
  return [
    { code: 'DependencyCycle', at: app.locate('dependsOn'), message, fix: 'Take one of them out of `dependsOn`.' },
  ];
}
