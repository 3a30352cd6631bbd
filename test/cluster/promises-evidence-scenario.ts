import { buildHookJob, FAIL_ANNOTATIONS } from '../support/hooks.ts';
import {
  buildConfigMap,
  buildDeployment,
  buildNamespace,
  buildPvc,
  buildSecret,
  serializeManifests,
} from '../support/manifests.ts';
import type { Random } from '../support/random.ts';
import type { OperatorBehaviour } from './promises-operator.ts';

export const FOREIGN_PASSWORD = 'set-by-another-owner';

export interface AppModel {
  /** Of the package and its objects. */
  readonly name: string;
  /** Without its extension. Undefined once the file is deleted. */
  fileName?: string;
  /** The target is `1.${minor}.0`. */
  minor: number;
  keys: Record<string, unknown>;
  /** Further objects, by the minor version that renders them. */
  objects: Record<number, object[]>;
  failingMigration?: number;
  /** The minor version from which the PVC has another name. */
  pvcRenamedAt?: number;
  operator: OperatorBehaviour;
}

export interface EventContext {
  readonly app: AppModel;
  readonly random: Random;
  readonly namespace: string;
  /** Unique to this occurrence of the event, and starts with the app's name. */
  readonly name: string;
  /** Creates an object that Rungs must never delete, nor change unless `mayChange` returns true. */
  createForeignObject(object, mayChange?: () => boolean): Promise<{ metadata }>;
  getObject(kind: string, name: string): Promise<{ metadata }>;
  deleteRecord(): Promise<unknown>;
  /** Runs `rungs remove`. */
  confirmRemoval(): Promise<unknown>;
  /** Resolves once the operator has completed the Database's current spec. */
  waitForOperator(): Promise<unknown>;
  /** Runs `action` once, before the API server receives the next write whose path ends with `pathSuffix`. */
  interceptWrite(pathSuffix: string, action: () => Promise<unknown>): void;
  /** The last version whose migration has succeeded. */
  getMigratedVersion(): string;
}

/** What the next sync may result in. */
export interface Expectation {
  readonly phases: readonly string[];
  /** Text that the status must contain, unless the app is Synced. */
  readonly message?: string;
}

/** Each `yield` is a commit and a sync. Once the event has returned, the app must reach its target. */
type ScenarioEvent = (context: EventContext) => AsyncGenerator<Expectation, void>;

const SYNCED = { phases: ['Synced'] };
/** Failed is the result of the step timeout, if the status shows that the operator has not seen the write. */
const HELD_PHASES = ['Waiting', 'Failed'];

export const formatVersion = (minor: number) => `1.${minor}.0`;

/** The app's identity in Rungs, which differs from `name` once it has been added again under another. */
export const getAppName = ({ keys, fileName }: AppModel) => keys.name ?? fileName;

export function createAppModel(name: string, random: Random): AppModel {
  const operator = { lagMs: 0, fails: false, reportsGeneration: random.pickBoolean() };
  return { name, fileName: name, minor: 0, keys: {}, objects: {}, operator };
}

export function buildFiles(app: AppModel, namespace: string, group: string) {
  const { name, fileName, keys, objects, failingMigration, pvcRenamedAt = Infinity } = app;
  const versions = Array.from({ length: app.minor + 1 }, (_, minor) => {
    const version = formatVersion(minor);
    const labels = { 'app.kubernetes.io/version': version };
    const pod = minor === failingMigration ? FAIL_ANNOTATIONS : {};
    const manifests = serializeManifests(
      { ...buildDeployment(name, `${name}:${version}`, { replicas: 0 }), metadata: { name, labels } },
      { apiVersion: `${group}/v1`, kind: 'Database', metadata: { name }, spec: { version } },
      buildConfigMap(`${name}-only-${minor}`),
      buildPvc(minor < pvcRenamedAt ? `${name}-data` : `${name}-renamed`),
      buildHookJob(`${name}-migrate`, 'post-upgrade', `${name}:${version}`, { pod }),
      ...(objects[minor] ?? []),
    );
    return [`packages/${name}/${version}/all.yaml`, manifests];
  });
  const file = { version: formatVersion(app.minor), package: name, namespace, ...keys };
  return Object.fromEntries([...versions, ...(fileName ? [[`apps/${fileName}.yaml`, JSON.stringify(file)]] : [])]);
}

/** Raises the target by `stepCount` minor versions, and returns one of them. */
function upgradeApp({ app, random }: EventContext, stepCount = 2): number {
  app.minor += stepCount;
  return app.minor - random.pickInteger(0, stepCount - 1);
}

function setOwner(object, apiVersion: string, kind: string, { metadata: { name, uid } }) {
  return { ...object, metadata: { ...object.metadata, ownerReferences: [{ apiVersion, kind, name, uid }] } };
}

/** The documented recovery from a lost record. The line stays in the file, so a later loss finds it outdated. */
function adoptMigratedVersion({ app, getMigratedVersion }: EventContext): void {
  app.keys.adopt = { version: getMigratedVersion() };
}

/** Holds the first of two steps with `behaviour`. The short `timeout` bounds the wait for the operator. */
async function* holdOperator(context: EventContext, behaviour: Partial<OperatorBehaviour>) {
  const { app } = context;
  Object.assign(app.operator, behaviour);
  // Where no generation is reported, the step goes on after half of this, and its hook must still have time to run.
  app.keys.timeout = app.operator.reportsGeneration ? '5s' : '20s';
  upgradeApp(context);
  yield { phases: HELD_PHASES };
}

