import type { IncomingMessage } from 'node:http';
import { isIP } from 'node:net';
import { type Handler, type Routes, sendText } from './server.ts';

/** Not all of 127.0.0.0/8: a service mesh sidecar forwards requests from the whole cluster from 127.0.0.6. */
const LOOPBACK_ADDRESSES = ['127.0.0.1', '::1', '::ffff:127.0.0.1'];

export interface AccessPolicy {
  /** `local` accepts only loopback connections, which includes `kubectl port-forward`. */
  readonly from: 'local' | 'anywhere';
  /** Additional `Host` header values to accept, for a local reverse proxy. */
  readonly hosts: readonly string[];
}

/** Prevents DNS rebinding: only IP literals, localhost and `hosts` are accepted in the `Host` header. */
function isExpectedHost({ headers: { host = '' } }: IncomingMessage, hosts: readonly string[]): boolean {
  const stripPort = (text: string): string => text.toLowerCase().replace(/:\d+$|^\[|\](:\d+)?$/g, '');
  const name = stripPort(host);
  return isIP(name) !== 0 || name === 'localhost' || hosts.some((allowed) => stripPort(allowed.trim()) === name);
}

function getDenialReason(request: IncomingMessage, { from, hosts }: AccessPolicy): string | undefined {
  if (LOOPBACK_ADDRESSES.includes(request.socket.remoteAddress ?? '')) {
    return isExpectedHost(request, hosts) ? undefined : 'The Host header is not allowed. Add it with --allow-host.';
  }
  if (from === 'anywhere') return undefined;
  return 'The dashboard accepts only loopback connections. Use kubectl port-forward, or start Rungs with --page anywhere.';
}

/** Wraps `routes` so that requests denied by `access` get 403. */
export function restrictAccess(routes: Routes, access: AccessPolicy): Routes {
  const guard =
    (handler: Handler): Handler =>
    (request, response) => {
      const reason = getDenialReason(request, access);
      return reason === undefined ? handler(request, response) : sendText(response, 403, reason);
    };
  return Object.fromEntries(Object.entries(routes).map(([route, handler]) => [route, guard(handler)]));
}
