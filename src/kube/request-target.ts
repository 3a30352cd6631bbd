import { posix } from 'node:path';

/** What a request path addresses. `namespace` and `name` are '' for a collection that they do not narrow. */
export interface RequestTarget {
  readonly group: string;
  /** The plural name, such as `secrets`. */
  readonly resource: string;
  /** For a Namespace, this is its own name, as in the API server's authorization. */
  readonly namespace: string;
  readonly name: string;
}

const NAMESPACE_SUBRESOURCES = ['status', 'finalize'];

/**
 * Undefined for a discovery path. Decodes `path` first, as the API server does: an object name with an encoded slash
 * addresses another resource than its kind suggests.
 */
export function parseRequestTarget(path: string): RequestTarget | undefined {
  const [root, ...rest] = posix.normalize(decodeURIComponent(path)).split('/').filter(Boolean);
  if (root !== 'api' && root !== 'apis') return undefined;
  const group = root === 'apis' ? (rest.shift() ?? '') : '';
  const segments = rest.slice(rest[1] === 'watch' ? 2 : 1);
  const namespace = segments[0] === 'namespaces' ? (segments[1] ?? '') : '';
  const isNamespaced = namespace !== '' && segments.length > 2 && !NAMESPACE_SUBRESOURCES.includes(segments[2] ?? '');
  const [resource, name = ''] = segments.slice(isNamespaced ? 2 : 0);
  return resource === undefined ? undefined : { group, resource, namespace, name };
}
