import type { App, AppSpec, Patch } from '../../api/app.ts';
import type { Hook } from '../../api/hook.ts';
import type { KubeObject, Manifest, ObjectRef } from '../../api/object.ts';
import type { Declaration } from '../../api/package.ts';
import type { Location, Problem } from '../../api/problem.ts';
import type { JsonMap } from '../../lib/json.ts';
import type { SecretReplacer } from '../../secrets/placeholders.ts';
import type { Redactor } from '../../secrets/redactor.ts';
import type { Directory, SourceFile } from './directory.ts';

/** The source of a version's objects, before templates and patches are added. */
export type RenderBase =
  | { readonly kind: 'manifests'; readonly directory?: Directory }
  | { readonly kind: 'kustomize'; readonly kustomization: Kustomization }
  | { readonly kind: 'chart'; readonly chart: ChartSource };

/** A kustomization and the files that it references transitively. Only these are copied to the build directory. */
export interface Kustomization {
  readonly id: string;
  readonly directory: Directory;
  readonly at: Location;
  readonly files: readonly Directory[];
  /** The resources and patches among `files`, as opposed to the data that generators read. */
  readonly manifestFiles: readonly Directory[];
  /** Whether it has `generators`, `transformers` or `validators`. */
  readonly hasPlugins: boolean;
}

/** A dependency as its chart repository served it. */
export interface DependencyRelease {
  /** The digest of its repository, name and version. */
  readonly key: string;
  /** Its name and version, for messages. */
  readonly label: string;
  /** The id of its files. */
  readonly id: string;
}

export interface ChartSource {
  readonly id: string;
  readonly directory: Directory;
  /** `file://` dependencies by their path within the chart, such as `charts/common/`. */
  readonly linked: ReadonlyMap<string, Directory>;
  /** Dependencies from chart repositories, by their path within the chart. */
  readonly downloaded: ReadonlyMap<string, Directory>;
  /** The releases in `downloaded`. */
  readonly dependencies: readonly DependencyRelease[];
  /** It comes from a chart archive, which `helm package` has already filtered by .helmignore. */
  readonly isPublished?: boolean;
}

/** One version of a package, ready to be rendered for any app. */
export interface PackageVersion {
  /** A digest of every package input that this version's render depends on, and of nothing from other versions. */
  readonly id: string;
  readonly version: string;
  readonly kind: RenderBase['kind'];
  /**
   * If nothing is declared, this getter infers declarations from the templates, and throws a ValidationError if one is
   * invalid.
   */
  readonly declarations: readonly Declaration[];
  /** For a chart: its values.yaml with its subcharts' merged in. */
  readChartValues?(): Promise<JsonMap>;
  readonly at: Location;
  readonly base: RenderBase;
  readonly templates: readonly SourceFile[];
  readonly patches: readonly LocatedPatch[];
}

export interface LocatedPatch {
  readonly patch: Patch;
  readonly locate: () => Location | undefined;
}

/** The cluster information available to a render. The optional members are absent offline. */
export interface ClusterView {
  readonly name: string;
  readonly version?: string;
  /** Everything served, as `apps/v1` and as `apps/v1/Deployment`. */
  apiVersions?(): Promise<readonly string[]>;
  /** Not served yet, but will be before the app's step starts. */
  readonly pendingApiVersions?: readonly string[];
  /** Undefined for a kind that the cluster does not know. */
  isNamespaced(apiVersion: string, kind: string): Promise<boolean | undefined>;
  read?(apiVersion: string, ref: ObjectRef): Promise<KubeObject | undefined>;
  /** Serves the reads of helm's `lookup` at `url`, with the app's permissions, until it is disposed. */
  startProxy?(onSecret?: (secret: KubeObject) => void): Promise<AsyncDisposable & { readonly url: string }>;
}

export interface RenderRequest {
  readonly packageVersion: PackageVersion;
  readonly app: Pick<AppSpec, 'name' | 'namespace' | 'package' | 'patches'> &
    Partial<Pick<App, 'replace' | 'releaseName' | 'path' | 'tenant' | 'locate'>>;
  /** Nested, with secret references resolved. */
  readonly params: JsonMap;
  /** Dotted names of the values that are known to be secret. */
  readonly hidden?: readonly string[];
  /** Dotted names of further secret values. Unlike `hidden`, they do not affect how values are passed to helm. */
  readonly secretNames?: readonly string[];
  /** The app's redactor, which receives every secret that the render reads. */
  readonly redactor?: Redactor;
  /** Set for a render with placeholders. It is applied to the values of encrypted files. */
  readonly replaceSecret?: SecretReplacer;
  /** Receives each Secret that a chart reads with `lookup`. */
  readonly onLookup?: (secret: KubeObject) => void;
  readonly cluster: ClusterView;
  /** False for a first install. */
  readonly upgrade: boolean;
  /** A chart's `.Release.Revision`. The default is 1. */
  readonly releaseRevision?: number;
  /** The time that a chart's `now` returns, in milliseconds since the epoch. The default is the real clock. */
  readonly nowMs?: number;
  /** The result of the previous step in the upgrade path. */
  readonly previous?: RenderResult | undefined;
}

/** One string or number among a chart's values. */
export interface UserValue {
  readonly path: readonly (string | number)[];
  /** The dotted name. List items use the name of their list. */
  readonly name: string;
  /** Its own key or, in `{name, value}`, that name. List items use the key of their list. */
  readonly key: string;
  readonly text: string;
  /** Whether its key or its format identifies it as a credential. */
  readonly credential: boolean;
}

export interface SecretValue extends UserValue {
  /** Whether it is not a credential and also appears in other objects, such as a host name in a Secret's URL. */
  readonly shown: boolean;
}

/** The secrets that a render has read, and may have transformed. */
export interface SecretInputs {
  /** Dotted names. */
  readonly parameterNames: readonly string[];
  /** Further parameter values: those that look like credentials, and those that a chart puts into a Secret. */
  readonly values: readonly string[];
  readonly hasDecryptedFiles: boolean;
  /** Whether `lookup` has read a Secret. */
  readonly hasLookups: boolean;
}

export interface RenderResult {
  readonly secretInputs?: SecretInputs;
  readonly objects: readonly Manifest[];
  /** By weight, kind and name. */
  readonly hooks: readonly Hook[];
  /** The hooks that have no event in Rungs, such as tests. */
  readonly inactiveHooks?: readonly Hook[];
  /** Dotted names of the values that end up in a Secret. */
  readonly secretParameters: readonly string[];
  /** For a chart: the individual values behind `secretParameters`. */
  readonly secretValues: readonly SecretValue[];
  /** The object key of each Secret that holds generated data. */
  readonly generated: ReadonlySet<string>;
  readonly warnings: readonly Problem[];
  /** Indexes of the app's patches whose target is not in this version. */
  readonly unmatchedPatches: readonly number[];
  /** The custom APIs that the chart tested for and did not find. It may render differently once one is served. */
  readonly missingApis?: readonly string[];
  /** The chart used `lookup` against the cluster, so it must be rendered again right before its step. */
  readonly live?: true;
  /** The chart may have read the clock, so the result can depend on `RenderRequest.nowMs`. */
  readonly usesClock?: boolean;
}

/** The parsed output of helm or kustomize. */
export interface BuildOutput {
  readonly manifests: readonly Manifest[];
  readonly bytes: number;
  readonly warnings?: readonly Problem[];
}

/** One render's objects, patched and normalized. */
export type ProcessedManifests = Pick<RenderResult, 'objects' | 'hooks' | 'unmatchedPatches'>;
