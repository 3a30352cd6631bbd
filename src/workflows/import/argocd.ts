// Finds Argo CD's Applications in a repository or a cluster, and translates them.
import pMap from 'p-map';
import { getSyncWave } from '../../api/argo.ts';
import type { KubeObject } from '../../api/object.ts';
import type { Problem } from '../../api/problem.ts';
import type { LiveObject, ResourceClient } from '../../kube/index.ts';
import { getNestedField, isJsonEqual } from '../../lib/json.ts';
import { ARGO_TRACKING_ID, isArgoOwner, listArgoObjects, listManagedResources } from '../gitops/argocd-objects.ts';
import { formatObjectId, getObjectId, withDefaultNamespace } from '../gitops/parse-object.ts';
import { expandApplicationSet } from './application-sets.ts';
import { translateApplication } from './argocd-application.ts';
import type { ImportContext } from './context.ts';
import type { LocalRepository } from './git-sources.ts';
import { createOwner, recordFailure, TRANSLATION_CONCURRENCY } from './owner.ts';
import { scanDirectory, selectRootGroups, splitByCluster } from './scan-directory.ts';
import type { Owner } from './types.ts';

const DEFAULT_NAMESPACE = 'argocd';
const MAX_OWNERS = 20_000;

/** Each child of an app-of-apps depends on those of the previous sync wave. */
function linkSyncWaves(owners: readonly Owner[]): void {
  const children = owners.filter(({ parent }) => parent?.object.kind === 'Application');
  for (const siblings of Map.groupBy(children, ({ parent }) => parent).values()) {
    const waves = [...Map.groupBy(siblings, ({ object }) => getSyncWave(object))].sort(([a], [b]) => a - b);
    for (const [index, [, wave]] of waves.entries()) {
      for (const owner of wave) owner.dependsOn.push(...(waves[index - 1]?.[1] ?? []));
    }
  }
}

/** One repository may define an Application of the same name for each destination. */
function getOwnerKey(object: KubeObject): string {
  const destination = ['server', 'name'].map((key) => getNestedField(object, 'spec', 'destination', key));
  return `${getObjectId(object)} ${destination}`;
}

async function expandApplications(
  context: ImportContext,
  roots: readonly KubeObject[],
): Promise<{ owners: Owner[]; readFiles: Set<string> }> {
  const owners = new Map<string, Owner>();
  const readFiles = new Set<string>();
  const createOwners = (objects: readonly KubeObject[], parent?: Owner): Owner[] =>
    objects.filter(isArgoOwner).flatMap((item) => {
      const object = withDefaultNamespace(item, DEFAULT_NAMESPACE);
      const key = getOwnerKey(object);
      const known = owners.get(key);
      if (known && !isJsonEqual(known.object.spec, object.spec))
        known.notes.push(
          'It is defined more than once, and the first definition was used. Import each directory by itself.',
        );
      if (!known && parent && owners.size >= MAX_OWNERS)
        parent.problems.push(`There are more than ${MAX_OWNERS} Applications.`);
      return known || owners.size >= MAX_OWNERS ? [] : owners.getOrInsert(key, createOwner(object, undefined, parent));
    });
  const listChildren = async (owner: Owner): Promise<KubeObject[]> => {
    if (owner.object.kind === 'ApplicationSet')
      return (await recordFailure(owner, () => expandApplicationSet(context, owner))) ?? [];
    const output = await translateApplication(context, owner);
    for (const file of output.readFiles) readFiles.add(file);
    return output.children;
  };
  let level = createOwners(roots);
  while (level.length > 0) {
    const children = await pMap(level, listChildren, { concurrency: TRANSLATION_CONCURRENCY });
    level = level.flatMap((owner, index) => createOwners(children[index] ?? [], owner));
  }
  return { owners: [...owners.values()], readFiles };
}

export async function readArgoRepository(
  context: ImportContext,
  local: LocalRepository,
): Promise<{ owners: Owner[]; problems: readonly Problem[] }> {
  const { groups, problems } = await scanDirectory(context, local, /\bkind"?: *["']?Application(Set)?\b/);
  const roots = await selectRootGroups(
    groups,
    async ({ objects }) => (await expandApplications(context, objects)).readFiles,
    TRANSLATION_CONCURRENCY,
  );
  const owners: Owner[] = [];
  for (const [cluster, objects] of splitByCluster(roots, (object) =>
    isArgoOwner(object) ? getOwnerKey(object) : undefined,
  )) {
    const expanded = await expandApplications(context, objects);
    for (const owner of expanded.owners) owner.cluster ??= cluster;
    owners.push(...expanded.owners);
  }
  linkSyncWaves(owners);
  return { owners, problems };
}

/** Whether a tracking value names `application`. Outside Argo CD's own namespace, it is `namespace_name`. */
export function isInstanceName(value: string | undefined, { metadata }: KubeObject): boolean {
  const name = value?.split(':')[0];
  return name === metadata.name || name === `${metadata.namespace}_${metadata.name}`;
}

/** The live Applications and ApplicationSets, with their parents and not yet translated. */
export function linkArgoOwners(objects: readonly LiveObject[]): Owner[] {
  const owners = new Map(objects.map((object) => [object.metadata.uid, createOwner(object)]));
  const applications = [...owners.values()].filter(({ object }) => object.kind === 'Application');
  const managers = new Map(
    applications.flatMap((owner) =>
      listManagedResources(owner.object).map(({ kind, namespace, name }) => [
        formatObjectId(kind, namespace, name),
        owner,
      ]),
    ),
  );
  for (const { metadata } of objects) {
    const owner = owners.get(metadata.uid) as Owner;
    const { annotations = {}, labels = {}, ownerReferences = [] } = metadata;
    const instance =
      annotations[ARGO_TRACKING_ID] ?? labels['argocd.argoproj.io/instance'] ?? labels['app.kubernetes.io/instance'];
    owner.parent =
      ownerReferences.flatMap(({ uid }) => owners.get(uid) ?? [])[0] ??
      managers.get(owner.id) ??
      (instance === undefined ? undefined : applications.find(({ object }) => isInstanceName(instance, object)));
  }
  return [...owners.values()];
}

export async function readArgoCluster(context: ImportContext, client: ResourceClient): Promise<Owner[]> {
  const owners = linkArgoOwners(await listArgoObjects(client));
  const translate = async (owner: Owner): Promise<void> => {
    if (owner.object.kind === 'Application') await translateApplication(context, owner);
    else owner.notes.push('Its current Applications were imported. Its generators are not translated.');
  };
  await pMap(owners, translate, { concurrency: TRANSLATION_CONCURRENCY });
  linkSyncWaves(owners);
  return owners;
}
