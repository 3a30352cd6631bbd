import type { Listener } from '../api/event.ts';
import type { Tenant } from '../api/tenant.ts';
import type { RepositoryOptions } from '../clients/git/index.ts';
import { PrometheusClient, type PrometheusOptions } from '../clients/prometheus.ts';
import { ConfigReader } from '../config/index.ts';
import { KeyedDigests, ReservedObjects } from '../installation/index.ts';
import type { PlanContext } from '../planner/index.ts';
import { Renderer } from '../render/index.ts';
import type { Redactor } from '../secrets/redactor.ts';
import type { SourcesOptions } from '../source/index.ts';
import { Sources } from '../source/index.ts';

export interface ServiceSettings extends Pick<PlanContext, 'kubeVersion' | 'readCapabilities'> {
  readonly clusterName: string;
  readonly systemNamespace: string;
  readonly redactor: Redactor;
  readonly env: NodeJS.ProcessEnv;
  readonly sources: Omit<SourcesOptions, 'redactor'>;
  readonly prometheus?: PrometheusOptions;
  readonly helm?: string;
  readonly kustomize?: string;
  readonly requireServiceAccount?: boolean;
  readonly tenants?: readonly Tenant[];
  /** Without a key, replace encrypted values with placeholders. Must be false for a command that applies. */
  readonly placeholders?: boolean;
  /** Keep helm's output on disk. Must be false for a command that applies or prints manifests. */
  readonly cachesRenders?: boolean;
}

export interface ClusterSettings {
  readonly kubeconfig?: string;
  readonly context?: string;
  readonly systemNamespace: string;
  readonly env: NodeJS.ProcessEnv;
  readonly onResponse?: (method: string, status: number) => void;
}

export interface Settings extends ServiceSettings, ClusterSettings {
  readonly takeOver?: boolean;
  /** How long to wait for the Lease. */
  readonly lockTimeoutMs: number;
  /** The interval at which each app's objects are read in full and compared. */
  readonly fullCheckMs?: number;
  readonly emit: Listener;
  /** Starts a graceful shutdown. */
  readonly signal: AbortSignal;
}

export interface GitSettings extends RepositoryOptions {
  readonly branch?: string;
  readonly path: string;
  readonly statusBranch: string;
}

/** Creates a context without a cluster. The caller must close its `sources`. */
export function createServices(settings: ServiceSettings): PlanContext {
  const { clusterName, redactor, env, helm, kustomize, requireServiceAccount, tenants } = settings;
  return {
    clusterName,
    redactor,
    requireServiceAccount,
    tenants,
    prometheus: settings.prometheus && new PrometheusClient(settings.prometheus),
    kubeVersion: settings.kubeVersion,
    readCapabilities: settings.readCapabilities,
    reserved: new ReservedObjects(settings.systemNamespace),
    reader: new ConfigReader({ env, tenants, encrypted: settings.placeholders ? 'placeholder' : undefined }),
    sources: new Sources({ ...settings.sources, redactor }),
    renderer: new Renderer({
      redactor,
      env,
      helm,
      kustomize,
      cacheDirectory: settings.cachesRenders ? settings.sources.cacheDirectory : undefined,
    }),
    digests: new KeyedDigests(),
  };
}
