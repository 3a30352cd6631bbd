// The stored format of an Installation. Every property name on the `Stored*` side is part of a released format.

import { gunzipSync, gzipSync } from 'node:zlib';
import * as z from 'zod';
import type { ParameterState, Values } from '../api/app.ts';
import { getErrorMessage } from '../api/problem.ts';
import type { IrreversibleReason } from '../api/rollback.ts';
import { canonicalJson } from '../lib/json.ts';
import { MASK } from '../secrets/redactor.ts';
import { createInstallation } from './transitions.ts';
import type {
  Attempt,
  EntryRole,
  HookProgress,
  Installation,
  InventoryEntry,
  Preparation,
  Report,
  RequestAnnotations,
  Revision,
  RevisionSecrets,
  StorageInfo,
} from './types.ts';

/** Incremented when a release writes records that an earlier one would misread. */
export const RECORD_FORMAT = 1;

/** A longer inventory is compressed, which keeps the largest app well inside one etcd value. */
const MAX_UNCOMPRESSED_ENTRIES = 500;
const MAX_CONDITION_LENGTH = 200;

export const REQUEST_ANNOTATIONS: Readonly<Record<keyof RequestAnnotations, string>> = {
  suspend: 'rungs.dev/suspend',
  retry: 'rungs.dev/retry',
  skipHook: 'rungs.dev/skip-hook',
  approve: 'rungs.dev/approve',
  remove: 'rungs.dev/remove',
  rollback: 'rungs.dev/rollback',
};

const STORED_ROLES: Readonly<Record<EntryRole, string>> = {
  applied: 'applied',
  finished: 'finished',
  hook: 'hook',
  orphan: 'remnant',
  stale: 'leaving',
  kept: 'kept',
};
const ROLES = new Map(Object.entries(STORED_ROLES).map(([role, stored]) => [stored, role as EntryRole]));
const DELETE_FAILED_PREFIX = 'cannot be deleted: ';
const TAKEOVER_PENDING_NOTE = 'not taken over yet';

interface StoredRevision {
  readonly id: string;
  readonly version: string;
  readonly inputs: string;
  readonly settings?: string;
  readonly release?: { readonly source: string; readonly id: string };
  readonly dependencies?: Readonly<Record<string, string>>;
  readonly content?: string;
  readonly hooks?: string;
  readonly commit?: string;
  readonly upgrade: boolean;
  readonly releaseRevision?: number;
  readonly appVersion?: string;
  readonly missingApis?: readonly string[];
  readonly parameters: {
    values: Values;
    immutable: readonly string[];
    pinned: readonly string[];
    secret: readonly string[];
  };
  readonly chartValues?: Values;
  readonly vaulted?: boolean;
  readonly requires?: Readonly<Record<string, string>>;
}

interface StoredHookProgress {
  readonly hooksDone?: readonly string[];
  readonly hook?: string;
}

interface StoredPreparationResults {
  readonly backups?: readonly {
    version: string;
    kind: string;
    group?: string;
    namespace: string;
    name: string;
    pvc?: string;
    restore?: string;
  }[];
  readonly migrations?: readonly { crd: string; from: readonly string[]; to: string; objects?: number }[];
}

interface StoredPreparation extends StoredPreparationResults {
  readonly id: string;
  readonly version: string;
  readonly inputs: string;
  readonly started: string;
  readonly hooks?: StoredHookProgress;
  readonly checkpoint?: { readonly crdSpec: string; readonly continueToken: string; readonly objectCount: number };
}

interface StoredStep extends StoredPreparationResults {
  readonly id: string;
  readonly from?: string;
  readonly version: string;
  readonly commit?: string;
  readonly started: string;
  readonly finished: string;
  readonly ranHooks?: boolean;
  readonly reversible?: boolean;
  readonly rollback?: boolean;
  readonly approvedBy?: string;
  readonly approvedAt?: string;
}

interface StoredStepInputs {
  readonly files: string;
  readonly references?: readonly string[];
}

