import { setTimeout as sleep } from 'node:timers/promises';
import { isBuiltIn } from '../api/built-in-kinds.ts';
import { formatGroupKind, getApiGroup, type KubeObject, type ObjectRef } from '../api/object.ts';
import { getNestedField, getNestedList } from '../lib/json.ts';
import { fetchAggregatedResources } from './aggregated-discovery.ts';
import { ignoreStatusCodes } from './api-error.ts';
import type { ApiClient } from './client.ts';
import type { DiscoveredResource, Resource } from './resource.ts';

const CACHE_TTL_MS = 5 * 60_000;
const NEGATIVE_CACHE_TTL_MS = 250;
const PUBLISH_TIMEOUT_MS = 10_000;
const PUBLISH_POLL_MS = 50;
/** With this many API versions to request, one request for all of them is cheaper. */
const MIN_AGGREGATED_VERSIONS = 8;

interface CacheEntry<T> {
  readonly requestedAt: number;
  readonly value: Promise<T>;
}

interface ApiGroup {
  readonly name: string;
  readonly versions: readonly { readonly groupVersion: string }[];
}

export const CRD = 'CustomResourceDefinition.apiextensions.k8s.io';

export function getGroupKind({ apiVersion, kind }: Pick<KubeObject, 'apiVersion' | 'kind'>): string {
  return formatGroupKind({ group: getApiGroup(apiVersion), kind });
}

function buildApiVersionPath(apiVersion: string): string {
  return `${apiVersion.includes('/') ? '/apis' : '/api'}/${apiVersion.split('/').map(encodeURIComponent).join('/')}`;
}

export function buildResourcePath(resource: Resource, { namespace, name }: Partial<ObjectRef> = {}): string {
  const scope = resource.namespaced && namespace ? `/namespaces/${encodeURIComponent(namespace)}` : '';
  return `${buildApiVersionPath(resource.apiVersion)}${scope}/${resource.plural}${name ? `/${encodeURIComponent(name)}` : ''}`;
}

/** The kind that a CRD defines, as `Kind.group`. */
export function getCrdGroupKind(crd: KubeObject): string {
  return `${getNestedField(crd, 'spec', 'names', 'kind')}.${getNestedField(crd, 'spec', 'group')}`;
}

export function listCrdResources(crd: KubeObject): Resource[] {
  return getNestedList(crd, 'spec', 'versions')
    .filter((version) => getNestedField(version, 'served') === true)
    .map((version) => ({
      apiVersion: `${getNestedField(crd, 'spec', 'group')}/${getNestedField(version, 'name')}`,
      kind: String(getNestedField(crd, 'spec', 'names', 'kind')),
      plural: String(getNestedField(crd, 'spec', 'names', 'plural')),
      namespaced: getNestedField(crd, 'spec', 'scope') !== 'Cluster',
    }));
}

/** Cached API discovery. Each API version has its own entry, so an unavailable aggregated API affects no other. */
export class Discovery {
  readonly #client: ApiClient;
  readonly #cache = new Map<string, CacheEntry<unknown>>();

  constructor(client: ApiClient) {
    this.#client = client;
  }

