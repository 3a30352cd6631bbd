import { expect, onTestFailed, test } from 'vitest';
import { startApiProxy, type WriteRequest } from '../support/api-proxy.ts';
import { createNamespace } from '../support/cluster-objects.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { getImage } from '../support/hooks.ts';
import { createRandom, cycleShuffled } from '../support/random.ts';
import {
  type AppModel,
  buildFiles,
  createAppModel,
  EVENTS,
  type EventContext,
  type Expectation,
  FOREIGN_PASSWORD,
  formatVersion,
  getAppName,
} from './promises-evidence-scenario.ts';
import { startOperator } from './promises-operator.ts';
import { expectNoSkip, listOperations } from './promises-oracle.ts';
import { getMinor } from './promises-scenario.ts';

/** A long run: `PROMISES_SEEDS=2,3 PROMISES_ROUNDS=30 npx vitest run promises-evidence`. */
const SEEDS = (process.env.PROMISES_SEEDS ?? '1').split(',').map(Number);
const ROUNDS = Number(process.env.PROMISES_ROUNDS ?? 2);
const IS_DEFAULT_RUN = process.env.PROMISES_SEEDS === undefined && process.env.PROMISES_ROUNDS === undefined;
const APP_COUNT = 14;
/** The most commits that one event takes. Rounds continue until every started event has finished. */
const MAX_EVENT_ROUNDS = 4;

