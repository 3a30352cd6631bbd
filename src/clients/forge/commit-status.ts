import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import type { Listener } from '../../api/event.ts';
import type { AppStatus, Phase } from '../../api/status.ts';
import { computeBackoffMs } from '../../lib/backoff.ts';
import { type CommitStatus, type Forge, ForgeError } from './types.ts';

/** Batches the changes of one reconciliation, and stays under GitHub's limit of about one write per second. */
const INTERVAL_MS = 1000;
const MAX_BACKOFF_MS = 10 * 60_000;
const MAX_TRACKED_COMMITS = 100;

const STATES: Readonly<Record<Phase, CommitStatus['state']>> = {
  Failed: 'failure',
  Blocked: 'failure',
  Degraded: 'failure',
  Progressing: 'pending',
  Waiting: 'pending',
  Suspended: 'pending',
  Synced: 'success',
};

interface CommitStatusOptions {
  readonly cluster: string;
  readonly intervalMs?: number;
  onError(error: unknown): void;
}

/** Reports the worst phase among `apps`, whose inputs last changed at the same commit. */
function summarise(apps: readonly AppStatus[]): Omit<CommitStatus, 'context'> {
  const [worst] = (['failure', 'pending'] as const).flatMap((state) =>
    apps.filter(({ phase }) => STATES[phase] === state),
  );
  const [only] = apps;
  if (worst === undefined) {
    const one =
      apps.length === 1 && only
        ? `${only.app} is Synced${only.installed && only.target ? ` at ${only.installed}` : ''}`
        : undefined;
    return {
      state: 'success',
      description: one ?? (only ? `${apps.length} apps are Synced` : 'Superseded by a later commit'),
    };
  }
  const state = STATES[worst.phase];
  // The message of a Progressing app changes every second, and each change would cost a request.
  const detail =
    worst.phase === 'Progressing' ? ` to ${worst.target ?? 'its target'}` : `: ${worst.message.split('\n')[0]}`;
  return { state, description: `${worst.app} is ${worst.phase}${detail}` };
}

/** Publishes one commit status per cluster on each commit that changes an app. Requests are sent in the background. */
export function createStatusPublisher(
  forge: Forge,
  { cluster, onError, intervalMs = INTERVAL_MS }: CommitStatusOptions,
): Listener {
  const apps = new Map<string, AppStatus>();
  const sent = new LRUCache<string, Omit<CommitStatus, 'context'>>({ max: MAX_TRACKED_COMMITS });
  const pending = new LRUCache<string, true>({ max: MAX_TRACKED_COMMITS });
  let sending = false;
  let branch: string | undefined;

  async function send(commit: string): Promise<void> {
    const own = [...apps.values()].filter((status) => status.commit === commit);
    const [status, last] = [summarise(own), sent.get(commit)];
    // A superseded commit keeps its final state, but must not stay pending.
    if (own.length === 0 ? last?.state !== 'pending' : last?.description === status.description) return;
    await forge.setStatus(commit, { ...status, context: `rungs/${cluster}`, branch });
    sent.set(commit, status);
  }

  async function drain(): Promise<void> {
    for (let failureCount = 0; pending.size > 0;) {
      await sleep(computeBackoffMs(failureCount, { initialMs: intervalMs, maxMs: MAX_BACKOFF_MS }), undefined, {
        ref: false,
      });
      const [commit = ''] = pending.rkeys();
      pending.delete(commit);
      try {
        await send(commit);
        failureCount = 0;
      } catch (error) {
        onError(error);
        // These statuses are permanent, as for a commit removed by a force-push.
        if (!(error instanceof ForgeError && [400, 404, 422].includes(error.status ?? 0))) pending.set(commit, true);
        failureCount++;
      }
    }
    sending = false;
  }

  return (event) => {
    if (event.type === 'commit') branch = event.branch;
    if (event.type !== 'status' && event.type !== 'removed') return;
    const previous = apps.get(event.app);
    if (event.type === 'status') apps.set(event.app, event.status);
    else apps.delete(event.app);
    // After a restart every app emits its unchanged status, which needs no request.
    if (
      event.type === 'status' &&
      !previous &&
      event.before?.commit === event.status.commit &&
      event.before?.phase === event.status.phase
    )
      return;
    for (const commit of [previous?.commit, apps.get(event.app)?.commit]) if (commit) pending.set(commit, true);
    if (sending) return;
    sending = true;
    void drain();
  };
}
