import type { KubernetesObject } from '@kubernetes/client-node';
import pLimit from 'p-limit';
import { type ApiClient, listAndWatch } from '../kube/index.ts';
import type { JsonMap } from '../lib/json.ts';

/** In-memory state for one object, kept until it is deleted. */
export interface ObjectState {
  readonly firstSeen: number;
  /** The reconciler's key for the status that it last wrote. */
  written?: string;
}

/** Reconciles one object. Returns the requeue delay in milliseconds, if any. */
export type Reconciler<T> = (object: T, objectState: ObjectState) => Promise<number | undefined>;

interface WorkItem<T> extends ObjectState {
  latest: T;
  busy: boolean;
  timer?: NodeJS.Timeout;
}

const RECONCILE_CONCURRENCY = 16;
const RETRY_MS = 500;

/** Watches `path` and reconciles each changed object, serially per object, until `signal` aborts. */
export async function runSandboxController<T extends KubernetesObject>(
  client: ApiClient,
  path: string,
  signal: AbortSignal,
  reconcile: Reconciler<T>,
): Promise<void> {
  const tracked = new Map<string, WorkItem<T>>();
  const limit = pLimit(RECONCILE_CONCURRENCY);
  const getUid = (object: T): string => object.metadata?.uid ?? '';

  function enqueue(entry: WorkItem<T>): void {
    clearTimeout(entry.timer);
    if (entry.busy) return;
    entry.busy = true;
    void limit(async () => {
      const object = entry.latest;
      if (signal.aborted || !tracked.has(getUid(object))) return;
      // A failure means an API server restart, or a conflict with a change that the watch is about to deliver.
      const requeueAfterMs = await reconcile(object, entry).catch(() => RETRY_MS);
      entry.busy = false;
      if (entry.latest !== object) enqueue(entry);
      else if (requeueAfterMs !== undefined) entry.timer = setTimeout(enqueue, requeueAfterMs, entry).unref();
    });
  }

  function handleUpsert(object: T): void {
    const entry = tracked.get(getUid(object)) ?? { latest: object, firstSeen: Date.now(), busy: false };
    entry.latest = object;
    tracked.set(getUid(object), entry);
    enqueue(entry);
  }

  function handleDelete(uid: string): void {
    clearTimeout(tracked.get(uid)?.timer);
    tracked.delete(uid);
  }

  await listAndWatch<T>(client, {
    path,
    signal,
    onList(items) {
      const listed = new Set(items.map(getUid));
      for (const uid of tracked.keys()) if (!listed.has(uid)) handleDelete(uid);
      items.forEach(handleUpsert);
    },
    onEvent: (type, object) => (type === 'DELETED' ? handleDelete(getUid(object)) : handleUpsert(object)),
  });
}

/** Patches the status subresource at `path`. The UID makes it fail if the object was recreated. */
export async function writeStatus(
  client: ApiClient,
  path: string,
  { metadata }: KubernetesObject,
  status: JsonMap,
): Promise<void> {
  await client.request({
    method: 'PATCH',
    path: `${path}/status`,
    contentType: 'application/strategic-merge-patch+json',
    body: { metadata: { uid: metadata?.uid }, status },
  });
}
