import { expect } from 'vitest';
import { getShardIndex } from '../../src/manager/index.ts';

/** An app name that starts with `prefix` and hashes to shard `index`. */
export function findNameInShard(prefix, index, shardCount) {
  for (let suffix = 0; ; suffix++)
    if (getShardIndex(`${prefix}-${suffix}`, shardCount) === index) return `${prefix}-${suffix}`;
}

/** The PID that holds each shard's Lease, or undefined if it is free or held under another `shardCount`. */
export async function listShardLeaderPids(env, shardCount) {
  const leases = await env.kube.list('Lease', env.systemNamespace);
  return Array.from({ length: shardCount }, (_, index) => {
    const lease = leases.find(({ metadata }) => metadata.name === (index ? `rungs-${index}` : 'rungs'));
    const hasShardCount = Number(lease?.metadata.annotations['rungs.dev/shards'] ?? 1) === shardCount;
    return hasShardCount ? Number(lease?.spec.holderIdentity?.split('_').at(-2)) || undefined : undefined;
  });
}

/** Waits until each process holds one shard, and returns the processes in shard order. */
export async function waitForShardLeaders(env, processes) {
  const pids = processes.map(({ child }) => child.pid);
  await expect.poll(async () => (await listShardLeaderPids(env, pids.length)).sort()).toEqual(pids.toSorted());
  return (await listShardLeaderPids(env, pids.length)).map((pid) => processes[pids.indexOf(pid)]);
}

export function startShards(env, shardCount, ...args) {
  return waitForShardLeaders(
    env,
    Array.from({ length: shardCount }, () => env.startController('--shards', String(shardCount), ...args)),
  );
}
