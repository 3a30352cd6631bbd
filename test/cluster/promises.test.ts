import { setTimeout } from 'node:timers/promises';
import { expect, onTestFailed, test } from 'vitest';
import { evaluateHealth } from '../../src/kube/index.ts';
import { type CompletedWrite, startApiProxy } from '../support/api-proxy.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { getImage } from '../support/hooks.ts';
import { expectNoSkip, listOperations } from './promises-oracle.ts';
import {
  APPS,
  buildScenarioAppFile,
  buildScenarioPackage,
  FIXED,
  generateScenario,
  INITIAL_SPEC,
  INVALID_INPUTS,
  PASSWORD,
  REJECTED_VALUE,
} from './promises-scenario.ts';

/** A long run: `PROMISES_SEEDS=2,3 PROMISES_ROUNDS=100 npx vitest run promises`. */
const SEEDS = (process.env.PROMISES_SEEDS ?? '1').split(',').map(Number);
const ROUNDS = Number(process.env.PROMISES_ROUNDS ?? 6);
/** How long `rungs run` is left to race when it makes too few writes to be killed at one. */
const RACE_MS = 2000;

async function injectDrift({ kube }, app: string, kind: string): Promise<void> {
  const [workload, settings] = [await kube.get('Deployment', app), await kube.get('ConfigMap', app)];
  if (!workload || !settings) return;
  if (kind === 'scale') await kube.patch('Deployment', app, { spec: { replicas: 3 } });
  if (kind === 'edit') await kube.patch('ConfigMap', app, { data: { colour: 'by-hand' } });
  if (kind === 'delete') await kube.delete('ConfigMap', app);
}

/** Asserts that `app` reached the state that `desired` allows, regardless of the other apps. */
async function expectOutcome(
  { kube },
  app: string,
  desired,
  status,
  writes: readonly CompletedWrite[],
  offset: number,
) {
  const context = `${app}: ${JSON.stringify(desired)} gave ${status?.phase}: ${status?.message}`;
  if (desired.removed) return expect(await kube.get('Deployment', app), context).toBeUndefined();
  if (desired.invalidInput) {
    expect(status.phase, context).toBe('Blocked');
    for (const name of INVALID_INPUTS[desired.invalidInput].names) expect(status.message, context).toContain(name);
    const { version } = listOperations(writes.slice(0, offset), app).at(-1);
    // Drift is still repaired.
    for (const operation of listOperations(writes.slice(offset), app))
      expect(operation, context).toMatchObject({ version, migration: false });
    return;
  }
  if (desired.failAt && listOperations(writes, app).findLast(({ migration }) => migration)?.fails)
    return expect(status.phase, context).toBe('Failed');
  expect(status, context).toMatchObject({ phase: 'Synced', installed: desired.version });
  const workload = await kube.get('Deployment', app);
  expect([getImage(workload), workload.spec.replicas], context).toEqual([
    `${app}:${desired.version}`,
    desired.replicas,
  ]);
  const maps = (await kube.list('ConfigMap')).filter(({ metadata }) => metadata.name.startsWith(app));
  expect(
    maps.map(({ metadata, data }) => [metadata.name, data?.colour]),
    context,
  ).toEqual([
    [app, desired.colour],
    [`${app}-only-${desired.version}`, undefined],
  ]);
}

