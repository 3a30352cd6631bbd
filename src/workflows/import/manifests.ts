// Builds a directory of manifests as Flux or Argo CD does, and drafts the app that renders the same objects.
import { posix } from 'node:path';
import { readManifests } from '../../api/files/manifests.ts';
import { formatKindName, getObjectRef, isSecret, type KubeObject } from '../../api/object.ts';
import { collectProblems } from '../../api/problem.ts';
import { listFilesRecursively } from '../../api/tree-listing.ts';
import { deepMerge } from '../../lib/deep-merge.ts';
import { getNestedField, getNestedList, getNestedMap, isJsonEqual, isList, type JsonMap } from '../../lib/json.ts';
import type { ImportContext } from './context.ts';
import { diffObjects } from './diff-patch.ts';
import { generateFiles } from './generated-files.ts';
import { maskInlinePatches } from './inline-credentials.ts';
import { createUnsupportedError } from './owner.ts';
import { addFiles, encodeYaml, findKustomizationFile, joinPath, parseYamlMap, readFiles } from './trees.ts';
import type { AppDraft, DraftSource, Files, Owner, SourceTree } from './types.ts';

export interface BuildRequest {
  readonly source: SourceTree;
  /** The directory in `source.tree`. */
  readonly path: string;
  /** The files and kustomize directories to read if `path` has no kustomization. */
  listResources(): Promise<string[]>;
  /** Keys of a kustomization, which the controller writes into that of `path`. Paths are relative to `path`. */
  readonly edits: JsonMap;
}

export interface Build {
  readonly objects: readonly KubeObject[];
  readonly files: Files;
  /** What makes Rungs render `objects` from the original files. Undefined if nothing does. */
  findDraftSource(): Promise<DraftSource | undefined>;
}

interface DraftRequest {
  readonly build: Build;
  /** The build's objects, at the same indexes, after substitutions. */
  readonly objects: readonly KubeObject[];
  readonly namespace?: string;
  isControllerObject(object: KubeObject): boolean;
}

const OVERLAY_DIRECTORY = '.rungs-overlay';
/** Paths in a directory of plain manifests that have a meaning of their own to Rungs. */
const RESERVED_PATH = /^(templates\/|params\.ya?ml$)|(^|\/)(Chart\.yaml|kustomization\.ya?ml)$/;
const PREREQUISITE_KINDS = ['Namespace', 'ConfigMap', 'Secret', 'ServiceAccount', 'CustomResourceDefinition'];

/** `kustomization` with `rewrite` applied to the paths that edits can contain. */
export function rewritePaths(kustomization: JsonMap, rewrite: (path: string) => string): JsonMap {
  const entries = Object.entries(kustomization).map(([key, value]) => {
    if (!isList(value)) return [key, value];
    if (key === 'resources' || key === 'components') return [key, value.map((path) => rewrite(String(path)))];
    const rewriteItem = (item: JsonMap): JsonMap => (item.path ? { ...item, path: rewrite(String(item.path)) } : item);
    return [key, key === 'patches' ? (value as JsonMap[]).map(rewriteItem) : value];
  });
  return Object.fromEntries(entries);
}

/** As both controllers do: lists append, except that an image or a replica count updates the entry of its name. */
function applyEdits(kustomization: JsonMap, edits: JsonMap): JsonMap {
  const merged = deepMerge(kustomization, edits, {
    mergeList: (base, list) => [...(isList(base) ? base : []), ...list],
  });
  const byName = ['images', 'replicas']
    .filter((key) => key in edits)
    .map((key) => {
      const groups = Map.groupBy(getNestedList(merged, key), (entry) => getNestedField(entry, 'name'));
      return [key, [...groups.values()].map((entries) => entries.at(-1))];
    });
  return { ...merged, ...Object.fromEntries(byName) };
}

async function readPlainDirectory({ source, path }: BuildRequest, resources: readonly string[]): Promise<Build> {
  const files = await readFiles(source.tree, resources);
  const objects = [...files].flatMap(([file, bytes]) => readManifests(bytes, file).map(({ object }) => object));
  const findDraftSource = async (): Promise<DraftSource | undefined> => {
    const readByRungs = (await listFilesRecursively(source.tree, path)).filter((file) => /\.(ya?ml|json)$/i.test(file));
    const isSameSelection = isJsonEqual(readByRungs.toSorted(), resources.toSorted());
    const hasReservedPath = resources.some((file) => RESERVED_PATH.test(posix.relative(`/${path}`, `/${file}`)));
    return isSameSelection && !hasReservedPath ? { kind: 'directory', source, path, files } : undefined;
  };
  return { objects, files, findDraftSource };
}

