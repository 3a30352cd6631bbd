export { isBuiltIn } from '../api/built-in-kinds.ts';
export { ApiError, captureApiError, hasStatus, ignoreStatusCodes } from './api-error.ts';
export { type ApiClient, type ApiRequest, createApiClient } from './client.ts';
export {
  getStorageVersion,
  hasConversionWebhook,
  isStorageVersionActive,
  listDefinedVersions,
  listResourcesStorageFirst,
  listStoredVersions,
  mergeStorageVersion,
} from './crd-versions.ts';
export {
  buildResourcePath,
  CRD,
  Discovery,
  getCrdGroupKind,
  getGroupKind,
  listCrdResources,
} from './discovery.ts';
export { type EventSpec, EventWriter, type ObjectReference } from './events.ts';
export {
  evaluateHealth,
  evaluatePendingPvc,
  findPackageRule,
  getObservedGeneration,
  getPendingStorageClass,
  type Health,
  hasHealthRule,
  hasReportedStatus,
  isHealthChecked,
  isStatelessKind,
  isStatusStale,
  progressing,
  STALE,
} from './health/index.ts';
export { evaluateHealthByRule, evaluateObjectHealth } from './health/isolated.ts';
export { omitCrdSchemas } from './informer.ts';
export { InformerCache, parseGroupKind } from './informer-cache.ts';
export {
  findShardCountMismatches,
  LeaseClient,
  type ObservedLease,
  type Shard,
} from './leader-election/lease-client.ts';
export { LeaseHeldError, LeaseLock, LeaseLostError } from './leader-election/lease-lock.ts';
export { listAllPages, listAndWatch } from './list-watch.ts';
export type { LiveObject } from './live-object.ts';
export {
  formatLabelSelector,
  getPodFailureReason,
  hasCompletedContainer,
  hasRunningContainer,
  listStuckPods,
  listWorkloadPods,
} from './pods.ts';
export { startReadProxy } from './read-proxy.ts';
export { parseRequestTarget, type RequestTarget } from './request-target.ts';
export type { Resource } from './resource.ts';
export { APPLY_PATCH, APPLY_QUERY, MERGE_PATCH, ResourceClient } from './resource-client.ts';
export { extractAppliedObject } from './ssa/applied-object.ts';
export { hasForeignReplicasManager, isSoleReplicasManager, omitPlaceholderFields } from './ssa/conflicts.ts';
export { extractInstallerFields, findForeignManager, migrateFieldManagers } from './ssa/field-manager-migration.ts';
export { extractAppliedFields, hashManagedFields, isRungsApplyEntry, MANAGED_LABEL } from './ssa/managed-fields.ts';
export { listCustomResourcePage, rewriteObject, setStoredVersions } from './storage-rewrite.ts';