interface StoredRollback {
  readonly state: 'started' | 'done' | 'failed';
  readonly from: string;
  readonly to: string;
  readonly inputs: string;
  readonly stepInputs?: StoredStepInputs;
  readonly trigger: 'onFailure' | 'command' | 'force';
  readonly cause: string;
  readonly error?: string;
  readonly started: string;
  readonly finished?: string;
}

interface StoredSpec {
  readonly format?: number;
  readonly source?: { readonly repository: string; readonly branch?: string; readonly path: string };
  readonly file?: string;
  readonly package?: string;
  readonly namespace?: string;
  readonly serviceAccount?: string;
  readonly releaseName?: string;
  readonly seen?: { readonly inputs: string; readonly commit?: string };
  readonly installed?: StoredRevision & { readonly healthySince?: string; readonly adopted?: boolean };
  readonly attempt?: StoredRevision &
    StoredHookProgress & {
      readonly started: string;
      readonly undoing?: string;
      readonly stepInputs?: StoredStepInputs;
      readonly irreversible?: readonly IrreversibleReason[];
    };
  readonly adopted?: boolean;
  readonly rollback?: StoredRollback;
  readonly preparation?: StoredPreparation;
  readonly announced?: readonly string[];
  readonly soakConfirmedAt?: string;
  readonly statusBaselines?: Readonly<Record<string, { readonly generation: number; readonly status: string }>>;
  readonly disputed?: string;
  readonly lostVersions?: {
    readonly installed?: string;
    readonly attempted?: string;
    readonly unverified?: readonly string[];
  };
  readonly usedAdopt?: string;
  readonly suspendedByFile?: true;
  readonly allowUninstall?: true;
  readonly successor?: true;
  readonly digestKeyId?: string;
  readonly removal?: StoredHookProgress & { readonly state: 'held' | 'started' | 'done'; readonly reason?: string };
  readonly inventory?: readonly string[];
  readonly inventoryGzip?: string;
  readonly history?: readonly StoredStep[];
  readonly redactions?: Readonly<Record<string, string>>;
}

export interface InstallationObject {
  readonly metadata: StorageInfo['metadata'] & { readonly name: string; readonly managedFields?: unknown };
  readonly spec?: StoredSpec;
  readonly status?: Partial<Report> & {
    readonly conditions?: readonly { readonly status: string; readonly lastTransitionTime: string }[];
  };
}

const revisionSchema = z.object({
  id: z.string(),
  version: z.string(),
  parameters: z.object({ values: z.object({}), pinned: z.array(z.string()), secret: z.array(z.string()) }),
});

const preparationResultsSchema = z
  .object({ backups: z.array(z.object({})), migrations: z.array(z.object({ from: z.array(z.string()) })) })
  .partial();

/** The fields that are read outside the app's own reconcile, so that a badly edited record stops no other app. */
const specSchema = z
  .object({
    format: z.number(),
    source: z.object({ repository: z.string(), path: z.string() }),
    installed: revisionSchema,
    attempt: revisionSchema,
    preparation: preparationResultsSchema,
    announced: z.array(z.string()),
    inventory: z.array(z.string()),
    history: z.array(preparationResultsSchema),
    redactions: z.record(z.string(), z.string()),
  })
  .partial();

/** `ROLE[+FLAG...] APIVERSION KIND NAMESPACE NAME UID DIGEST FIELDS [NOTE]`, with `-` for an empty column. */
export function encodeEntry(entry: InventoryEntry): string {
  const { generated, adopted, apiVersion, kind, namespace, name, uid, digest, fields } = entry;
  const encodeColumn = (text = ''): string =>
    text.replace(/^-$|[%\s]/g, (match) => (match === '-' ? '%2D' : encodeURIComponent(match))) || '-';
  const role = `${STORED_ROLES[entry.role]}${generated ? '+generated' : ''}${adopted ? '+adopted' : ''}`;
  const columns = [role, apiVersion, kind, namespace, name, uid, digest, fields].map(encodeColumn);
  const note = entry.takeoverPending ? TAKEOVER_PENDING_NOTE : entry.note?.replace(/\s+/g, ' ');
  return [...columns, ...(note ? [`${entry.deleteFailed ? DELETE_FAILED_PREFIX : ''}${note}`] : [])].join(' ');
}