test.each(SEEDS)(
  'random commits, drift, crashes and failing steps keep the five promises (seed %i)',
  { timeout: 120_000 + ROUNDS * 60_000 },
  async (seed) => {
    const env = await createTestEnvironment();
    const proxy = await startApiProxy(env.kubeconfig);
    env.processEnv.KUBECONFIG = proxy.kubeconfig;
    const forwardWrite = proxy.onWrite;
    // The last app never changes, so that no removal is that of the last app.
    const desiredSpecs = Object.fromEntries([...APPS, 'doe'].map((app) => [app, INITIAL_SPEC]));
    const executedRounds = [];
    let output = '';
    onTestFailed(() =>
      console.error(executedRounds.map((round, index) => `${index + 1} ${JSON.stringify(round)}`).join('\n')),
    );

    function pushEdits(edits): Promise<string> {
      for (const [app, change] of edits) desiredSpecs[app] = { ...desiredSpecs[app], ...change };
      const files = Object.entries(desiredSpecs).map(([app, desired]) => [
        `apps/${app}.yaml`,
        buildScenarioAppFile(app, env.id, desired),
      ]);
      return env.repo.commit(Object.fromEntries(files));
    }

    async function syncAndVerify(): Promise<void> {
      const offset = proxy.writes.length;
      const { code, apps, stdout, stderr } = await env.sync();
      output += stdout + stderr;
      expect(code, stderr).toBeLessThan(2);
      for (const [app, desired] of Object.entries(desiredSpecs))
        await expectOutcome(env, app, desired, apps[app], proxy.writes, offset);
      // A sync retries a failed step, so it is a no-op only when no app is Failed.
      if (Object.values(apps).some(({ phase }) => phase === 'Failed')) return;
      const [commits, settled] = [await env.repo.log('rungs-status'), proxy.writes.length];
      expect((await env.sync()).code).toBe(code);
      expect(proxy.writes.slice(settled).filter(({ path }) => !path.includes('/leases'))).toEqual([]);
      expect(await env.repo.log('rungs-status')).toEqual(commits);
    }

    const listUnhealthyDeployments = async () =>
      (await env.kube.list('Deployment')).filter(
        (item) => evaluateHealth({ ...item, apiVersion: 'apps/v1', kind: 'Deployment' }).state !== 'Healthy',
      );

    async function runInterrupted({ mode, edits, atWrite, delivered }): Promise<void> {
      const racing = mode === 'race';
      const { child, done } = racing ? env.startController() : env.startCli(['sync', '--repo', env.repo.url]);
      let pushed: Promise<string> | undefined;
      const pushOnce = (): Promise<string> => {
        pushed ??= pushEdits(edits);
        return pushed;
      };
      let count = 0;
      proxy.onWrite = async (_, forward) => {
        count += 1;
        if (racing && count === atWrite) await pushOnce();
        const fatal = count === atWrite * (racing ? 2 : 1);
        if (!fatal || delivered) await forward();
        if (fatal) child.kill('SIGKILL');
        return fatal ? 'drop' : 'answer';
      };
      if (racing) {
        await Promise.race([done, setTimeout(RACE_MS)]);
        await pushOnce();
        await Promise.race([done, setTimeout(RACE_MS)]);
        child.kill(delivered ? 'SIGTERM' : 'SIGKILL');
      }
      const { stdout, stderr } = await done;
      output += stdout + stderr;
      await proxy.idle();
      proxy.onWrite = forwardWrite;
      // A sync does not wait for the rollout of a repair that the killed process made, and would report Degraded.
      await expect.poll(listUnhealthyDeployments).toEqual([]);
    }

    const listPvcUids = async () => (await env.kube.list('PersistentVolumeClaim')).map(({ metadata }) => metadata.uid);
    await env.repo.commit(Object.assign({}, ...Object.keys(desiredSpecs).map(buildScenarioPackage)));
    await pushEdits([]);
    await syncAndVerify();
    const pvcUids = await listPvcUids();
    expect(pvcUids).toHaveLength(8);

    const finalRound = { edits: APPS.map((app) => [app, { ...FIXED, version: '1.4.0' }]), drift: [], mode: 'sync' };
    for (const round of [...(await generateScenario(seed, ROUNDS)), finalRound]) {
      executedRounds.push(round);
      for (const [app, kind] of round.drift) await injectDrift(env, app, kind);
      if (round.mode !== 'race') await pushEdits(round.edits);
      await (round.mode === 'sync' ? syncAndVerify() : runInterrupted(round));

      for (const app of APPS) expectNoSkip(proxy.writes, app);
      const sent = proxy.writes.filter(({ path }) => path.includes(`/namespaces/${env.id}/`));
      expect(sent.filter(({ body }) => body.includes(REJECTED_VALUE))).toEqual([]);
      expect(await listPvcUids()).toEqual(pvcUids);
    }

    expect(output).toContain('Synced');
    expect(output).not.toContain('Unexpected error');
    await env.repo.git('fetch', '--quiet', 'origin', 'rungs-status');
    const notSecrets = proxy.writes.filter(({ path }) => !path.includes('/secrets')).map(({ body }) => body);
    for (const text of [output, await env.repo.git('log', '--patch', 'FETCH_HEAD'), ...notSecrets])
      for (const secret of [PASSWORD, btoa(PASSWORD)]) expect(text).not.toContain(secret);
    const deleted = proxy.writes.filter(({ method }) => method === 'DELETE').map(({ path }) => path);
    expect(deleted.filter((path) => /persistentvolume|namespaces\/[^/]+$/.test(path))).toEqual([]);
  },
);
