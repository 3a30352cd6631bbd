import { isBuiltInApiVersion } from '../../api/built-in-kinds.ts';
import type { Capabilities } from '../../api/capabilities.ts';
import type { AppStatus } from '../../api/status.ts';
import type { Tree } from '../../api/tree.ts';
import { getMinor } from '../../api/version.ts';
import type { PrometheusClient } from '../../clients/prometheus.ts';
import type { ConfigReader } from '../../config/index.ts';
import type { ClusterReader, KeyedDigests, Origin, ReservedObjects } from '../../installation/index.ts';
import { ignoreStatusCodes, startReadProxy } from '../../kube/index.ts';
import type { ClusterView, Renderer } from '../../render/index.ts';
import { createOfflineClusterView } from '../../render/index.ts';
import type { Redactor } from '../../secrets/redactor.ts';
import type { Sources } from '../../source/index.ts';
import type { AccessSettings, AppAccount } from './app-access.ts';
import { getAppClient } from './app-access.ts';
/** The files of a commit or a working tree. */
export interface SourceSnapshot {
  readonly tree: Tree;
  readonly commit?: string;
  readonly origin: Origin;
}

/** The dependencies that last as long as the process. */
export interface Services extends AccessSettings {
  readonly reader: ConfigReader;
  readonly sources: Sources;
  readonly renderer: Renderer;
  readonly redactor: Redactor;
  readonly clusterName: string;
  readonly prometheus?: PrometheusClient;
  /** For planning without a cluster. */
  readonly reserved?: ReservedObjects;
  /** From `--kube-version`: replaces the cluster's version in renders and requirements. */
  readonly kubeVersion?: string;
  /** What a cluster recorded on the status branch, for planning without it. */
  readCapabilities?(cluster: string): Promise<Capabilities | undefined>;
  /** An app's status in another cluster, for promotion. */
  readClusterStatus?(cluster: string, app: string): Promise<AppStatus | undefined>;
  /** As `readClusterStatus`, but from the remote's current tip instead of the last poll's. */
  fetchClusterStatus?(cluster: string, app: string): Promise<AppStatus | undefined>;
  /** The clusters on the status branch. */
  listStatusClusters?(): Promise<string[]>;
  /** The files of an earlier commit, to render what was applied from it. */
  readCommitTree?(commit: string): Promise<Tree | undefined>;
}

/** What the planner works with. Without `cluster`, it plans from the files alone. */
export interface PlanContext extends Services {
  readonly digests: KeyedDigests;
  readonly cluster?: ClusterReader;
  /** In a preview: the APIs that the app's dependencies would have installed before its step. */
  readonly pendingApiVersions?: readonly string[];
}

/** `context` with the redactor of `app`, so that no other app's secret is masked in its messages. */
export function scopeToApp<Context extends Services>(context: Context, app: string): Context {
  return { ...context, redactor: context.redactor.getAppRedactor(app) };
}

/** `context` with a cluster whose `objects` is the app's client, so that no planner code can bypass it. */
export function restrictContext(context: PlanContext, account: AppAccount): PlanContext {
  const { cluster } = context;
  return { ...context, cluster: cluster && { ...cluster, objects: getAppClient(cluster, account) } };
}

/** `--kube-version`, else the cluster's version, live or recorded. */
export async function getKubernetesVersion(context: PlanContext): Promise<string | undefined> {
  const { kubeVersion, cluster, clusterName } = context;
  if (kubeVersion !== undefined) return kubeVersion;
  return cluster
    ? cluster.objects.discovery.getServerVersion()
    : (await context.readCapabilities?.(clusterName))?.version;
}

/** The recorded built-in APIs say nothing about another Kubernetes minor, so only the custom ones are then used. */
async function addRecordedCapabilities(context: PlanContext, view: ClusterView): Promise<ClusterView> {
  const recorded = await context.readCapabilities?.(context.clusterName);
  const version = await getKubernetesVersion(context);
  if (recorded === undefined || version === undefined) return { ...view, version };
  if (getMinor(version) === getMinor(recorded.version))
    return { ...view, version, apiVersions: async () => [...recorded.apiVersions] };
  const customApis = recorded.apiVersions.filter((api) => !isBuiltInApiVersion(api.replace(/\/[A-Z]\w*$/, '')));
  return { ...view, version, pendingApiVersions: [...(view.pendingApiVersions ?? []), ...customApis] };
}

export async function createClusterView(context: PlanContext, account: AppAccount): Promise<ClusterView> {
  const { cluster, clusterName, pendingApiVersions } = context;
  const offline = { ...createOfflineClusterView(clusterName), pendingApiVersions };
  if (cluster === undefined) return addRecordedCapabilities(context, offline);
  const objects = getAppClient(cluster, account).withImpersonatedReads();
  const { discovery } = objects;
  return {
    name: clusterName,
    pendingApiVersions,
    version: context.kubeVersion ?? (await discovery.getServerVersion()),
    apiVersions: () => discovery.listApiVersions(),
    isNamespaced: async (apiVersion, kind) =>
      (await ignoreStatusCodes(discovery.findWithVersionFallback(apiVersion, kind), 503))?.namespaced ??
      offline.isNamespaced(apiVersion, kind),
    read: (apiVersion, ref) => objects.read(apiVersion, ref),
    startProxy: (onSecret) => startReadProxy(objects.client, onSecret),
  };
}