export async function buildDirectory(context: ImportContext, request: BuildRequest): Promise<Build> {
  const { source, path } = request;
  const { tree } = source;
  if (!(await tree.list(path)))
    throw createUnsupportedError(`${source.name} has no directory ${path}.`, 'Correct the path.');
  const isSet = (value: unknown): boolean => value !== undefined && Object.keys(value as object).length > 0;
  const setEdits = Object.fromEntries(Object.entries(request.edits).filter(([, value]) => isSet(value)));
  const edits = maskInlinePatches(setEdits, context.tokens);
  const runKustomize = async (directory: string, added: Files): Promise<Pick<Build, 'objects' | 'files'>> => {
    const { objects, files } = await context.services.renderer.buildKustomization(addFiles(tree, added), directory);
    return { objects, files: await readFiles(tree, files) };
  };
  const buildOverlay = async (resources: readonly string[]): Promise<Build> => {
    const kustomization = { resources, ...rewritePaths(edits, (relative) => joinPath(path, relative)) };
    const bytes = encodeYaml(rewritePaths(kustomization, (target) => `../${target}`));
    const output = await runKustomize(OVERLAY_DIRECTORY, new Map([[`${OVERLAY_DIRECTORY}/kustomization.yaml`, bytes]]));
    return {
      ...output,
      findDraftSource: async () => ({ kind: 'overlay', source, kustomization, files: output.files }),
    };
  };

  const file = await findKustomizationFile(tree, path);
  if (file === undefined) {
    const resources = await request.listResources();
    const hasDirectory = (await Promise.all(resources.map((resource) => tree.list(resource)))).some(Boolean);
    const needsKustomize = resources.length > 0 && (hasDirectory || isSet(edits));
    return needsKustomize ? buildOverlay(resources) : readPlainDirectory(request, resources);
  }
  if (!isSet(edits)) {
    const output = await runKustomize(path, new Map());
    return { ...output, findDraftSource: async () => ({ kind: 'directory', source, path, files: output.files }) };
  }
  const edited = applyEdits(parseYamlMap((await tree.read(file)) ?? '', file), edits);
  const output = await runKustomize(path, new Map([[file, encodeYaml(edited)]]));
  // An overlay differs from an edit where, for example, both set namePrefix.
  const findDraftSource = async (): Promise<DraftSource | undefined> => {
    const overlay = await collectProblems([], () => buildOverlay([path]));
    return isJsonEqual(overlay?.objects, output.objects) ? overlay?.findDraftSource() : undefined;
  };
  return { ...output, findDraftSource };
}

function isPlaintextSecret({ tokens }: ImportContext, object: KubeObject): boolean {
  if (!isSecret(object) || 'sops' in object) return false;
  const isProtected = (text: string): boolean =>
    text === '' || tokens.isContainedIn(text) || Buffer.from(text, 'base64').includes('ENC[AES256_GCM,');
  const values = ['data', 'stringData'].flatMap((field) => Object.values(getNestedMap(object, field)));
  return !values.every((value) => isProtected(String(value ?? '')));
}

/** Undefined if the directory holds only objects of the old controller. */
export async function draftManifests(
  context: ImportContext,
  owner: Owner,
  { build, objects, namespace, isControllerObject }: DraftRequest,
): Promise<AppDraft | undefined> {
  const plaintext = objects.filter((object) => isPlaintextSecret(context, object) && !isControllerObject(object));
  if (plaintext.length > 0) {
    const names = plaintext.map((object) => formatKindName(getObjectRef(object))).join(', ');
    owner.notes.push(
      `Left out, because the data is not encrypted: ${names}. Encrypt it with SOPS and add it to the app.`,
    );
  }
  const kept = objects.filter((object) => !isControllerObject(object) && !plaintext.includes(object));
  if (kept.length === 0) return undefined;
  if (kept.some((object) => 'sops' in object))
    owner.notes.push('It has SOPS-encrypted files. Give Rungs their age key in SOPS_AGE_KEY_FILE.');

  const isIntact = kept.length === objects.length && !context.tokens.isContainedIn(kept);
  const source = isIntact ? await build.findDraftSource() : undefined;
  const namespaces = kept.flatMap(
    ({ kind, metadata }) => (kind === 'Namespace' ? metadata.name : metadata.namespace) ?? [],
  );
  return {
    name: String(owner.object.metadata.name),
    namespace: namespace ?? namespaces[0] ?? 'default',
    isPrerequisite: kept.every(({ kind }) => PREREQUISITE_KINDS.includes(kind)),
    ...(source
      ? { source, values: {}, patches: diffObjects(build.objects, objects) }
      : generateFiles(context.tokens, owner, kept, build.files)),
  };
}
