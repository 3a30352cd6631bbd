// Finds Flux's HelmReleases and Kustomizations in a repository or a cluster, and translates them.
import { posix } from 'node:path';
import pMap from 'p-map';
import type { KubeObject } from '../../api/object.ts';
import type { Problem } from '../../api/problem.ts';
import { listFilesRecursively, listSubdirectories } from '../../api/tree-listing.ts';
import type { ResourceClient } from '../../kube/index.ts';
import { getNestedField, getNestedList, isJsonEqual } from '../../lib/json.ts';
import {
  FLUX_GROUPS,
  isFluxOwner,
  kustomizationSpec,
  listFluxObjects,
  listFluxOwnerIds,
} from '../gitops/flux-objects.ts';
import { formatObjectId, getObjectId, withDefaultNamespace } from '../gitops/parse-object.ts';
import type { ImportContext } from './context.ts';
import { translateHelmRelease } from './flux-helm-release.ts';
import { translateKustomization } from './flux-kustomization.ts';
import { BOOTSTRAP_NAME, FluxRegistry } from './flux-sources.ts';
import type { LocalRepository } from './git-sources.ts';
import { createOwner, recordFailure, TRANSLATION_CONCURRENCY } from './owner.ts';
import { scanDirectory, selectRootGroups, splitByCluster } from './scan-directory.ts';
import { joinPath, skipUnreadablePaths } from './trees.ts';
import type { Owner } from './types.ts';

const BOOTSTRAP_FILE = /(?:^|\/)flux-system\/gotk-(?:sync|components)\.yaml$/;

export function linkDependencies(owners: readonly Owner[]): void {
  const byId = new Map(owners.map((owner) => [owner.id, owner]));
  for (const owner of owners) {
    const { kind, metadata } = owner.object;
    for (const entry of getNestedList(owner.object, 'spec', 'dependsOn')) {
      const namespace = String(getNestedField(entry, 'namespace') ?? metadata.namespace);
      const id = formatObjectId(kind, namespace, String(getNestedField(entry, 'name')));
      const dependency = byId.get(id);
      if (dependency) owner.dependsOn.push(dependency);
      else owner.notes.push(`Its dependency ${id} was not found.`);
    }
  }
}

async function translateHelmReleases(context: ImportContext, registry: FluxRegistry, owners: Owner[]): Promise<void> {
  await pMap(
    owners.filter(({ object }) => object.kind === 'HelmRelease'),
    (owner) => recordFailure(owner, () => translateHelmRelease(context, registry, owner)),
    { concurrency: TRANSLATION_CONCURRENCY },
  );
  linkDependencies(owners);
}

/** Whether the source and the variables of a Kustomization are known. Another Kustomization may still define them. */
function isResolvable(registry: FluxRegistry, { object }: Owner): boolean {
  const { data: spec } = kustomizationSpec.safeParse(object.spec);
  const references = spec ? [spec.sourceRef, ...(spec.postBuild?.substituteFrom ?? [])] : [];
  return references.every(
    (reference) => reference.name === BOOTSTRAP_NAME || registry.find(reference, object.metadata.namespace),
  );
}

/** Builds the Kustomizations among `roots` and those that they apply. HelmReleases are collected, and not translated. */
async function expandKustomizations(
  context: ImportContext,
  registry: FluxRegistry,
  roots: readonly KubeObject[],
  cluster?: string,
): Promise<{ owners: Owner[]; readFiles: Set<string> }> {
  const owners = new Map<string, Owner>();
  const pending = new Set<Owner>();
  const readFiles = new Set<string>();
  const addObjects = (objects: readonly KubeObject[], parent?: Owner): void => {
    for (const object of objects.map((item) => withDefaultNamespace(item, BOOTSTRAP_NAME))) {
      registry.add(object);
      if (!isFluxOwner(object)) continue;
      const known = owners.get(getObjectId(object));
      if (known && known !== parent && !isJsonEqual(known.object.spec, object.spec))
        known.notes.push(
          'It is defined more than once, and the first definition was used. Import each directory by itself.',
        );
      if (known) continue;
      const owner = createOwner(object, cluster, parent);
      owners.set(owner.id, owner);
      if (object.kind === 'Kustomization') pending.add(owner);
    }
  };
  addObjects(roots);
  while (pending.size > 0) {
    const resolvable = [...pending].filter((owner) => isResolvable(registry, owner));
    const batch = resolvable.length > 0 ? resolvable : [...pending].slice(0, 1);
    const outputs = await pMap(
      batch,
      (owner) => recordFailure(owner, () => translateKustomization(context, registry, owner)),
      { concurrency: TRANSLATION_CONCURRENCY },
    );
    for (const [index, owner] of batch.entries()) {
      pending.delete(owner);
      addObjects(outputs[index]?.objects ?? [], owner);
      for (const file of outputs[index]?.files.keys() ?? []) readFiles.add(file);
    }
  }
  return { owners: [...owners.values()], readFiles };
}