export function decodeEntry(line: string): InventoryEntry {
  const words = line.split(' ');
  const [roleAndFlags = '', apiVersion = '', kind = '', namespace = '', name = '', uid, digest, fields] = words
    .slice(0, 8)
    .map((word) => (word === '-' ? undefined : decodeURIComponent(word)));
  const [storedRole = '', ...flags] = roleAndFlags.split('+');
  const role = ROLES.get(storedRole);
  if (role === undefined) throw new Error(`unknown role "${storedRole}"`);
  const entry = { role, apiVersion, kind, namespace, name, uid, digest, fields };
  const flagged = flags.length > 0 ? { ...entry, ...Object.fromEntries(flags.map((flag) => [flag, true])) } : entry;
  const note = words.slice(8).join(' ');
  if (note === '') return flagged;
  if (note === TAKEOVER_PENDING_NOTE) return { ...flagged, takeoverPending: true };
  if (!note.startsWith(DELETE_FAILED_PREFIX)) return { ...flagged, note };
  return { ...flagged, deleteFailed: true, note: note.slice(DELETE_FAILED_PREFIX.length) };
}

/**
 * A masked parameter is stored as a secret one that has MASK in `values`. Every release that reads format 1 then takes
 * its value from the app's Secret.
 */
function encodeParameters({
  values,
  immutable,
  pinned,
  secret,
  masked = [],
}: ParameterState): StoredRevision['parameters'] {
  const markers = Object.fromEntries(masked.map((name) => [name, MASK]));
  return { values: { ...values, ...markers }, immutable, pinned, secret: [...secret, ...masked] };
}

function decodeParameters(stored: StoredRevision['parameters']): ParameterState {
  const masked = stored.secret.filter((name) => stored.values[name] === MASK);
  if (masked.length === 0) return stored;
  const values = Object.fromEntries(Object.entries(stored.values).filter(([name]) => !masked.includes(name)));
  return { ...stored, values, secret: stored.secret.filter((name) => !masked.includes(name)), masked };
}

function encodeRevision({ hasSecrets, ...revision }: Revision): StoredRevision {
  const { id, version, inputs, settings, release, content, hooks, commit, upgrade, chartValues, requires } = revision;
  const parameters = encodeParameters(revision.parameters);
  const digests = { inputs, settings, release, content, hooks };
  return {
    id,
    version,
    ...digests,
    commit,
    upgrade,
    parameters,
    chartValues,
    vaulted: hasSecrets,
    requires,
    releaseRevision: revision.releaseRevision,
    appVersion: revision.appVersion,
    missingApis: revision.missingApis,
    dependencies: revision.dependencies,
  };
}

function encodeHistoryEntry(entry: Installation['history'][number]): Installation['history'][number] {
  const { id, from, version, commit, started, finished } = entry;
  const { ranHooks, backups, migrations, reversible, rollback, approvedBy, approvedAt } = entry;
  const details = { ranHooks, backups, migrations, reversible, rollback, approvedBy, approvedAt };
  return { id, from, version, commit, started, finished, ...details };
}

function encodeHookProgress({ completedHooks, currentHook }: HookProgress): StoredHookProgress {
  return { hooksDone: completedHooks, hook: currentHook };
}

function encodePreparation({
  id,
  version,
  inputs,
  started,
  hooks,
  backups,
  migrations,
  checkpoint,
}: Preparation): StoredPreparation {
  return { id, version, inputs, started, hooks: hooks && encodeHookProgress(hooks), backups, migrations, checkpoint };
}

