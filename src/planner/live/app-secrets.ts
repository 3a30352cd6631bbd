// Loads an app's secrets into its redactor. A process that has not rendered the app knows none of them.
import pMap from 'p-map';
import type { App } from '../../api/app.ts';
import type { KubeObject, ObjectRef } from '../../api/object.ts';
import { formatObjectKey, isSecret } from '../../api/object.ts';
import type { Tree } from '../../api/tree.ts';
import type { Installation } from '../../installation/index.ts';
import { getEntryKey, getEntryRef, isDesired } from '../../installation/index.ts';
import type { ResourceClient } from '../../kube/index.ts';
import { CRD, getGroupKind, isBuiltIn, listAllPages } from '../../kube/index.ts';
import { getNestedField, isList, isMap, type Json } from '../../lib/json.ts';
import { registerSecrets } from '../../render/index.ts';
import { listCredentials } from '../../secrets/credential-names.ts';
import type { PlanContext } from '../context/plan-context.ts';
import { OBJECT_CONCURRENCY } from '../desired/apply-stages.ts';
import { renderAppliedRevision } from '../desired/render-applied.ts';

/** Matches Pod fields such as `secretKeyRef` and `imagePullSecrets`, and the like in custom resources. */
const REFERENCE_FIELD = /secret(s|(Key)?Refs?|Names?)?$/i;
const SECRET_NAME = /^[a-z\d]([a-z\d.-]{0,251}[a-z\d])?$/;

function listReferencedNames(value: Json | undefined, isReference = false): string[] {
  if (typeof value === 'string') return isReference && SECRET_NAME.test(value) ? [value] : [];
  if (isList(value)) return value.flatMap((item) => listReferencedNames(item, isReference));
  return Object.entries(isMap(value) ? value : {}).flatMap(([field, child]) =>
    listReferencedNames(child, field === 'name' ? isReference : REFERENCE_FIELD.test(field)),
  );
}

function buildSecretRef(namespace: string, name: string): ObjectRef {
  return { group: '', kind: 'Secret', namespace, name };
}

/** The Secrets that operators have created for `owners`. Built-in controllers create none. */
async function listOwnedSecrets(
  { client }: ResourceClient,
  owners: readonly KubeObject[],
  appNamespace: string,
): Promise<ObjectRef[]> {
  const customResources = owners.filter((object) => !isBuiltIn(getGroupKind(object)));
  const uids = new Set(customResources.map((object) => getNestedField(object, 'metadata', 'uid')));
  const list = async (namespace: string): Promise<ObjectRef[]> => {
    const { items } = await listAllPages(client, {
      path: `/api/v1/namespaces/${namespace}/secrets`,
      metadataOnly: true,
    });
    return items
      .filter(({ metadata }) => metadata.ownerReferences?.some(({ uid }) => uids.has(uid)))
      .map(({ metadata }) => buildSecretRef(namespace, metadata.name));
  };
  const namespaces = new Set(customResources.map(({ metadata }) => metadata.namespace ?? appNamespace));
  return (await pMap(namespaces, list, { concurrency: OBJECT_CONCURRENCY })).flat();
}

/**
 * Registers the app's stored values, its live Secrets, and the Secrets that its objects reference or own. `others` are
 * further objects whose status may be quoted. An app with none of these and no custom resource causes no request.
 */
export async function registerStoredSecrets(
  { cluster, redactor }: Pick<PlanContext, 'cluster' | 'redactor'>,
  record: Installation,
  others: readonly KubeObject[] = [],
): Promise<void> {
  if (cluster === undefined) return;
  const { objects } = cluster;
  const { inventory, namespace = '' } = record;
  const cached = inventory.flatMap((entry) => objects.informers.get(getEntryKey(entry))?.object ?? []);
  const subjects = [...cached, ...others].filter((object) => getGroupKind(object) !== CRD && !isSecret(object));
  const refs = [
    ...inventory.filter((entry) => getGroupKind(entry) === 'Secret').map(getEntryRef),
    ...subjects.flatMap(({ metadata, spec }) =>
      listReferencedNames(spec).map((name) => buildSecretRef(metadata.namespace ?? namespace, name)),
    ),
    ...(await listOwnedSecrets(objects, subjects, namespace)),
  ];
  const publicNames = new Set(inventory.map(({ name }) => name));
  const registerSecret = async (ref: ObjectRef): Promise<void> => {
    const object = await objects.read('v1', ref);
    if (object === undefined) return;
    publicNames.add(ref.name);
    registerSecrets([{ object }], redactor);
  };
  const uniqueRefs = new Map(
    refs.filter((ref) => !cluster.reserved.includes(ref)).map((ref) => [formatObjectKey(ref), ref]),
  ).values();
  await pMap(uniqueRefs, registerSecret, { concurrency: OBJECT_CONCURRENCY });

  const credentials = subjects.flatMap(({ spec }) => listCredentials(spec));
  for (const revision of [record.installed, record.attempt]) {
    if (!revision?.hasSecrets) continue;
    const { values = {} } = (await cluster.secrets.read(record.name, revision.id)) ?? {};
    redactor.add(revision.parameters.secret.map((name) => values[name] ?? null));
    credentials.push(...listCredentials(values));
  }
  // A key such as `dbSecret` may hold the name of a Secret.
  redactor.addCredential(credentials.filter((text) => !publicNames.has(text)));
}

/**
 * Renders what is applied, which registers the secrets that only the files show: SOPS values outside a Secret, the
 * results of `lookup`, and whatever templates make of either.
 */
export async function registerRenderedSecrets(
  context: PlanContext,
  tree: Tree,
  app: App | undefined,
  record: Installation,
): Promise<void> {
  const appliedDigests = new Set(record.inventory.filter(isDesired).map(({ digest }) => digest));
  for await (const { objects, secretTracer } of renderAppliedRevision(context, { tree, app }, record)) {
    await secretTracer?.trace();
    if (appliedDigests.isSubsetOf(new Set(objects.map(({ digest }) => digest)))) return;
  }
}
