import type { Patch } from '../../api/app.ts';
import type { KubeObject } from '../../api/object.ts';
import type { Tree } from '../../api/tree.ts';
import type { JsonMap } from '../../lib/json.ts';

export type Tool = 'flux' | 'argocd';

export type Files = ReadonlyMap<string, Uint8Array>;

/** The files of one revision of a repository, or of an artifact that Flux assembles from such. */
export interface SourceTree {
  /** Names the directory that its files are copied to. */
  readonly name: string;
  readonly tree: Tree;
  /** The directory in `tree` that source paths start from. */
  readonly root: string;
  /** Set if `tree` is the directory on disk that is being imported. */
  readonly isLocal?: boolean;
  /** Set if `tree` was fetched from a remote. */
  readonly isFetched?: boolean;
  /** Set if the revision is a version tag, so that the repository can be a package's source. */
  readonly release?: { readonly url: string; readonly tag: string; readonly version: string };
}

export type DraftSource =
  | { readonly kind: 'helm'; readonly repo: string; readonly chart: string; readonly version: string }
  /** The directory `path`, which needs `files`. Both are paths in `source.tree`. */
  | { readonly kind: 'directory'; readonly source: SourceTree; readonly path: string; readonly files: Files }
  /** A new kustomization. Its `resources`, `components` and patch paths are paths in `source.tree`. */
  | { readonly kind: 'overlay'; readonly source: SourceTree; readonly kustomization: JsonMap; readonly files: Files }
  | { readonly kind: 'generated'; readonly files: Files };

/** An app before it has a unique name and its dependencies. `values` may hold credentials and secret tokens. */
export interface AppDraft {
  readonly name: string;
  readonly namespace: string;
  readonly source: DraftSource;
  /** Set for a chart. */
  readonly releaseName?: string;
  readonly values: JsonMap;
  readonly patches: readonly Patch[];
  readonly skipCrds?: boolean;
  /** It has only objects that others need and that need nothing, such as Namespaces and ConfigMaps. */
  readonly isPrerequisite?: boolean;
  /** The version that the old controller reports, where no Helm release in `namespace` states it. */
  readonly runningVersion?: string;
  /** Whether the chart version in the live labels differs from the published one. */
  readonly hasAlteredVersion?: boolean;
}

/** A HelmRelease, Kustomization, Application or ApplicationSet, and what it translates to. */
export interface Owner {
  /** `Kind/namespace/name`. */
  readonly id: string;
  readonly object: KubeObject;
  /** The directory under clusters/. Undefined if the input has one unnamed cluster. */
  cluster?: string;
  /** The owner that creates this one. */
  parent?: Owner;
  readonly dependsOn: Owner[];
  readonly apps: AppDraft[];
  readonly settings: { timeout?: string; suspend?: boolean; serviceAccount?: string };
  /** What changes the rendered objects and was not translated. Its apps are suspended, and it is not detached. */
  readonly problems: string[];
  /** Differences in behaviour, and follow-up actions. */
  readonly notes: string[];
}
