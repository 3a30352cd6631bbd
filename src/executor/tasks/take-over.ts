import { formatKindName } from '../../api/object.ts';
import type { InventoryEntry } from '../../installation/index.ts';
import { getEntryRef } from '../../installation/index.ts';
import {
  captureApiError,
  hashManagedFields,
  hasStatus,
  ignoreStatusCodes,
  migrateFieldManagers,
  omitPlaceholderFields,
} from '../../kube/index.ts';
import { findLiveChanges, findRemovedFields, isJob, listReleaseSecrets } from '../../planner/index.ts';
import type { Operation } from '../operation/operation.ts';
import type { ApplyFunction } from './apply.ts';

/** The status codes for a webhook or an aggregated API that the API server cannot reach. */
const UNAVAILABLE_CODES = [500, 503, 504];

/**
 * The fields of an adopted app's objects belong to their previous installer, so each first apply migrates the field
 * managers. Where that is the only reason to write and a webhook is down, it is postponed and the upgrade continues.
 * An object that was adopted singly keeps its field managers, so the fields that git does not set stay.
 */
export function withTakeover(operation: Operation, apply: ApplyFunction): ApplyFunction {
  const {
    context: { objects, writer },
    inventory,
  } = operation;
  return async (desired) => {
    const { key, object, ref } = desired;
    const entry = inventory.get(key);
    if (
      ref.kind === 'Namespace' ||
      !entry?.uid ||
      entry.adopted ||
      objects.informers.get(key)?.managedFieldsHash !== undefined
    )
      return apply(desired);
    // An object that Rungs applied before may be of a kind that cannot be read until this step has fixed it.
    const live = await ignoreStatusCodes(
      objects.read(object.apiVersion, ref),
      ...(writer.record.installed?.adopted ? [] : UNAVAILABLE_CODES),
    );
    if (live?.metadata.uid !== entry.uid || hashManagedFields(live)) return apply(desired);
    try {
      await migrateFieldManagers(objects, live, omitPlaceholderFields(object));
      await apply(desired);
    } catch (error) {
      if (!hasStatus(error, ...UNAVAILABLE_CODES) || isJob(object)) throw error;
      const changes = [
        ...(await findLiveChanges(objects, object, live)),
        ...(await findRemovedFields(objects, object, live)),
      ];
      if (changes.length > 0) throw error;
      inventory.set({ ...entry, role: 'finished', takeoverPending: true });
      const reason = (await operation.context.loadSecrets()) ?? error.message;
      operation.emitWarning(
        `${formatKindName(ref)} needs no change, and is taken over once it can be written: ${reason}`,
      );
    }
  };
}

/** Retries the postponed takeovers whose dry run now passes. Drift correction then applies those objects. */
export async function retryTakeovers({ context: { objects }, inventory }: Operation): Promise<void> {
  const takeOver = async (entry: InventoryEntry): Promise<void> => {
    const live = await objects.read(entry.apiVersion, getEntryRef(entry));
    if (live && !(await objects.dryRunReplace(live))) return;
    if (live) await migrateFieldManagers(objects, live);
    inventory.set({ ...entry, role: 'applied', takeoverPending: undefined });
  };
  for (const entry of inventory.list().filter(({ takeoverPending }) => takeoverPending)) {
    await ignoreStatusCodes(takeOver(entry), ...UNAVAILABLE_CODES);
  }
}

/** Helm finds a release's Secrets by their `owner` label, so changing it keeps `helm uninstall` from deleting the app. */
export async function archiveHelmRelease(operation: Operation): Promise<void> {
  const { objects, writer } = operation.context;
  const { namespace, adopted, releaseName: name = writer.record.name } = writer.record;
  if (!adopted || namespace === undefined) return;
  const archive = async (): Promise<void> => {
    for (const secret of await listReleaseSecrets(objects, { name, namespace })) {
      await ignoreStatusCodes(objects.patch(secret, { metadata: { labels: { owner: 'rungs' } } }), 404);
    }
  };
  const error = await captureApiError(archive());
  if (error)
    operation.emitWarning(
      `The Helm release ${name} cannot be archived, so \`helm uninstall\` would still delete the app: ${error.message}`,
    );
}
