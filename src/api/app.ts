import type { Json, JsonMap } from '../lib/json.ts';
import type { SnapshotSettings } from './backup.ts';
import type { Check } from './check.ts';
import type { Location, Problem } from './problem.ts';
import type { Tenant } from './tenant.ts';

export type Patch = { readonly target: string } & (
  | { readonly merge: JsonMap }
  | { readonly json: readonly JsonMap[] }
  | { readonly remove: true }
);

export interface Window {
  readonly cron: string;
  readonly durationMs: number;
  readonly timezone: string;
}

/** A recurring period, or one from `from` up to but excluding `until`, in milliseconds since the epoch. */
export type Freeze =
  | Window
  /** `lastDay` is the file's `until`, if that is a date. */
  | { readonly from: number; readonly until: number; readonly lastDay?: string };

export interface Promotion {
  readonly clusters: readonly string[];
  readonly soakMs: number;
  readonly match: readonly string[];
}

export interface Dependency {
  readonly app: string;
  readonly version?: string;
}

/** A resolved parameter file: `extends` merged, defaults applied, exact versions without a leading v. */
export interface AppSpec {
  readonly name: string;
  readonly package: string;
  readonly namespace: string;
  /** An exact version or a range. UNVERSIONED with `path`. */
  readonly version: string;
  /** A directory without versions, from the repository's root. */
  readonly path?: string;
  /** The Helm release name, if the file sets one. */
  readonly releaseName?: string;
  readonly parameters: JsonMap;
  /** In file order; later entries win. */
  readonly versions: readonly {
    readonly range: string;
    readonly parameters: JsonMap;
    readonly prune?: readonly string[];
  }[];
  readonly patches: readonly Patch[];
  readonly dependsOn: readonly Dependency[];
  readonly window?: Window;
  readonly freeze?: readonly Freeze[];
  readonly approval?: boolean;
  readonly after?: Promotion;
  readonly timeoutMs: number;
  readonly suspend: boolean;
  readonly serviceAccount?: string;
  readonly acceptImmutable?: string;
  readonly acceptDowngrade?: string;
  /** A prefix of the content ID that the source now serves for the installed version. */
  readonly acceptContent?: string;
  readonly replace: readonly string[];
  readonly adopt?: { readonly version?: string; readonly objects?: readonly string[] };
  readonly allowUninstall?: boolean;
  readonly backup?: SnapshotSettings;
  readonly onFailure?: 'retry' | 'rollback';
  readonly checks?: readonly Check[];
  /** The names of the package's checks that do not run for this app. */
  readonly skipChecks?: readonly string[];
}

/** The location of a key, such as `locate('parameters', 'replicas')`; the nearest enclosing key if it is absent. */
export type Locate = (...keys: readonly (string | number)[]) => Location;

export interface App extends AppSpec {
  readonly file: string;
  readonly locate: Locate;
  /** From `--tenants`, by the directory of `file`. `serviceAccount` is then the tenant's. */
  readonly tenant?: Tenant;
  /** Paths, within `parameters` or a `versions` entry's `parameters`, whose values came from an encrypted file. */
  readonly encrypted: readonly (readonly string[])[];
  /**
   * The source text of unquoted parameter values that String(value) would not reproduce, such as `1.10` and `010`.
   * Keyed by JSON.stringify of the key path: ["parameters","tag"], or ["versions",">=1.3","parameters","ports",0].
   */
  readonly typed: Readonly<Record<string, string>>;
  /** Values within `patches` that came from an encrypted file. */
  readonly patchSecrets?: readonly Json[];
  /** Set when no decryption key was available: encrypted values are placeholders and must not be applied. */
  readonly placeholders?: true;
}

/** A parameter file that could not be read. Its app still counts as declared, so that it is not uninstalled. */
export interface BrokenApp {
  /** The file's `name` key if it could be read, otherwise the file's base name. */
  readonly name: string;
  /** False when the file could not be parsed far enough to tell whether it sets `name`. */
  readonly named: boolean;
  readonly file: string;
  readonly problems: readonly Problem[];
}

/** Parameter values by name. A dotted name addresses a nested value. */
export type Values = Readonly<Record<string, Json>>;

/** The parameter state stored in an Installation. The field names are part of the stored format. */
export interface ParameterState {
  /** The effective value of each declared parameter; null where it has none. */
  readonly values: Values;
  readonly immutable: readonly string[];
  /** Immutable parameters, and formerly immutable ones that keep their value until the app file sets them. */
  readonly pinned: readonly string[];
  readonly secret: readonly string[];
  /** Parameters that are stored like secret ones because they look like credentials. They key no digest. */
  readonly masked?: readonly string[];
}
