// The result of `rungs scan`. It is printed as JSON, so no field may hold a Helm value or a controller's message.
import type { ReleaseNote } from './plan.ts';
import type { Problem, ProblemCode } from './problem.ts';

/** `none`: no tool tracks it. `unknown`: the objects that would name the tool could not be read. */
export type Manager = 'rungs' | 'flux' | 'argocd' | 'helm' | 'none' | 'unknown';

export type ScanProblem = Pick<Problem, 'message' | 'fix' | 'warning'> & {
  readonly code: ProblemCode | 'Check' | 'Avoided' | 'Unfinished' | 'Unreadable';
};

export interface ScannedApp {
  readonly name: string;
  readonly namespace: string;
  readonly manager: Manager;
  /** Null for software that the catalog does not know. */
  readonly catalog: string | null;
  readonly installed: string | null;
  readonly latest: string | null;
  readonly path: readonly string[];
  readonly problems: readonly ScanProblem[];
  /** The HelmRelease, Kustomization, Application or Installation that manages it, as `Kind/namespace/name`. */
  readonly managedBy?: string;
  /** The app whose chart or directory contains this one. */
  readonly partOf?: string;
  readonly chart?: string;
  readonly appVersion?: string;
  /** The version of an upgrade that failed or is in progress. */
  readonly attempted?: string;
  /** `appVersion` if it runs without a known chart, so that every version above is the software's own. */
  readonly versionsOf?: 'appVersion';
  readonly versionsFrom?: 'source' | 'catalog';
  readonly tested?: {
    /** The range of the installed version. */
    readonly kubernetes?: string;
    readonly inRange: boolean;
    /** The newest version of the path that is tested on the cluster's Kubernetes version. */
    readonly newestInRange?: string;
  };
  readonly notes?: readonly ReleaseNote[];
}

export interface AppName {
  readonly app: string;
  /** Only if several apps have the name. */
  readonly namespace?: string;
}

export type SequenceStep = (AppName & { readonly version: string }) | { readonly kubernetes: string };

/** Why an app cannot be in its tested range on `kubernetes`. */
export type ObstacleReason = 'noTestedRelease' | 'noOverlap' | 'noPath';

export interface Obstacle extends AppName {
  readonly kubernetes: string;
  readonly reason: ObstacleReason;
  readonly message: string;
}

export interface ApiUser {
  readonly namespace?: string;
  readonly name: string;
  /** Such as `Helm release monitoring/grafana`. */
  readonly foundIn: readonly string[];
}

export interface RemovedApiUsage {
  readonly apiVersion: string;
  readonly kind: string;
  readonly removedIn: string;
  readonly replacement?: string;
  readonly objects: readonly ApiUser[];
}

export interface UnreadableResource {
  /** As RBAC names it, such as `deployments.apps`. */
  readonly resource: string;
  /** The HTTP status of the request for all namespaces. */
  readonly status: number;
  /** Absent if it was read in no namespace, or if the namespaces cannot be listed. */
  readonly namespaces?: readonly string[];
  /** Set if the namespaces cannot be listed: it was read only in these. */
  readonly readNamespaces?: readonly string[];
}

export interface KubernetesUpgrade {
  readonly target: string;
  /** Empty if there is an obstacle. */
  readonly sequence: readonly SequenceStep[];
  readonly obstacles: readonly Obstacle[];
  /** With an obstacle: the newest minor that has a sequence, if any. */
  readonly reachable?: { readonly kubernetes: string; readonly sequence: readonly SequenceStep[] };
  /** The apps that are ignored or have no known tested range. The sequence says nothing about them. */
  readonly unchecked: readonly AppName[];
  readonly removedApis: readonly RemovedApiUsage[];
}

export interface ScanReport extends Partial<KubernetesUpgrade> {
  readonly kubernetes: string;
  /** Set if the scan was limited to these. */
  readonly namespaces?: readonly string[];
  readonly apps: readonly ScannedApp[];
  readonly unreadable: readonly UnreadableResource[];
}
