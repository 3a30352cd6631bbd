import type { ApiClient } from '../kube/index.ts';
import {
  APPLY_PATCH,
  APPLY_QUERY,
  hasStatus,
  ignoreStatusCodes,
  listAllPages,
  listAndWatch,
  MERGE_PATCH,
} from '../kube/index.ts';
import { getNestedField, isJsonEqual } from '../lib/json.ts';
import type { InstallationObject } from './codec.ts';
import { decodeInstallation, encodeInstallation, REQUEST_ANNOTATIONS } from './codec.ts';
import type { Installation, RequestAnnotations } from './types.ts';

/** For 5 s after a CRD is established, the API server delays each create of its kind by 2 s. */
export const NEW_CRD_PERIOD_MS = 6000;

/** Another process wrote the record first. Whatever was planned from the old record must be planned again. */
export class RecordConflictError extends Error {
  constructor(name: string) {
    super(`The record of ${name} was changed by someone else.`);
  }
}

/** A null value removes the annotation. */
export type RequestPatch = { readonly [K in keyof RequestAnnotations]?: string | null };

function getContent({ stored: _, requests: __, ...rest }: Installation): unknown {
  return rest;
}

function isUnchanged(base: Installation, next: Installation): boolean {
  return (
    base.stored !== undefined &&
    isJsonEqual(getContent(base), getContent(next)) &&
    isJsonEqual(base.requests, next.requests)
  );
}

function getResourceVersion(record: Installation | undefined): number {
  return Number(record?.stored?.metadata.resourceVersion ?? 0);
}

/** The client and cache for `Installation` records. Writes are compare-and-swap on `resourceVersion`. */
export class InstallationStore {
  readonly #client: ApiClient;
  readonly #namespace: string;
  readonly #path: string;
  readonly #cache = new Map<string, Installation>();
  readonly #writing = new Set<string>();
  #listVersion?: string;
  #onChange?: (name: string) => void;
  #delaysCreatesUntil = 0;

  constructor(client: ApiClient, namespace: string) {
    this.#client = client;
    this.#namespace = namespace;
    this.#path = `/apis/rungs.dev/v1/namespaces/${namespace}/installations`;
  }

  list(): Installation[] {
    return [...this.#cache.values()];
  }

  get(name: string): Installation | undefined {
    return this.#cache.get(name);
  }

  /** Lists the records into the cache. If the CRD is not installed, there are none. */
  async load(): Promise<void> {
    const listing = await ignoreStatusCodes(
      listAllPages(this.#client, { path: this.#path }, (item) => decodeInstallation(item as never)),
      404,
    );
    this.#cache.clear();
    for (const record of listing?.items ?? []) this.#cache.set(record.name, record);
    this.#listVersion = listing?.resourceVersion;
  }

  /** The records of the Rungs instances that use other system namespaces. Empty if they may not be listed. */
  async listOtherInstances(): Promise<{ readonly namespace: string; readonly record: Installation }[]> {
    const options = {
      path: '/apis/rungs.dev/v1/installations',
      query: { fieldSelector: `metadata.namespace!=${this.#namespace}` },
    };
    const request = listAllPages(this.#client, options, (item) => ({
      namespace: String(item.metadata.namespace),
      record: decodeInstallation(item as never),
    }));
    return (await ignoreStatusCodes(request, 403, 404))?.items ?? [];
  }

  markCrdAsNew(): void {
    this.#delaysCreatesUntil = performance.now() + NEW_CRD_PERIOD_MS;
  }

