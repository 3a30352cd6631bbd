import { getObjectRef, type KubeObject } from '../../api/object.ts';
import { deepMerge } from '../../lib/deep-merge.ts';
import { isList, isMap, type Json, type JsonMap } from '../../lib/json.ts';
import { hasStatus } from '../api-error.ts';
import type { LiveObject, ManagedFieldsEntry } from '../live-object.ts';
import type { ResourceClient } from '../resource-client.ts';
import { extractFields, hasField } from './field-set.ts';
import { FIELD_MANAGER, isRungsApplyEntry } from './managed-fields.ts';

const TOOLS_BY_FIELD_MANAGER = new Map([
  ['kustomize-controller', 'Flux'],
  ['helm-controller', 'Flux'],
  ['argocd-controller', 'Argo CD'],
  ['argocd-application-controller', 'Argo CD'],
]);

const TOOLS_BY_TRACKING_KEY = new Map([
  ['kustomize.toolkit.fluxcd.io/name', 'Flux'],
  ['helm.toolkit.fluxcd.io/name', 'Flux'],
  ['argocd.argoproj.io/tracking-id', 'Argo CD'],
  ['argocd.argoproj.io/instance', 'Argo CD'],
]);

/** Field managers that install manifests, unlike controllers and manual edits. Helm uses its executable's name. */
const INSTALLER_PATTERN =
  /^(kubectl(-client-side-apply|-last-applied|-create|-replace)?|before-first-apply|rungs-import-.+|helm[-_.v\d]*(exe)?)$/;

/** The owner of one of these is an installer under another name, such as Terraform, Ansible or `--field-manager`. */
const INSTALLER_ANNOTATIONS = ['kubectl.kubernetes.io/last-applied-configuration', 'meta.helm.sh/release-name'];

/** A controller that updates status continuously can cause several conflicts in a row. */
const MAX_MIGRATION_ATTEMPTS = 8;

export interface ForeignManager {
  readonly tool: string;
  /** The label or annotation by which the tool tracks the object. Absent if it is only a field manager. */
  readonly trackingKey?: string;
}

/** The other GitOps tool that manages the object, if any. */
export function findForeignManager({ metadata }: LiveObject): ForeignManager | undefined {
  for (const [trackingKey, tool] of TOOLS_BY_TRACKING_KEY) {
    if (metadata.labels?.[trackingKey] ?? metadata.annotations?.[trackingKey]) return { tool, trackingKey };
  }
  const tool = metadata.managedFields?.map(({ manager = '' }) => TOOLS_BY_FIELD_MANAGER.get(manager)).find(Boolean);
  return tool ? { tool } : undefined;
}

function isInstaller({ manager = '', subresource, fieldsV1 }: ManagedFieldsEntry): boolean {
  if (subresource) return false;
  if (INSTALLER_PATTERN.test(manager) || TOOLS_BY_FIELD_MANAGER.has(manager)) return true;
  const ownsAnnotation = INSTALLER_ANNOTATIONS.some((key) => hasField(fieldsV1, ['metadata', 'annotations', key]));
  return ownsAnnotation && !manager.startsWith('kubectl-');
}

/** The union of the field sets, without `status`. A Secret's `stringData` is stored as `data`, so it counts as that. */
function mergeFieldSets(entries: readonly ManagedFieldsEntry[]): JsonMap {
  return entries
    .flatMap(({ fieldsV1: { 'f:stringData': stringData, 'f:status': _, ...rest } = {} }) =>
      stringData ? [rest, { 'f:data': stringData }] : [rest],
    )
    .reduce<JsonMap>((union, fieldSet) => deepMerge(union, fieldSet), {});
}

function countLeaves(value: Json | undefined): number {
  if (!isMap(value) && !isList(value)) return value === undefined ? 0 : 1;
  return Object.values(value).reduce<number>((sum, child) => sum + countLeaves(child), 0);
}

/**
 * A server-side apply under a custom field manager leaves no annotation. If there is no known installer, the one that
 * applied most of the fields of `manifest` is taken to be it: a controller applies few or none of them.
 */
function findInstallers({ metadata }: LiveObject, manifest: JsonMap = {}): ManagedFieldsEntry[] {
  const { managedFields = [] } = metadata;
  const knownInstallers = managedFields.filter(isInstaller);
  if (knownInstallers.length > 0 || managedFields.some(isRungsApplyEntry)) return knownInstallers;
  const countOwnedFields = (entry: ManagedFieldsEntry): number =>
    countLeaves(extractFields(manifest, { selected: [mergeFieldSets([entry])] }));
  return managedFields
    .filter((entry) => entry.operation === 'Apply' && !entry.subresource && countOwnedFields(entry) > 0)
    .sort((left, right) => countOwnedFields(right) - countOwnedFields(left))
    .slice(0, 1);
}

/** The fields of `object` that its previous installer set, which an apply can remove after `migrateFieldManagers`. */
export function extractInstallerFields(object: LiveObject, manifest: KubeObject): Json {
  return extractFields(object, { selected: [mergeFieldSets(findInstallers(object, manifest))] });
}

/** Transfers the previous installer's fields to FIELD_MANAGER, so that an apply can remove them. Changes no value. */
export async function migrateFieldManagers(
  client: ResourceClient,
  object: LiveObject,
  manifest?: KubeObject,
): Promise<void> {
  let live: LiveObject | undefined = object;
  for (let attempt = 1; live?.metadata.uid === object.metadata.uid; attempt++) {
    try {
      return await transferFields(client, live, findInstallers(live, manifest));
    } catch (error) {
      if (!hasStatus(error, 409) || attempt === MAX_MIGRATION_ATTEMPTS) throw error;
      live = await client.read(object.apiVersion, getObjectRef(object));
    }
  }
}

async function transferFields(
  client: ResourceClient,
  object: LiveObject,
  installers: readonly ManagedFieldsEntry[],
): Promise<void> {
  if (installers.length === 0) return;
  const { managedFields = [], resourceVersion } = object.metadata;
  const replaced = managedFields.filter((entry) => installers.includes(entry) || isRungsApplyEntry(entry));
  const retained = managedFields.filter((entry) => !replaced.includes(entry));
  const merged = { ...replaced.at(-1), manager: FIELD_MANAGER, operation: 'Apply', fieldsV1: mergeFieldSets(replaced) };
  await client.patch(object, [
    { op: 'replace', path: '/metadata/resourceVersion', value: resourceVersion },
    { op: 'replace', path: '/metadata/managedFields', value: [merged, ...retained] },
  ]);
}
