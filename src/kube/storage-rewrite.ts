// The requests of a storage migration. Each takes the client whose identity it is sent with.
import type { KubeObject } from '../api/object.ts';
import { deepMerge } from '../lib/deep-merge.ts';
import { ApiError, captureApiError, hasStatus, ignoreStatusCodes } from './api-error.ts';
import type { ApiClient } from './client.ts';
import { listResourcesStorageFirst } from './crd-versions.ts';
import { buildResourcePath } from './discovery.ts';
import { buildMetadataAcceptHeader } from './list-watch.ts';
import type { LiveObject, ManagedFieldsEntry } from './live-object.ts';
import type { Resource } from './resource.ts';
import { MERGE_PATCH } from './resource-client.ts';

const MAX_CONFLICTS = 5;

export interface PageRequest {
  readonly limit: number;
  readonly continueToken?: string;
  readonly metadataOnly: boolean;
}

export interface Page {
  readonly items: readonly LiveObject[];
  /** Undefined on the last page. */
  readonly continueToken?: string;
  /** The API server's estimate of the objects after this page. */
  readonly remainingCount: number;
}

interface ListResponse {
  readonly items: LiveObject[] | null;
  readonly metadata: { readonly continue?: string; readonly remainingItemCount?: number };
}

async function listPage(client: ApiClient, resource: Resource, request: PageRequest): Promise<Page> {
  const { limit, continueToken, metadataOnly } = request;
  try {
    const { items, metadata } = await client.request<ListResponse>({
      method: 'GET',
      path: buildResourcePath(resource),
      query: { limit, continue: continueToken },
      accept: metadataOnly ? buildMetadataAcceptHeader('PartialObjectMetadataList') : undefined,
    });
    return {
      items: items ?? [],
      continueToken: metadata.continue || undefined,
      remainingCount: metadata.remainingItemCount ?? 0,
    };
  } catch (error) {
    if (!hasStatus(error, 410) || continueToken === undefined) throw error;
    // The token in the error continues from the same key at the latest revision. Without one, the list starts again.
    return listPage(client, resource, { ...request, continueToken: error.continueToken });
  }
}

/**
 * One page of the objects of `crd`, in all namespaces. One object that cannot be converted fails a whole list, so the
 * other served versions are tried too: a list in the version that it is stored in does not convert it.
 */
export async function listCustomResourcePage(client: ApiClient, crd: KubeObject, request: PageRequest): Promise<Page> {
  const errors: ApiError[] = [];
  for (const resource of listResourcesStorageFirst(crd)) {
    try {
      return await listPage(client, resource, request);
    } catch (error) {
      if (!hasStatus(error, 429, 500)) throw error;
      errors.push(error);
    }
  }
  throw errors[0] ?? new ApiError(404, JSON.stringify({ message: 'the CRD serves no version' }));
}

/**
 * `entries` with each `apiVersion` that is not in `retained` replaced by `apiVersion`. Undefined if there is none. The
 * API server rejects every apply to an object that has an entry in a version which its CRD lacks.
 */
export function convertManagedFields(
  entries: readonly ManagedFieldsEntry[],
  retained: readonly string[],
  apiVersion: string,
): ManagedFieldsEntry[] | undefined {
  const isRetained = (entry: ManagedFieldsEntry): boolean => retained.includes(String(entry.apiVersion));
  if (entries.every(isRetained)) return undefined;
  // A manager has one entry for each version that it updated through, and the API server would keep only the last.
  const groups = Map.groupBy(
    entries.map((entry) => (isRetained(entry) ? entry : { ...entry, apiVersion })),
    (entry) => JSON.stringify([entry.manager, entry.operation, entry.subresource, entry.apiVersion]),
  );
  return Array.from(groups.values(), (group) =>
    group.reduce((merged, entry) => deepMerge(merged, entry) as ManagedFieldsEntry),
  );
}

export interface RewriteOptions {
  readonly dryRun: boolean;
  /** The API versions that the CRD keeps. */
  readonly retainedApiVersions: readonly string[];
}

/**
 * Has the API server store an object in the storage version. The patch sets no value, so it overwrites no concurrent
 * write and takes no field from its manager. An object that has been deleted needs no rewrite.
 */
export async function rewriteObject(
  client: ApiClient,
  resource: Resource,
  object: LiveObject,
  { dryRun, retainedApiVersions }: RewriteOptions,
): Promise<void> {
  const { namespace, name } = object.metadata;
  const path = buildResourcePath(resource, { namespace, name });
  const query = { dryRun: dryRun ? 'All' : undefined };
  const accept = buildMetadataAcceptHeader('PartialObjectMetadata');
  let current: LiveObject | undefined = object;
  for (let conflictCount = 0; current !== undefined; conflictCount++) {
    const { resourceVersion, managedFields: entries = [] } = current.metadata;
    // Only the empty patch has no precondition, and so succeeds on an object that is written continuously.
    const managedFields =
      dryRun || conflictCount >= MAX_CONFLICTS
        ? undefined
        : convertManagedFields(entries, retainedApiVersions, resource.apiVersion);
    const body = managedFields ? { metadata: { resourceVersion, managedFields } } : {};
    const error = await captureApiError(
      client.request({ method: 'PATCH', path, query, contentType: MERGE_PATCH, accept, body }),
    );
    if (error === undefined) return;
    const isConflict = error.status === 409 && managedFields !== undefined;
    if (!isConflict && error.status !== 404) throw error;
    current = await ignoreStatusCodes(client.request<LiveObject>({ method: 'GET', path }), 404);
    // Admission also answers 404, for an existing object whose namespace is missing.
    if (current && !isConflict) throw error;
  }
}

/** Fails with 409 if the CRD has changed since `crd` was read. */
export async function setStoredVersions(
  client: ApiClient,
  { metadata: { name, resourceVersion } }: LiveObject,
  storedVersions: readonly string[],
  dryRun = false,
): Promise<void> {
  await client.request({
    method: 'PATCH',
    path: `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${encodeURIComponent(name)}/status`,
    query: { dryRun: dryRun ? 'All' : undefined },
    contentType: MERGE_PATCH,
    body: { metadata: { resourceVersion }, status: { storedVersions } },
  });
}
