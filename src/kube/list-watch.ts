import { sleepUnlessAborted } from '../lib/abort.ts';
import { computeBackoffMs } from '../lib/backoff.ts';
import { ApiError, hasStatus } from './api-error.ts';
import type { ApiClient, Query } from './client.ts';
import type { LiveObject } from './live-object.ts';

const PAGE_SIZE = 1000;
const MIN_WATCH_SECONDS = 300;
const RESTART_BACKOFF = { initialMs: 50, maxMs: 10_000 };

export interface ListOptions {
  readonly path: string;
  readonly query?: Query;
  readonly metadataOnly?: boolean;
  readonly pageSize?: number;
  readonly signal?: AbortSignal;
}

export interface ListResult<T> {
  readonly items: T[];
  readonly resourceVersion: string;
}

export interface ListWatchOptions<T = LiveObject> extends ListOptions {
  readonly signal: AbortSignal;
  /** The version to watch from. Without it, a list comes first. */
  readonly resourceVersion?: string;
  onList(items: T[], resourceVersion: string): void;
  onEvent(type: 'ADDED' | 'MODIFIED' | 'DELETED', object: T): void;
  /** Called for each error other than 410 Gone. A list follows. */
  onError?(error: unknown): void;
}

interface WatchEvent {
  readonly type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK';
  readonly object: LiveObject;
}

export function buildMetadataAcceptHeader(kind: 'PartialObjectMetadata' | 'PartialObjectMetadataList'): string {
  return `application/json;as=${kind};g=meta.k8s.io;v=v1,application/json`;
}

/** `transform` runs on each page, so that the full objects of a large kind are never all in memory. */
export async function listAllPages<T = LiveObject>(
  client: ApiClient,
  { path, query, metadataOnly, pageSize = PAGE_SIZE, signal }: ListOptions,
  transform: (object: LiveObject) => T = (object) => object as T,
): Promise<ListResult<T>> {
  const accept = metadataOnly ? buildMetadataAcceptHeader('PartialObjectMetadataList') : undefined;
  const items: T[] = [];
  for (let continueToken: string | undefined; ;) {
    const page: { items: LiveObject[] | null; metadata: { continue?: string; resourceVersion: string } } =
      await client.request({
        method: 'GET',
        path,
        query: { ...query, limit: pageSize, continue: continueToken },
        accept,
        signal,
      });
    for (const item of page.items ?? []) items.push(transform(item));
    continueToken = page.metadata.continue;
    if (!continueToken) return { items, resourceVersion: page.metadata.resourceVersion };
  }
}

/** Lists and watches until `options.signal` aborts. Request and stream errors go to `onError`, never to the caller. */
export async function listAndWatch<T = LiveObject>(
  client: ApiClient,
  options: ListWatchOptions<T>,
  transform: (object: LiveObject) => T = (object) => object as T,
): Promise<void> {
  let { signal, resourceVersion } = options;
  for (let retryCount = 0; !signal.aborted;) {
    const startedAt = performance.now();
    try {
      if (resourceVersion === undefined) {
        const result = await listAllPages(client, options, transform);
        options.onList(result.items, result.resourceVersion);
        resourceVersion = result.resourceVersion;
      }
      for await (const { type, object } of watchEvents(client, options, resourceVersion)) {
        resourceVersion = object.metadata.resourceVersion;
        retryCount = 0;
        if (type !== 'BOOKMARK') options.onEvent(type, transform(object));
      }
    } catch (error) {
      // A new list recovers from every error, including an etcd restore that made resource versions go back.
      resourceVersion = undefined;
      if (!signal.aborted && !hasStatus(error, 410)) options.onError?.(error);
    }
    if (performance.now() - startedAt > RESTART_BACKOFF.maxMs) retryCount = 0;
    await sleepUnlessAborted(computeBackoffMs(retryCount++, RESTART_BACKOFF), signal);
  }
}

async function* watchEvents(
  client: ApiClient,
  options: ListOptions,
  resourceVersion: string,
): AsyncGenerator<WatchEvent> {
  const timeoutSeconds = Math.round(MIN_WATCH_SECONDS * (1 + Math.random()));
  const body = await client.stream({
    method: 'GET',
    path: options.path,
    query: { ...options.query, watch: true, allowWatchBookmarks: true, resourceVersion, timeoutSeconds },
    accept: options.metadataOnly ? buildMetadataAcceptHeader('PartialObjectMetadata') : undefined,
    signal: options.signal,
    timeoutMs: (timeoutSeconds + 15) * 1000,
  });
  for await (const line of readLines(body)) {
    const event = JSON.parse(line);
    if (event.type === 'ERROR') throw new ApiError(event.object.code, JSON.stringify(event.object));
    yield event;
  }
}

/**
 * Yields each complete line; an unterminated last line is a truncated event and is dropped. node:readline does not
 * fit: it re-emits an error of its input after its iterator has returned, when nothing listens, which ends the process.
 */
async function* readLines(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  let partialLine = '';
  for await (const chunk of chunks) {
    const lines = decoder.decode(chunk, { stream: true }).split('\n');
    lines[0] = partialLine + lines[0];
    partialLine = lines.pop() ?? '';
    yield* lines;
  }
}
