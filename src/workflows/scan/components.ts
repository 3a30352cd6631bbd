// Workloads and CRDs: what runs, whichever tool's records can be read.
import { formatObjectKey, getObjectRef, type Labels } from '../../api/object.ts';
import type { Manager } from '../../api/scan.ts';
import { normalizeVersion } from '../../api/version.ts';
import {
  findForeignManager,
  getStorageVersion,
  isRungsApplyEntry,
  type LiveObject,
  listStoredVersions,
} from '../../kube/index.ts';
import { getNestedField, getNestedList, getNestedMap } from '../../lib/json.ts';
import { ARGO_TRACKING_ID } from '../gitops/argocd-objects.ts';
import { listFluxOwnerIds } from '../gitops/flux-objects.ts';
import { formatObjectId } from '../gitops/parse-object.ts';
import type { ClusterAccess } from './access.ts';

const WORKLOAD_KINDS = ['Deployment', 'StatefulSet', 'DaemonSet'];
/** One CRD can hold more than 1 MiB of schemas. */
const CRD_PAGE_SIZE = 50;
const MANAGERS_BY_TOOL: Readonly<Record<string, Manager>> = { Flux: 'flux', 'Argo CD': 'argocd' };

export interface Component {
  readonly key: string;
  readonly name: string;
  /** '' for a CRD. */
  readonly namespace: string;
  readonly labels: Labels;
  readonly annotations: Labels;
  /** The manager that its own metadata shows. */
  readonly manager: Manager;
  readonly ownerIds: readonly string[];
  readonly release?: { readonly name: string; readonly namespace: string };
  /** From the label `helm.sh/chart`, or `chart` in older charts. */
  readonly chart?: { readonly name: string; readonly version: string };
  /** An operator created it. */
  readonly hasController: boolean;
  /** Of a workload's first container. The others are sidecars, which do not identify it. */
  readonly image?: string;
  /** The versions that a CRD's objects may still be stored in, other than its storage version. */
  readonly oldStoredVersions: readonly string[];
}

/** Flux's labels name an owner's namespace, and Argo CD's tracking values do not. */
function listOwnerIds(object: LiveObject): string[] {
  const { labels = {}, annotations = {} } = object.metadata;
  const instance = annotations[ARGO_TRACKING_ID]?.split(':')[0] ?? labels['argocd.argoproj.io/instance'];
  return [...listFluxOwnerIds(object), ...(instance ? [formatObjectId('Application', '', instance)] : [])];
}

function detectManager(object: LiveObject, hasRelease: boolean): Manager {
  const { managedFields = [] } = object.metadata;
  if (managedFields.some(isRungsApplyEntry)) return 'rungs';
  const isFromHelm = hasRelease || managedFields.some(({ manager }) => manager === 'helm');
  return MANAGERS_BY_TOOL[findForeignManager(object)?.tool ?? ''] ?? (isFromHelm ? 'helm' : 'none');
}

function parseChartLabel(label = ''): Component['chart'] {
  const [, name, text = ''] = /^(.+?)-(v?\d+\.\d+\.\d.*)$/.exec(label) ?? [];
  const version = normalizeVersion(text.replace('_', '+'));
  return name && version ? { name, version } : undefined;
}

function describeComponent(object: LiveObject): Component {
  const { name, namespace = '', labels = {}, annotations = {}, ownerReferences = [] } = object.metadata;
  const { 'meta.helm.sh/release-name': releaseName, 'meta.helm.sh/release-namespace': releaseNamespace } = annotations;
  const template = getNestedMap(object, 'spec', 'template');
  const image = getNestedField(getNestedList(template, 'spec', 'containers')[0], 'image');
  return {
    key: formatObjectKey(getObjectRef(object)),
    name,
    namespace,
    labels: { ...(getNestedMap(template, 'metadata', 'labels') as Labels), ...labels },
    annotations,
    manager: detectManager(object, releaseName !== undefined),
    ownerIds: listOwnerIds(object),
    release: releaseName ? { name: releaseName, namespace: releaseNamespace ?? namespace } : undefined,
    chart: parseChartLabel(labels['helm.sh/chart'] ?? labels.chart),
    hasController: ownerReferences.some(({ controller }) => controller),
    image: typeof image === 'string' ? image : undefined,
    oldStoredVersions: listStoredVersions(object).filter((version) => version !== getStorageVersion(object)),
  };
}

export interface Components {
  readonly workloads: readonly Component[];
  readonly crds: readonly Component[];
  readonly hasAllWorkloads: boolean;
}

export async function listComponents(access: ClusterAccess): Promise<Components> {
  const [crds, ...workloads] = await Promise.all([
    access.list('apiextensions.k8s.io', 'CustomResourceDefinition', describeComponent, { pageSize: CRD_PAGE_SIZE }),
    ...WORKLOAD_KINDS.map((kind) => access.list('apps', kind, describeComponent)),
  ]);
  const hasAllWorkloads = WORKLOAD_KINDS.every((kind) => access.isComplete(`${kind.toLowerCase()}s.apps`));
  return { workloads: workloads.flat(), crds, hasAllWorkloads };
}
