import type { CatalogEntry } from '../../api/catalog.ts';
import type { Manager, ScanProblem } from '../../api/scan.ts';

/** An app as one kind of evidence describes it. `mergeFindings` leaves one for each app. */
export interface Finding {
  readonly name: string;
  readonly namespace: string;
  readonly manager: Manager;
  readonly managedBy?: string;
  readonly partOf?: string;
  /** Findings that have the same Helm release are one app. */
  readonly releaseKey?: string;
  /** How the labels and annotations of its objects name its manager. See `listOwnerIds`. */
  readonly ownerIds?: readonly string[];
  /** The objects that its manager lists. */
  readonly objectKeys?: readonly string[];
  /** Its manager names another cluster as the destination. */
  readonly isRemote?: boolean;
  readonly chart?: string;
  /** The chart's home page, sources, keywords and maintainers, in lower case. */
  readonly chartOrigin?: string;
  /** The package of an Installation. */
  readonly packageName?: string;
  /** The chart's version, for a chart. */
  readonly version?: string;
  /** The exact version that the manager is asked for, used if nothing shows which one runs. */
  readonly requestedVersion?: string;
  readonly appVersion?: string;
  readonly attempted?: string;
  readonly entry?: CatalogEntry;
  readonly problems: readonly ScanProblem[];
}

/** An object that was written, or would be, at `apiVersion`. */
export interface ApiReference {
  readonly apiVersion: string;
  readonly kind: string;
  readonly namespace: string;
  readonly name: string;
  readonly foundIn: string;
}

export interface Evidence {
  readonly findings: readonly Finding[];
  readonly references: readonly ApiReference[];
}

export function formatReleaseKey(namespace: string, releaseName: string): string {
  return `${namespace}/${releaseName}`;
}
