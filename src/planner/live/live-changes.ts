import type { KubeObject } from '../../api/object.ts';
import type { LiveObject, ResourceClient } from '../../kube/index.ts';
import { ApiError, extractInstallerFields, ignoreStatusCodes, omitPlaceholderFields } from '../../kube/index.ts';
import type { JsonMap } from '../../lib/json.ts';
import { getNestedField, isJsonEqual, isMap } from '../../lib/json.ts';
import type { Difference } from '../../upgrade/index.ts';
import { findDifferences } from '../../upgrade/index.ts';

/** The labels and annotations that kubectl, Helm and Rungs add for their own use. */
const TOOL_METADATA =
  /^metadata\..*(kubectl\.kubernetes\.io\/last-applied|meta\.helm\.sh\/|app\.kubernetes\.io\/managed-by|rungs\.dev\/managed)/;

function omitServerMetadata({ metadata: { labels, annotations }, ...rest }: KubeObject): JsonMap {
  return { ...rest, metadata: { labels, annotations } };
}

function compareWithLive(desired: KubeObject, live: LiveObject): Difference[] {
  return findDifferences(omitServerMetadata(desired), live).filter(({ path }) => !TOOL_METADATA.test(path));
}

/** The live values that differ from `object` in a local comparison. The API server may only have normalized some. */
export function findApparentChanges(object: KubeObject, live: LiveObject): Difference[] {
  return compareWithLive(omitPlaceholderFields(object), live);
}

/** The live values that applying `object` would change. A dry run confirms each local difference. */
export async function findLiveChanges(
  objects: ResourceClient,
  object: KubeObject,
  live: LiveObject,
): Promise<Difference[]> {
  const apparent = findApparentChanges(object, live);
  if (apparent.length === 0) return [];
  try {
    return compareWithLive(await objects.apply(object, { dryRun: true, repairing: true }), live);
  } catch (error) {
    if (error instanceof ApiError) return apparent;
    throw error;
  }
}

/** The live values that the previous installer set and `object` omits, which adoption would remove. */
export async function findRemovedFields(
  objects: ResourceClient,
  object: KubeObject,
  live: LiveObject,
): Promise<Difference[]> {
  const fields = extractInstallerFields(live, omitPlaceholderFields(object));
  const installed = { ...(isMap(fields) ? fields : {}), apiVersion: object.apiVersion, kind: object.kind };
  const findMissingFields = (kept: KubeObject): Difference[] =>
    findDifferences(installed, kept)
      .filter(({ path, live: left }) => left === undefined && !TOOL_METADATA.test(path))
      .map(({ path, desired }) => ({ path, live: desired, desired: undefined }));
  if (object.kind === 'Namespace' || findMissingFields(object).length === 0) return [];
  // kubectl also owns server-side defaults, which the API server sets again. Updating a custom resource requires a
  // resourceVersion, whereas a workload's changes with each Pod that starts and would conflict.
  const resourceVersion = object.apiVersion.startsWith('apps/') ? undefined : live.metadata.resourceVersion;
  try {
    const defaulted = await objects.dryRunReplace({ ...object, metadata: { ...object.metadata, resourceVersion } });
    return defaulted ? findMissingFields(defaulted) : [];
  } catch (error) {
    if (error instanceof ApiError) return findMissingFields(object);
    throw error;
  }
}

/** Reordering or repeating a list item changes no value, but still changes the Pod template. */
export async function restartsPods(objects: ResourceClient, object: KubeObject, live: LiveObject): Promise<boolean> {
  const template = getNestedField(live, 'spec', 'template');
  if (template === undefined || !object.apiVersion.startsWith('apps/')) return false;
  const dryRun = await ignoreStatusCodes(objects.apply(object, { dryRun: true }), 400, 403, 422, 500);
  return dryRun !== undefined && !isJsonEqual(getNestedField(dryRun, 'spec', 'template'), template);
}
