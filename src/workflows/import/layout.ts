// Gives drafts their names and paths, and builds the files of the output repository in memory.
import { hash } from 'node:crypto';
import { posix } from 'node:path';
import type { LiveObject } from '../../kube/index.ts';
import { isJsonEqual, isMap, type JsonMap } from '../../lib/json.ts';
import { describeAmbiguousValues } from '../add/index.ts';
import { createDependencyResolver } from './dependencies.ts';
import { rewritePaths } from './manifests.ts';
import { draftPackage } from './packages.ts';
import { extractParameters, type RequiredSecret } from './parameters.ts';
import type { SecretTokens } from './secret-tokens.ts';
import { encodeYaml } from './trees.ts';
import type { AppDraft, Files, Owner } from './types.ts';

export interface LayoutRequest {
  readonly owners: readonly Owner[];
  readonly tokens: SecretTokens;
  /** Whether the output is the imported repository, whose files then need no copy. */
  readonly isInPlace: boolean;
  readonly secretsByNamespace: ReadonlyMap<string | undefined, readonly LiveObject[]>;
  /** The `adopt.version` of the drafts that need one. */
  readonly adoptVersions: ReadonlyMap<AppDraft, string>;
  getAppDirectory(cluster: string | undefined): string;
}

export interface PlannedApp {
  readonly name: string;
  readonly owner: Owner;
  readonly file: string;
  readonly settings: JsonMap;
  /** The files other than `file` that the app needs. */
  readonly inputs: Files;
  readonly secret?: RequiredSecret;
}

const MAX_NAME_LENGTH = 53;

function toAppName(text: string): string {
  const name =
    text
      .toLowerCase()
      .replace(/[^a-z0-9]+/g, '-')
      .replace(/^-|-$/g, '') || 'app';
  if (name.length <= MAX_NAME_LENGTH) return name;
  return `${name.slice(0, MAX_NAME_LENGTH - 7).replace(/-$/, '')}-${hash('sha256', name).slice(0, 6)}`;
}

/** The first of `candidates` that `isFree` accepts, or else the first with a number appended. */
function findFreeName(candidates: readonly string[], isFree: (name: string) => boolean): string {
  let name = candidates.find(isFree);
  for (let count = 2; name === undefined; count++) name = [`${candidates[0]}-${count}`].find(isFree);
  return name;
}

/** A chart keeps its name before the manifests that often share it. */
function assignNames(owners: readonly Owner[]): Map<AppDraft, string> {
  const names = new Map<AppDraft, string>();
  for (const group of Map.groupBy(owners, ({ cluster }) => cluster).values()) {
    const namespaces = new Map<string, string>();
    const drafts = group.flatMap(({ apps }) => apps).sort((a, b) => Number(!a.releaseName) - Number(!b.releaseName));
    for (const draft of drafts) {
      const { name, namespace, releaseName, source } = draft;
      const suffix = source.kind === 'helm' ? source.chart : releaseName ? 'chart' : 'manifests';
      const qualified =
        namespaces.get(toAppName(name)) === namespace
          ? []
          : [namespace.endsWith(name) ? namespace : `${namespace}-${name}`];
      const candidates = [name, ...qualified, `${name}-${suffix}`];
      const chosen = toAppName(findFreeName(candidates, (candidate) => !namespaces.has(toAppName(candidate))));
      namespaces.set(chosen, namespace);
      names.set(draft, chosen);
    }
  }
  return names;
}

function prefixPaths(directory: string, files: Files): Files {
  return new Map([...files].map(([path, bytes]) => [posix.join(directory, path), bytes]));
}

/** Assigns output directories, so that equal content is written once and different content never collides. */
class DirectoryAllocator {
  readonly #digests = new Map<string, string>();
  readonly #copies = new Map<string, Uint8Array>();

