import type { Values } from './app.ts';
import type { Backup } from './backup.ts';
import type { CheckStatus } from './check.ts';
import type { RollbackStatus } from './rollback.ts';
import type { StorageMigration } from './storage-migration.ts';

/** Most urgent first. */
export const PHASES = ['Failed', 'Blocked', 'Degraded', 'Progressing', 'Waiting', 'Suspended', 'Synced'] as const;

export type Phase = (typeof PHASES)[number];

/** A step that became healthy. Times are RFC 3339. */
export interface CompletedStep {
  readonly from?: string;
  readonly version: string;
  readonly commit?: string;
  readonly started: string;
  readonly finished: string;
  /** Undefined for a rollback, and where the release that took the step did not record it. */
  readonly reversible?: boolean;
  /** The step ran an upgrade hook that is not reversible. */
  readonly ranHooks?: boolean;
  /** The entry is the return from the failed step to `from`. */
  readonly rollback?: boolean;
  readonly approvedBy?: string;
  readonly approvedAt?: string;
  /** Taken before the step's first write. Snapshots that `backup.keep` has deleted are omitted. */
  readonly backups?: readonly Backup[];
  readonly migrations?: readonly StorageMigration[];
}

/** A version step. `id` also covers its inputs. */
export interface PendingStep {
  readonly id: string;
  readonly from: string;
  readonly version: string;
}

/** Pending until it has `approvedBy`, the username that the API server reported to `rungs approve`. */
export interface Approval extends PendingStep, Pick<CompletedStep, 'approvedBy' | 'approvedAt'> {}

/** The gate that holds an app. */
export interface WaitStatus {
  /** Such as `approval`, `freeze`, `window`, `promotion` or `halt`. */
  readonly gate: string;
  /** The leading cluster that holds it. */
  readonly cluster?: string;
  /** The earliest time at which the gate opens, if that is known. */
  readonly until?: string;
  /** The command that opens the gate. */
  readonly command?: string;
}

/** What a follower still needs from a leading cluster: `version`, healthy for `soakMs`. */
export interface AwaitedLeader {
  readonly cluster: string;
  readonly version: string;
  readonly soakMs: number;
}

/** By app, the soaks that other clusters await from this one. */
export type AwaitedSoaks = ReadonlyMap<string, readonly AwaitedLeader[]>;

/** The progress of an uninstall. `done` means that only kept objects are left. */
export interface RemovalStatus {
  readonly state: 'held' | 'started' | 'done';
  /** Once it is done: the versions that were installed and attempted last, which wrote the kept data. */
  readonly installed?: string;
  readonly attempted?: string;
}

/** The newest release in the package's source, if it is newer than the installed version. */
export interface NewestRelease {
  readonly version: string;
  /** The number of releases after the installed version, up to and including `version`. */
  readonly behind: number;
}

/** An app's public status: its file on the status branch, and its row in `rungs status`. Never contains a secret. */
export interface AppStatus {
  readonly app: string;
  readonly phase: Phase;
  readonly package?: string;
  readonly namespace?: string;
  /** The last version that became healthy. Undefined once the app is removed. */
  readonly installed?: string;
  readonly attempted?: string;
  /** Whether the step to `attempted` can be undone without consent. */
  readonly reversible?: boolean;
  readonly irreversibleReasons?: readonly string[];
  /** Set from the start of a rollback until the app's inputs change, or `rungs retry`. */
  readonly rollback?: RollbackStatus;
  /** When the unresolved failure first occurred. Retries do not change it. */
  readonly failedAt?: string;
  /** When `rungs run` retries the failure. It is not on the status branch, where each retry would cause a commit. */
  readonly retryAt?: string;
  readonly removal?: RemovalStatus;
  /** `command` is `rungs suspend`, and takes precedence over `suspend` in the app file. */
  readonly suspendedBy?: 'command' | 'file';
  /** It is not in the record, so that an upstream release causes no write to the cluster. */
  readonly newest?: NewestRelease;
  readonly target?: string;
  readonly remaining: readonly string[];
  /** The commit at which this app's inputs last changed. */
  readonly commit?: string;
  readonly message: string;
  /** Since when the installed version has been continuously healthy. Undefined while a step is attempted. */
  readonly healthySince?: string;
  /** When this cluster last confirmed to its followers that the app had been healthy since `healthySince`. */
  readonly soakConfirmedAt?: string;
  readonly wait?: WaitStatus;
  /** Of the next step, or the one in progress. */
  readonly approval?: Approval;
  readonly awaits?: readonly AwaitedLeader[];
  /** The content ID of the installed version's package. */
  readonly content?: string;
  /** Pinned parameters that are not secret. */
  readonly pinned?: Values;
  /** The other installed parameter values that are not secret. */
  readonly parameters?: Values;
  /** Objects that are not healthy, each with its reason. */
  readonly unhealthy?: readonly string[];
  /** Objects with no evidence that the installed version has taken effect in them, each with its reason. */
  readonly unverified?: readonly string[];
  /** The checks that hold the next step, that run during a soak, or that failed the step. */
  readonly checks?: readonly CheckStatus[];
  /** Objects that left the app and were kept, each with its reason. */
  readonly kept?: readonly string[];
  /** The backups of the installed version that were taken for the attempted one. */
  readonly backups?: readonly Backup[];
  /** Oldest first. */
  readonly steps: readonly CompletedStep[];
}

/** Whether an app in this phase lets a command exit 0. */
export function isSettled(phase: Phase): boolean {
  return phase === 'Synced' || phase === 'Waiting' || phase === 'Suspended';
}

/** The versions in the app's record. An upgrade starts from them, also when the file of a removed app is restored. */
export function getRecordedVersions(status: AppStatus | undefined): Pick<AppStatus, 'installed' | 'attempted'> {
  const { installed, attempted } = (status?.removal?.state === 'done' ? status.removal : status) ?? {};
  return { installed, attempted };
}
