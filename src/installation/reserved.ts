// The Isolation invariant for Rungs itself: no app reads, writes or prunes its state and credentials.
import type { ObjectRef } from '../api/object.ts';
import type { ApiRequest, RequestTarget } from '../kube/index.ts';
import { ApiError } from '../kube/index.ts';

export const INSTALLATION_CRD = 'installations.rungs.dev';

interface ReservedKind {
  readonly group: string;
  readonly kind: string;
  readonly resource: string;
  /** Only the objects with this value in this field of `metadata` are reserved. Without it, all are. */
  readonly match?: readonly [field: 'name' | 'namespace', value: string];
}

/** The objects that belong to the Rungs in `systemNamespace`. */
export class ReservedObjects {
  readonly #systemNamespace: string;
  readonly #kinds: readonly ReservedKind[];

  constructor(systemNamespace: string) {
    this.#systemNamespace = systemNamespace;
    this.#kinds = [
      { group: '', kind: 'Secret', resource: 'secrets', match: ['namespace', systemNamespace] },
      { group: 'coordination.k8s.io', kind: 'Lease', resource: 'leases', match: ['namespace', systemNamespace] },
      // In any namespace, because another Rungs may keep its records there.
      { group: 'rungs.dev', kind: 'Installation', resource: 'installations' },
      {
        group: 'apiextensions.k8s.io',
        kind: 'CustomResourceDefinition',
        resource: 'customresourcedefinitions',
        match: ['name', INSTALLATION_CRD],
      },
    ];
  }

  includes(ref: ObjectRef): boolean {
    return this.#kinds.some(
      ({ group, kind, match }) => group === ref.group && kind === ref.kind && (!match || ref[match[0]] === match[1]),
    );
  }

  /** An app may apply the system namespace, but deleting it would delete everything in it. */
  preventsDeletion(ref: ObjectRef): boolean {
    return this.includes(ref) || (ref.group === '' && ref.kind === 'Namespace' && ref.name === this.#systemNamespace);
  }

  /** Throws a 403 if `request` addresses a reserved object. A list is returned with a selector that omits them. */
  admitRequest(request: ApiRequest, target: RequestTarget): ApiRequest {
    const { group, resource, namespace, name } = target;
    const forbid = (): ApiError =>
      ApiError.forbid(`${[resource, name].filter(Boolean).join('/')} is reserved for Rungs, and no app may access it`);
    if (request.method === 'DELETE' && resource === 'namespaces' && name === this.#systemNamespace) throw forbid();
    const reserved = this.#kinds.find((kind) => kind.group === group && kind.resource === resource);
    if (reserved === undefined) return request;
    if (reserved.match === undefined) throw forbid();
    const [field, value] = reserved.match;
    if (request.method === 'GET' && name === '') {
      const fieldSelector = [request.query?.fieldSelector, `metadata.${field}!=${value}`].filter(Boolean).join(',');
      return { ...request, query: { ...request.query, fieldSelector } };
    }
    if ({ name, namespace }[field] === value) throw forbid();
    return request;
  }
}
