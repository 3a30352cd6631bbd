import type { ParameterState, Values } from '../api/app.ts';
import type { BackupObject } from '../api/backup.ts';
import type { CheckStatus } from '../api/check.ts';
import type { Hook } from '../api/hook.ts';
import type { ObjectRef } from '../api/object.ts';
import { formatObjectKey, getApiGroup } from '../api/object.ts';
import type { IrreversibleReason, RollbackStatus } from '../api/rollback.ts';
import type { AppStatus, CompletedStep, PendingStep, Phase } from '../api/status.ts';
import type { StorageMigration } from '../api/storage-migration.ts';
import type { ObjectReference } from '../kube/index.ts';
import { getNestedField } from '../lib/json.ts';
/** The location of an app's file. A working tree outside git has no branch. */
export interface Origin {
  readonly repository: string;
  readonly branch?: string;
  readonly path: string;
}

export type EntryRole =
  /** Part of the app. */
  | 'applied'
  /** Part of the app, and not applied again while its content is unchanged, such as a Job that has succeeded. */
  | 'finished'
  /** Created by a hook. `note` is the id of the hook's revision. */
  | 'hook'
  /** Left running by a replaced workload. `note` is the key of that workload. */
  | 'orphan'
  /** No longer desired, and not deleted yet. `note` is the reason. */
  | 'stale'
  /** No longer desired, and protected by the deletion policy. `note` is the reason. */
  | 'kept';

/** One object in an app's inventory. */
export interface InventoryEntry {
  readonly apiVersion: string;
  readonly kind: string;
  readonly namespace: string;
  readonly name: string;
  readonly role: EntryRole;
  /** A Secret whose data cannot be rendered from git: a chart generated it, or a `secretRef` reads it. */
  readonly generated?: boolean;
  /** The object existed before it joined the inventory, so the deletion policy protects it. */
  readonly adopted?: boolean;
  /** Undefined until the API server has confirmed that the object exists. */
  readonly uid?: string;
  /** The digest of the desired content. */
  readonly digest?: string;
  /** The hash of the fields that Rungs managed after applying that content. Undefined until the apply is confirmed. */
  readonly fields?: string;
  readonly note?: string;
  /** The API server rejected the delete of this stale object. `note` is the error. */
  readonly deleteFailed?: boolean;
  /** The field managers of this adopted object could not be migrated yet, because a webhook is unavailable. */
  readonly takeoverPending?: boolean;
}

/** One version with one set of inputs. */
export interface Revision {
  /** Random, and constant across the retries of one step. */
  readonly id: string;
  readonly version: string;
  /** The digest of `settings`, the target version and the target's content. */
  readonly inputs: string;
  /** The digest of the app file, with its secrets resolved, and of package.yaml. */
  readonly settings?: string;
  /** The digest of a remote source, and the id of the release that it served. */
  readonly release?: { readonly source: string; readonly id: string };
  /** The id of each downloaded chart dependency, by `DependencyRelease.key`. */
  readonly dependencies?: Readonly<Record<string, string>>;
  /** The digest of the package files that the version is rendered from. */
  readonly content?: string;
  /** The digest of the rendered hooks. */
  readonly hooks?: string;
  readonly commit?: string;
  /** Rendered as an upgrade, not as a first install. */
  readonly upgrade: boolean;
  /** A chart's `.Release.Revision`. Undefined counts as 1. */
  readonly releaseRevision?: number;
  /** Set under `rulesOn: appVersion`, for when the source no longer lists `version`. */
  readonly appVersion?: string;
  /** See `RenderResult.missingApis`. */
  readonly missingApis?: readonly string[];
  /** Without secret values, which are in the revision's Secret. */
  readonly parameters: ParameterState;
  /** A chart's short values that are not secret, which promotion compares. */
  readonly chartValues?: Values;
  /** The app's Secret holds values or delete hooks under this revision's id. */
  readonly hasSecrets?: boolean;
  readonly requires?: Readonly<Record<string, string>>;
}

/** The data of a revision that is needed later and must not appear in its record. */
export interface RevisionSecrets {
  readonly values: Values;
  /** Stored because they run after the app's file, and perhaps its package, is deleted. */
  readonly deleteHooks: readonly Hook[];
}

