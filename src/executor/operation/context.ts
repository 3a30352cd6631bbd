import type { CheckStatus } from '../../api/check.ts';
import type { Listener } from '../../api/event.ts';
import type { ClusterContext, InstallationWriter } from '../../installation/index.ts';
import type { ResourceClient } from '../../kube/index.ts';
import type { Coordinator, PlanContext, SourceSnapshot } from '../../planner/index.ts';
/** What the executor remembers about an app between reconciles. Losing it costs time, never correctness. */
export interface ExecutorCache {
  unhealthySince?: number;
  fullCheckAt?: number;
  /** The progress of an attempt's soak. `key` identifies the attempt and its inputs. */
  soak?: { readonly key: string; readonly healthySince?: number; readonly checkedAt: number };
  /** By key, the resource version at which an object last matched its entry. */
  verified?: {
    readonly expiresAt: number;
    readonly objects: Map<string, { readonly digest?: string; readonly version: number }>;
  };
}

/** What the executor needs to write one app during one reconcile. */
export interface ExecutionContext {
  readonly name: string;
  readonly planContext: PlanContext;
  readonly cluster: ClusterContext;
  /** Writes as the app's service account, if it names one. */
  readonly objects: ResourceClient;
  readonly snapshot: SourceSnapshot;
  readonly writer: InstallationWriter;
  readonly coordinator: Pick<Coordinator, 'ownership' | 'waitForPlans'>;
  /** The keys of the hooks that some app in this process is running. */
  readonly lockedHookKeys: Set<string>;
  readonly cache: ExecutorCache;
  /** Aborts when newer inputs supersede the reconcile, or the process stops. The record allows stopping at any point. */
  readonly signal: AbortSignal;
  /** Another reconcile follows by itself, as under `rungs run`. */
  readonly continuous: boolean;
  readonly fullCheckMs?: number;
  readonly emit: Listener;
  /**
   * Registers the app's secrets with the redactor. Call it before publishing any text from the cluster. If they cannot
   * be read, it resolves to a message to publish instead of that text. For a text that only names the app's own objects,
   * `quotesCluster: false` skips reading the cluster's Secrets.
   */
  loadSecrets(options?: { readonly quotesCluster?: boolean }): Promise<string | undefined>;
}

/** A step, repair or uninstall that has begun cannot continue. */
export class StepError extends Error {
  readonly unhealthy: readonly string[];
  /** The keys of the objects whose recovery makes a retry worthwhile. */
  readonly objectKeys: readonly string[];

  constructor(message: string, unhealthy: readonly string[] = [], objectKeys: readonly string[] = []) {
    super(message);
    this.unhealthy = unhealthy;
    this.objectKeys = objectKeys;
  }
}

/** An `after` check does not pass. */
export class CheckError extends StepError {
  readonly checks: readonly CheckStatus[];

  constructor(message: string, checks: readonly CheckStatus[]) {
    super(message);
    this.checks = checks;
  }
}
