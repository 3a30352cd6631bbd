import { ARGO_DELETE_POLICIES, ARGO_EVENTS, ARGO_HOOK, ARGO_HOOK_DELETE_POLICY, getSyncWave } from '../../api/argo.ts';
import type { DeletePolicy, Hook, HookEvent } from '../../api/hook.ts';
import { formatKindName, getObjectRef, type Manifest } from '../../api/object.ts';
import { type Problem, ValidationError } from '../../api/problem.ts';
import { findClosestName } from '../../lib/suggest.ts';

const EVENTS: ReadonlyMap<string, readonly HookEvent[]> = new Map([
  ['pre-install', ['pre-install']],
  ['post-install', ['post-install']],
  ['pre-upgrade', ['pre-upgrade']],
  ['post-upgrade', ['post-upgrade']],
  ['pre-delete', ['pre-delete']],
  ['post-delete', ['post-delete']],
  ['backup', ['backup']],
  ['pre', ['pre-install', 'pre-upgrade']],
  ['post', ['post-install', 'post-upgrade']],
  // Rungs neither rolls back nor runs tests.
  ['pre-rollback', []],
  ['post-rollback', []],
  ['test', []],
  ['test-success', []],
  ['test-failure', []],
]);

/** Some releases still carry this Helm 2 hook on CRDs, which are applied as regular objects. */
const HELM_2_CRD_HOOK = 'crd-install';

const RUNGS_HOOK_NAMES = [...EVENTS.keys()];
const HELM_HOOK_NAMES = [...RUNGS_HOOK_NAMES, HELM_2_CRD_HOOK];

const DELETE_POLICIES: readonly DeletePolicy[] = ['before-hook-creation', 'hook-succeeded', 'hook-failed'];

/** The order in which Helm installs kinds. Any other kind comes after these. */
const KIND_ORDER = `PriorityClass Namespace NetworkPolicy ResourceQuota LimitRange PodSecurityPolicy PodDisruptionBudget
  ServiceAccount Secret SecretList ConfigMap StorageClass PersistentVolume PersistentVolumeClaim
  CustomResourceDefinition ClusterRole ClusterRoleList ClusterRoleBinding ClusterRoleBindingList Role RoleList
  RoleBinding RoleBindingList Service DaemonSet Pod ReplicationController ReplicaSet Deployment HorizontalPodAutoscaler
  StatefulSet Job CronJob IngressClass Ingress APIService MutatingWebhookConfiguration
  ValidatingWebhookConfiguration`.split(/\s+/);

/** Returns undefined for a regular object, and a hook with no events if it never runs. */
export function readHook(manifest: Manifest): Hook | undefined {
  const annotations = manifest.object.metadata.annotations ?? {};
  // A chart that supports both tools annotates one hook for each.
  if (ARGO_HOOK in annotations && !('rungs.dev/hook' in annotations || 'helm.sh/hook' in annotations))
    return readArgoHook(manifest);
  const events = readEvents(manifest);
  return events && { ...manifest, events, weight: readWeight(manifest), deletePolicies: readDeletePolicies(manifest) };
}

function readArgoHook(manifest: Manifest): Hook {
  const phases = parseListAnnotation(manifest, ARGO_HOOK, [...ARGO_EVENTS.keys()]) ?? [];
  const policies = parseListAnnotation(manifest, ARGO_HOOK_DELETE_POLICY, [...ARGO_DELETE_POLICIES.keys()]);
  return {
    ...manifest,
    events: [...new Set(phases.flatMap((phase) => ARGO_EVENTS.get(phase) ?? []))],
    weight: getSyncWave(manifest.object),
    deletePolicies: policies?.flatMap((name) => ARGO_DELETE_POLICIES.get(name) ?? []) ?? ['before-hook-creation'],
  };
}

/** The order of a revision's hooks digest. `selectHooks` refines it for Helm's hooks. */
export function compareHooks(left: Hook, right: Hook): number {
  const getKindRank = ({ object: { kind } }: Hook): number => KIND_ORDER.indexOf(kind) + 1 || KIND_ORDER.length + 1;
  const [leftName, rightName] = [formatKindName(getObjectRef(left.object)), formatKindName(getObjectRef(right.object))];
  const byName = Number(leftName > rightName) - Number(leftName < rightName);
  return left.weight - right.weight || getKindRank(left) - getKindRank(right) || byName;
}

function readEvents(manifest: Manifest): readonly HookEvent[] | undefined {
  const { kind, metadata } = manifest.object;
  const names =
    parseListAnnotation(manifest, 'rungs.dev/hook', RUNGS_HOOK_NAMES) ??
    parseListAnnotation(manifest, 'helm.sh/hook', HELM_HOOK_NAMES);
  if (names && !names.includes(HELM_2_CRD_HOOK)) return [...new Set(names.flatMap((name) => EVENTS.get(name) ?? []))];
  if (metadata.name) return undefined;
  if (kind === 'Job') return ['post-version'];
  throw createHookError(
    manifest,
    'has only generateName, so it cannot be tracked in the inventory',
    'Give it a name, or annotate it rungs.dev/hook.',
  );
}

function readWeight(manifest: Manifest): number {
  const annotations = manifest.object.metadata.annotations;
  const rungsWeight = annotations?.['rungs.dev/hook-weight'];
  const weight = String(rungsWeight ?? annotations?.['helm.sh/hook-weight'] ?? 0).trim();
  if (/^[+-]?\d+$/.test(weight)) return Number(weight);
  if (rungsWeight === undefined) return 0;
  throw createHookError(manifest, `has the hook weight "${rungsWeight}"`, 'Use a quoted integer, such as "-5".');
}

function readDeletePolicies(manifest: Manifest): readonly DeletePolicy[] {
  const names =
    parseListAnnotation(manifest, 'rungs.dev/hook-delete-policy', DELETE_POLICIES) ??
    parseListAnnotation(manifest, 'helm.sh/hook-delete-policy');
  const policies = DELETE_POLICIES.filter((policy) => names?.includes(policy));
  return policies.length > 0 ? policies : ['before-hook-creation'];
}

/** Parses a comma-separated annotation. If `allowed` is given, any other value is an error. */
function parseListAnnotation(
  manifest: Manifest,
  annotation: string,
  allowed?: readonly string[],
): string[] | undefined {
  const text = manifest.object.metadata.annotations?.[annotation];
  if (text === undefined) return undefined;
  const found = String(text)
    .split(',')
    .map((value) => value.trim().toLowerCase());
  const unknown = found.find((value) => allowed && !allowed.includes(value));
  if (!allowed || unknown === undefined) return found;
  const suggestion = unknown && findClosestName(unknown, allowed);
  const fix = suggestion ? `Did you mean "${suggestion}"?` : `Use one of: ${allowed.join(', ')}.`;
  throw createHookError(manifest, `has the unknown value "${unknown}" in ${annotation}`, fix);
}

function createHookError({ object, at }: Manifest, description: string, fix: Problem['fix']): ValidationError {
  return new ValidationError({
    code: 'InvalidManifest',
    at,
    message: `${formatKindName(getObjectRef(object))} ${description}.`,
    fix,
  });
}
