/** A rewrite of all objects of one CRD in its storage version, so that a step can drop other versions. */
export interface StorageMigration {
  /** The CRD's name, such as `volumes.longhorn.io`. */
  readonly crd: string;
  /** The stored versions that the step drops. */
  readonly from: readonly string[];
  /** The storage version. */
  readonly to: string;
  /** The number of objects. Undefined in a plan without a cluster. */
  readonly objects?: number;
}

/** Such as `12 objects of volumes.longhorn.io from v1beta1 to v1beta2`. */
export function formatStorageMigration({ crd, from, to, objects }: StorageMigration): string {
  const count = objects === undefined ? 'any objects' : `${objects} ${objects === 1 ? 'object' : 'objects'}`;
  return `${count} of ${crd} from ${from.join(', ')} to ${to}`;
}
