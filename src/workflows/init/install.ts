import { formatKindName, getObjectRef, type KubeObject } from '../../api/object.ts';
import type { ClusterContext } from '../../installation/index.ts';
import { ignoreStatusCodes, type LiveObject, type ResourceClient } from '../../kube/index.ts';
import { isJsonEqual } from '../../lib/json.ts';
import { APPLY_STAGES, getApplyStage } from '../../planner/index.ts';
import { SSH_KEYS } from './credentials.ts';
import { type InstallRequest, type InstallSpec, resolveInstallSpec } from './install-spec.ts';
import { buildManifests, loadCrdManifests } from './manifests.ts';
import { checkRecords } from './record-formats.ts';
import { waitForCrdEstablished } from './rollout.ts';
import { checkSecret, planSecret, writeSecret } from './secret.ts';

export interface Change {
  readonly object: string;
  readonly action: 'created' | 'configured' | 'unchanged';
}

export interface InstallResult extends Pick<InstallSpec, 'namespace' | 'image' | 'replicas' | 'settings'> {
  readonly secret: { readonly name: string; readonly keys: readonly string[] };
  readonly changes: readonly Change[];
}

function stripServerFields({
  status: _,
  metadata: { resourceVersion, managedFields, ...metadata },
  ...rest
}: LiveObject): unknown {
  return { ...rest, metadata };
}

/** A server-side dry run both validates `object` and shows whether applying it would change anything. */
async function planAction(objects: ResourceClient, object: KubeObject): Promise<Change['action']> {
  const live = await objects.read(object.apiVersion, getObjectRef(object));
  const dryRunResult = await ignoreStatusCodes(objects.apply(object, { dryRun: true }), 404);
  if (live === undefined || dryRunResult === undefined) return 'created';
  return isJsonEqual(stripServerFields(live), stripServerFields(dryRunResult)) ? 'unchanged' : 'configured';
}

async function applyManifests(
  objects: ResourceClient,
  desired: readonly KubeObject[],
  signal: AbortSignal,
): Promise<Change[]> {
  const applyManifest = async (object: KubeObject): Promise<Change> => {
    const action = await planAction(objects, object);
    signal.throwIfAborted();
    if (action !== 'unchanged') await objects.apply(object);
    if (object.kind === 'CustomResourceDefinition') await waitForCrdEstablished(objects, object, signal);
    return { object: formatKindName(getObjectRef(object)), action };
  };
  const changes: Change[] = [];
  for (const stage of APPLY_STAGES) {
    changes.push(
      ...(await Promise.all(desired.filter((object) => getApplyStage(object) === stage).map(applyManifest))),
    );
  }
  return changes;
}

function isClusterDefinition(object: KubeObject): boolean {
  return getApplyStage(object) === 'definitions';
}

export async function installCrd(cluster: ClusterContext, signal: AbortSignal): Promise<Change[]> {
  await checkRecords(cluster);
  return applyManifests(cluster.objects, loadCrdManifests(), signal);
}

/** Installs or updates Rungs, also after an interrupted install. Unchanged objects are not written. */
export async function installRungs(
  cluster: ClusterContext,
  request: InstallRequest,
  signal: AbortSignal,
): Promise<InstallResult> {
  const { objects } = cluster;
  const { namespace } = request;
  const installSpec = resolveInstallSpec(
    request,
    await objects.read('apps/v1', { group: 'apps', kind: 'Deployment', namespace, name: 'rungs' }),
  );
  const secretRef = { group: '', kind: 'Secret', namespace, name: installSpec.secret };
  const stored = await objects.read('v1', secretRef);
  const plan = planSecret(request, installSpec, stored);
  checkSecret(request, installSpec, plan, stored);
  await checkRecords(cluster, installSpec.version);
  const draft = buildManifests(installSpec, plan.keys);
  await Promise.all(draft.map((object) => planAction(objects, object)));

  const changes = await applyManifests(objects, draft.filter(isClusterDefinition), signal);
  const secret = await writeSecret(objects, installSpec, plan, stored);
  const written = stored ? 'configured' : 'created';
  if (secret) changes.push({ object: formatKindName(secretRef), action: secret === stored ? 'unchanged' : written });
  const rest = buildManifests(installSpec, plan.keys, secret?.metadata.resourceVersion).filter(
    (object) => !isClusterDefinition(object),
  );
  changes.push(...(await applyManifests(objects, rest, signal)));
  const { image, replicas, settings } = installSpec;
  return { namespace, image, replicas, settings, secret: { name: installSpec.secret, keys: plan.keys }, changes };
}

/** Builds the objects of a first install offline. For the Secret, returns only its name and keys. */
export function previewInstall(request: InstallRequest): { objects: KubeObject[]; secret: InstallResult['secret'] } {
  const installSpec = resolveInstallSpec(request, undefined);
  const keys = [
    ...new Set([
      ...planSecret(request, installSpec, undefined).keys,
      ...(installSpec.remote.ssh ? SSH_KEYS : []),
      ...('github-app-id' in installSpec.settings ? ['github-app-key'] : []),
    ]),
  ];
  return { objects: buildManifests(installSpec, keys), secret: { name: installSpec.secret, keys } };
}
