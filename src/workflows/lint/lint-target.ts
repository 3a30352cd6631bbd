import { posix } from 'node:path';
import type { App } from '../../api/app.ts';
import type { Package } from '../../api/package.ts';
import type { Problem } from '../../api/problem.ts';
import type { Tree } from '../../api/tree.ts';
import type { Step } from '../../planner/index.ts';
import { KUSTOMIZATION_NAMES, type PackageVersion } from '../../render/index.ts';
import type { Selection } from './selectors.ts';

/** One rendered version of a package, either standalone or as an app's target version. */
export interface LintTarget extends Selection {
  readonly pkg: Package;
  readonly version: string;
  /** Targets of one series differ only in their version, and so can be compared. */
  readonly series?: string;
  readonly usage?: { readonly app: App; readonly directory: string };
  /** Undefined if the version's files could not be loaded. */
  readonly packageVersion?: PackageVersion;
  /** The paths of its kustomization files. */
  readonly kustomizations: readonly string[];
  /** The objects listed under `replace` for this version in package.yaml. */
  readonly replaced: readonly string[];
  /** Renders the target from an edited `tree`. Undefined if the original did not render. */
  readonly rerender?: (tree: Tree) => Promise<Step | undefined>;
}

export interface LintResult {
  readonly problems: Problem[];
  /** One sentence for each skipped check, with the reason. */
  readonly skipped: string[];
  readonly lintTargets: LintTarget[];
}

export function isKustomization(file: string): boolean {
  return KUSTOMIZATION_NAMES.includes(posix.basename(file));
}

export function listKustomizeInputs(packageVersion: PackageVersion | undefined): string[] {
  return packageVersion?.base.kind === 'kustomize'
    ? packageVersion.base.kustomization.files.map((file) => file.locate().file)
    : [];
}
