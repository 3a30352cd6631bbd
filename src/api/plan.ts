import type { SnapshotSettings } from './backup.ts';
import type { ChangeSummary } from './change-summary.ts';
import type { PlannedCheck } from './check.ts';
import type { ObjectRef } from './object.ts';
import type { Problem } from './problem.ts';
import type { WaitStatus } from './status.ts';
import type { StorageMigration } from './storage-migration.ts';

export interface Change {
  /** `keep`: the object leaves the app's inventory and stays in the cluster. */
  readonly action: 'create' | 'update' | 'replace' | 'prune' | 'keep';
  readonly ref: ObjectRef;
  /** Unified hunks of the object as YAML, with secret values masked. */
  readonly diff?: string;
  readonly summary?: ChangeSummary;
  /** Why it is kept. */
  readonly reason?: string;
  /** The object exists, and the app has not applied it before. */
  readonly adopted?: true;
  /** A running Pod that references a pruned object, which stays until no Pod does. Only with a cluster. */
  readonly referencedBy?: string;
}

export interface StepPlan {
  readonly version: string;
  readonly changes: readonly Change[];
  readonly unchanged: number;
  /** Only a version step has any. */
  readonly checks?: readonly PlannedCheck[];
  /** Whether a rollback or `git revert` can undo the step if it fails. Undefined for an uninstall. */
  readonly reversible?: boolean;
  readonly irreversibleReasons?: readonly string[];
  /** In the order in which they run, each with its diff against the version before. */
  readonly hooks: readonly {
    readonly when: 'backup' | 'pre' | 'sync' | 'post';
    readonly ref: ObjectRef;
    readonly diff?: string;
    readonly summary?: ChangeSummary;
  }[];
  /** The PVCs that are snapshotted before the step's other writes. */
  readonly snapshots?: SnapshotSettings & { readonly pvcs: readonly ObjectRef[] };
  readonly migrations?: readonly StorageMigration[];
}

/** What the package says about a version on the path, or why the path leaves one out. */
export interface ReleaseNote {
  readonly kind: 'note' | 'avoid' | 'minAge';
  readonly version: string;
  readonly text?: string;
  readonly url?: string;
}

export interface Rehearsal {
  readonly passed: boolean;
  /** The version that was installed first, to simulate the running one. */
  readonly from?: string;
  /** The steps that the sandbox completed. */
  readonly walked: readonly string[];
}

/** The changes that reconciling one app would make. Never contains a secret. */
export interface AppPlan {
  readonly app: string;
  readonly action: 'none' | 'walk' | 'blocked' | 'suspended' | 'remove';
  readonly installed?: string;
  readonly attempted?: string;
  /** The installed version was found running, with no record. */
  readonly adopted?: boolean;
  readonly target?: string;
  readonly steps: readonly StepPlan[];
  /** What uninstalling does, at the installed version. */
  readonly removal?: StepPlan;
  /** What has to happen before a step or the removal starts, each as a sentence. */
  readonly waits: readonly string[];
  /** The first gate that is closed now. */
  readonly wait?: WaitStatus;
  /** The versions whose steps each need `rungs approve`. */
  readonly approvals?: readonly string[];
  /** The limitations of this plan, each as a sentence. */
  readonly notes: readonly string[];
  readonly releaseNotes?: readonly ReleaseNote[];
  readonly problems: readonly Problem[];
  readonly rehearsal?: Rehearsal;
}

/** What a change does to one cluster. */
export interface ClusterPlan {
  readonly cluster: string;
  /** Its directory of parameter files. */
  readonly path: string;
  /** Where the installed versions come from. */
  readonly basis: 'live' | 'status' | 'base' | 'none';
  /** When the cluster's status last changed, in RFC 3339. */
  readonly statusAt?: string;
  /** The plan's assumptions and skipped checks, each as a sentence. */
  readonly notes: readonly string[];
  readonly apps: readonly AppPlan[];
}

export function hasProblem({ action, problems }: AppPlan): boolean {
  return action === 'blocked' || problems.some(({ warning }) => !warning);
}
