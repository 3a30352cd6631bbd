import { formatKindName, getObjectRef, isSecret, type KubeObject } from '../../../api/object.ts';
import { getNestedField, getNestedMap, isJsonEqual } from '../../../lib/json.ts';
import { computeJsonDigest } from '../../common/digest.ts';
import { collectLeaves, joinPath, type Leaf, type LeafPath } from '../../objects/leaves.ts';
import type { PreviousObjects } from './previous-objects.ts';

const POD_ANNOTATIONS = joinPath('template', 'metadata', 'annotations');
const DATA_FIELDS = ['data', 'binaryData'];
const MARKER_LENGTH = 8;

/** Whether the field is a checksum that restarts Pods when their configuration changes. */
export function isChecksum(object: KubeObject, path: LeafPath, leaf: Leaf): leaf is string {
  const isChecksumPath = path.includes(POD_ANNOTATIONS) || (/checksum/i.test(path) && !isConfiguration(object));
  return isChecksumPath && typeof leaf === 'string' && /^[0-9a-f]{32,64}$/.test(leaf);
}

/**
 * A chart's checksum over a generated value changes on every render, so it is replaced by a hash of the ConfigMaps and
 * Secrets as they will be applied. A checksum written by Helm is kept until one of those changes, so that adoption
 * restarts no Pod.
 */
export async function computeStableChecksum(
  owner: KubeObject,
  path: LeafPath,
  length: number,
  objects: readonly KubeObject[],
  previous: PreviousObjects,
): Promise<string> {
  const covered = listRelevantConfiguration(owner, objects);
  const previousChecksum = await previous.getLeaf(owner, path);
  if (
    typeof previousChecksum === 'string' &&
    previousChecksum !== appendMarker(previousChecksum.slice(0, -MARKER_LENGTH))
  ) {
    const unchanged = await Promise.all(
      covered.map(async (object) => containsData(await previous.getObject(object), object)),
    );
    if (unchanged.every(Boolean)) return previousChecksum;
  }
  const content = covered
    .map((object) =>
      computeJsonDigest(formatKindName(getObjectRef(object)), ...DATA_FIELDS.map((field) => object[field])),
    )
    .sort();
  return appendMarker(computeJsonDigest(content).slice(0, length - MARKER_LENGTH));
}

/** The marker distinguishes checksums computed here from those written by Helm. */
function appendMarker(hash: string): string {
  return hash + computeJsonDigest(hash).slice(0, MARKER_LENGTH);
}

function isConfiguration(object: KubeObject): boolean {
  return isSecret(object) || (object.kind === 'ConfigMap' && object.apiVersion === 'v1');
}

/** All ConfigMaps and Secrets, except those referenced only by workloads other than `owner`. */
function listRelevantConfiguration(owner: KubeObject, objects: readonly KubeObject[]): KubeObject[] {
  const listReferencedNames = (workloads: readonly KubeObject[]): Set<Leaf> =>
    new Set(
      workloads.flatMap((workload) =>
        [...collectLeaves(workload)]
          .filter(([path]) => /(secret|configMap)\w*\n(name|secretName)$/i.test(path))
          .map(([, name]) => name),
      ),
    );
  const referencedByOwner = listReferencedNames([owner]);
  const referencedByAny = listReferencedNames(
    objects.filter((object) => getNestedField(object, 'spec', 'template') !== undefined),
  );
  return objects.filter((object) => {
    const { name } = getObjectRef(object);
    return isConfiguration(object) && (referencedByOwner.has(name) || !referencedByAny.has(name));
  });
}

/** A subset check: controllers may add keys, and a Helm 3 upgrade removes empty ones. */
function containsData(previous: KubeObject | undefined, desired: KubeObject): boolean {
  return DATA_FIELDS.every((field) =>
    Object.entries(getNestedMap(desired, field)).every(([key, value]) =>
      isJsonEqual(getNestedField(previous, field, key) ?? '', value),
    ),
  );
}
