// Every change to an Installation. Each transition is pure: it takes a record and returns the next one.

import type { App } from '../api/app.ts';
import type { IrreversibleReason } from '../api/rollback.ts';
import { type AppStatus, getRecordedVersions } from '../api/status.ts';
import { isNewer, isTag } from '../api/version.ts';
import { isJsonEqual } from '../lib/json.ts';
import { findApprover, getApproval } from './approval.ts';
import type {
  Attempt,
  HistoryEntry,
  HookProgress,
  Installation,
  InventoryEntry,
  Origin,
  Report,
  Revision,
  StatusBaseline,
  StepInputs,
} from './types.ts';
import { getLatestRevision, isChangingVersion } from './types.ts';

const MAX_HISTORY_LENGTH = 20;

export function createInstallation(name: string, file: string, source: Origin): Installation {
  const report: Report = { phase: 'Progressing', message: '' };
  return { name, file, source, adopted: false, inventory: [], history: [], requests: {}, report };
}

/** A working tree outside git has no branch, so the recorded one stays. */
export function recordOrigin(record: Installation, origin: Origin): Installation {
  return { ...record, source: { ...origin, branch: origin.branch ?? record.source.branch } };
}

/** Copies the status branch's versions into a new record, since the next status commit overwrites them there. */
export function recordLostVersions(
  record: Installation,
  status: AppStatus | undefined,
  adoptVersion: string | undefined,
): Installation {
  const recorded = getRecordedVersions(status);
  const [installed, attempted] = [recorded.installed, recorded.attempted].map((version) =>
    version !== undefined && isTag(version) ? version : undefined,
  );
  if (record.stored || !(installed ?? attempted)) return record;
  // An `adopt` line that was already in the file says nothing about what runs now.
  return { ...record, lostVersions: { installed, attempted, unverified: status?.unverified }, usedAdopt: adoptVersion };
}

/** The app's file is valid. That cancels a removal that has not started. */
export function recordAppFile(record: Installation, app: App, successor: boolean): Installation {
  return {
    ...record,
    file: app.file,
    suspendedByFile: app.suspend || undefined,
    allowUninstall: app.allowUninstall || undefined,
    successor: successor || undefined,
    removal: record.removal?.state === 'held' ? undefined : record.removal,
  };
}

export function recordInvalidFile(record: Installation, file: string, successor: boolean): Installation {
  return { ...record, file: getLatestRevision(record) ? record.file : file, successor: successor || undefined };
}

export function recordIdentity(record: Installation, app: App): Installation {
  const { namespace, serviceAccount, releaseName } = app;
  return { ...record, package: app.package, namespace, serviceAccount, releaseName };
}

export function recordObservedInputs(record: Installation, inputs: string, commit: string | undefined): Installation {
  const { observed, installed } = record;
  if (observed?.inputs === inputs && (observed.commit !== undefined || commit === undefined)) return record;
  // A revision from `rungs apply` gets its commit once git has the same inputs.
  const committed = installed?.inputs === inputs ? { ...installed, commit: installed.commit ?? commit } : installed;
  return { ...record, observed: { inputs, commit }, installed: committed };
}

/** A newer version on the status branch than in the record means that one of them was restored from a backup. */
export function detectVersionMismatch(record: Installation, app: App, published: string | undefined): Installation {
  const usedAdopt = record.usedAdopt === app.adopt?.version ? record.usedAdopt : undefined;
  const recorded = [record.installed?.version ?? [], record.attempt?.version ?? []].flat();
  const isAhead =
    published !== undefined &&
    recorded.length > 0 &&
    recorded.every((version) => isNewer(published, version)) &&
    !record.history.some(({ version, from }) => version === published || from === published);
  const versionMismatch = record.versionMismatch ?? (isAhead ? published : undefined);
  return { ...record, usedAdopt, versionMismatch };
}

export interface AdoptionRecord {
  readonly revision: Revision;
  readonly inventory: readonly InventoryEntry[];
  /** The `adopt.version` of the app file. */
  readonly consent?: string;
}

export function adoptRevision(
  record: Installation,
  { revision, inventory, consent }: AdoptionRecord,
  now: string,
): Installation {
  const { id, version, commit } = revision;
  // Without this history entry, the same status would be detected as a mismatch again.
  const overridesStatus = record.versionMismatch !== undefined && record.versionMismatch !== version;
  const resolution = { id, from: record.versionMismatch, version, commit, started: now, finished: now };
  return {
    ...record,
    installed: { ...revision, inputs: '', settings: undefined, adopted: true, healthySince: now },
    attempt: undefined,
    adopted: true,
    versionMismatch: undefined,
    lostVersions: undefined,
    usedAdopt: consent,
    inventory,
    history: overridesStatus ? [...record.history, resolution] : record.history,
  };
}

/** The previous installer changed the version of an adopted app before Rungs applied anything. */
export function discardAdoption(record: Installation): Installation {
  return { ...record, installed: undefined, inventory: [] };
}

