import { expect, onTestFailed, test } from 'vitest';
import type { AppPlan, StepPlan } from '../../src/api/plan.ts';
import { createNamespace } from '../support/cluster-objects.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { runPlan } from '../support/plan.ts';
import { createRandom, cycleShuffled } from '../support/random.ts';
import type { AuditedRequest } from '../support/sandbox.ts';
import { type AppModel, buildFiles, createAppModel, EVENTS } from './plan-predicts-sync-scenario.ts';

/** A long run: `PLAN_SEEDS=2,3 PLAN_ROUNDS=10 npx vitest run plan-predicts-sync`. */
const SEEDS = (process.env.PLAN_SEEDS ?? '1').split(',').map(Number);
const ROUNDS = Number(process.env.PLAN_ROUNDS ?? 4);
const IS_DEFAULT_RUN = process.env.PLAN_SEEDS === undefined && process.env.PLAN_ROUNDS === undefined;
/** The apps that receive events. Events add further apps. */
const APP_COUNT = 16;
/** Apps that receive a second event in the same commit, once each event has occurred alone. */
const COMBINED_EVENT_COUNT = 5;

const formatOperation = (action: string, { kind, name }) => `${action} ${kind.toLowerCase()}s/${name}`;

/** The writes of a step, in order as far as hooks are concerned. A replacement is a delete and a create. */
function listPlannedOperations({ changes, hooks }: StepPlan): string[] {
  const verbs = { create: ['create'], update: ['update'], replace: ['delete', 'create'], prune: ['delete'], keep: [] };
  const listHooks = (when: string) =>
    hooks.filter((hook) => hook.when === when).map(({ ref }) => formatOperation('create', ref));
  const writes = changes.flatMap(({ action, ref }) => verbs[action].map((verb) => formatOperation(verb, ref)));
  return [...listHooks('pre'), ...writes, ...listHooks('post')];
}

/** The writes that a plan does not list, because they follow from one that it lists or change no value. */
function isImpliedWrite({ verb, objectRef: { resource, name }, requestURI }: AuditedRequest, adoptedApps: Set<string>) {
  const isHookCleanup = resource === 'jobs' && verb === 'delete';
  const isFieldManagerMigration =
    verb === 'patch' &&
    requestURI.includes('fieldManager=rungs-handover') &&
    [...adoptedApps].some((app) => name.startsWith(app));
  // A replaced Deployment leaves its ReplicaSets running until the new one is healthy.
  return isHookCleanup || isFieldManagerMigration || resource === 'replicasets';
}

function isOwnState({ objectRef: { namespace, resource, name } }: AuditedRequest, systemNamespace: string): boolean {
  return namespace === systemNamespace || resource === 'events' || name === 'installations.rungs.dev';
}

function formatAuditedOperation({ verb, status, objectRef: { resource, name } }: AuditedRequest): string {
  return `${verb === 'delete' ? verb : status === 201 ? 'create' : 'update'} ${resource}/${name}`;
}

/**
 * Asserts that the app's status is one that `plan` allows, and returns the planned steps that were executed.
 * A wait can stop a walk only if it is for a window, or for an app that did not reach its target.
 */
function checkOutcome(plan: AppPlan, statuses, previousStatus, hasClosedWindow: boolean): readonly StepPlan[] {
  const status = statuses[plan.app];
  const context = `${plan.app}: ${status?.phase}: ${status?.message}\nplan: ${JSON.stringify({ ...plan, steps: plan.steps.map(({ version }) => version) })}`;
  if (plan.action === 'remove') {
    const isGuarded = plan.waits.length > 0;
    expect.soft(status?.phase ?? 'Synced', context).toBe(isGuarded ? 'Waiting' : 'Synced');
    return isGuarded ? [] : [plan.removal];
  }
  const isHeldByWindow = plan.waits.some((wait) => wait.includes('window, which opens'));
  const isHeldByApp = plan.waits.some((wait) =>
    (wait.match(/\bapp\d+[\w-]*/g) ?? []).some((name) => statuses[name]?.phase !== 'Synced'),
  );
  const phases = {
    none: ['Synced'],
    // A plan dry-runs a step behind a closed window, whereas a sync does so only once the window opens.
    blocked: hasClosedWindow ? ['Blocked', 'Waiting'] : ['Blocked'],
    suspended: ['Suspended'],
    walk: isHeldByWindow ? ['Waiting'] : isHeldByApp ? ['Waiting', 'Synced'] : ['Synced'],
  };
  expect.soft(phases[plan.action], context).toContain(status?.phase ?? 'Synced');

  const previousTimes = new Set(previousStatus?.steps.map(({ started }) => started));
  const versions = (status?.steps ?? [])
    .filter(({ started }) => !previousTimes.has(started))
    .map(({ version }) => version);
  const stepCount = status?.phase === 'Waiting' ? versions.length : plan.steps.length;
  const executed = plan.action === 'walk' && !isHeldByWindow ? plan.steps.slice(0, stepCount) : [];
  expect.soft(versions, context).toEqual(executed.map(({ version }) => version));
  for (const { message } of status?.phase === 'Blocked' ? plan.problems.filter(({ warning }) => !warning) : [])
    expect.soft(status?.message, context).toContain(message);
  return executed;
}