export interface InstalledRevision extends Revision {
  /** Undefined while the app is unhealthy. A soak is measured from this time. */
  readonly healthySince?: string;
  /** Found running, and not applied by Rungs yet. */
  readonly adopted?: boolean;
}

/** The progress of the hooks of a step or an uninstall, by run token. */
export interface HookProgress {
  /** The runs that have succeeded or were skipped. */
  readonly completedHooks: readonly string[];
  /** The run that is in progress, or that failed. */
  readonly currentHook?: string;
}

/** The part of a revision's inputs that can change whether its step succeeds. */
export interface StepInputs {
  /** As `Revision.inputs`, without the app file's keys that only permit or schedule a step, and with references unresolved. */
  readonly files: string;
  /** One keyed digest for each value that a `secretRef` or `configMapRef` read. */
  readonly references?: readonly string[];
}

export interface Attempt extends Revision, HookProgress {
  readonly started: string;
  /** Undefined where the release that began the step did not record it. */
  readonly stepInputs?: StepInputs;
  /** The newer version whose unfinished step this attempt reverts. That version may still be running. */
  readonly revertingFrom?: string;
  /** Empty for a reversible step. Undefined where the release that began the step did not record it. */
  readonly irreversible?: readonly IrreversibleReason[];
}

export interface Rollback extends RollbackStatus {
  /** The failed attempt's. No step is taken for these inputs again, until `rungs retry`. */
  readonly inputs: string;
  /** Nor for other inputs that have these in common with them. See `planner/rollback/hold.ts`. */
  readonly stepInputs?: StepInputs;
}

/** How far the rewrite of one CRD's objects has come. */
export interface MigrationCheckpoint {
  /** The CRD's UID and generation. The checkpoint is void once either changes. */
  readonly crdSpec: string;
  readonly continueToken: string;
  readonly objectCount: number;
}

/** The backups and storage migrations of a step. They precede its attempt, and join the history when it completes. */
export interface Preparation extends Pick<Revision, 'id' | 'version' | 'inputs'> {
  readonly started: string;
  /** The progress of the `backup` hooks. Undefined once the attempt has begun. */
  readonly hooks?: HookProgress;
  readonly backups?: readonly BackupObject[];
  readonly migrations?: readonly StorageMigration[];
  readonly checkpoint?: MigrationCheckpoint;
}

export interface Removal extends HookProgress {
  /** `held` awaits confirmation, `started` lasts from the first delete, and `done` lists only kept objects. */
  readonly state: 'held' | 'started' | 'done';
  /** Why confirmation is required. A later commit does not clear it. */
  readonly reason?: string;
}

export interface HistoryEntry extends Omit<CompletedStep, 'backups'> {
  readonly id: string;
  readonly backups?: readonly BackupObject[];
  /** Undefined where the release that wrote the entry did not record it. */
  readonly ranHooks?: boolean;
}

/** A custom resource's state at a write that its controller has not been seen to act on. */
export interface StatusBaseline {
  /** `metadata.generation` before the write. */
  readonly generation: number;
  /** The digest of its status at the write. */
  readonly status: string;
}

/** The outcome of the last reconcile. It is derived, and no decision depends on it. */
export interface Report extends Pick<AppStatus, 'wait' | 'awaits' | 'failedAt' | 'retryAt'> {
  readonly phase: Phase;
  readonly message: string;
  readonly target?: string;
  readonly remaining?: readonly string[];
  readonly unhealthy?: readonly string[];
  readonly unverified?: readonly string[];
  /** The step that `rungs approve` would approve. */
  readonly pendingApproval?: PendingStep;
  readonly checks?: readonly CheckStatus[];
  /** The apps that may go first although they depend on this one. It is stored for other shards to read. */
  readonly blockedBy?: readonly string[];
}

/** Requests from `rungs suspend`, `retry`, `rollback` and `remove`. As annotations, they never conflict with a step. */
export interface RequestAnnotations {
  readonly suspend?: string;
  readonly retry?: string;
  readonly skipHook?: string;
  /** See `approval.ts`. */
  readonly approve?: string;
  readonly remove?: string;
  readonly rollback?: string;
}