/** The directories that `flux bootstrap` was run for or, without its files, those under clusters/. */
async function findClusterDirectories({ tree, scope }: LocalRepository): Promise<Map<string, string>> {
  // An unreadable path is reported by the Kustomization that reads it.
  const paths = await listFilesRecursively(skipUnreadablePaths(tree, []), scope);
  const bootstrapFiles = paths.filter((path) => BOOTSTRAP_FILE.test(path));
  const conventional = (await listSubdirectories(tree, joinPath(scope, 'clusters')))
    .filter((name) => !/^(_.*|bases?|common)$/.test(name))
    .map((name) => joinPath(scope, 'clusters', name));
  const bootstrapped = new Set(bootstrapFiles.map((path) => path.replace(BOOTSTRAP_FILE, '')));
  const hasBootstrap = (directory: string): boolean => bootstrapFiles.some((path) => path.startsWith(`${directory}/`));
  const directories = [...bootstrapped, ...conventional.filter((directory) => !hasBootstrap(directory))];
  const getName = (directory: string): string => {
    const isUnique = directories.filter((other) => posix.basename(other) === posix.basename(directory)).length === 1;
    const name = isUnique ? posix.basename(directory) : directory.replace(/^(.*\/)?clusters\//, '');
    return name.replace(/[^\w.-]/g, '-') || 'default';
  };
  return new Map(directories.map((directory) => [getName(directory), directory]));
}

async function translateCluster(context: ImportContext, cluster: string, path: string): Promise<Owner[]> {
  const assumed: KubeObject = {
    apiVersion: `${FLUX_GROUPS.Kustomization}/v1`,
    kind: 'Kustomization',
    metadata: { name: BOOTSTRAP_NAME, namespace: BOOTSTRAP_NAME },
    spec: { path, sourceRef: { kind: 'GitRepository', name: BOOTSTRAP_NAME } },
  };
  // The root Kustomization applies its own definition, which may add variables or patches.
  const probe = createOwner(assumed);
  const output = await recordFailure(probe, () => translateKustomization(context, new FluxRegistry(), probe));
  const defined = output?.objects.find((object) => isFluxOwner(object) && getObjectId(object) === probe.id);
  const registry = new FluxRegistry();
  for (const object of output?.objects ?? []) registry.add(object);
  const { owners } = await expandKustomizations(context, registry, [defined ?? assumed], cluster);
  await translateHelmReleases(context, registry, owners);
  return owners;
}

export async function readFluxRepository(
  context: ImportContext,
  local: LocalRepository,
): Promise<{ owners: Owner[]; problems: readonly Problem[] }> {
  const owners: Owner[] = [];
  for (const [cluster, path] of await findClusterDirectories(local))
    owners.push(...(await translateCluster(context, cluster, path)));
  // A directory under clusters/ may hold only the manifests of Kustomizations that are defined elsewhere.
  if (owners.some(({ parent, problems }) => parent || problems.length > 0)) return { owners, problems: [] };

  const { groups, problems } = await scanDirectory(context, local, /fluxcd\.io\/|^kind: (Secret|ConfigMap)\b/m);
  const createRegistry = (): FluxRegistry => {
    const registry = new FluxRegistry();
    for (const object of groups.flatMap(({ objects }) => objects))
      registry.add(withDefaultNamespace(object, BOOTSTRAP_NAME));
    return registry;
  };
  // Each probe sees the objects of the earlier ones, so they run in sequence. This caches their builds concurrently.
  await expandKustomizations(
    context,
    createRegistry(),
    groups.flatMap(({ objects }) => objects),
  );
  const probeRegistry = createRegistry();
  const roots = await selectRootGroups(
    groups,
    async ({ objects }) => (await expandKustomizations(context, probeRegistry, objects)).readFiles,
  );
  const scanned: Owner[] = [];
  const getKey = (object: KubeObject): string | undefined => (isFluxOwner(object) ? getObjectId(object) : undefined);
  for (const [cluster, objects] of splitByCluster(roots, getKey)) {
    const registry = createRegistry();
    const expanded = await expandKustomizations(context, registry, objects, cluster);
    await translateHelmReleases(context, registry, expanded.owners);
    scanned.push(...expanded.owners);
  }
  return { owners: scanned.length > 0 ? scanned : owners, problems };
}

/** The live HelmReleases and Kustomizations, with their parents and not yet translated. */
export function linkFluxOwners(objects: readonly KubeObject[]): Owner[] {
  const owners = new Map(objects.filter(isFluxOwner).map((object) => [getObjectId(object), createOwner(object)]));
  for (const owner of owners.values())
    owner.parent = listFluxOwnerIds(owner.object).flatMap((id) => owners.get(id) ?? [])[0];
  return [...owners.values()];
}

export async function readFluxCluster(context: ImportContext, client: ResourceClient): Promise<Owner[]> {
  const objects = await listFluxObjects(client);
  const registry = new FluxRegistry(client);
  for (const object of objects) registry.add(object);
  const owners = linkFluxOwners(objects);
  await pMap(
    owners.filter(({ object }) => object.kind === 'Kustomization'),
    (owner) => recordFailure(owner, () => translateKustomization(context, registry, owner)),
    { concurrency: TRANSLATION_CONCURRENCY },
  );
  await translateHelmReleases(context, registry, owners);
  return owners;
}
