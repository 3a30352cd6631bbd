import { createHash } from 'node:crypto';
import type { KubeObject } from '../api/object.ts';
import { getNestedField, getNestedList, type Json, type JsonMap } from '../lib/json.ts';
import { ignoreStatusCodes } from './api-error.ts';
import type { ApiClient } from './client.ts';
import { listCrdResources } from './discovery.ts';
import type { Resource } from './resource.ts';

function getVersionName(version: Json | undefined): string {
  return String(getNestedField(version, 'name'));
}

export function listDefinedVersions(crd: KubeObject): string[] {
  return getNestedList(crd, 'spec', 'versions').map(getVersionName);
}

/** The versions in which etcd may hold objects of the live `crd`. */
export function listStoredVersions(crd: KubeObject): string[] {
  return getNestedList(crd, 'status', 'storedVersions').map(String);
}

/** Undefined for a manifest that marks no version. */
export function getStorageVersion(crd: KubeObject): string | undefined {
  const version = getNestedList(crd, 'spec', 'versions').find((entry) => getNestedField(entry, 'storage') === true);
  return version === undefined ? undefined : getVersionName(version);
}

export function hasConversionWebhook(crd: KubeObject): boolean {
  return getNestedField(crd, 'spec', 'conversion', 'strategy') === 'Webhook';
}

/** The served versions of `crd`. The storage version is first, since a write through it needs no second conversion. */
export function listResourcesStorageFirst(crd: KubeObject): Resource[] {
  const isStorage = ({ apiVersion }: Resource): boolean => apiVersion.endsWith(`/${getStorageVersion(crd)}`);
  return listCrdResources(crd).sort((left, right) => Number(isStorage(right)) - Number(isStorage(left)));
}

/** The `spec.versions` of `live` with the storage version of `desired`, which is added if `live` lacks it. */
export function mergeStorageVersion(live: KubeObject, desired: KubeObject): JsonMap[] {
  const name = getStorageVersion(desired);
  const added = getNestedList(desired, 'spec', 'versions').filter(
    (version) => getVersionName(version) === name && !listDefinedVersions(live).includes(name),
  );
  return [...getNestedList(live, 'spec', 'versions'), ...added].map((version) => ({
    ...(version as JsonMap),
    storage: getVersionName(version) === name,
  }));
}

/**
 * Whether the API server has switched to the storage version of `crd`, by the `storageVersionHash` in discovery. It
 * publishes none for a storage version that is not served.
 */
export async function isStorageVersionActive(client: ApiClient, crd: KubeObject): Promise<boolean> {
  const [resource] = listResourcesStorageFirst(crd);
  if (!resource?.apiVersion.endsWith(`/${getStorageVersion(crd)}`)) return true;
  const { apiVersion, kind, plural } = resource;
  const discovery = await ignoreStatusCodes(client.request<Json>({ method: 'GET', path: `/apis/${apiVersion}` }), 404);
  const entry = getNestedList(discovery, 'resources').find((candidate) => getNestedField(candidate, 'name') === plural);
  const expectedHash = createHash('sha256').update(`${apiVersion}/${kind}`).digest().subarray(0, 8).toString('base64');
  return entry !== undefined && (getNestedField(entry, 'storageVersionHash') ?? expectedHash) === expectedHash;
}
