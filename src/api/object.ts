import { getNestedField, type Json, type JsonMap } from '../lib/json.ts';
import type { Location } from './problem.ts';

export type Labels = Readonly<Record<string, string>>;

export type Metadata = JsonMap & {
  readonly name?: string;
  readonly generateName?: string;
  readonly namespace?: string;
  readonly labels?: Labels;
  readonly annotations?: Labels;
};

/** An unstructured Kubernetes object, sent to the API server as it is. */
export type KubeObject = JsonMap & {
  readonly apiVersion: string;
  readonly kind: string;
  readonly metadata: Metadata;
  readonly spec?: Json;
};

/** An object and its source location. It is cached and shared between apps, so it must not be mutated. */
export interface Manifest {
  readonly object: KubeObject;
  readonly at: Location;
}

/** An object's identity, independent of API version. `namespace` is '' at cluster scope. */
export interface ObjectRef {
  readonly group: string;
  readonly kind: string;
  readonly namespace: string;
  readonly name: string;
}

export function getApiGroup(apiVersion: string): string {
  const slash = apiVersion.indexOf('/');
  return slash < 0 ? '' : apiVersion.slice(0, slash);
}

/** `Deployment.apps`, or `Service` in the core group. */
export function formatGroupKind({ group, kind }: Pick<ObjectRef, 'group' | 'kind'>): string {
  return group ? `${kind}.${group}` : kind;
}

export function getObjectRef({ apiVersion, kind, metadata }: KubeObject): ObjectRef {
  const name = metadata.name ?? metadata.generateName ?? '';
  return { group: getApiGroup(apiVersion), kind, namespace: metadata.namespace ?? '', name };
}

export function isSecret(object: Json | undefined): boolean {
  return getNestedField(object, 'kind') === 'Secret' && getNestedField(object, 'apiVersion') === 'v1';
}

export function formatObjectKey(ref: ObjectRef): string {
  return `${formatGroupKind(ref)}/${ref.namespace}/${ref.name}`;
}

/** `Deployment/web`, as messages and the user's files name an object. */
export function formatKindName({ kind, name }: Pick<ObjectRef, 'kind' | 'name'>): string {
  return `${kind}/${name}`;
}

/** `Deployment/web in shop`, or `formatKindName` at cluster scope. */
export function formatObjectName(ref: Pick<ObjectRef, 'kind' | 'namespace' | 'name'>): string {
  return `${formatKindName(ref)}${ref.namespace && ` in ${ref.namespace}`}`;
}

/** Whether `target`, written as `Kind/name`, `Kind.group/name` or `Kind/namespace/name`, refers to `ref`. */
export function matchesTarget(target: string, ref: ObjectRef): boolean {
  const [kind = '', ...rest] = target.split('/');
  const kinds = [ref.kind.toLowerCase(), formatGroupKind(ref).toLowerCase()];
  return kinds.includes(kind.toLowerCase()) && [ref.name, `${ref.namespace}/${ref.name}`].includes(rest.join('/'));
}
