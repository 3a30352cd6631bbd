import { isBuiltInKindNamespaced } from '../../api/built-in-kinds.ts';
import { formatGroupKind, getObjectRef, type KubeObject, type Manifest } from '../../api/object.ts';
import { getNestedField } from '../../lib/json.ts';
import type { ClusterView } from '../common/types.ts';

/** A view for commands that run without a cluster. It knows only the scopes of built-in kinds. */
export function createOfflineClusterView(name: string): ClusterView {
  return { name, isNamespaced: async (apiVersion, kind) => isBuiltInKindNamespaced(apiVersion, kind) };
}

/** Keys are `Kind.group`. */
export function indexCrdsByKind(manifests: readonly Manifest[]): Map<string, KubeObject> {
  const crds = manifests.map(({ object }) => object).filter(({ kind }) => kind === 'CustomResourceDefinition');
  return new Map(
    crds.map((crd) => [`${getNestedField(crd.spec, 'names', 'kind')}.${getNestedField(crd.spec, 'group')}`, crd]),
  );
}

/** Returns a predicate that reports whether an object in `manifests` is namespaced. */
export async function resolveScopes(
  manifests: readonly Manifest[],
  definitions: ReadonlyMap<string, KubeObject>,
  cluster: ClusterView,
): Promise<(object: KubeObject) => boolean> {
  const scopes = new Map<string, boolean | undefined>();
  for (const [kind, { spec }] of definitions) scopes.set(kind, getNestedField(spec, 'scope') !== 'Cluster');
  for (const { object } of manifests) {
    const { apiVersion, kind } = object;
    const key = formatGroupKind(getObjectRef(object));
    if (scopes.has(key)) continue;
    scopes.set(key, (await cluster.isNamespaced(apiVersion, kind)) ?? isBuiltInKindNamespaced(apiVersion, kind));
  }
  // Without a CRD, fall back to convention: a `Cluster*` kind with no namespace is cluster-scoped.
  return (object) =>
    scopes.get(formatGroupKind(getObjectRef(object))) ??
    (Boolean(object.metadata.namespace) || !/^Cluster[A-Z]/.test(object.kind));
}
