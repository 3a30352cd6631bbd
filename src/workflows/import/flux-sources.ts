// Resolves the objects that Flux's HelmReleases and Kustomizations refer to.
import { posix } from 'node:path';
import type { KubeObject } from '../../api/object.ts';
import { listFilesRecursively } from '../../api/tree-listing.ts';
import { createMemoryTree } from '../../clients/git/index.ts';
import { ignoreStatusCodes, type ResourceClient } from '../../kube/index.ts';
import { getNestedField, getNestedList, getNestedMap } from '../../lib/json.ts';
import { artifactGeneratorSpec, repositorySpec, type SourceReference } from '../gitops/flux-objects.ts';
import { formatObjectId, getObjectId, parseSpec } from '../gitops/parse-object.ts';
import type { ImportContext } from './context.ts';
import { createUnsupportedError } from './owner.ts';
import { joinPath, readFiles } from './trees.ts';
import type { Owner, SourceTree } from './types.ts';

/** `flux bootstrap` creates a GitRepository and a Kustomization of this name, in the namespace of this name. */
export const BOOTSTRAP_NAME = 'flux-system';

/** The objects of one cluster: those that its files define, or the live ones. */
export class FluxRegistry {
  readonly #objects = new Map<string, KubeObject>();
  readonly #live = new Map<string, Promise<KubeObject | undefined>>();
  readonly #client?: ResourceClient;

  constructor(client?: ResourceClient) {
    this.#client = client;
  }

  add(object: KubeObject): void {
    this.#objects.set(getObjectId(object), object);
    const artifacts = object.kind === 'ArtifactGenerator' ? getNestedList(object, 'spec', 'artifacts') : [];
    for (const artifact of artifacts) {
      const name = String(getNestedField(artifact, 'name'));
      this.#objects.set(formatObjectId('ExternalArtifact', object.metadata.namespace, name), object);
    }
  }

  /** `namespace` is that of the referring object. An ExternalArtifact resolves to its ArtifactGenerator. */
  find(reference: SourceReference, namespace: string | undefined): KubeObject | undefined {
    return this.#objects.get(formatObjectId(reference.kind, reference.namespace ?? namespace, reference.name));
  }

  get(reference: SourceReference, namespace: string | undefined): KubeObject {
    const object = this.find(reference, namespace);
    if (object) return object;
    const id = formatObjectId(reference.kind, reference.namespace ?? namespace, reference.name);
    throw createUnsupportedError(`Its source ${id} was not found.`, 'Add it, or import from the cluster.');
  }

  /** The data of a ConfigMap or Secret. An encrypted value is undefined, and so is the data of a missing object. */
  async readData(
    { kind, name }: SourceReference,
    namespace = '',
  ): Promise<Map<string, string | undefined> | undefined> {
    const client = this.#client;
    const read = async (): Promise<KubeObject | undefined> =>
      client && ignoreStatusCodes(client.read('v1', { group: '', kind, namespace, name }), 404);
    const object = client
      ? await this.#live.getOrInsertComputed(formatObjectId(kind, namespace, name), read)
      : this.find({ kind, name }, namespace);
    if (object === undefined) return undefined;
    const entries = ['data', 'stringData'].flatMap((field) =>
      Object.entries(getNestedMap(object, field)).map(([key, value]) => {
        const stored = String(value ?? '');
        const text = kind === 'Secret' && field === 'data' ? Buffer.from(stored, 'base64').toString() : stored;
        return [key, `${stored}${text}`.includes('ENC[AES256_GCM,') ? undefined : text] as const;
      }),
    );
    return new Map(entries);
  }
}

/** Supports the copies of a file, of a directory and of `directory/**`. */
async function assembleArtifact(
  context: ImportContext,
  registry: FluxRegistry,
  owner: Owner,
  { generator, name }: { readonly generator: KubeObject; readonly name: string },
): Promise<SourceTree> {
  const { sources, artifacts } = parseSpec(artifactGeneratorSpec, generator);
  const files = new Map<string, Uint8Array>();
  for (const { from, to, ...options } of artifacts.find((artifact) => artifact.name === name)?.copy ?? []) {
    const [, alias, path = '', glob] = /^@([^/]+)\/?([^*?[{]*?)(\/?\*\*)?$/.exec(from) ?? [];
    const reference = sources.find((candidate) => candidate.alias === alias);
    if (reference?.kind !== 'GitRepository' || options.exclude || (options.strategy ?? 'Overwrite') !== 'Overwrite')
      throw createUnsupportedError(`The copy from ${from} in ${getObjectId(generator)} is not supported.`);
    const namespace = reference.namespace ?? generator.metadata.namespace;
    const { tree, root } = await resolveTree(context, registry, owner, { ...reference, namespace }, path);
    const origin = joinPath(root, path);
    const isDirectory = (await tree.list(origin)) !== undefined;
    const keepsName = !glob && (isDirectory || to.endsWith('/'));
    const target = joinPath(to.replace(/^@artifact\/?/, ''), keepsName ? posix.basename(path) : '');
    const paths = isDirectory ? await listFilesRecursively(tree, origin, ['.helmignore']) : [origin];
    for (const [file, bytes] of await readFiles(tree, paths))
      files.set(joinPath(target, file.slice(origin.length)), bytes);
  }
  return { name, tree: createMemoryTree(files), root: '' };
}

/** The files of a GitRepository or an ExternalArtifact. `path` is what `owner` reads in them. */
export async function resolveTree(
  context: ImportContext,
  registry: FluxRegistry,
  owner: Owner,
  reference: SourceReference,
  path: string,
): Promise<SourceTree> {
  const { namespace } = owner.object.metadata;
  const { kind, name } = reference;
  if (kind === 'ExternalArtifact')
    return assembleArtifact(context, registry, owner, { generator: registry.get(reference, namespace), name });
  if (kind !== 'GitRepository')
    throw createUnsupportedError(`Rungs cannot read files from ${kind}/${name}.`, 'Copy them into the repository.');
  const object = registry.find(reference, namespace);
  const spec = object && parseSpec(repositorySpec, object);
  if (spec?.include.length) throw createUnsupportedError(`GitRepository/${name} includes other repositories.`);
  const local = name === BOOTSTRAP_NAME || !spec ? await context.git.findLocal(path) : undefined;
  if (local) return local;
  const { url, ref, ignore } = spec ?? parseSpec(repositorySpec, registry.get(reference, namespace));
  if (ignore) owner.notes.push(`spec.ignore of GitRepository/${name} was not applied.`);
  return context.git.resolve(url, ref.commit ?? ref.name ?? ref.semver ?? ref.tag ?? ref.branch ?? '', path);
}
