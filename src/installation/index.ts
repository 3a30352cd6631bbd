export { encodeApproval, getApproval, getApprovalStatus } from './approval.ts';
export type { ClusterReader } from './cluster.ts';
export { bootstrapCluster, ClusterContext } from './cluster.ts';
export { decodeInstallation, RECORD_FORMAT } from './codec.ts';
export {
  computeDigest,
  computeHooksDigest,
  computeHookToken,
  computeInputsDigest,
  computeOriginDigest,
  KeyedDigests,
} from './digests.ts';
export { maskCredentials, omitCredentials } from './masked-parameters.ts';
export {
  beginPreparation,
  discardPreparation,
  forgetBackups,
  getPreparedRevisionId,
  recordBackup,
  recordMigration,
  setMigrationCheckpoint,
} from './preparation.ts';
export { formatEntryName, formatRecordedReason, getRedactedName, listEntryNames } from './redactions.ts';
export { ReservedObjects } from './reserved.ts';
export {
  beginRollback,
  clearRollbackRequest,
  completeRollback,
  failRollback,
  findReversibleLimit,
  formatRollbackRequest,
  listIrreversibleReasons,
  parseRollbackRequest,
} from './rollback.ts';
export type { RollbackSnapshot } from './rollback-snapshot.ts';
export { buildAppStatus } from './status.ts';
export { InstallationStore, NEW_CRD_PERIOD_MS, RecordConflictError, type RequestPatch } from './store.ts';
export {
  acceptFindings,
  acknowledgeRetry,
  adoptRevision,
  announcePath,
  beginAttempt,
  beginHook,
  beginUninstall,
  clearRemovalRequest,
  completeHook,
  completeStep,
  completeUninstall,
  confirmSoak,
  createInstallation,
  detectVersionMismatch,
  discardAdoption,
  expireApproval,
  getHookProgress,
  hasIrreversibleHooks,
  holdRemoval,
  recordAppFile,
  recordHealth,
  recordIdentity,
  recordInvalidFile,
  recordLostVersions,
  recordObservedInputs,
  recordOrigin,
  recordReversibility,
  recordStepInputs,
  releaseRollback,
  replaceRevision,
  setInventory,
  setStatusBaseline,
  updateInstalledRevision,
  withdrawAttempt,
} from './transitions.ts';
export type {
  Installation,
  InstalledRevision,
  InventoryEntry,
  Origin,
  Report,
  Revision,
  RevisionSecrets,
  Rollback,
  StatusBaseline,
  StepInputs,
} from './types.ts';
export {
  getEntryKey,
  getEntryRef,
  getInstallationReference,
  getLatestRevision,
  hasUninstallStarted,
  isChangingVersion,
  isDeployed,
  isDesired,
} from './types.ts';
export { InstallationWriter } from './writer.ts';
