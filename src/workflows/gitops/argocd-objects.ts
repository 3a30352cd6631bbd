// Typed readers of Argo CD's custom resources. The schemas keep unknown keys, so that a caller can report them.
import * as z from 'zod';
import { getApiGroup, type KubeObject, type ObjectRef } from '../../api/object.ts';
import type { LiveObject, ResourceClient } from '../../kube/index.ts';
import { getNestedField, getNestedList } from '../../lib/json.ts';
import { jsonMap, stringMap, text } from './parse-object.ts';

export const ARGO_API_VERSION = 'argoproj.io/v1alpha1';
export const ARGO_TRACKING_ID = 'argocd.argoproj.io/tracking-id';
export const IN_CLUSTER = { name: 'in-cluster', server: 'https://kubernetes.default.svc' };

const OWNER_KINDS = ['Application', 'ApplicationSet'];
const flag = z.boolean().default(false);

export const helmOptions = z.looseObject({
  releaseName: text.optional(),
  namespace: z.string().optional(),
  valueFiles: z.array(z.string()).default([]),
  ignoreMissingValueFiles: flag,
  values: z.string().default(''),
  valuesObject: jsonMap.optional(),
  parameters: z.array(z.object({ name: z.string(), value: text.default(''), forceString: flag })).default([]),
  fileParameters: z.array(z.object({ name: z.string(), path: z.string() })).default([]),
  skipCrds: flag,
});

export const kustomizeOptions = z.looseObject({
  namePrefix: z.string().optional(),
  nameSuffix: z.string().optional(),
  namespace: z.string().optional(),
  images: z.array(z.string()).default([]),
  replicas: z.array(z.object({ name: z.string(), count: z.coerce.number() })).default([]),
  commonLabels: stringMap.default({}),
  labelWithoutSelector: flag,
  labelIncludeTemplates: flag,
  commonAnnotations: stringMap.default({}),
  commonAnnotationsEnvsubst: flag,
  patches: z.array(jsonMap).default([]),
  components: z.array(z.string()).default([]),
  ignoreMissingComponents: flag,
});

const applicationSource = z.looseObject({
  repoURL: z.string(),
  path: z.string().optional(),
  chart: z.string().optional(),
  targetRevision: text.default(''),
  ref: z.string().optional(),
  plugin: jsonMap.optional(),
  directory: z
    .looseObject({ recurse: flag, include: z.string().optional(), exclude: z.string().optional() })
    .optional(),
  helm: helmOptions.prefault({}),
  kustomize: kustomizeOptions.prefault({}),
});
export type ApplicationSource = z.output<typeof applicationSource>;

export const applicationSpec = z.looseObject({
  source: applicationSource.optional(),
  sources: z.array(applicationSource).default([]),
  destination: z.object({
    server: z.string().optional(),
    name: z.string().optional(),
    namespace: z.string().optional(),
  }),
  syncPolicy: z
    .looseObject({
      automated: z.looseObject({ enabled: z.boolean().default(true), prune: flag }).optional(),
      managedNamespaceMetadata: jsonMap.optional(),
    })
    .default({}),
});
export type ApplicationSpec = z.output<typeof applicationSpec>;

export const applicationSetSpec = z.looseObject({
  generators: z.array(jsonMap),
  template: jsonMap,
  goTemplate: flag,
  templatePatch: z.string().optional(),
});

const managedResource = z.object({
  group: z.string().default(''),
  version: z.string().default('v1'),
  kind: z.string(),
  namespace: z.string().default(''),
  name: z.string(),
});

/** Whether `object` is an Application or an ApplicationSet. */
export function isArgoOwner({ apiVersion, kind }: KubeObject): boolean {
  return getApiGroup(apiVersion) === getApiGroup(ARGO_API_VERSION) && OWNER_KINDS.includes(kind);
}

/** Whether `object` configures Argo CD. Rollouts and Workflows share its API group, and do not. */
export function isArgoObject(object: KubeObject): boolean {
  return isArgoOwner(object) || (object.apiVersion === ARGO_API_VERSION && object.kind === 'AppProject');
}

/** As in Argo CD, `sources` replaces `source`. */
export function listApplicationSources({ source, sources }: ApplicationSpec): ApplicationSource[] {
  return sources.length > 0 || source === undefined ? sources : [source];
}

export function isInClusterDestination({ destination: { server, name } }: ApplicationSpec): boolean {
  return server ? URL.parse(server)?.hostname.startsWith('kubernetes.default') === true : name === IN_CLUSTER.name;
}

/** The objects that an Application's status lists, with the hooks of its last sync. */
export function listManagedResources(application: KubeObject): (ObjectRef & { readonly apiVersion: string })[] {
  return [
    ...getNestedList(application, 'status', 'resources'),
    ...getNestedList(application, 'status', 'operationState', 'syncResult', 'resources'),
  ].flatMap((entry) => {
    const { data } = managedResource.safeParse(entry);
    return data ? { ...data, apiVersion: data.group ? `${data.group}/${data.version}` : data.version } : [];
  });
}

/** The chart version or commit of the source at `index` that was last synced. */
export function getSyncedRevision(application: KubeObject, index: number): string | undefined {
  // An Application has no history with `revisionHistoryLimit: 0`, or if its objects matched from the start.
  const comparison = getNestedField(application, 'status', 'sync');
  const current = getNestedField(comparison, 'status') === 'Synced' ? comparison : undefined;
  const last = getNestedList(application, 'status', 'history').at(-1) ?? current;
  return text.safeParse(getNestedList(last, 'revisions')[index] ?? getNestedField(last, 'revision')).data;
}

/** The Applications and ApplicationSets of all namespaces. A kind that is not installed has none. */
export async function listArgoObjects(objects: ResourceClient): Promise<LiveObject[]> {
  return (await Promise.all(OWNER_KINDS.map((kind) => objects.list(ARGO_API_VERSION, kind, '')))).flat();
}
