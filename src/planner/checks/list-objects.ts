import type { ObjectQuery } from '../../api/check.ts';
import { LIMITS, MIB } from '../../api/limits.ts';
import { getApiGroup } from '../../api/object.ts';
import type { ClusterReader } from '../../installation/index.ts';
import { ApiError, buildResourcePath, type LiveObject, listAllPages } from '../../kube/index.ts';
import { type AppAccount, getAppClient } from '../context/app-access.ts';

/** The objects of a check cannot be listed. The message is a clause. */
export class ObjectQueryError extends Error {}

/** Each matching object as JSON text, read page by page as the app's account. */
export async function listCheckedObjects(
  cluster: ClusterReader,
  account: AppAccount,
  { kind: groupKind, namespace = '', labelSelector }: ObjectQuery,
  signal: AbortSignal | undefined,
): Promise<string[]> {
  const { client, discovery } = getAppClient(cluster, account).withImpersonatedReads();
  try {
    const resource = await discovery.findByGroupKind(groupKind);
    if (resource === undefined) throw new ObjectQueryError(`the cluster does not serve ${groupKind}`);
    const { apiVersion, kind } = resource;
    // The client would return an empty list, for which most expressions are true.
    if (cluster.reserved.includes({ group: getApiGroup(apiVersion), kind, namespace, name: '' }))
      throw new ObjectQueryError(`${groupKind}${namespace && ` in ${namespace}`} is reserved for Rungs`);
    let totalLength = 0;
    const serialize = (object: LiveObject): string => {
      const metadata = { ...object.metadata, managedFields: undefined };
      const text = JSON.stringify({ ...object, apiVersion, kind, metadata });
      totalLength += text.length;
      if (totalLength <= LIMITS.checkObjectBytes) return text;
      throw new ObjectQueryError(
        `its objects exceed the limit of ${LIMITS.checkObjectBytes / MIB} MiB (checkObjectBytes); set namespace or labelSelector`,
      );
    };
    const options = { path: buildResourcePath(resource, { namespace }), query: { labelSelector }, signal };
    return (await listAllPages(client, options, serialize)).items;
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    // Other errors, such as a conversion webhook's, can quote an object.
    const cause = error.status === 400 || error.status === 403 ? error.message : `status ${error.status}`;
    throw new ObjectQueryError(`${groupKind} cannot be listed: ${cause}`);
  }
}
