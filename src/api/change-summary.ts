export interface ImageChange {
  /** Undefined for a new object. */
  readonly from?: string;
  readonly to: string;
}

/** Field paths such as `spec.ports[].name`. The children of an added or removed field are not listed. */
export interface SchemaChange {
  readonly version: string;
  readonly added: readonly string[];
  readonly removed: readonly string[];
  /** Newly required in a parent that existed before, and without a default. */
  readonly required: readonly string[];
  /** Stored values may no longer fit: the type differs, `enum` has fewer values, or unknown fields are now pruned. */
  readonly narrowed: readonly string[];
  /** The default or other validation differs. Descriptions are ignored. */
  readonly changed: readonly string[];
}

export interface CrdChange {
  readonly addedVersions: readonly string[];
  readonly removedVersions: readonly string[];
  /** Still defined, and no longer served. */
  readonly unservedVersions: readonly string[];
  /** Set if the storage version changes. */
  readonly storageVersion?: string;
  readonly schemas: readonly SchemaChange[];
}

/** Permissions such as `get, list on secrets`, or a binding's `ClusterRole/view to Group/dev`. */
export interface RbacChange {
  readonly granted: readonly string[];
  readonly revoked: readonly string[];
}

/** One object's change, classified for a reviewer and masked. It is empty if no value changes. */
export interface ChangeSummary {
  /** The keys of the labels that change, on the object or its Pod template. */
  readonly labels?: readonly string[];
  readonly images?: readonly ImageChange[];
  /**
   * The Pod template changes. `labels`: only its labels do. `checksum`: besides labels, only `checksum/` annotations do.
   * `onDelete`: Pods are replaced only once deleted.
   */
  readonly restart?: 'template' | 'labels' | 'checksum' | 'onDelete';
  /** `spec.selector` changes. */
  readonly selector?: true;
  /** The objects, as `Kind/name`, with a selector that the changed labels no longer match. */
  readonly unselectedBy?: readonly string[];
  readonly crd?: CrdChange;
  readonly rbac?: RbacChange;
  /** Every other change, as hunks that are headed by a field path. Long lines and long diffs are truncated. */
  readonly fields?: string;
}
