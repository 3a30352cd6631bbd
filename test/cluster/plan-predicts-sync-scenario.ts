import type { AppPlan } from '../../src/api/plan.ts';
import { buildHookJob } from '../support/hooks.ts';
import {
  buildConfigMap,
  buildDeployment,
  buildNamespace,
  buildPvc,
  buildSecret,
  buildStatefulSet,
  buildWidget,
  buildWidgetCrd,
  serializeManifests,
} from '../support/manifests.ts';
import type { Random } from '../support/random.ts';

/** An object that the minor versions `from` to `until`, inclusive, render. */
interface RangedObject {
  readonly object;
  from?: number;
  until?: number;
}

/** What a commit changes for one round only. */
interface Overrides {
  keys?: object;
  appFileSuffix?: string;
  /** By minor version. */
  manifests?: Record<number, string>;
  removed?: boolean;
}

export interface AppModel {
  readonly name: string;
  /** The target is `1.${minor}.0`. */
  minor: number;
  colour: string;
  /** Each of these minor versions changes the Deployment's selector. */
  selectorChanges: number[];
  objects: RangedObject[];
  keys: Record<string, unknown>;
  rules: Record<string, unknown>;
  overrides: Overrides;
}

/** An event's argument: the app to change, and the test environment. */
export interface EventContext {
  readonly app: AppModel;
  readonly random: Random;
  readonly env;
  /** Lower than `app.minor` if an earlier upgrade was held. */
  readonly installedMinor: number;
  /** Unique to this occurrence of the event, and starts with the app's name. */
  readonly name: string;
  addApp(overrides?: Partial<AppModel>): AppModel;
  scheduleForNextRound(action: () => unknown): void;
}

interface ScenarioEvent {
  apply(context: EventContext): unknown;
  /** Whether the plan of `app`, or of an app that the event added, shows the case. Another event can mask it. */
  isReached(plan: AppPlan): boolean;
}

/** Opens for one minute every four years. */
const CLOSED_WINDOW = { cron: '0 0 29 2 *', duration: '1m' };
const HOOK_EVENTS = ['pre-install', 'post-install', 'pre-upgrade', 'post-upgrade', 'pre-install,pre-upgrade'];

const formatVersion = (minor: number) => `1.${minor}.0`;

function buildService(name: string, type: string) {
  return { apiVersion: 'v1', kind: 'Service', metadata: { name }, spec: { type, ports: [{ port: 80 }] } };
}

const PROTECTED_BUILDERS = [
  (name) => buildPvc(name),
  (name) => buildConfigMap(name, {}, { annotations: { 'rungs.dev/keep': 'true' } }),
  (name) => {
    const { metadata, spec } = buildPvc('data');
    return buildStatefulSet(name, 'store:1', { replicas: 0, spec: { volumeClaimTemplates: [{ metadata, spec }] } });
  },
];
const UNPROTECTED_BUILDERS = [
  (name) => buildSecret(name, { token: 'written-by-git' }),
  (name) => buildService(name, 'ClusterIP'),
  (name) => buildStatefulSet(name, 'cache:1', { replicas: 0 }),
];

export function createAppModel(name: string, random: Random): AppModel {
  const objects = [
    random.pickItem(PROTECTED_BUILDERS)(`${name}-protected`),
    random.pickItem(UNPROTECTED_BUILDERS)(`${name}-unprotected`),
    buildConfigMap(`${name}-movable`, { owner: name }),
  ].map((object) => ({ object }));
  return { name, minor: 1, colour: 'blue', selectorChanges: [], objects, keys: {}, rules: {}, overrides: {} };
}

function buildObjects({ name, colour, selectorChanges, objects }: AppModel, minor: number) {
  const selector = { app: name, revision: `r${selectorChanges.filter((change) => change <= minor).length}` };
  const labels = { 'app.kubernetes.io/version': formatVersion(minor) };
  return [
    { ...buildDeployment(name, `${name}:${minor}`, { selector, replicas: 0 }), metadata: { name, labels } },
    buildConfigMap(name, { colour }),
    buildConfigMap(`${name}-only-${minor}`),
    ...objects.filter(({ from = 0, until = minor }) => from <= minor && minor <= until).map(({ object }) => object),
  ];
}