/** Takes over what the planner derived from this record with the transitions above. */
export function acceptFindings(record: Installation, planned: Installation): Installation {
  return { ...planned, report: record.report, requests: record.requests, stored: record.stored };
}

export function announcePath(record: Installation, versions: readonly string[]): Installation {
  return { ...record, announced: versions.length > 0 ? versions : undefined };
}

/** New inputs that render the installed objects change the revision without a step. */
export function updateInstalledRevision(
  record: Installation,
  revision: Revision,
  digestKeyId: string,
  now: string,
): Installation {
  const { installed } = record;
  // Another cluster may promote from this revision, so it has to soak again if its content or parameters changed.
  const isSame = revision.content === installed?.content && isJsonEqual(revision.parameters, installed?.parameters);
  const healthySince = isSame ? installed?.healthySince : installed?.healthySince && now;
  return { ...record, installed: { ...revision, healthySince }, removal: undefined, digestKeyId };
}

/** Changes how the installed or attempted revision `id` stores its values. */
export function replaceRevision(
  record: Installation,
  id: string,
  changes: Pick<Revision, 'parameters' | 'chartValues' | 'hasSecrets'>,
): Installation {
  const replace = <T extends Revision>(revision: T | undefined): T | undefined =>
    revision?.id === id ? { ...revision, ...changes } : revision;
  return { ...record, installed: replace(record.installed), attempt: replace(record.attempt) };
}

/** An attempt of the same revision id is resumed, with its start time and its hook progress. */
export function beginAttempt(record: Installation, revision: Revision, digestKeyId: string, now: string): Installation {
  const { attempt: previous, installed } = record;
  const resumed = previous?.id === revision.id ? previous : undefined;
  const highest = previous?.revertingFrom ?? previous?.version;
  const versions = [revision.version, installed?.version ?? revision.version];
  const attempt: Attempt = {
    ...revision,
    started: resumed?.started ?? now,
    completedHooks: resumed?.completedHooks ?? [],
    currentHook: resumed?.currentHook,
    revertingFrom: highest && versions.every((version) => isNewer(highest, version)) ? highest : undefined,
  };
  // An attempt that supersedes a version step inherits its backups, the last from before the data changed.
  const prepared = record.preparation?.id === revision.id || isChangingVersion(record) ? record.preparation : undefined;
  const preparation = prepared && { ...prepared, hooks: undefined };
  const supersedes = previous !== undefined && previous.inputs !== revision.inputs;
  const observed = supersedes ? { inputs: revision.inputs, commit: revision.commit } : record.observed;
  return {
    ...record,
    attempt,
    preparation,
    observed,
    report: previous?.inputs === revision.inputs ? record.report : clearFailure(record.report),
    // The planner releases a hold. One that is still there outlives a rotation of the installed version's secrets.
    rollback:
      record.rollback?.state === 'done' && revision.version === installed?.version ? record.rollback : undefined,
    removal: undefined,
    lostVersions: undefined,
    digestKeyId,
  };
}

export function recordReversibility(record: Installation, irreversible: readonly IrreversibleReason[]): Installation {
  return { ...record, attempt: record.attempt && { ...record.attempt, irreversible } };
}

export function recordStepInputs(record: Installation, stepInputs: StepInputs): Installation {
  return { ...record, attempt: record.attempt && { ...record.attempt, stepInputs } };
}

/** Whether the attempt has hooks that are not reversible. One that does not say may have. */
export function hasIrreversibleHooks({ irreversible }: Attempt): boolean {
  return irreversible?.some(({ kind }) => kind === 'hook' || kind === 'unrecorded') ?? true;
}

export function appendHistory(record: Installation, entry: HistoryEntry): Installation {
  return { ...record, history: [...record.history, entry].slice(-MAX_HISTORY_LENGTH) };
}

/** Ends the hold that follows a rollback. One that is in progress continues. */
export function releaseRollback(record: Installation): Installation {
  return record.rollback?.state === 'started' ? record : { ...record, rollback: undefined };
}

/** Withdraws a first install that created nothing but Namespaces, so that any version can follow it. */
export function withdrawAttempt(record: Installation): Installation {
  return { ...record, attempt: undefined };
}

/** `healthySince` is earlier than `now` if the step has soaked before it completes. */
export function completeStep(record: Installation, revision: Revision, now: string, healthySince = now): Installation {
  const { installed, attempt, observed, announced = [] } = record;
  const { id, version } = revision;
  // The commit that requested the upgrade, which may be older than the branch's tip when a window opens.
  // During the hold after a rollback, the observed commit is that of the failed step.
  const commit = record.rollback ? revision.commit : (observed?.commit ?? revision.commit);
  const ranHooks =
    installed !== undefined &&
    attempt !== undefined &&
    attempt.completedHooks.length > 0 &&
    hasIrreversibleHooks(attempt);
  const approver = findApprover(record, version);
  const entry = {
    id,
    from: installed?.version,
    version,
    commit,
    started: attempt?.started ?? now,
    finished: now,
    ranHooks,
    backups: record.preparation?.backups,
    migrations: record.preparation?.migrations,
    reversible: attempt?.irreversible && attempt.irreversible.length === 0,
    ...approver,
  };
  return {
    ...announcePath(
      appendHistory(record, entry),
      announced.filter((required) => isNewer(required, version)),
    ),
    installed: { ...revision, healthySince },
    attempt: undefined,
    preparation: undefined,
    report: clearFailure(record.report),
    requests: approver ? { ...record.requests, approve: undefined } : record.requests,
  };
}