  /** A directory that holds exactly `files`. */
  allocateExclusive(candidates: readonly string[], files: Files): string {
    const digest = [...files].map(([path, bytes]) => `${path} ${hash('sha256', bytes)}`).join();
    const directory = findFreeName(candidates, (name) => (this.#digests.get(name) ?? digest) === digest);
    this.#digests.set(directory, digest);
    return directory;
  }

  /** A directory that may also hold other files of the same repository. */
  allocateShared(candidate: string, files: Files): string {
    const isCompatible = (directory: string): boolean =>
      [...prefixPaths(directory, files)].every(
        ([path, bytes]) => Buffer.compare(this.#copies.get(path) ?? bytes, bytes) === 0,
      );
    const directory = findFreeName([candidate], isCompatible);
    for (const [path, bytes] of prefixPaths(directory, files)) this.#copies.set(path, bytes);
    return directory;
  }
}

/** The `path` of an app that is not versioned, and the files under it. */
function placeFiles(
  allocator: DirectoryAllocator,
  { isInPlace }: LayoutRequest,
  { name, owner, draft: { source } }: { readonly name: string; readonly owner: Owner; readonly draft: AppDraft },
): { path?: string; files: Files } {
  const placeExclusively = (files: Files, others: Files = new Map()): { path: string; files: Files } => {
    const candidates = [`manifests/${name}`, ...(owner.cluster ? [`manifests/${name}-${owner.cluster}`] : [])];
    const path = allocator.allocateExclusive(candidates, files);
    return { path, files: new Map([...others, ...prefixPaths(path, files)]) };
  };
  if (source.kind === 'generated') return placeExclusively(source.files);
  if (source.kind === 'helm' || (source.kind === 'directory' && source.source.release)) return { files: new Map() };
  const isReferenced = isInPlace && source.source.isLocal && !(source.kind === 'directory' && source.path === '');
  const root = isReferenced ? '' : allocator.allocateShared(`imported/${source.source.name}`, source.files);
  const copies = isReferenced ? new Map() : prefixPaths(root, source.files);
  if (source.kind === 'directory') return { path: posix.join(root, source.path), files: copies };
  const overlay = rewritePaths(source.kustomization, (path) => posix.join('../..', root, path));
  return placeExclusively(new Map([['kustomization.yaml', encodeYaml(overlay)]]), copies);
}

/** The entries that all of `maps` have, at any depth. A reference is kept whole. */
function intersectMaps([first = {}, ...others]: readonly JsonMap[]): JsonMap {
  const entries = Object.entries(first).flatMap(([key, value]) => {
    const values = [value, ...others.map((map) => map[key])];
    if (values.every((other) => isJsonEqual(other, value))) return [[key, value]];
    const common = values.every(isMap) && key !== 'secretRef' ? intersectMaps(values) : {};
    return Object.keys(common).length > 0 ? [[key, common]] : [];
  });
  return Object.fromEntries(entries);
}

function subtractMap(map: JsonMap, common: JsonMap): JsonMap {
  const entries = Object.entries(map).flatMap(([key, value]) => {
    const shared = common[key];
    if (isJsonEqual(value, shared)) return [];
    return [[key, isMap(value) && isMap(shared) ? subtractMap(value, shared) : value]];
  });
  return Object.fromEntries(entries);
}

function omitEmpty<T extends object>(value: T): T | undefined {
  return Object.keys(value).length > 0 ? value : undefined;
}

/** Moves the parameters that an app has in all of its clusters to a base file. */
function extractBase(apps: readonly PlannedApp[]): readonly PlannedApp[] {
  const getParameters = ({ settings: { parameters } }: PlannedApp): JsonMap => (isMap(parameters) ? parameters : {});
  const common = apps.length > 1 ? omitEmpty(intersectMaps(apps.map(getParameters))) : undefined;
  if (common === undefined) return apps;
  return apps.map((app) => {
    const base = `base/${app.name}.yaml`;
    const parameters = omitEmpty(subtractMap(getParameters(app), common));
    return {
      ...app,
      settings: { extends: posix.relative(`/${posix.dirname(app.file)}`, `/${base}`), ...app.settings, parameters },
      inputs: new Map([...app.inputs, [base, encodeYaml({ parameters: common })]]),
    };
  });
}

export function planLayout(request: LayoutRequest): PlannedApp[] {
  const { owners, tokens, secretsByNamespace, adoptVersions } = request;
  const names = assignNames(owners);
  const listDependencies = createDependencyResolver(owners);
  const allocator = new DirectoryAllocator();
  const entries = owners.flatMap((owner) =>
    owner.apps.map((draft) => {
      const name = names.get(draft) as string;
      return { owner, draft, name, pkg: draftPackage(name, draft) };
    }),
  );
  // An app with `path` uses the package of its name, if there is one.
  for (const { name, pkg } of entries) if (!pkg) allocator.allocateExclusive([`packages/${name}`], new Map());

  const apps = entries.map(({ owner, draft, name, pkg }): PlannedApp => {
    const packageFiles = new Map([['package.yaml', encodeYaml(pkg?.settings ?? {})]]);
    const packageDirectory =
      pkg && allocator.allocateExclusive([`packages/${pkg.name}`, `packages/${name}`], packageFiles);
    const packageName = packageDirectory && posix.basename(packageDirectory);
    const { path, files } = placeFiles(allocator, request, { name, owner, draft });
    const { parameters, secret } = extractParameters(
      tokens,
      name,
      draft,
      secretsByNamespace.get(draft.namespace) ?? [],
    );
    owner.problems.push(...describeAmbiguousValues(draft.values));
    const adoptVersion = adoptVersions.get(draft);
    const settings = {
      version: pkg?.version,
      path,
      package: packageName === name ? undefined : packageName,
      namespace: draft.namespace,
      releaseName: draft.releaseName === name ? undefined : draft.releaseName,
      ...owner.settings,
      suspend: owner.settings.suspend || owner.problems.length > 0 || undefined,
      adopt: adoptVersion === undefined ? undefined : { version: adoptVersion },
      dependsOn: omitEmpty(
        listDependencies(owner)
          .map((dependency) => String(names.get(dependency)))
          .sort(),
      ),
      parameters: omitEmpty(parameters),
      patches: omitEmpty(draft.patches) as JsonMap[] | undefined,
    };
    const inputs = new Map([...files, ...(packageDirectory ? prefixPaths(packageDirectory, packageFiles) : [])]);
    return {
      name,
      owner,
      file: posix.join(request.getAppDirectory(owner.cluster), `${name}.yaml`),
      settings,
      inputs,
      secret,
    };
  });
  return [...Map.groupBy(apps, ({ name }) => name).values()].flatMap(extractBase);
}