/** Renames the stored fields that differ from the in-memory ones. The compiler checks the rest against `StoredSpec`. */
function decodeRevision<T extends StoredRevision>({
  vaulted,
  ...rest
}: T): Omit<T, 'vaulted'> & Pick<Revision, 'hasSecrets'> {
  return { ...rest, parameters: decodeParameters(rest.parameters), hasSecrets: vaulted };
}

function decodeHookProgress<T extends StoredHookProgress>({
  hooksDone = [],
  hook,
  ...rest
}: T): Omit<T, keyof StoredHookProgress> & HookProgress {
  return { ...rest, completedHooks: hooksDone, currentHook: hook };
}

function decodeAttempt({ undoing, ...rest }: NonNullable<StoredSpec['attempt']>): Attempt {
  return { ...decodeHookProgress(decodeRevision(rest)), revertingFrom: undoing };
}

/** For a record without the `adopted` field. A history that does not start with a first install proves no creation. */
function inferAdopted({ installed, usedAdopt, history = [] }: StoredSpec): boolean {
  return installed?.adopted === true || usedAdopt !== undefined || history[0]?.from !== undefined;
}

function decodeSpec(spec: StoredSpec): Partial<Installation> {
  const { format: _, seen, disputed, installed, attempt, removal, inventory = [], inventoryGzip, ...rest } = spec;
  const lines = inventoryGzip ? gunzipSync(Buffer.from(inventoryGzip, 'base64')).toString().split('\n') : inventory;
  return {
    ...rest,
    observed: seen,
    versionMismatch: disputed,
    adopted: spec.adopted ?? inferAdopted(spec),
    installed: installed && decodeRevision(installed),
    attempt: attempt && decodeAttempt(attempt),
    preparation: spec.preparation && {
      ...spec.preparation,
      hooks: spec.preparation.hooks && decodeHookProgress(spec.preparation.hooks),
    },
    removal: removal && decodeHookProgress(removal),
    inventory: lines.map(decodeEntry),
  };
}

function tryDecodeSpec(spec: StoredSpec): Partial<Installation> & Pick<StorageInfo, 'decodeError'> {
  const [issue] = specSchema.safeParse(spec).error?.issues ?? [];
  if (issue) return { decodeError: `spec.${issue.path.join('.')}: ${issue.message}` };
  try {
    return decodeSpec(spec);
  } catch (error) {
    return { decodeError: `spec.inventory: ${getErrorMessage(error)}` };
  }
}

/** A report is stored under its own field names, beside derived fields that are not read back. */
function selectReportFields(report: Partial<Report>): Report {
  const { phase = 'Progressing', message = '', target, remaining, unhealthy, unverified, checks, blockedBy } = report;
  const { wait, pendingApproval, awaits, failedAt, retryAt } = report;
  const waitFields = { wait, pendingApproval, awaits, failedAt, retryAt };
  return { phase, message, target, remaining, unhealthy, unverified, checks, blockedBy, ...waitFields };
}

export function decodeInstallation({
  metadata: { managedFields: _, ...metadata },
  spec = {},
  status = {},
}: InstallationObject): Installation {
  const { format = RECORD_FORMAT } = spec;
  const [ready] = status.conditions ?? [];
  const requests = Object.entries(REQUEST_ANNOTATIONS).map(([name, key]) => [name, metadata.annotations?.[key]]);
  const { decodeError, ...content } = format > RECORD_FORMAT ? {} : tryDecodeSpec(spec);
  return {
    ...createInstallation(metadata.name, '', { repository: '', path: '' }),
    ...content,
    report: selectReportFields(status),
    requests: Object.fromEntries(requests),
    stored: { metadata, format, decodeError, ready: ready?.status === 'True', readySince: ready?.lastTransitionTime },
  };
}