  /** Calls `onChange` for each change by another process, and `onCrdDeleted` if the CRD is deleted. */
  watch(signal: AbortSignal, onChange: (name: string) => void, onCrdDeleted?: () => void): Promise<void> {
    this.#onChange = onChange;
    const upsert = (record: Installation): void => {
      if (getResourceVersion(this.#cache.get(record.name)) >= getResourceVersion(record)) return;
      this.#cache.set(record.name, record);
      // During a write, `save` decides from the response whether the change is this process's own.
      if (!this.#writing.has(record.name)) onChange(record.name);
    };
    const evict = (name: string, version: number): void => {
      if (getResourceVersion(this.#cache.get(name)) <= version && this.#cache.delete(name)) onChange(name);
    };
    const onList = (records: Installation[], version: string): void => {
      const listed = new Set(records.map(({ name }) => name));
      for (const name of [...this.#cache.keys()]) if (!listed.has(name)) evict(name, Number(version));
      records.forEach(upsert);
    };
    return listAndWatch<Installation>(
      this.#client,
      {
        path: this.#path,
        resourceVersion: this.#listVersion,
        signal,
        onList,
        onError: (error) => hasStatus(error, 404) && onCrdDeleted?.(),
        onEvent: (type, record) =>
          type === 'DELETED' ? evict(record.name, getResourceVersion(record)) : upsert(record),
      },
      (item) => this.#decodeCached(item as never),
    );
  }

  async read(name: string): Promise<Installation | undefined> {
    const path = `${this.#path}/${encodeURIComponent(name)}`;
    const object = await ignoreStatusCodes(this.#client.request<InstallationObject>({ method: 'GET', path }), 404);
    if (object) return this.#updateCache(decodeInstallation(object));
    this.#cache.delete(name);
    return undefined;
  }

  /** Replaces `base` with `next`, unless they are equal. Keeps request annotations that were set concurrently. */
  async save(base: Installation, next: Installation): Promise<Installation> {
    if (isUnchanged(base, next)) return base;
    const { name } = next;
    this.#writing.add(name);
    try {
      const saved = await this.#compareAndSwap(base, next);
      // The watch does not report a change that this write read first, or that arrived during it.
      const isSuperseded = getResourceVersion(this.#cache.get(name)) > getResourceVersion(saved);
      if (isSuperseded || !isJsonEqual(saved.requests, next.requests)) this.#onChange?.(name);
      return saved;
    } finally {
      this.#writing.delete(name);
    }
  }

  async #compareAndSwap(base: Installation, next: Installation): Promise<Installation> {
    if (isUnchanged(base, next)) return base;
    try {
      return this.#updateCache(this.#decodeCached(await this.#write(next)));
    } catch (error) {
      if (!hasStatus(error, 404, 409)) throw error;
      const found = await this.read(next.name);
      if (found === undefined && base.stored === undefined) throw error;
      // An earlier attempt succeeded, and only its response was lost.
      if (found && isJsonEqual(getContent(found), getContent(next)) && !isJsonEqual(getContent(base), getContent(next)))
        return found;
      const [expected, actual] = [base.stored?.metadata, found?.stored?.metadata];
      if (!found || expected?.uid !== actual?.uid || expected?.generation !== actual?.generation)
        throw new RecordConflictError(next.name);
      const handledKeys = (Object.keys(base.requests) as (keyof RequestAnnotations)[]).filter(
        (key) => base.requests[key] !== next.requests[key] && base.requests[key] === found.requests[key],
      );
      const requests = {
        ...found.requests,
        ...Object.fromEntries(handledKeys.map((key) => [key, next.requests[key]])),
      };
      return this.#compareAndSwap(found, { ...next, requests, stored: found.stored });
    }
  }

  async delete({ name, stored }: Installation): Promise<void> {
    const body = { preconditions: { uid: stored?.metadata.uid } };
    await ignoreStatusCodes(this.#client.request({ method: 'DELETE', path: `${this.#path}/${name}`, body }), 404, 409);
    this.#cache.delete(name);
  }

  /** Sets request annotations, and removes those that are null. Does not need the Lease. */
  async request(name: string, requests: RequestPatch): Promise<Installation> {
    const annotations = Object.entries(requests).map(([key, text]) => [
      REQUEST_ANNOTATIONS[key as keyof RequestAnnotations],
      text,
    ]);
    const body = { metadata: { annotations: Object.fromEntries(annotations) } };
    const path = `${this.#path}/${encodeURIComponent(name)}`;
    return this.#updateCache(
      decodeInstallation(await this.#client.request({ method: 'PATCH', path, contentType: MERGE_PATCH, body })),
    );
  }

  #write(record: Installation): Promise<InstallationObject> {
    const body = encodeInstallation(record);
    const path = `${this.#path}/${record.name}`;
    if (record.stored) {
      // One empty entry disables managedFields, which are most of the cost of a write. A record has only one writer.
      const metadata = { ...(getNestedField(body, 'metadata') as object), managedFields: [{}] };
      return this.#client.request({ method: 'PUT', path, body: { ...body, metadata } });
    }
    if (performance.now() > this.#delaysCreatesUntil)
      return this.#client.request({ method: 'POST', path: this.#path, body });
    // An apply is not delayed. With a resourceVersion that no record has, it creates or conflicts, like a create.
    const guarded = { ...body, metadata: { name: record.name, resourceVersion: '1' } };
    return this.#client.request({ method: 'PATCH', path, query: APPLY_QUERY, contentType: APPLY_PATCH, body: guarded });
  }

  /** Skips decoding a cached version: each write arrives both as a response and as a watch event. */
  #decodeCached(object: InstallationObject): Installation {
    const known = this.#cache.get(object.metadata.name);
    return known && getResourceVersion(known) === Number(object.metadata.resourceVersion)
      ? known
      : decodeInstallation(object);
  }

  #updateCache(record: Installation): Installation {
    if (getResourceVersion(this.#cache.get(record.name)) <= getResourceVersion(record))
      this.#cache.set(record.name, record);
    return record;
  }
}
