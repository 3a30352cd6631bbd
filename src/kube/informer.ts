import { formatObjectKey, getApiGroup } from '../api/object.ts';
import { getNestedField, isJsonEqual, isList, isMap, type JsonMap, setNestedField } from '../lib/json.ts';
import { hasStatus } from './api-error.ts';
import type { ApiClient } from './client.ts';
import { buildResourcePath, CRD, getGroupKind } from './discovery.ts';
import { type ListOptions, listAllPages, listAndWatch } from './list-watch.ts';
import type { LiveObject } from './live-object.ts';
import type { Resource } from './resource.ts';
import { hashManagedFields, MANAGED_LABEL } from './ssa/managed-fields.ts';

/** Longer than the request timeout, so that no response from before a deletion arrives after its tombstone expires. */
const TOMBSTONE_TTL_MS = 120_000;

export interface CachedObject {
  readonly key: string;
  readonly uid: string;
  /** `metadata.resourceVersion` */
  readonly version: number;
  /** The oldest resource version that is known to differ from this one only in `status`. */
  readonly contentVersion: number;
  readonly deleting: boolean;
  /** See `hashManagedFields`. */
  readonly managedFieldsHash?: string;
  /** Absent if the informer is `metadataOnly`. */
  readonly object?: LiveObject;
}

export interface InformerOptions {
  readonly metadataOnly: boolean;
  /** Selects only the objects that have MANAGED_LABEL. */
  readonly managedOnly: boolean;
  onChange(key: string): void;
  /** Called when the server returns 404 for the resource. */
  onUnserved(): void;
}

/** Caches the objects of one kind: listed once, then updated from write responses and, optionally, from a watch. */
export class Informer {
  readonly objects = new Map<string, CachedObject>();
  /** In order of deletion. */
  readonly #tombstones = new Map<string, { version: number; deletedAt: number }>();
  readonly #client: ApiClient;
  readonly #resource: Resource;
  readonly #options: InformerOptions;
  readonly #abortController = new AbortController();
  #initialListVersion?: Promise<string>;
  #hasSynced = false;
  #isWatching = false;

  constructor(client: ApiClient, resource: Resource, options: InformerOptions) {
    this.#client = client;
    this.#resource = resource;
    this.#options = options;
  }

  async load(watch: boolean): Promise<void> {
    this.#initialListVersion ??= this.#runInitialList();
    const resourceVersion = await this.#initialListVersion;
    if (!watch || this.#isWatching) return;
    this.#isWatching = true;
    void listAndWatch<CachedObject>(
      this.#client,
      {
        ...this.#buildListOptions(),
        signal: this.#abortController.signal,
        resourceVersion,
        onList: (items, version) => this.#replace(items, Number(version)),
        onEvent: (type, item) => (type === 'DELETED' ? this.remove(item.key, item.version) : this.#upsert(item)),
        onError: (error) => hasStatus(error, 404) && this.#options.onUnserved(),
      },
      (object) => this.#toCachedObject(object),
    );
  }

  observe(object: LiveObject): void {
    this.#upsert(this.#toCachedObject(object));
  }

  remove(key: string, version = this.objects.get(key)?.version ?? 0): void {
    if ((this.objects.get(key)?.version ?? 0) > version) return;
    const now = performance.now();
    for (const [deletedKey, { deletedAt }] of this.#tombstones) {
      if (now - deletedAt < TOMBSTONE_TTL_MS) break;
      this.#tombstones.delete(deletedKey);
    }
    this.#tombstones.delete(key);
    this.#tombstones.set(key, { version, deletedAt: now });
    if (this.objects.delete(key)) this.#options.onChange(key);
  }

  close(): void {
    this.#abortController.abort();
  }

  #buildListOptions(): ListOptions {
    const { managedOnly, metadataOnly } = this.#options;
    const query = managedOnly ? { labelSelector: MANAGED_LABEL } : {};
    return { path: buildResourcePath(this.#resource), query, metadataOnly };
  }

  async #runInitialList(): Promise<string> {
    try {
      const { items, resourceVersion } = await listAllPages(this.#client, this.#buildListOptions(), (object) =>
        this.#toCachedObject(object),
      );
      this.#replace(items, Number(resourceVersion));
      this.#hasSynced = true;
      return resourceVersion;
    } catch (error) {
      this.#initialListVersion = undefined;
      if (hasStatus(error, 404)) this.#options.onUnserved();
      throw error;
    }
  }

  #replace(items: readonly CachedObject[], listVersion: number): void {
    const listedKeys = new Set(items.map(({ key }) => key));
    for (const key of [...this.objects.keys()]) if (!listedKeys.has(key)) this.remove(key, listVersion);
    for (const item of items) this.#upsert(item);
  }

  /** Responses and watch events can arrive out of order, so the higher resource version wins. */
  #upsert(item: CachedObject): void {
    const cached = this.objects.get(item.key);
    if ((cached?.version ?? this.#tombstones.get(item.key)?.version ?? -1) >= item.version) return;
    const isStatusUpdate =
      cached?.object && item.object && isJsonEqual(omitStatus(cached.object), omitStatus(item.object));
    this.objects.set(item.key, isStatusUpdate ? { ...item, contentVersion: cached.contentVersion } : item);
    if (this.#hasSynced) this.#options.onChange(item.key);
  }

  #toCachedObject(object: LiveObject): CachedObject {
    const { apiVersion, kind } = this.#resource;
    const { managedFields: _, ...metadata } = object.metadata;
    const { namespace = '', name } = metadata;
    return {
      key: formatObjectKey({ group: getApiGroup(apiVersion), kind, namespace, name }),
      uid: metadata.uid,
      version: Number(metadata.resourceVersion),
      contentVersion: Number(metadata.resourceVersion),
      deleting: metadata.deletionTimestamp !== undefined,
      managedFieldsHash: hashManagedFields(object),
      object: this.#options.metadataOnly ? undefined : omitCrdSchemas({ ...object, apiVersion, kind, metadata }),
    };
  }
}

function omitStatus(object: LiveObject): JsonMap {
  return { ...object, status: null, metadata: { ...object.metadata, resourceVersion: null } };
}

/** A CRD's schemas can be several megabytes, and no caller reads them from the cache. */
export function omitCrdSchemas(object: LiveObject): LiveObject {
  const versions = getNestedField(object, 'spec', 'versions');
  if (getGroupKind(object) !== CRD || !isList(versions)) return object;
  const stripped = versions.map((entry) => (isMap(entry) ? setNestedField(entry, ['schema'], undefined) : entry));
  return setNestedField(object, ['spec', 'versions'], stripped);
}