  async find(apiVersion: string, kind: string): Promise<Resource | undefined> {
    const lookUp = async (ttlMs: number): Promise<Resource | undefined> =>
      (await this.#listResources(apiVersion, ttlMs)).find((resource) => resource.kind === kind);
    return (await lookUp(CACHE_TTL_MS)) ?? lookUp(NEGATIVE_CACHE_TTL_MS);
  }

  /** The kind at `apiVersion` or, if that is not served, at the group's most preferred version that serves it. */
  async findWithVersionFallback(apiVersion: string, kind: string): Promise<Resource | undefined> {
    return (await this.find(apiVersion, kind)) ?? this.findInGroup(getApiGroup(apiVersion), kind);
  }

  async findInGroup(group: string, kind: string): Promise<Resource | undefined> {
    const groups = await this.#listGroups(NEGATIVE_CACHE_TTL_MS);
    for (const { groupVersion } of groups.find(({ name }) => name === group)?.versions ?? []) {
      const resource = await this.find(groupVersion, kind);
      if (resource) return resource;
    }
    return undefined;
  }

  /** The first resource of `kind` in any group. Groups whose discovery fails are skipped. */
  async findInAnyGroup(kind: string): Promise<Resource | undefined> {
    return (await this.#listAllResources()).find((resource) => resource.kind === kind);
  }

  /** `groupKind` is `Kind.group`, or a bare kind. */
  findByGroupKind(groupKind: string): Promise<Resource | undefined> {
    const [kind = '', ...group] = groupKind.split('.');
    return group.length > 0 ? this.findInGroup(group.join('.'), kind) : this.findInAnyGroup(kind);
  }

  /** Every `group/version` and `group/version/Kind`, as Helm's capabilities list them. */
  async listApiVersions(): Promise<string[]> {
    const kinds = (await this.#listAllResources()).map(({ apiVersion, kind }) => `${apiVersion}/${kind}`);
    return [...(await this.#listGroupVersions()), ...kinds].sort();
  }

  /** Each kind that can be listed, once, from fresh discovery data. An aggregated API that is down is skipped. */
  async listListableResources(): Promise<Resource[]> {
    const requests = await this.#listResourcesByVersion((apiVersion) =>
      isBuiltIn(getGroupKind({ apiVersion, kind: 'Any' })) ? CACHE_TTL_MS : NEGATIVE_CACHE_TTL_MS,
    );
    const resources = (await Promise.all(requests.map((request) => ignoreStatusCodes(request, 503))))
      .flatMap((listed) => listed ?? [])
      .filter(({ verbs }) => verbs.includes('list'));
    return [...Map.groupBy(resources, getGroupKind).values()].flatMap(([preferred]) => preferred ?? []);
  }

  getServerVersion(): Promise<string> {
    return this.#getCached('/version', CACHE_TTL_MS, async (path) =>
      String(getNestedField(await this.#fetch(path), 'gitVersion')),
    );
  }

  /** Call this when a CRD of `group` changes, or a request for one of its resources returns 404. */
  invalidateGroup(group: string): void {
    for (const path of this.#cache.keys())
      if (path === '/apis' || path.startsWith(`/apis/${group}/`)) this.#cache.delete(path);
  }

  /**
   * Waits up to `PUBLISH_TIMEOUT_MS` until the cache lists `resources`. The API server publishes a CRD in discovery a
   * moment after it is established, and a list from before then would otherwise stay cached.
   */
  async waitUntilListed(resources: readonly Resource[], signal: AbortSignal): Promise<void> {
    const deadline = Date.now() + PUBLISH_TIMEOUT_MS;
    while (resources.length > 0 && Date.now() < deadline) {
      for (const group of new Set(resources.map(({ apiVersion }) => getApiGroup(apiVersion))))
        this.invalidateGroup(group);
      const [groupVersions, ...found] = await Promise.all([
        this.#listGroupVersions(),
        ...resources.map(({ apiVersion, kind }) => this.find(apiVersion, kind)),
      ]);
      if (found.every((resource) => resource && groupVersions.includes(resource.apiVersion))) return;
      await sleep(PUBLISH_POLL_MS, undefined, { signal });
    }
  }

  async #listGroupVersions(): Promise<string[]> {
    return (await this.#listGroups(NEGATIVE_CACHE_TTL_MS)).flatMap(({ versions }) =>
      versions.map(({ groupVersion }) => groupVersion),
    );
  }

  async #listAllResources(): Promise<Resource[]> {
    const requests = await this.#listResourcesByVersion(() => CACHE_TTL_MS);
    return (await Promise.all(requests.map((request) => request.catch(() => [])))).flat();
  }

  /** One promise for each served API version, so that the caller decides what the failure of one means. */
  async #listResourcesByVersion(
    getTtlMs: (apiVersion: string) => number,
  ): Promise<Promise<readonly DiscoveredResource[]>[]> {
    const apiVersions = await this.#listGroupVersions();
    const uncached = apiVersions.filter((version) => !this.#findEntry(buildApiVersionPath(version), getTtlMs(version)));
    const aggregated = uncached.length >= MIN_AGGREGATED_VERSIONS ? fetchAggregatedResources(this.#client) : undefined;
    return apiVersions.map((version) => this.#listResources(version, getTtlMs(version), aggregated));
  }

  #listGroups(ttlMs: number): Promise<readonly ApiGroup[]> {
    const core: ApiGroup = { name: '', versions: [{ groupVersion: 'v1' }] };
    return this.#getCached('/apis', ttlMs, async (path) => [
      core,
      ...((await this.#fetch(path)) as { groups: ApiGroup[] }).groups,
    ]);
  }

  #listResources(
    apiVersion: string,
    ttlMs: number,
    aggregated?: Promise<ReadonlyMap<string, readonly DiscoveredResource[]>>,
  ): Promise<readonly DiscoveredResource[]> {
    type ApiResourceList =
      { resources?: { name: string; kind: string; namespaced: boolean; verbs: string[] }[] } | undefined;
    return this.#getCached(
      buildApiVersionPath(apiVersion),
      ttlMs,
      async (path) =>
        (await aggregated)?.get(apiVersion) ??
        (((await this.#fetch(path)) as ApiResourceList)?.resources ?? [])
          .filter(({ name }) => !name.includes('/'))
          .map(({ name, kind, namespaced, verbs }) => ({ apiVersion, kind, plural: name, namespaced, verbs })),
    );
  }

  #fetch(path: string): Promise<unknown> {
    return ignoreStatusCodes(this.#client.request({ method: 'GET', path, bypassQueue: true }), 404);
  }

  #findEntry(path: string, ttlMs: number): CacheEntry<unknown> | undefined {
    const cached = this.#cache.get(path);
    return cached && performance.now() - cached.requestedAt < ttlMs ? cached : undefined;
  }

  #getCached<T>(path: string, ttlMs: number, load: (path: string) => Promise<T>): Promise<T> {
    const cached = this.#findEntry(path, ttlMs);
    if (cached) return cached.value as Promise<T>;
    const value = load(path);
    this.#cache.set(path, { requestedAt: performance.now(), value });
    value.catch(() => this.#cache.delete(path));
    return value;
  }
}