/** Hook progress belongs to the uninstall once that has started, then to the backups, and otherwise to the attempt. */
export function getHookProgress({ attempt, preparation, removal }: Installation): HookProgress | undefined {
  return removal?.state === 'started' ? removal : (preparation?.hooks ?? attempt);
}

function updateHookProgress(
  record: Installation,
  update: (progress: HookProgress) => Partial<HookProgress>,
): Installation {
  const { attempt, preparation, removal } = record;
  if (removal?.state === 'started') return { ...record, removal: { ...removal, ...update(removal) } };
  if (preparation?.hooks)
    return {
      ...record,
      preparation: { ...preparation, hooks: { ...preparation.hooks, ...update(preparation.hooks) } },
    };
  return { ...record, attempt: attempt && { ...attempt, ...update(attempt) } };
}

export function beginHook(record: Installation, token: string): Installation {
  return updateHookProgress(record, () => ({ currentHook: token }));
}

export function completeHook(record: Installation, token: string): Installation {
  return updateHookProgress(record, ({ completedHooks, currentHook }) => ({
    completedHooks: [...new Set([...completedHooks, token])],
    currentHook: currentHook === token ? undefined : currentHook,
  }));
}

/** A skip request names its run, so it cannot skip a later hook. */
export function acknowledgeRetry(record: Installation): Installation {
  const { skipHook } = record.requests;
  const skips = skipHook !== undefined && getHookProgress(record)?.currentHook === skipHook;
  return {
    ...releaseRollback(skips ? completeHook(record, skipHook) : record),
    requests: { ...record.requests, retry: undefined, skipHook: undefined },
  };
}

/** Removes an approval of any step but `stepId`, so that it does not apply if its inputs return in a later commit. */
export function expireApproval(record: Installation, stepId: string | undefined): Installation {
  if (record.requests.approve === undefined || (stepId && getApproval(record)?.id === stepId)) return record;
  return { ...record, requests: { ...record.requests, approve: undefined } };
}

export function confirmSoak(record: Installation, now: string): Installation {
  return { ...record, soakConfirmedAt: now };
}

export function clearRemovalRequest(record: Installation): Installation {
  return { ...record, requests: { ...record.requests, remove: undefined } };
}

export function holdRemoval(record: Installation, reason: string | undefined): Installation {
  return { ...record, removal: { state: 'held', reason, completedHooks: [] } };
}

/** Clears the installed inputs, so that a restored app file is always rendered and applied. */
export function beginUninstall(record: Installation): Installation {
  const { installed, removal, requests } = record;
  return {
    ...record,
    removal: { completedHooks: [], ...removal, state: 'started' },
    installed: installed && { ...installed, inputs: '', settings: undefined },
    announced: undefined,
    preparation: undefined,
    rollback: undefined,
    statusBaselines: undefined,
    requests: { ...requests, remove: undefined, suspend: undefined },
  };
}

export function completeUninstall(record: Installation): Installation {
  return { ...record, removal: { state: 'done', completedHooks: [] } };
}

export function setInventory(record: Installation, inventory: readonly InventoryEntry[]): Installation {
  return { ...record, inventory };
}

/** An undefined `baseline` removes the object's entry. */
export function setStatusBaseline(
  record: Installation,
  key: string,
  baseline: StatusBaseline | undefined,
): Installation {
  const { [key]: _, ...others } = record.statusBaselines ?? {};
  const statusBaselines = baseline ? { ...others, [key]: baseline } : others;
  return { ...record, statusBaselines: Object.keys(statusBaselines).length > 0 ? statusBaselines : undefined };
}

export function recordHealth(record: Installation, isHealthy: boolean, now: string): Installation {
  const { installed } = record;
  const healthySince = isHealthy ? (installed?.healthySince ?? now) : undefined;
  return { ...record, installed: installed && { ...installed, healthySince } };
}

function clearFailure({ failedAt: _failedAt, retryAt: _retryAt, ...report }: Report): Report {
  return report;
}

/** A failure keeps its first time through retries and holds, until its step is healthy, superseded or withdrawn. */
export function setReport(record: Installation, report: Report, now: string): Installation {
  const { failedAt } = record.report;
  if (report.phase === 'Failed') return { ...record, report: { ...report, failedAt: failedAt ?? now } };
  const hasOpenAttempt =
    record.attempt !== undefined && record.removal?.state !== 'done' && report.wait?.gate !== 'soak';
  const isUnresolved = report.phase === 'Progressing' || hasOpenAttempt;
  return { ...record, report: { ...clearFailure(report), failedAt: isUnresolved ? failedAt : undefined } };
}
