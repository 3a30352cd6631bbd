// An API server converts an object to any served version, so only traces of its writers show which one they use.
import { getApiGroup } from '../../api/object.ts';
import type { RemovedApiUsage } from '../../api/scan.ts';
import type { LiveObject } from '../../kube/index.ts';
import { getNestedField } from '../../lib/json.ts';
import type { RemovedApi } from '../../upgrade/index.ts';
import type { ClusterAccess } from './access.ts';
import type { ApiReference } from './types.ts';

const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';
/** These are upgraded with Kubernetes itself. */
const CONTROL_PLANE_MANAGER = /^(kube-(apiserver|controller-manager|scheduler)|kubelet|api-priority-and-fairness-.*)$/;

function readLastAppliedVersion({ kind, metadata }: LiveObject): string | undefined {
  try {
    const applied: unknown = JSON.parse(metadata.annotations?.[LAST_APPLIED] ?? 'null');
    return getNestedField(applied, 'kind') === kind ? String(getNestedField(applied, 'apiVersion')) : undefined;
  } catch {
    return undefined;
  }
}

/** `current` is the cluster's minor. A field manager at a version that is already removed has not written since. */
export async function listLiveReferences(
  access: ClusterAccess,
  removedApis: readonly RemovedApi[],
  current: number,
): Promise<ApiReference[]> {
  const byKind = Map.groupBy(removedApis, ({ apiVersion, kind, replacement = apiVersion }) =>
    [getApiGroup(replacement), kind].join('/'),
  );
  const lists = byKind.entries().map(async ([groupKind, apis]) => {
    const [group = '', kind = ''] = groupKind.split('/');
    const listReferences = (object: LiveObject): ApiReference[] => {
      const { name, namespace = '', managedFields = [] } = object.metadata;
      const lastApplied = readLastAppliedVersion(object);
      return apis.flatMap(({ apiVersion, removedIn }) => {
        const managers = managedFields
          .filter((entry) => removedIn > current && entry.apiVersion === apiVersion)
          .flatMap(({ manager = '' }) => (CONTROL_PLANE_MANAGER.test(manager) ? [] : `field manager ${manager}`));
        return [...(lastApplied === apiVersion ? ['last-applied-configuration'] : []), ...managers].map((foundIn) => ({
          apiVersion,
          kind,
          namespace,
          name,
          foundIn,
        }));
      });
    };
    return (await access.list(group, kind, listReferences, { metadataOnly: true })).flat();
  });
  return (await Promise.all(lists)).flat();
}

export function summarizeApiUsage(
  removedApis: readonly RemovedApi[],
  references: readonly ApiReference[],
): RemovedApiUsage[] {
  const byApi = Map.groupBy(references, ({ apiVersion, kind }) => `${apiVersion}/${kind}`);
  return removedApis.flatMap((api) => {
    const users = Map.groupBy(
      byApi.get(`${api.apiVersion}/${api.kind}`) ?? [],
      (one) => `${one.namespace}/${one.name}`,
    );
    const objects = [...users]
      .sort(([left], [right]) => left.localeCompare(right, 'en'))
      .map(([, list]) => {
        const [{ namespace, name }] = list as [ApiReference];
        return { namespace: namespace || undefined, name, foundIn: [...new Set(list.map(({ foundIn }) => foundIn))] };
      });
    return objects.length > 0 ? { ...api, removedIn: `1.${api.removedIn}`, objects } : [];
  });
}