/** The app file, and a package with every minor version up to the one after the target. */
export function buildFiles(app: AppModel, namespace: string) {
  const { name, minor, keys, rules, overrides } = app;
  const file = JSON.stringify({ version: formatVersion(minor), namespace, ...keys, ...overrides.keys }, null, 2);
  const versions = Array.from({ length: minor + 2 }, (_, index) => [
    `packages/${name}/${formatVersion(index)}/all.yaml`,
    overrides.manifests?.[index] ?? serializeManifests(...buildObjects(app, index)),
  ]);
  return {
    [`apps/${name}.yaml`]: overrides.removed ? null : file + (overrides.appFileSuffix ?? ''),
    [`packages/${name}/package.yaml`]: JSON.stringify({ versions: rules }),
    ...Object.fromEntries(versions),
  };
}

/** Raises the target by `stepCount` minor versions, and returns one of them. */
function upgradeApp({ app, random }: EventContext, stepCount = random.pickInteger(1, 3)): number {
  app.minor += stepCount;
  return app.minor - random.pickInteger(0, stepCount - 1);
}

/** Adds `object` to one version of an upgrade, for this round only. */
function addToOneStep(context: EventContext, object): void {
  const minor = upgradeApp(context);
  context.app.overrides.manifests = { [minor]: serializeManifests(...buildObjects(context.app, minor), object) };
}

/** Drops the object `${app.name}-${suffix}` in an upgrade. If an earlier event did, a step first adds it again. */
function dropObject(context: EventContext, suffix: string) {
  const { app } = context;
  const ranged = app.objects.find(({ object }) => object.metadata.name === `${app.name}-${suffix}`);
  if (ranged.until !== undefined) ranged.from = upgradeApp(context, 1);
  ranged.until = upgradeApp(context) - 1;
  return ranged.object;
}

/** Adds an app whose first install needs an object that `context.app` brings in an upgrade. */
function addConsumer(context: EventContext, provided, consumed, keys = {}): AppModel {
  context.app.objects.push({ object: provided, from: upgradeApp(context) });
  return context.addApp({ objects: consumed.map((object) => ({ object })), keys });
}

function pickDependsOn({ app, random }: EventContext) {
  return random.pickBoolean() ? { dependsOn: [app.name] } : {};
}

const hasChange = (action: string, suffix: string) => (plan: AppPlan) =>
  plan.action === 'walk' &&
  plan.steps.some(({ changes }) =>
    changes.some((change) => change.action === action && change.ref.name.endsWith(suffix)),
  );
const isBlockedBy = (code: string) => (plan: AppPlan) =>
  plan.action === 'blocked' && plan.problems.some((problem) => problem.code === code);
const isWalk = ({ action }: AppPlan) => action === 'walk';
const isFirstInstall = (plan: AppPlan) => isWalk(plan) && plan.installed === undefined;
const isWaitingWalk = (plan: AppPlan) => isWalk(plan) && plan.waits.length > 0;

