import type { KubeObject, Metadata } from '../api/object.ts';
import type { JsonMap } from '../lib/json.ts';

export type ManagedFieldsEntry = JsonMap & {
  readonly manager?: string;
  readonly operation?: string;
  readonly subresource?: string;
  readonly time?: string;
  readonly apiVersion?: string;
  readonly fieldsV1?: JsonMap;
};

/** An object as the API server returns it. */
export type LiveObject = KubeObject & {
  readonly metadata: Metadata & {
    readonly name: string;
    readonly uid: string;
    readonly resourceVersion: string;
    readonly generation?: number;
    readonly creationTimestamp?: string;
    readonly deletionTimestamp?: string;
    readonly finalizers?: readonly string[];
    readonly managedFields?: readonly ManagedFieldsEntry[];
    readonly ownerReferences?: readonly { readonly uid: string; readonly controller?: boolean }[];
  };
};
