import type { KubeObject } from '../../api/object.ts';
import { CRD, getGroupKind, isHealthChecked } from '../../kube/index.ts';
import { getNestedField, setNestedField } from '../../lib/json.ts';
/** Below the client's own request limit, so that one large app leaves capacity for the others. */
export const OBJECT_CONCURRENCY = 16;

export const JOB_TTL_PATH = ['spec', 'ttlSecondsAfterFinished'];

export const APPLY_STAGES = ['definitions', 'configuration', 'workloads', 'admission'] as const;
export type ApplyStage = (typeof APPLY_STAGES)[number];

export type TypeMeta = Pick<KubeObject, 'apiVersion' | 'kind'>;

export function getApplyStage(object: TypeMeta): ApplyStage {
  const kind = getGroupKind(object);
  if (kind === 'Namespace' || kind === CRD) return 'definitions';
  if (/\.(admissionregistration|apiregistration)\.k8s\.io$/.test(kind)) return 'admission';
  // The token controller deletes a token whose account does not exist yet.
  if (getNestedField(object, 'type') === 'kubernetes.io/service-account-token') return 'workloads';
  if (kind.startsWith('PersistentVolume')) return 'configuration';
  return isHealthChecked(kind) || kind === 'CronJob.batch' ? 'workloads' : 'configuration';
}

export function isJob(object: TypeMeta): boolean {
  return getGroupKind(object) === 'Job.batch';
}

export function isJobOrPod(object: TypeMeta): boolean {
  return isJob(object) || getGroupKind(object) === 'Pod';
}

/** A Job gets its TTL only after its success is recorded. Otherwise it could be deleted unobserved, and run again. */
export function omitJobTtl(object: KubeObject): KubeObject {
  return isJob(object) ? setNestedField(object, JOB_TTL_PATH, undefined) : object;
}
