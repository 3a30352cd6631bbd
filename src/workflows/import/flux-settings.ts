import { positiveDuration } from '../../api/files/fields.ts';
import type { HelmReleaseSpec, KustomizationSpec } from '../gitops/flux-objects.ts';
import { createUnsupportedError, DETACH_ANNOTATION } from './owner.ts';
import type { Owner } from './types.ts';

/** Translates the keys that a HelmRelease and a Kustomization share. `namespace` is the app's. */
export function applyCommonSettings(owner: Owner, spec: HelmReleaseSpec | KustomizationSpec, namespace: string): void {
  const { metadata } = owner.object;
  const { kubeConfig, suspend, timeout, serviceAccountName, dependsOn } = spec;
  if (kubeConfig)
    throw createUnsupportedError('It deploys to another cluster by spec.kubeConfig.', 'Run Rungs in that cluster.');
  owner.settings.suspend = (metadata.annotations?.[DETACH_ANNOTATION] ?? String(suspend)) === 'true';
  if (positiveDuration.safeParse(timeout).success) owner.settings.timeout = timeout;
  if (dependsOn.some(({ readyExpr }) => readyExpr)) owner.notes.push('Not translated: spec.dependsOn[].readyExpr.');
  if (serviceAccountName === undefined) return;
  // Dropping the account would give the app the permissions of Rungs itself.
  if (namespace === metadata.namespace) owner.settings.serviceAccount = serviceAccountName;
  else
    owner.problems.push(
      `It applies as ${metadata.namespace}/${serviceAccountName}, which is not in ${namespace}. Bind the app with --tenants.`,
    );
}