/** An app's record in the cluster. `codec.ts` defines the stored format, and `transitions.ts` every change. */
export interface Installation {
  readonly name: string;
  readonly source: Origin;
  readonly file: string;
  readonly package?: string;
  readonly namespace?: string;
  readonly serviceAccount?: string;
  readonly releaseName?: string;
  /** The app's latest inputs, and the commit that introduced them. */
  readonly observed?: { readonly inputs: string; readonly commit?: string };
  readonly installed?: InstalledRevision;
  readonly attempt?: Attempt;
  readonly preparation?: Preparation;
  readonly rollback?: Rollback;
  /** The app ran before Rungs managed it. */
  readonly adopted: boolean;
  /** The intermediate versions of the upgrade in progress, which stay required if the package changes. */
  readonly announced?: readonly string[];
  /** See `AppStatus`. Void once `installed.healthySince` is cleared or later. */
  readonly soakConfirmedAt?: string;
  /** By object key. */
  readonly statusBaselines?: Readonly<Record<string, StatusBaseline>>;
  /** The installed version on the status branch, when that was found to be newer than this record. */
  readonly versionMismatch?: string;
  /** What the status branch showed, when this record was found to be missing. */
  readonly lostVersions?: Pick<AppStatus, 'installed' | 'attempted' | 'unverified'>;
  /** The `adopt.version` that has been consumed, so that a leftover line resolves no later mismatch. */
  readonly usedAdopt?: string;
  /** The last valid app file had `suspend: true`. */
  readonly suspendedByFile?: true;
  /** The last valid app file had `allowUninstall: true`. */
  readonly allowUninstall?: true;
  /** The app's file was added while another app's was deleted, so it may be that app renamed. */
  readonly successor?: true;
  /** Identifies the key that this record's keyed digests were computed with. */
  readonly digestKeyId?: string;
  /** Set once the app's file is deleted. */
  readonly removal?: Removal;
  readonly inventory: readonly InventoryEntry[];
  readonly history: readonly HistoryEntry[];
  /** The published form of each object name that contains a secret. See `redactions.ts`. */
  readonly redactions?: Readonly<Record<string, string>>;
  readonly report: Report;
  readonly requests: RequestAnnotations;
  /** Undefined until the record is first written. */
  readonly stored?: StorageInfo;
}

export interface StorageInfo {
  readonly metadata: {
    readonly uid: string;
    readonly resourceVersion: string;
    readonly generation: number;
    readonly annotations?: Readonly<Record<string, string>>;
  };
  readonly format: number;
  /** Why the record cannot be decoded. It then appears empty, and must not be written. */
  readonly decodeError?: string;
  readonly readySince?: string;
  readonly ready: boolean;
}

export function getEntryRef({ apiVersion, kind, namespace, name }: InventoryEntry): ObjectRef {
  return { group: getApiGroup(apiVersion), kind, namespace, name };
}

export function getEntryKey(entry: InventoryEntry): string {
  return formatObjectKey(getEntryRef(entry));
}

export function isDesired({ role }: InventoryEntry): boolean {
  return role === 'applied' || role === 'finished';
}

/** The revision that the cluster last received, healthy or not. */
export function getLatestRevision(record: Installation | undefined): Revision | undefined {
  return record?.attempt ?? record?.installed;
}

/** Whether an unfinished step may have changed the installed version's objects or data for another version. */
export function isChangingVersion({ installed, attempt }: Installation): boolean {
  return attempt !== undefined && (attempt.revertingFrom ?? attempt.version) !== installed?.version;
}

export function hasUninstallStarted(record: Installation | undefined): boolean {
  return record?.removal !== undefined && record.removal.state !== 'held';
}

export function isDeployed(record: Installation | undefined): boolean {
  return getLatestRevision(record) !== undefined && !hasUninstallStarted(record);
}

/** The `involvedObject` of the Kubernetes Events about `record`. */
export function getInstallationReference({ name, stored }: Installation): ObjectReference {
  const namespace = String(getNestedField(stored?.metadata, 'namespace'));
  return { apiVersion: 'rungs.dev/v1', kind: 'Installation', namespace, name, uid: stored?.metadata.uid };
}