function releaseOperator({ app }: EventContext): void {
  Object.assign(app.operator, { lagMs: 0, fails: false });
  app.keys.timeout = undefined;
}

export const EVENTS: Record<string, ScenarioEvent> = {
  async *foreignObject(context) {
    const { app, name } = context;
    let hasConsent = false;
    await context.createForeignObject(buildSecret(name, { password: FOREIGN_PASSWORD }), () => hasConsent);
    app.objects[upgradeApp(context)] = [buildSecret(name, { password: 'set-by-git' })];
    yield { phases: ['Blocked'], message: `Secret/${name}` };
    hasConsent = true;
    // Only the record says that an object was adopted singly, so it has to leave before a later event loses the record.
    upgradeApp(context, 1);
    app.keys.adopt = { objects: [`Secret/${name}`] };
  },
  async *identicalForeignObject(context) {
    const object = buildConfigMap(context.name, { owner: 'both' });
    await context.createForeignObject(object);
    upgradeApp(context);
    context.app.objects[context.app.minor - 1] = [object];
    yield SYNCED;
  },
  async *laggingOperator(context) {
    context.app.operator.lagMs = context.random.pickInteger(1500, 3000);
    upgradeApp(context);
    yield { phases: ['Synced', 'Waiting'] };
    releaseOperator(context);
  },
  async *silentOperator(context) {
    yield* holdOperator(context, { lagMs: Infinity });
    releaseOperator(context);
  },
  async *failingOperator(context) {
    yield* holdOperator(context, { fails: true });
    releaseOperator(context);
  },
  async *cascade(context) {
    const { app, name, random, createForeignObject } = context;
    let owner = await context.getObject('ConfigMap', `${app.name}-only-${app.minor}`);
    for (let depth = random.pickInteger(0, 2); depth > 0; depth--)
      owner = await createForeignObject(setOwner(buildConfigMap(`${name}-${depth}`), 'v1', 'ConfigMap', owner));
    await createForeignObject(setOwner(buildPvc(name), 'v1', 'ConfigMap', owner));
    upgradeApp(context, 1);
    yield SYNCED;
  },
  async *clusterScopedCascade(context) {
    const name = `${context.namespace}-${context.name}`;
    const [apiVersion, kind] = ['rbac.authorization.k8s.io/v1', 'ClusterRole'];
    context.app.objects[upgradeApp(context, 1)] = [{ apiVersion, kind, metadata: { name } }];
    yield SYNCED;
    await context.createForeignObject(
      setOwner(buildNamespace(name), apiVersion, kind, await context.getObject(kind, name)),
    );
    upgradeApp(context, 1);
  },
  async *recordLostAtRest(context) {
    await context.deleteRecord();
    upgradeApp(context);
    yield { phases: ['Synced', 'Blocked'], message: 'adopt' };
    adoptMigratedVersion(context);
  },
  async *recordLostMidStep(context) {
    const { app, random } = context;
    context.interceptWrite(
      random.pickItem([`/deployments/${app.name}`, `/jobs/${app.name}-migrate`]),
      context.deleteRecord,
    );
    upgradeApp(context);
    yield { phases: ['Synced', 'Blocked'], message: 'adopt' };
    adoptMigratedVersion(context);
  },
  async *recordLostAfterFailedMigration(context) {
    context.app.failingMigration = upgradeApp(context);
    yield { phases: ['Failed'] };
    await context.deleteRecord();
    context.app.failingMigration = undefined;
    yield { phases: ['Blocked'], message: 'adopt' };
    adoptMigratedVersion(context);
  },
  async *recordLostWithSilentOperator(context) {
    yield* holdOperator(context, { lagMs: Infinity });
    await context.deleteRecord();
    yield { phases: [...HELD_PHASES, 'Blocked'] };
    releaseOperator(context);
    await context.waitForOperator();
    adoptMigratedVersion(context);
  },
  async *renamedAppFile(context) {
    const { app, name } = context;
    const previousName = getAppName(app);
    Object.assign(app, { fileName: name, keys: { ...app.keys, name: undefined } });
    upgradeApp(context, 1);
    yield { phases: ['Blocked'], message: `name: ${previousName}` };
    app.keys.name = previousName;
  },
  async *readdedUnderAnotherName(context) {
    const { app, name } = context;
    const adopted = buildConfigMap(name, { owner: 'both' });
    await context.createForeignObject(adopted);
    app.objects[upgradeApp(context, 1)] = [adopted];
    yield SYNCED;
    await context.confirmRemoval();
    app.fileName = undefined;
    yield SYNCED;
    Object.assign(app, { fileName: name, keys: {} });
    upgradeApp(context);
    yield { phases: ['Synced', 'Blocked'], message: 'adopt' };
    adoptMigratedVersion(context);
  },
  async *renamedPvc(context) {
    context.app.pvcRenamedAt = upgradeApp(context);
    yield { phases: ['Blocked'], message: `PersistentVolumeClaim/${context.app.name}-data` };
    context.app.pvcRenamedAt = undefined;
  },
};
