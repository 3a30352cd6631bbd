export type { ChangeSet } from './change-set.ts';
export { isFailedJob } from './change-set.ts';
export { buildCheckStatus, evaluateCheck, evaluateChecks, formatFailedChecks } from './checks/evaluate.ts';
export { selectChecks } from './checks/select.ts';
export type { AppAction } from './classify-apps.ts';
export { classifyApps, isSameAction } from './classify-apps.ts';
export { getAppClient, lacksRequiredAccount, selectAccount } from './context/app-access.ts';
export type { PlanContext, Services, SourceSnapshot } from './context/plan-context.ts';
export { createClusterView, scopeToApp } from './context/plan-context.ts';
export type { Decision, Findings, PlanRequest } from './decision.ts';
export type { PreviousObjects } from './deletion/data-loss.ts';
export { deletesPvcsByScaling, indexAppliedObjects, indexStepObjects } from './deletion/data-loss.ts';
export { listStatefulSetPvcs } from './deletion/dependents.ts';
export type { DeletionScope } from './deletion/policy.ts';
export { DeletionPolicy, getPruneConsent, hasPruneConsent } from './deletion/policy.ts';
export { findKeepAnnotation, formatProtection, hasPvcTemplates } from './deletion/protection.ts';
export {
  APPLY_STAGES,
  getApplyStage,
  isJob,
  isJobOrPod,
  JOB_TTL_PATH,
  OBJECT_CONCURRENCY,
  omitJobTtl,
} from './desired/apply-stages.ts';
export type {
  Coordinator,
  DependencyBlock,
  DependencyReader,
  ObjectOwner,
  OwnershipReader,
  PublishedPlan,
} from './desired/coordinator.ts';
export type { HookRun } from './desired/hook-runs.ts';
export {
  buildHookRuns,
  evaluateRunHealth,
  getHookEvents,
  getRunState,
  getRunToken,
  selectHooks,
} from './desired/hook-runs.ts';
export { hasNewApis } from './desired/new-apis.ts';
export { getDeclaredStep } from './desired/parameters.ts';
export { loadReleaseMetadata } from './desired/release-metadata.ts';
export { renderRevision } from './desired/render-applied.ts';
export { buildRevision, buildRevisionSecrets, isRevision } from './desired/revision.ts';
export type { ResolvedSecrets } from './desired/secret-refs.ts';
export { listReferencePaths, resolveSecrets, SECRET_PLACEHOLDER } from './desired/secret-refs.ts';
export type { DesiredObject, Step } from './desired/step.ts';
export { buildInventoryEntry, renderStep } from './desired/step.ts';
export type { LoadedVersion, ResolvedApp, ResolvedTarget } from './desired/target.ts';
export { isRemote, loadVersion, resolveApp, resolveAppTarget } from './desired/target.ts';
export { identifyVersionStep, listUnapprovedVersions } from './gates/approval.ts';
export type { WaitReason } from './gates/gate.ts';
export { forecastWaits, formatWaitReason } from './gates/gates.ts';
export { getHealthySince, isSoakConfirmed } from './gates/promotion.ts';
export { buildWaitReport, buildWaitStatus } from './gates/wait-status.ts';
export { registerRenderedSecrets, registerStoredSecrets } from './live/app-secrets.ts';
export { EarlierStatuses } from './live/earlier-statuses.ts';
export {
  formatNamespaceKey,
  getHomeNamespace,
  hasDrifted,
  listDriftCheckedEntries,
  loadKinds,
  namespaceExists,
} from './live/existing-objects.ts';
export type { UnhealthyObject } from './live/health-checker.ts';
export { explainUnhealthy, HealthChecker, summarizeLines } from './live/health-checker.ts';
export { findApparentChanges, findLiveChanges, findRemovedFields } from './live/live-changes.ts';
export {
  computeStatusDigest,
  findMissingEvidence,
  formatMissingEvidence,
  needsStatusBaseline,
} from './live/progress-evidence.ts';
export { findRunningVersion } from './ownership/adoption.ts';
export { findHelmRelease, listReleaseSecrets } from './ownership/detect-version.ts';
export { checkRecordWritable, isSameOrigin } from './ownership/identity.ts';
export { mayRenderObjects, mentionsObject } from './ownership/mentions.ts';
export { planApp, planNextStep } from './plan-app.ts';
export {
  buildSnapshot,
  isCustomResourceRun,
  isSnapshotOfVersion,
  listAppPvcs,
  listRenderedPvcs,
  needsBackup,
  renameHookRun,
  runsBackupHooks,
  SNAPSHOT_APP_LABEL,
  SNAPSHOT_TIME_ANNOTATION,
} from './preparation/backups.ts';
export type { PlannedMigration } from './preparation/storage-migrations.ts';
export {
  buildMigrationProblem,
  getMigrationClient,
  planStorageMigrations,
} from './preparation/storage-migrations.ts';
export { loadDeleteHooks } from './removal/app-guards.ts';
export type { HistoryCheck } from './removal/commit-guards.ts';
export { renderUpgradePath } from './render-path.ts';
export { identifyStepInputs } from './rollback/hold.ts';
export type { RollbackPlan } from './rollback/plan-rollback.ts';
export { assessReversibility, findRollbackRefusal, matchesHookEntry } from './rollback/reversibility.ts';
export { captureRollbackSnapshot, renderAppliedEntries } from './rollback/snapshot.ts';
export { interceptsPods, isDeniedBy, isRetryableError } from './validation/admission.ts';
export { checkBlankManifests, checkBlankPackageFile } from './validation/blank-files.ts';
export type { DryRunResult } from './validation/dry-run.ts';
export { dryRunObjects } from './validation/dry-run.ts';
