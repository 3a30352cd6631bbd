import type { JsonMap } from '../lib/json.ts';
import type { Package } from './package.ts';

/** What identifies an entry's software in a cluster. */
export interface Detection {
  /** The chart names of its Helm releases. */
  readonly charts: readonly string[];
  /** Image repositories, without a tag. A mirror may replace the registry. */
  readonly images: readonly string[];
  /** CRD names, such as `certificates.cert-manager.io`. */
  readonly crds: readonly string[];
  /** Labels that one of its workloads has, all together. */
  readonly labels: Readonly<Record<string, string>>;
  /**
   * Where the running appVersion is, without a Helm release: the tag of one of `images`, the package's `versionLabel`
   * on the workload, or a label or annotation of one of `crds`, by its key.
   */
  readonly version: 'imageTag' | 'versionLabel' | 'crd';
  readonly crdVersionKey?: string;
}

/** What `rungs add` writes into a new app file. Never read for an existing app. */
export interface InstallDefaults {
  readonly namespace: string;
  readonly parameters: JsonMap;
  /** Entries that must be installed first. */
  readonly dependsOn: readonly string[];
  readonly notes?: string;
}

export interface KnownRelease {
  /** As app files name it: the chart's version, for a chart. Normalized. */
  readonly version: string;
  /** Equal to `version` unless the entry says otherwise. Normalized. */
  readonly appVersion: string;
}

/** `rendered`: both ends were rendered. `walked`: the step was taken on an API server without containers. */
export type EdgeMethod = 'rendered' | 'walked';

export interface VerifiedEdge {
  readonly from: string;
  readonly to: string;
  readonly how: EdgeMethod;
  /** The Kubernetes minor that it was rendered for or walked on. */
  readonly kubernetes?: string;
}

export interface CatalogEntry {
  readonly name: string;
  readonly description: string;
  readonly url: string;
  /** The package that `catalog: NAME` alone gives. */
  readonly pkg: Package;
  readonly detect: Detection;
  readonly install: InstallDefaults;
  /** The newest known patch of each minor, oldest first. */
  readonly releases: readonly KnownRelease[];
  /** The upstream page behind each rule, by the rule's dotted key, such as `upgrade.step`. */
  readonly references: Readonly<Record<string, string>>;
  readonly edges: readonly VerifiedEdge[];
}
