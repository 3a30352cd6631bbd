import pMap from 'p-map';
import { getApiGroup } from '../../api/object.ts';
import type { UnreadableResource } from '../../api/scan.ts';
import {
  ApiError,
  buildResourcePath,
  type LiveObject,
  listAllPages,
  type Resource,
  type ResourceClient,
} from '../../kube/index.ts';

const NAMESPACE_CONCURRENCY = 16;

interface ListRequest {
  readonly labelSelector?: string;
  readonly metadataOnly?: boolean;
  readonly pageSize?: number;
  /** For a kind whose objects describe other namespaces: `NamespaceScope.only` does not limit the list. */
  readonly allNamespaces?: boolean;
}

export interface NamespaceScope {
  /** Limits the scan to these. */
  readonly only?: readonly string[];
  /** Tried by an account that can list neither a resource in all namespaces nor the namespaces. */
  readonly likely: readonly string[];
}

/** Resolves to the ApiError that `request` is rejected with. */
function catchApiError<T>(request: Promise<T>): Promise<T | ApiError> {
  return request.catch((error) => (error instanceof ApiError ? error : Promise.reject(error)));
}

/** Every list of a scan. What the account cannot read is recorded, so that it is never reported as absent. */
export class ClusterAccess {
  readonly #objects: ResourceClient;
  readonly #scope: NamespaceScope;
  readonly #unreadable = new Map<string, UnreadableResource>();
  #namespaces?: Promise<string[] | undefined>;

  constructor(objects: ResourceClient, scope: NamespaceScope) {
    this.#objects = objects;
    this.#scope = scope;
  }

  listUnreadable(): UnreadableResource[] {
    return [...this.#unreadable.values()].sort((left, right) => left.resource.localeCompare(right.resource));
  }

  /** Whether every list so far of `resource`, such as `deployments.apps`, was complete. */
  isComplete(resource: string): boolean {
    return this.#scope.only === undefined && !this.#unreadable.has(resource);
  }

  isInScope(namespace: string): boolean {
    return this.#scope.only?.includes(namespace) ?? true;
  }

  /** The readable objects of a kind, at any served version. `transform` runs on each page as it arrives. */
  async list<T>(
    group: string,
    kind: string,
    transform: (object: LiveObject) => T,
    request: ListRequest = {},
  ): Promise<T[]> {
    const resource = await catchApiError(this.#objects.discovery.findInGroup(group, kind));
    if (!(resource instanceof ApiError)) return resource ? this.#listResource(resource, transform, request) : [];
    this.#unreadable.set(group, { resource: group || kind, status: resource.status });
    return [];
  }

  async #listResource<T>(
    resource: Resource,
    transform: (object: LiveObject) => T,
    { labelSelector, allNamespaces, ...options }: ListRequest,
  ): Promise<T[]> {
    const { apiVersion, kind, plural, namespaced } = resource;
    const listIn = (namespace?: string): Promise<T[] | ApiError> => {
      const request = { ...options, path: buildResourcePath(resource, { namespace }), query: { labelSelector } };
      const pages = listAllPages(this.#objects.client, request, (item) => transform({ ...item, apiVersion, kind }));
      return catchApiError(pages.then(({ items }) => items));
    };
    const name = [plural, getApiGroup(apiVersion)].filter(Boolean).join('.');
    const only = namespaced && !allNamespaces ? this.#scope.only : undefined;
    const all = only ? undefined : await listIn();
    if (Array.isArray(all)) return all;
    if (all && (all.status !== 403 || !namespaced)) {
      this.#unreadable.set(name, { resource: name, status: all.status });
      return [];
    }

    const listed = only ?? (await this.#listNamespaces());
    const namespaces = listed ?? [...new Set([...this.#scope.likely, ...(this.#scope.only ?? [])])];
    const results = await pMap(namespaces, (namespace) => listIn(namespace), { concurrency: NAMESPACE_CONCURRENCY });
    const read = namespaces.filter((_, index) => Array.isArray(results[index]));
    const error = results.find((result) => result instanceof ApiError) ?? (listed ? undefined : all);
    if (error) {
      const denied = namespaces.filter((_, index) => !Array.isArray(results[index]));
      const scope = listed ? { namespaces: denied } : { readNamespaces: read };
      this.#unreadable.set(name, { resource: name, status: error.status, ...(read.length > 0 && scope) });
    }
    return results.flatMap((result) => (Array.isArray(result) ? result : []));
  }

  /** Undefined if the account may not list them. */
  #listNamespaces(): Promise<string[] | undefined> {
    const options = { path: '/api/v1/namespaces', metadataOnly: true };
    this.#namespaces ??= catchApiError(
      listAllPages(this.#objects.client, options, ({ metadata }) => metadata.name),
    ).then((result) => (result instanceof ApiError ? undefined : result.items));
    return this.#namespaces;
  }
}
