import { createHash } from 'node:crypto';
import { startApiProxy } from './api-proxy.ts';

/** Other seeds: `CRASH_SEEDS=2,3,4 npx vitest run crash`. */
export const CRASH_SEEDS = (process.env.CRASH_SEEDS ?? '1').split(',');

function formatProgress({ spec: { installed, attempt, preparation, rollback, inventory } }) {
  const finished = inventory.filter((line) => line.startsWith('finished')).length;
  return [
    installed?.version,
    attempt?.version,
    attempt?.hooksDone.length,
    attempt?.hook !== undefined,
    finished,
    preparation?.hooks?.hooksDone.length,
    preparation?.hooks?.hook !== undefined,
    preparation?.backups?.length,
    preparation?.migrations?.length,
    rollback?.state,
    rollback && inventory.map((line) => line.split(' ')[0]),
  ].join();
}

function getAttemptLabel({ attempt, rollback }): string {
  return rollback?.state === 'started' ? 'rollback' : attempt?.version;
}

/**
 * Identifies a write by its request and the upgrade's progress. A write that a restart repeats has the same key,
 * so the process is killed once at each crash point and the upgrade still advances.
 */
function getCrashPoint({ method, path, body }, attempted) {
  if (path.includes('/installations')) return `record ${formatProgress(JSON.parse(body))}`;
  if (path.includes('/leases')) return JSON.parse(body).spec.holderIdentity ? 'lease held' : 'lease released';
  const ttlSuffix = body.includes('ttlSecondsAfterFinished') ? 'ttl' : '';
  return path.endsWith('/events')
    ? undefined
    : `${attempted} ${method} ${path.split('/').slice(-2).join('/')} ${ttlSuffix}`;
}

/** Runs `rungs sync` until one ends by itself. `seed` decides whether each fatal write reaches the API server first. */
export async function syncWithCrashes(env, seed: string) {
  const proxy = await startApiProxy(env.kubeconfig);
  const usedCrashPoints = new Set();
  let attempted = '';
  let result: { signal: string | null; code: number | null; stderr: string };
  do {
    const { child, done } = env.startCli(['sync', '--repo', env.repo.url], {
      env: { KUBECONFIG: proxy.kubeconfig },
    });
    let killed = false;
    proxy.onWrite = async (write, forward) => {
      const crashPoint = getCrashPoint(write, attempted);
      const fatal = !killed && crashPoint !== undefined && !usedCrashPoints.has(crashPoint);
      killed ||= fatal;
      const dropRequest = fatal && createHash('sha256').update(`${seed} ${crashPoint}`).digest()[0] < 128;
      if (fatal) usedCrashPoints.add(crashPoint);
      if (!dropRequest) await forward();
      if (!dropRequest && write.path.includes('/installations'))
        attempted = getAttemptLabel(JSON.parse(write.body).spec);
      if (fatal) child.kill('SIGKILL');
      return fatal ? 'drop' : 'answer';
    };
    result = await done;
    await proxy.idle();
  } while (result.signal === 'SIGKILL');
  return { result, proxy, usedCrashPoints };
}