export const EVENTS: Record<string, ScenarioEvent> = {
  firstInstall: {
    apply: ({ addApp }) => addApp(),
    isReached: isFirstInstall,
  },
  multiStepUpgrade: {
    apply: (context) => upgradeApp(context, context.random.pickInteger(2, 3)),
    isReached: (plan) => isWalk(plan) && plan.steps.length > 1,
  },
  sameVersionChange: {
    apply: ({ app, name, installedMinor }) => Object.assign(app, { colour: name, minor: installedMinor }),
    isReached: (plan) => isWalk(plan) && plan.steps[0].version === plan.installed,
  },
  acceptedDowngrade: {
    apply({ app, installedMinor }) {
      app.minor = Math.max(0, installedMinor - 1);
      app.keys.acceptDowngrade = formatVersion(app.minor);
    },
    isReached: (plan) => isWalk(plan) && plan.target.localeCompare(plan.installed ?? '', 'en', { numeric: true }) < 0,
  },
  refusedDowngrade: {
    apply: ({ app }) => Object.assign(app.overrides, { keys: { version: '1.0.0', acceptDowngrade: undefined } }),
    isReached: isBlockedBy('Downgrade'),
  },
  invalidAppFile: {
    apply(context) {
      upgradeApp(context);
      const overrides = [{ appFileSuffix: '\n{unclosed' }, { keys: { verison: '1' } }];
      Object.assign(context.app.overrides, context.random.pickItem(overrides));
    },
    isReached: (plan) => plan.action === 'blocked' && plan.target === undefined,
  },
  unparsableManifest: {
    apply(context) {
      context.app.overrides.manifests = { [upgradeApp(context)]: context.random.pickItem(['{unclosed', '']) };
    },
    isReached: (plan) => plan.action === 'blocked',
  },
  rejectedManifest: {
    apply: (context) => addToOneStep(context, buildService(context.name, 'NoSuchType')),
    isReached: isBlockedBy('Rejected'),
  },
  unservedApi: {
    apply: (context) => addToOneStep(context, buildWidget('absent.example.com/v1', context.name)),
    isReached: isBlockedBy('UnservedApi'),
  },
  conflict: {
    apply: ({ app, addApp }) => addApp({ objects: [{ object: buildConfigMap(app.name, { colour: 'other' }) }] }),
    isReached: isBlockedBy('Conflict'),
  },
  movedObject: {
    apply(context) {
      const object = buildConfigMap(dropObject(context, 'movable').metadata.name, { owner: context.name });
      context.addApp({ objects: [{ object }] });
    },
    isReached: hasChange('keep', '-movable'),
  },
  foreignObject: {
    async apply(context) {
      await context.env.kube.create(buildConfigMap(context.name, { owner: 'user' }));
      addToOneStep(context, buildConfigMap(context.name, { owner: 'git' }));
    },
    isReached: isBlockedBy('Adoption'),
  },
  adoptedObject: {
    async apply(context) {
      const { app, name, random } = context;
      const object = buildConfigMap(`${name}-adopted`, { owner: 'git' });
      const needsConsent = random.pickBoolean();
      await context.env.kube.create(needsConsent ? { ...object, data: { owner: 'user' } } : object);
      if (needsConsent) app.keys.adopt = { objects: [`ConfigMap/${object.metadata.name}`] };
      const from = upgradeApp(context);
      app.objects.push({ object, from, until: from });
    },
    isReached: (plan) => isWalk(plan) && JSON.stringify(plan.steps).includes('-adopted'),
  },
  adoptedApp: {
    async apply({ addApp, env, random }) {
      const app = addApp();
      for (const object of buildObjects(app, app.minor)) await env.kube.create(object);
      app.minor += random.pickInteger(0, 2);
    },
    isReached: (plan) => plan.adopted === true && plan.action !== 'blocked',
  },
  protectedPrune: { apply: (context) => dropObject(context, 'protected'), isReached: hasChange('keep', '-protected') },
  unprotectedPrune: {
    apply: (context) => dropObject(context, 'unprotected'),
    isReached: hasChange('prune', '-unprotected'),
  },
  acceptedReplacement: {
    apply(context) {
      context.app.selectorChanges.push(upgradeApp(context));
      context.app.keys.replace = [`Deployment/${context.app.name}`];
    },
    isReached: hasChange('replace', ''),
  },
  refusedReplacement: {
    apply(context) {
      const { app } = context;
      const minor = upgradeApp(context);
      const objects = buildObjects({ ...app, selectorChanges: [...app.selectorChanges, minor] }, minor);
      Object.assign(app.overrides, { keys: { replace: [] }, manifests: { [minor]: serializeManifests(...objects) } });
    },
    isReached: isBlockedBy('ImmutableField'),
  },
  hooks: {
    apply(context) {
      const { app, name, random } = context;
      const from = upgradeApp(context);
      for (const [index, events] of random.shuffleItems(HOOK_EVENTS).slice(0, 3).entries()) {
        const object = buildHookJob(`${name}-hook-${index}`, events, 'hook:1', { weight: random.pickInteger(-1, 1) });
        app.objects.push({ object, from, until: app.minor });
      }
    },
    isReached: (plan) => isWalk(plan) && plan.steps.some(({ hooks }) => hooks.length > 0),
  },
  unguardedRemoval: {
    apply({ app, addApp, scheduleForNextRound }) {
      app.overrides.removed = true;
      // Earlier events may have given `app` a dependent, which blocks its removal.
      const added = addApp({ objects: [] });
      scheduleForNextRound(() => Object.assign(added.overrides, { removed: true }));
    },
    isReached: (plan) => plan.action === 'remove' && plan.waits.length === 0,
  },
  guardedRemoval: {
    apply({ addApp, name, scheduleForNextRound }) {
      const objects = [{ object: buildHookJob(`${name}-hook-0`, 'pre-delete', 'hook:1') }];
      const app = addApp({ objects });
      scheduleForNextRound(() => Object.assign(app.overrides, { removed: true }));
    },
    isReached: (plan) => plan.action === 'remove' && plan.waits.length > 0,
  },
  lostRecord: {
    apply({ addApp, env, scheduleForNextRound }) {
      const { name } = addApp();
      scheduleForNextRound(async () => {
        const labels = { 'app.kubernetes.io/version': formatVersion(2) };
        await env.kube.patch('Deployment', name, { metadata: { labels } });
        await env.kube.delete('Installation', name, env.systemNamespace);
      });
    },
    isReached: (plan) => plan.problems.some(({ message }) => message.includes('the status branch shows')),
  },
  suspension: {
    apply(context) {
      upgradeApp(context);
      context.app.overrides.keys = { suspend: true };
    },
    isReached: (plan) => plan.action === 'suspended',
  },
  closedWindow: {
    apply(context) {
      upgradeApp(context);
      context.app.overrides.keys = { window: CLOSED_WINDOW };
    },
    isReached: isWaitingWalk,
  },
  dependsOn: {
    apply(context) {
      const dependency = { app: context.app.name, version: `>=1.${upgradeApp(context)}` };
      context.addApp({ keys: { dependsOn: [context.random.pickItem([dependency, dependency.app])] } });
    },
    isReached: isWaitingWalk,
  },
  requires: {
    apply(context) {
      const apps = { [context.app.name]: `>=1.${upgradeApp(context)}` };
      context.addApp({ rules: { '*': { requires: { apps } } } });
    },
    isReached: isWaitingWalk,
  },
  secretFromDependency: {
    apply(context) {
      const { app, name } = context;
      const keys = { dependsOn: [app.name], parameters: { password: { secretRef: { name, key: 'password' } } } };
      const consumer = addConsumer(context, buildSecret(name, { password: 'from-dependency' }), [], keys);
      consumer.rules = { '*': { declare: [{ name: 'password', secret: true }] } };
    },
    isReached: isFirstInstall,
  },
  crdFromOtherApp: {
    apply(context) {
      const group = `${context.name}.${context.env.id}.example.com`;
      const widget = buildWidget(`${group}/v1`, context.name);
      addConsumer(context, buildWidgetCrd(group), [widget], pickDependsOn(context));
    },
    isReached: isFirstInstall,
  },
  namespaceFromOtherApp: {
    apply(context) {
      const namespace = `${context.env.id}-${context.name}`;
      const settings = buildConfigMap(context.name, {}, { namespace });
      addConsumer(context, buildNamespace(namespace), [settings], pickDependsOn(context));
    },
    isReached: isFirstInstall,
  },
};