// The oracle reads only the requests that reach the API server, the live objects and the public status.
test.each(SEEDS)(
  'foreign objects, slow operators, cascades, lost records and renames keep the five promises (seed %i)',
  { timeout: 120_000 + (ROUNDS + MAX_EVENT_ROUNDS) * 90_000 },
  async (seed) => {
    const env = await createTestEnvironment();
    const random = await createRandom(seed);
    const proxy = await startApiProxy(env.kubeconfig);
    env.processEnv.KUBECONFIG = proxy.kubeconfig;
    const group = `${env.id}.example.com`;
    const apps = Array.from({ length: APP_COUNT }, (_, index) => createAppModel(`app${index + 10}`, random));
    const operator = await startOperator(env, group, (name) => apps.find((app) => app.name === name).operator);
    const eventNames = cycleShuffled(random, Object.keys(EVENTS));
    const runningEvents = new Map<AppModel, { event: string; stages: AsyncGenerator<Expectation, void> }>();
    const finishedEvents = new Set<string>();
    const guardedObjects: { kind: string; object; mayChange(): boolean }[] = [];
    const interceptors = new Map<string, () => Promise<unknown>>();
    const prematureWrites: string[] = [];
    const history: string[] = [];
    let output = '';
    onTestFailed(() => console.error(history.join('\n')));

    async function observeWrite({ method, path, body }: WriteRequest): Promise<void> {
      const [, resource, name] = path.split(/\/(\w+)\/([^/]+)$/);
      const interceptor = method === 'DELETE' ? undefined : interceptors.get(`/${resource}/${name}`);
      if (interceptor && interceptors.delete(`/${resource}/${name}`)) await interceptor();
      if (resource !== 'databases' || method !== 'PATCH') return;
      const [version, completed = -1] = [JSON.parse(body).spec?.version, operator.completedMinors.get(name)];
      if (version && getMinor(version) > completed + 1)
        prematureWrites.push(`Database/${name} was set to ${version} while its operator was at 1.${completed}`);
    }

    /** With `killAtWrite`, the process is killed once the API server has answered that many writes. */
    async function runSync(killAtWrite = Infinity) {
      const { child, done } = env.startCli(['sync', '--repo', env.repo.url, '-o', 'json']);
      let writeCount = 0;
      proxy.onWrite = async (write, forward) => {
        await observeWrite(write);
        await forward();
        if (++writeCount < killAtWrite) return 'answer';
        child.kill('SIGKILL');
        return 'drop';
      };
      const result = await done;
      await proxy.idle();
      output += result.stdout + result.stderr;
      return result;
    }

    function getMigratedVersion({ name }: AppModel): string {
      const last = listOperations(proxy.writes, name).findLast(({ migration, fails }) => migration && !fails);
      return last?.version ?? formatVersion(0);
    }

    function createEventContext(app: AppModel, name: string): EventContext {
      return {
        app,
        name,
        random,
        namespace: env.id,
        getObject: env.kube.get,
        deleteRecord: () => env.kube.delete('Installation', getAppName(app), env.systemNamespace),
        confirmRemoval: () => env.runCli('remove', getAppName(app)),
        async waitForOperator() {
          const { spec } = await env.kube.get(operator.kind, app.name);
          await expect.poll(() => operator.completedMinors.get(app.name)).toBe(getMinor(spec.version));
        },
        interceptWrite: (pathSuffix, action) => interceptors.set(pathSuffix, action),
        getMigratedVersion: () => getMigratedVersion(app),
        async createForeignObject(manifest, mayChange = () => false) {
          const object = await env.kube.create(manifest);
          guardedObjects.push({ kind: object.kind, object, mayChange });
          return object;
        },
      };
    }

    /** Advances the app's event. An app without one starts the next, if `mayStart`. */
    async function advanceEvent(app: AppModel, round: number, mayStart: boolean): Promise<Expectation> {
      if (!runningEvents.has(app) && mayStart) {
        const event = eventNames.next().value;
        history.push(`round ${round}: ${app.name} ${event} at 1.${app.minor} ${JSON.stringify(app.operator)}`);
        runningEvents.set(app, { event, stages: EVENTS[event](createEventContext(app, `${app.name}-r${round}`)) });
      }
      const { event, stages } = runningEvents.get(app) ?? {};
      const stage = await stages?.next();
      if (stage?.done && runningEvents.delete(app)) finishedEvents.add(event);
      return stage?.value ?? { phases: ['Synced'] };
    }

    async function expectOutcome(app: AppModel, { phases, message = '' }: Expectation, statuses, round: number) {
      const status = statuses.find((candidate) => candidate.app === getAppName(app));
      const context = `round ${round}: ${app.name} is ${status?.phase}: ${status?.message}`;
      const workload = await env.kube.get('Deployment', app.name);
      if (app.fileName === undefined) return expect(workload?.metadata.uid, context).toBeUndefined();
      expect(phases, context).toContain(status?.phase);
      if (status.phase !== 'Synced') return expect(status.message, context).toContain(message);
      const version = formatVersion(app.minor);
      const database = await env.kube.get(operator.kind, app.name);
      const migrated = getMigratedVersion(app);
      expect([status.installed, getImage(workload), database.spec.version, migrated], context).toEqual([
        version,
        `${app.name}:${version}`,
        version,
        version,
      ]);
    }

    async function expectNoDataLoss(): Promise<void> {
      for (const { kind, object, mayChange } of guardedObjects) {
        const live = await env.kube.get(kind, object.metadata.name);
        const context = `${kind}/${object.metadata.name}`;
        expect([live?.metadata.uid, live?.metadata.deletionTimestamp], context).toEqual([
          object.metadata.uid,
          undefined,
        ]);
        if (!mayChange()) expect(live.data, context).toEqual(object.data);
        // The garbage collector is asynchronous, so a deleted owner counts even while its dependent exists.
        for (const owner of object.metadata.ownerReferences ?? [])
          expect((await env.kube.get(owner.kind, owner.name))?.metadata.uid, `owner of ${context}`).toBe(owner.uid);
      }
    }

    async function runRound(round: number, mayStart: boolean): Promise<void> {
      const expectations = new Map<AppModel, Expectation>();
      for (const app of apps) expectations.set(app, await advanceEvent(app, round, mayStart));
      await env.repo.commit(Object.assign({ apps: null }, ...apps.map((app) => buildFiles(app, env.id, group))));
      const offset = proxy.writes.length;
      const killAtWrite = mayStart && random.pickBoolean() ? random.pickInteger(2, APP_COUNT * 10) : undefined;
      if (killAtWrite) history.push(`round ${round}: ${(await runSync(killAtWrite)).signal} at write ${killAtWrite}`);
      const { code, stdout, stderr } = await runSync();
      expect(code, stderr).toBeLessThan(2);
      const statuses = JSON.parse(stdout).apps;
      for (const { app, phase, message } of statuses)
        if (phase !== 'Synced') history.push(`round ${round}: ${app} is ${phase}: ${message}`);

      expect(prematureWrites).toEqual([]);
      for (const app of apps) expectNoSkip(proxy.writes, app.name);
      await expectNoDataLoss();
      for (const [app, expectation] of expectations) {
        await expectOutcome(app, expectation, statuses, round);
        if (expectation.phases.some((phase) => phase !== 'Blocked')) continue;
        const isAppObject = ({ path }) => new RegExp(`/namespaces/${env.id}/\\w+/${app.name}`).test(path);
        expect(proxy.writes.slice(offset).filter(isAppObject), `${app.name} is Blocked`).toEqual([]);
      }
    }

    await createNamespace(env);
    await runRound(0, false);
    await expect.poll(() => operator.completedMinors.size).toBe(APP_COUNT);
    for (const kind of ['PersistentVolumeClaim', operator.kind])
      for (const object of await env.kube.list(kind)) guardedObjects.push({ kind, object, mayChange: () => false });
    expect(guardedObjects).toHaveLength(2 * APP_COUNT);
    for (let round = 1; round <= ROUNDS || runningEvents.size > 0; round++) await runRound(round, round <= ROUNDS);

    const [commits, offset] = [await env.repo.log('rungs-status'), proxy.writes.length];
    expect((await runSync()).code).toBe(0);
    expect(proxy.writes.slice(offset).filter(({ path }) => !path.includes('/leases'))).toEqual([]);
    expect(await env.repo.log('rungs-status')).toEqual(commits);
    await env.repo.git('fetch', '--quiet', 'origin', 'rungs-status');
    for (const text of [output, await env.repo.git('log', '--patch', 'FETCH_HEAD')])
      for (const secret of [FOREIGN_PASSWORD, btoa(FOREIGN_PASSWORD)]) expect(text).not.toContain(secret);
    expect(output).not.toContain('Unexpected error');
    expect([...interceptors.keys()]).toEqual([]);
    if (!IS_DEFAULT_RUN) return;
    expect([...finishedEvents].sort()).toEqual(Object.keys(EVENTS).sort());
    expect(history.join('\n')).toContain('SIGKILL');
  },
);
