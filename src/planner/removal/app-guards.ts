// The properties of an app that make deleting its file insufficient to uninstall it.

import pMap from 'p-map';
import { formatKindName, formatObjectKey, getObjectRef } from '../../api/object.ts';
import type { Installation, InventoryEntry } from '../../installation/index.ts';
import { getEntryKey, getEntryRef, getLatestRevision, isDesired } from '../../installation/index.ts';
import type { ResourceClient } from '../../kube/index.ts';
import { ApiError, CRD, getGroupKind, hasReportedStatus, listCrdResources } from '../../kube/index.ts';
import { lacksRequiredAccount } from '../context/app-access.ts';
import type { PlanContext } from '../context/plan-context.ts';
import { indexAppliedObjects } from '../deletion/data-loss.ts';
import { hasPvcTemplates, isLoadBalancer, mayBeStateful } from '../deletion/protection.ts';
import { OBJECT_CONCURRENCY } from '../desired/apply-stages.ts';
import { selectHooks } from '../desired/hook-runs.ts';
import type { DesiredHook, Step } from '../desired/step.ts';
import { toDesiredObjects } from '../desired/step.ts';

export type RemovalGuard =
  | { readonly kind: 'suspended' | 'adopted' | 'uncommitted' | 'noServiceAccount' | 'deleteHooks' }
  | { readonly kind: 'protectedWorkload' | 'crdInUse'; readonly entry: InventoryEntry }
  | { readonly kind: 'massRemoval'; readonly count: number }
  | { readonly kind: 'lastApp'; readonly path: string }
  | { readonly kind: 'historyRewritten' };

/** The text is stored in the record, as the reason outlasts the commit that gave rise to it. */
export function formatRemovalGuard(guard: RemovalGuard): string {
  switch (guard.kind) {
    case 'suspended':
      return 'the app is suspended';
    case 'adopted':
      return 'the app was running before Rungs adopted it';
    case 'uncommitted':
      return 'it came from `rungs apply`, not from a commit';
    case 'noServiceAccount':
      return 'it has no service account to delete as';
    case 'deleteHooks':
      return 'it has delete hooks';
    case 'protectedWorkload':
      return `${formatKindName(guard.entry)} holds data or an address`;
    case 'crdInUse':
      return `its CRD ${guard.entry.name} is in use`;
    case 'massRemoval':
      return `${guard.count} apps would be uninstalled at once`;
    case 'lastApp':
      return `--path ${guard.path || '.'} has no other app`;
    case 'historyRewritten':
      return "the branch's history was rewritten";
  }
}

/** From the app's Secret or, without a cluster, from `applied`. */
export async function loadDeleteHooks(
  { cluster, digests, redactor }: PlanContext,
  record: Installation,
  applied?: Step,
): Promise<DesiredHook[]> {
  const revision = getLatestRevision(record);
  const secrets = revision?.hasSecrets ? await cluster?.secrets.read(record.name, revision.id) : undefined;
  redactor.add(revision?.parameters.secret.map((name) => secrets?.values[name] ?? null));
  return toDesiredObjects(
    secrets?.deleteHooks ?? selectHooks(applied?.hooks ?? [], ['pre-delete', 'post-delete']),
    digests,
  );
}

async function findProtectedWorkload(
  { cluster }: PlanContext,
  record: Installation,
  applied: Step | undefined,
): Promise<InventoryEntry | undefined> {
  const kept = record.inventory.flatMap((entry) => (entry.role === 'kept' ? { entry, object: undefined } : []));
  const candidates = [...indexAppliedObjects(record, applied).values(), ...kept].filter(
    ({ entry }) => entry.kind === 'StatefulSet' || entry.kind === 'Service' || mayBeStateful(entry),
  );
  const isProtected = async ({ entry, object: rendered }: (typeof candidates)[number]): Promise<boolean> => {
    try {
      const object = cluster ? await cluster.objects.read(entry.apiVersion, getEntryRef(entry)) : rendered;
      return (
        object !== undefined &&
        (hasPvcTemplates(object) || isLoadBalancer(object) || (mayBeStateful(object) && hasReportedStatus(object)))
      );
    } catch (error) {
      // An object that cannot be read, as when its conversion webhook is down, is not known to be stateless.
      if (error instanceof ApiError) return true;
      throw error;
    }
  };
  const results = await pMap(candidates, isProtected, { concurrency: OBJECT_CONCURRENCY });
  return candidates[results.indexOf(true)]?.entry;
}

async function findCrdInUse(objects: ResourceClient, { inventory }: Installation): Promise<InventoryEntry | undefined> {
  const ownKeys = new Set(inventory.map(getEntryKey));
  for (const entry of inventory.filter((candidate) => isDesired(candidate) && getGroupKind(candidate) === CRD)) {
    const crd = await objects.read(entry.apiVersion, getEntryRef(entry));
    const [resource] = crd ? listCrdResources(crd) : [];
    if (resource === undefined) continue;
    // A list that fails, as when a conversion webhook is down, is no evidence that the kind has no objects.
    const instances = await objects.list(resource.apiVersion, resource.kind, '').catch(() => undefined);
    if (instances?.some((object) => !ownKeys.has(formatObjectKey(getObjectRef(object)))) ?? true) return entry;
  }
  return undefined;
}

/** `allowUninstall` waives the guards of a suspended app, an adopted app and a protected workload. */
export async function findAppGuard(
  context: PlanContext,
  record: Installation,
  applied: Step | undefined,
): Promise<RemovalGuard | undefined> {
  const { cluster } = context;
  const { installed, attempt, observed, history, allowUninstall } = record;
  if (getLatestRevision(record) === undefined) return undefined;
  if (!allowUninstall && record.suspendedByFile) return { kind: 'suspended' };
  if (record.adopted && (!allowUninstall || (installed?.adopted && !attempt))) return { kind: 'adopted' };
  if (cluster && [observed, installed, attempt, ...history].every((fact) => fact?.commit === undefined))
    return { kind: 'uncommitted' };
  if (lacksRequiredAccount(context, record)) return { kind: 'noServiceAccount' };
  if ((await loadDeleteHooks(context, record, applied)).length > 0) return { kind: 'deleteHooks' };
  const crd = cluster && (await findCrdInUse(cluster.objects.withOwnReads(), record));
  if (crd) return { kind: 'crdInUse', entry: crd };
  const workload = allowUninstall ? undefined : await findProtectedWorkload(context, record, applied);
  return workload && { kind: 'protectedWorkload', entry: workload };
}
