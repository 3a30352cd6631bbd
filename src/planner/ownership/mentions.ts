// An app that cannot be rendered still desires the objects that its files in the repository name.
import { posix } from 'node:path';
import type { App, BrokenApp } from '../../api/app.ts';
import { decodeBytes } from '../../api/files/text.ts';
import type { ObjectRef } from '../../api/object.ts';
import { collectProblems } from '../../api/problem.ts';
import type { Tree } from '../../api/tree.ts';

const WORD = /[\w:][\w.:-]*\w|\w/g;
const RELATIVE_PATH = /(?<![\w./-])\.\.?\/[\w./-]+/g;
const APP_PATH = /(?<=^path: {1,8}["']?)[\w.][\w./-]*/gm;
const MAX_FILES = 5000;
/** Upstream charts put objects there whatever the app's namespace is. */
const WELL_KNOWN_NAMESPACES = ['default', 'kube-public', 'kube-system'];

interface ScannedFile {
  readonly words: ReadonlySet<string>;
  /** Names in it may be built from the app's name. */
  readonly isTemplate: boolean;
  /** It is a packed chart, names a source or a catalog entry, or makes kustomize generate objects. */
  readonly hasHiddenManifests: boolean;
  readonly relativePaths: readonly string[];
  /** The values of top-level `path` keys. */
  readonly appPaths: readonly string[];
}

const scans = new WeakMap<Tree, Map<string, Promise<ScannedFile[]>>>();

/** A path that cannot be read names nothing. */
async function scanPath(tree: Tree, path: string): Promise<ScannedFile[]> {
  const entries = await collectProblems([], () => tree.list(path));
  if (entries) return (await Promise.all(entries.map(({ name }) => scanCached(tree, posix.join(path, name))))).flat();
  const bytes = await collectProblems([], () => tree.read(path));
  if (bytes === undefined) return [];
  const text = decodeBytes(bytes);
  const followsPaths = !path.startsWith('packages/') || /kustomization/i.test(path);
  const relativePaths = (followsPaths ? (text.match(RELATIVE_PATH) ?? []) : []).map((target) =>
    posix.join(posix.dirname(path), target),
  );
  const hasHiddenManifests =
    path.endsWith('.tgz') ||
    (/\/package\.ya?ml$/.test(path) && /\b(source|catalog)\b/.test(text)) ||
    (/kustomization/i.test(path) && /generator/i.test(text));
  const appPaths = text.match(APP_PATH) ?? [];
  return [
    { words: new Set(text.match(WORD)), isTemplate: text.includes('{{'), hasHiddenManifests, relativePaths, appPaths },
  ];
}

function scanCached(tree: Tree, path: string): Promise<ScannedFile[]> {
  return scans.getOrInsertComputed(tree, () => new Map()).getOrInsertComputed(path, () => scanPath(tree, path));
}

/** The files under `roots`, and under the paths that `extends` and kustomizations refer to. */
async function scanFiles(tree: Tree, roots: Iterable<string>): Promise<ScannedFile[]> {
  const files: ScannedFile[] = [];
  const paths = new Set(roots);
  for (const path of paths) {
    if (files.length > MAX_FILES || path.startsWith('../')) continue;
    for (const file of await scanCached(tree, path.replace(/\/$/, ''))) {
      files.push(file);
      for (const target of file.relativePaths) paths.add(target);
    }
  }
  return files;
}

interface AppFiles {
  /** The app's own files and those of its package. */
  readonly files: readonly ScannedFile[];
  isInAppFile(word: string): boolean;
  mentionsNamespace(namespace: string): boolean;
}

/** `app` is a BrokenApp when its file cannot be parsed, so any word in it may be its package. */
async function scanApp(tree: Tree, app: App | BrokenApp): Promise<AppFiles> {
  const appFiles = await scanFiles(tree, [app.file]);
  const isInAppFile = (word: string): boolean => word === app.name || appFiles.some(({ words }) => words.has(word));
  const listPackages = async (): Promise<string[]> =>
    ((await collectProblems([], () => tree.list('packages'))) ?? []).map(({ name }) => name);
  const packages = 'package' in app ? [app.package] : (await listPackages()).filter(isInAppFile);
  const directories = 'package' in app ? [app.path ?? []].flat() : appFiles.flatMap(({ appPaths }) => appPaths);
  const files = [
    ...appFiles,
    ...(await scanFiles(tree, [...packages.map((name) => `packages/${name}`), ...directories])),
  ];
  const mentionsNamespace = (namespace: string): boolean =>
    namespace === '' ||
    ('namespace' in app ? app.namespace === namespace : isInAppFile(namespace)) ||
    files.some(({ words }) => words.has(namespace));
  return { files, isInAppFile, mentionsNamespace };
}

/**
 * Whether the app's render may contain one of `refs`. Unlike `mentionsObject` it ignores names, which a render can
 * compute, and it assumes that a package with upstream or packed files has objects of every kind.
 */
export async function mayRenderObjects(tree: Tree, app: App | BrokenApp, refs: readonly ObjectRef[]): Promise<boolean> {
  const { files, mentionsNamespace } = await scanApp(tree, app);
  const isOpaque = files.some((file) => file.hasHiddenManifests);
  return [...Map.groupBy(refs, ({ namespace }) => namespace)].some(
    ([namespace, group]) =>
      (mentionsNamespace(namespace) || (isOpaque && WELL_KNOWN_NAMESPACES.includes(namespace))) &&
      (isOpaque ||
        new Set(group.map(({ kind }) => kind)).values().some((kind) => files.some(({ words }) => words.has(kind)))),
  );
}

/** Errs towards true. */
export async function mentionsObject(tree: Tree, app: App | BrokenApp, ref: ObjectRef): Promise<boolean> {
  const { files, isInAppFile, mentionsNamespace } = await scanApp(tree, app);
  if (!mentionsNamespace(ref.namespace)) return false;
  const mayBeBuiltFromAppName = `-${ref.name}-`.includes(`-${app.name}-`);
  return files.some(
    ({ words, isTemplate }) =>
      words.has(ref.kind) && (words.has(ref.name) || (isTemplate && (mayBeBuiltFromAppName || isInAppFile(ref.name)))),
  );
}