function encodeSpec(record: Installation): StoredSpec {
  const { source, installed, attempt, removal, history } = record;
  const lines = record.inventory.map(encodeEntry);
  const compressed = lines.length > MAX_UNCOMPRESSED_ENTRIES;
  return {
    format: RECORD_FORMAT,
    source: { repository: source.repository, branch: source.branch, path: source.path },
    file: record.file,
    package: record.package,
    namespace: record.namespace,
    serviceAccount: record.serviceAccount,
    releaseName: record.releaseName,
    seen: record.observed,
    installed: installed && {
      ...encodeRevision(installed),
      healthySince: installed.healthySince,
      adopted: installed.adopted,
    },
    attempt: attempt && {
      ...encodeRevision(attempt),
      ...encodeHookProgress(attempt),
      started: attempt.started,
      undoing: attempt.revertingFrom,
      stepInputs: attempt.stepInputs,
      irreversible: attempt.irreversible,
    },
    preparation: record.preparation && encodePreparation(record.preparation),
    adopted: record.adopted,
    rollback: record.rollback,
    announced: record.announced,
    soakConfirmedAt: record.soakConfirmedAt,
    statusBaselines: record.statusBaselines,
    disputed: record.versionMismatch,
    lostVersions: record.lostVersions,
    usedAdopt: record.usedAdopt,
    suspendedByFile: record.suspendedByFile,
    allowUninstall: record.allowUninstall,
    successor: record.successor,
    digestKeyId: record.digestKeyId,
    removal: removal && { state: removal.state, reason: removal.reason, ...encodeHookProgress(removal) },
    inventory: compressed ? undefined : lines,
    inventoryGzip: compressed ? gzipSync(lines.join('\n')).toString('base64') : undefined,
    history: history.map(encodeHistoryEntry),
    redactions: record.redactions,
  };
}

/** One value of an app's Secret: gzipped JSON, in base64. */
export function encodeRevisionSecrets({ values, deleteHooks }: RevisionSecrets): string {
  const hooks = deleteHooks.map(({ object, at, events, weight, deletePolicies }) => ({
    object,
    at,
    events,
    weight,
    deletePolicies,
  }));
  return gzipSync(canonicalJson({ values, deleteHooks: hooks })).toString('base64');
}

/** A `JSON.parse` reviver that reads an int64 past 2^53 as a bigint, as the YAML parser does. */
export function reviveLargeInteger(_key: string, value: unknown, { source = '' }: { source?: string } = {}): unknown {
  if (Number.isSafeInteger(value) || !/^-?\d+$/.test(source)) return value;
  const integer = BigInt(source);
  return BigInt.asIntN(64, integer) === integer ? integer : value;
}

export function decodeRevisionSecrets(encoded: string): RevisionSecrets {
  return JSON.parse(gunzipSync(Buffer.from(encoded, 'base64')).toString(), reviveLargeInteger);
}

export function encodeInstallation(record: Installation): object {
  const { name, requests, stored } = record;
  const { phase, message } = record.report;
  const annotations = Object.entries(REQUEST_ANNOTATIONS).map(([field, key]) => [
    key,
    requests[field as keyof RequestAnnotations],
  ]);
  const ready = phase === 'Synced';
  const readySince = stored?.ready === ready ? stored.readySince : undefined;
  return {
    apiVersion: 'rungs.dev/v1',
    kind: 'Installation',
    metadata: {
      ...stored?.metadata,
      name,
      annotations: { ...stored?.metadata.annotations, ...Object.fromEntries(annotations) },
    },
    spec: encodeSpec(record),
    status: {
      ...selectReportFields(record.report),
      installed: record.removal?.state === 'done' ? undefined : record.installed?.version,
      attempted: record.attempt?.version,
      commit: record.observed?.commit,
      conditions: [
        {
          type: 'Ready',
          status: ready ? 'True' : 'False',
          reason: phase,
          message: message.split('\n')[0]?.slice(0, MAX_CONDITION_LENGTH),
          lastTransitionTime: readySince ?? new Date().toISOString().replace(/\.\d+/, ''),
        },
      ],
    },
  };
}
