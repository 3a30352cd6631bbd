import { formatGroupKind, type KubeObject } from '../../api/object.ts';
import type { Problem } from '../../api/problem.ts';
import { getCrdGroupKind } from '../../kube/index.ts';
import { getNestedField } from '../../lib/json.ts';
import type { Step } from '../../planner/index.ts';

const API_VERSION_AND_KIND = /^([a-z\d.-]+\/)?[a-z][a-z\d-]* [A-Za-z][A-Za-z\d-]*$/;
const KUBERNETES_GROUP = /^(|apps|autoscaling|batch|extensions|policy|.+\.k8s\.io)$/;

/** Used only to check capitalization, so an unlisted kind passes. */
const BUILT_IN_KINDS = `APIService CertificateSigningRequest ClusterRole ClusterRoleBinding ClusterTrustBundle ConfigMap
  ControllerRevision CronJob CSIDriver CSINode CSIStorageCapacity CustomResourceDefinition DaemonSet Deployment
  DeviceClass Endpoints EndpointSlice Event FlowSchema HorizontalPodAutoscaler Ingress IngressClass IPAddress Job Lease
  LimitRange MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration Namespace
  NetworkPolicy Node PersistentVolume PersistentVolumeClaim Pod PodDisruptionBudget PodSecurityPolicy PodTemplate
  PriorityClass PriorityLevelConfiguration ReplicaSet ReplicationController ResourceClaim ResourceClaimTemplate
  ResourceQuota ResourceSlice Role RoleBinding RuntimeClass Secret Service ServiceAccount ServiceCIDR StatefulSet
  StorageClass ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration
  VolumeAttachment VolumeAttributesClass`.split(/\s+/);
const BUILT_IN = new Map(BUILT_IN_KINDS.map((kind) => [kind.toLowerCase(), kind]));

function getDefinedKind(crd: KubeObject): [string, string] {
  return [getCrdGroupKind(crd).toLowerCase(), String(getNestedField(crd, 'spec', 'names', 'kind'))];
}

/** Checks `apiVersion` and `kind` syntax and capitalization, without API discovery. */
export function checkKinds({ objects, hooks }: Step): Problem[] {
  const all = [...objects, ...hooks];
  const definitions = all.filter(({ ref }) => ref.kind === 'CustomResourceDefinition');
  const defined = new Map(definitions.map(({ object }) => getDefinedKind(object)));
  return all.flatMap(({ object: { apiVersion, kind }, ref, at }): Problem[] => {
    const builtIn = KUBERNETES_GROUP.test(ref.group) ? BUILT_IN.get(kind.toLowerCase()) : undefined;
    const expectedKind = defined.get(formatGroupKind(ref).toLowerCase()) ?? builtIn ?? kind;
    if (expectedKind === kind && API_VERSION_AND_KIND.test(`${apiVersion} ${kind}`)) return [];
    const message = `No cluster can serve the kind ${kind} in the apiVersion ${apiVersion}.`;
    const fix =
      expectedKind === kind
        ? 'Write them like `apiVersion: apps/v1` and `kind: Deployment`.'
        : `Kinds are case-sensitive: write \`kind: ${expectedKind}\`.`;
    return [{ code: 'InvalidManifest', at, message, fix }];
  });
}
