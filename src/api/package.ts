import type { Json } from '../lib/json.ts';
import type { Locate, Patch } from './app.ts';
import type { Check } from './check.ts';
import type { Location } from './problem.ts';
import type { Tree } from './tree.ts';

export type ParameterType = 'string' | 'integer' | 'number' | 'boolean' | 'array' | 'map';

export interface Declaration {
  readonly name: string;
  readonly description?: string;
  /** If absent, the value is not coerced. */
  readonly type?: ParameterType;
  readonly default?: Json;
  readonly required: boolean;
  readonly enum?: readonly Json[];
  readonly immutable: boolean;
  readonly secret: boolean;
  readonly at: Location;
}

/** The last declaration of each name, at the index of the first. */
export function deduplicateDeclarations(declarations: readonly Declaration[]): Declaration[] {
  return [...new Map(declarations.map((declaration) => [declaration.name, declaration])).values()];
}

export type Source =
  | { readonly kind: 'directory' }
  | { readonly kind: 'any' }
  | { readonly kind: 'path'; readonly directory: string; readonly locate: () => Location }
  | {
      readonly kind: 'helm';
      readonly repo: string;
      readonly chart: string;
      readonly verify?: { readonly publicKeyFile: string };
      /** By normalized version: the archive digests that replace those of the index. */
      readonly digests?: Readonly<Record<string, string>>;
    }
  | { readonly kind: 'git'; readonly url: string; readonly tag: string }
  | { readonly kind: 'urls'; readonly urls: readonly string[]; readonly versions: readonly string[] };

export interface UpgradeRules {
  readonly step: 'minor' | 'major' | 'every' | 'direct';
  readonly maxJump: number;
  readonly stops: readonly string[];
  readonly skip: readonly string[];
  readonly shortcuts: readonly { readonly from: string; readonly to: string }[];
  readonly latestPatchFirst: boolean;
  readonly onSkip: 'walk' | 'refuse';
  readonly supports?: number;
  readonly downgrade: 'patch' | 'walk' | 'never';
  readonly soakMs: number;
  readonly rulesOn?: 'version' | 'appVersion';
  readonly minAgeMs?: number;
  /** Package or catalog entry names, in upgrade order. */
  readonly lockstep?: readonly string[];
}

/** One entry of `versions` in package.yaml. Every entry whose range matches a version applies to it, in file order. */
export interface VersionRule {
  readonly range: string;
  /** The reason that these versions are skipped. Empty text skips nothing. */
  readonly avoid?: string;
  readonly tested?: { readonly kubernetes?: string };
  readonly notes?: string;
  readonly url?: string;
  readonly from?: string;
  readonly requires: { readonly kubernetes?: string; readonly apps: Readonly<Record<string, string>> };
  readonly declare: readonly Declaration[];
  readonly patches: readonly Patch[];
  readonly replace: readonly string[];
  readonly prune?: readonly string[];
  readonly checks?: readonly Check[];
}

export interface HealthRule {
  /** `Volume.longhorn.io`, or a bare kind. */
  readonly kind: string;
  readonly all: boolean;
  readonly ready: string;
  readonly failed?: string;
}

/** package.yaml with defaults applied. Each field is an input of `KeyedDigests.digestSettings`. */
export interface Package {
  readonly name: string;
  /** `packages/<name>` */
  readonly directory: string;
  /** The path of package.yaml, if it exists and is empty. */
  readonly blankFile?: string;
  /** The entry that the other fields were merged over, and the content of package.yaml before that merge. */
  readonly catalog?: { readonly name: string; readonly ownKeys: Json };
  readonly source: Source;
  /** The directory to build within each version; '' for the version's root. */
  readonly path: string;
  readonly versionLabel: string;
  readonly crds?: 'skip';
  /** The upgrade hooks that leave a step reversible, each as `Kind/name` or a name. */
  readonly reversibleHooks?: readonly string[];
  readonly upgrade: UpgradeRules;
  readonly declare: readonly Declaration[];
  readonly versions: readonly VersionRule[];
  readonly health: readonly HealthRule[];
  readonly checks?: readonly Check[];
  readonly locate: Locate;
  /** By version. Not from package.yaml: the planner loads it from the source, for `rulesOn` and `minAge`. */
  readonly releaseMetadata?: ReadonlyMap<string, ReleaseMetadata>;
}

export interface ReleaseMetadata {
  /** Normalized. */
  readonly appVersion?: string;
  readonly releasedAtMs?: number;
}

/** One version of a chart in a Helm repository or an OCI registry. */
export interface ChartReference {
  readonly repo: string;
  readonly chart: string;
  readonly version: string;
}

/** One version's files. */
export interface Release {
  readonly version: string;
  /** The content ID of this version's files. */
  readonly id: string;
  readonly tree: Tree;
  /** The directory to build within `tree`, with the package's `path` applied; absent with `source: {any: true}`. */
  readonly directory?: string;
  /** Set under `rulesOn: appVersion`. */
  readonly appVersion?: string;
  /** Downloads a dependency of the release's chart. Problems are reported at `at`. */
  readonly loadChart?: (reference: ChartReference, at: Location) => Promise<Release>;
}

/** The versions of a package. Both methods throw a ValidationError when the source cannot be read. */
export interface PackageSource {
  /**
   * Oldest first, normalized; 'any' when every version exists. A cached list that lacks the exact
   * version `requiredVersion` is refreshed early.
   */
  listVersions(options?: { readonly requiredVersion?: string }): Promise<readonly string[] | 'any'>;
  /** The published names that look like versions and cannot be ordered. */
  listUnorderedTags(): Promise<readonly string[]>;
  /** What the source publishes about `version` apart from its files. */
  readMetadata(version: string): Promise<ReleaseMetadata>;
  loadRelease(version: string): Promise<Release>;
}