test.each(SEEDS)(
  '`plan --live` predicts the phases, steps and writes of `sync` for random commits (seed %i)',
  { timeout: 120_000 + ROUNDS * 90_000 },
  async (seed) => {
    const env = await createTestEnvironment();
    const random = await createRandom(seed);
    const eventNames = cycleShuffled(random, Object.keys(EVENTS));
    const apps = Array.from({ length: APP_COUNT }, (_, index) => createAppModel(`app${index + 10}`, random));
    const eventTargets = [...apps];
    const appliedEvents: { round: number; event: string; appNames: string[] }[] = [];
    const reachedEvents = new Set<string>();
    const scheduledActions: (() => unknown)[] = [];
    const adoptedApps = new Set<string>();
    let previousStatuses = {};
    onTestFailed(() => console.error(appliedEvents.map((entry) => JSON.stringify(entry)).join('\n')));

    async function applyEvent(round: number, app: AppModel): Promise<void> {
      const event = eventNames.next().value;
      const name = `${app.name}-e${appliedEvents.length}`;
      const appNames = [app.name];
      appliedEvents.push({ round, event, appNames });
      const addApp = (overrides = {}) => {
        const added = { ...createAppModel(`${name}-added`, random), ...overrides };
        apps.push(added);
        appNames.push(added.name);
        return added;
      };
      const scheduleForNextRound = (action) => scheduledActions.push(action);
      const installedMinor = Number(previousStatuses[app.name]?.installed?.split('.')[1] ?? app.minor);
      await EVENTS[event].apply({ app, random, env, installedMinor, name, addApp, scheduleForNextRound });
    }

    async function comparePlanWithSync(round: number): Promise<void> {
      await env.repo.commit(Object.assign({}, ...apps.map((app) => buildFiles(app, env.id))));
      const planOffset = (await env.listRequests()).length;
      const statusCommits = await env.repo.log('rungs-status');
      const planned = await runPlan(env, '--live');
      const plans: AppPlan[] = Object.values(planned.apps);
      const planRequests = (await env.listRequests()).slice(planOffset);
      expect(planned.code, planned.stderr).toBeLessThan(2);
      expect(planRequests.length).toBeGreaterThan(0);
      expect(planRequests.filter(({ write }) => write)).toEqual([]);
      expect(await env.repo.log('rungs-status')).toEqual(statusCommits);

      const synced = await env.sync();
      const requests = (await env.listRequests()).slice(planOffset);
      for (const { app, adopted } of plans) if (adopted) adoptedApps.add(app);
      const audited = requests
        .filter((request) => request.write && request.status < 300 && !isOwnState(request, env.systemNamespace))
        .filter((request) => !isImpliedWrite(request, adoptedApps))
        .map(formatAuditedOperation);
      expect.soft(synced.code, `round ${round}: ${synced.stderr.slice(-2000)}`).toBe(planned.code);
      expect.soft(Object.keys(planned.apps)).toEqual(expect.arrayContaining(Object.keys(synced.apps)));
      const expected = [];
      for (const plan of plans) {
        const hasClosedWindow = apps.some(
          ({ name, overrides }) => name === plan.app && 'window' in (overrides.keys ?? {}),
        );
        const steps = checkOutcome(plan, synced.apps, previousStatuses[plan.app], hasClosedWindow);
        const operations = steps.flatMap(listPlannedOperations);
        expected.push(...operations);
        const isOrdered = (operation: string) =>
          operation.endsWith(` deployments/${plan.app}`) ||
          (operation.includes(' jobs/') && operations.includes(operation));
        expect.soft(audited.filter(isOrdered), `round ${round}: ${plan.app}`).toEqual(operations.filter(isOrdered));
        // A later step may render the object again.
        for (const { action, ref, reason } of steps.at(-1)?.changes ?? []) {
          if (action !== 'keep' || reason.startsWith('desired by')) continue;
          expect.soft(synced.apps[plan.app]?.kept?.join('\n'), plan.app).toContain(`${ref.kind}/${ref.name}`);
        }
      }
      expect.soft(audited.toSorted(), `round ${round}`).toEqual(expected.toSorted());

      for (const { event, appNames } of appliedEvents.filter((entry) => entry.round >= round - 1))
        if (plans.some((plan) => appNames.includes(plan.app) && EVENTS[event].isReached(plan)))
          reachedEvents.add(event);
      previousStatuses = synced.apps;
    }

    await createNamespace(env);
    await comparePlanWithSync(0);
    for (let round = 1; round <= ROUNDS; round++) {
      for (const app of apps) app.overrides = {};
      for (const action of scheduledActions.splice(0)) await action();
      const combinedCount = appliedEvents.length < Object.keys(EVENTS).length ? 0 : COMBINED_EVENT_COUNT;
      const combined = random.shuffleItems(eventTargets).slice(0, combinedCount);
      for (const app of [...eventTargets, ...combined]) await applyEvent(round, app);
      await comparePlanWithSync(round);
    }
    if (IS_DEFAULT_RUN) expect([...reachedEvents].sort()).toEqual(Object.keys(EVENTS).sort());
  },
);
