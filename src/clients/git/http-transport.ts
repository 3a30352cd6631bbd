import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';
import type { Dispatcher } from 'undici';
import { FatalError } from '../../api/problem.ts';
import { readLimitedBody } from '../http/body.ts';
import { createDispatcher, explainNetworkError } from '../http/dispatcher.ts';
import { resolveAuthorization } from './access.ts';
import type { HttpAddress } from './address.ts';
import { readSection } from './pkt-line.ts';
import { isV2Advertisement } from './protocol-v2.ts';
import {
  DEADLINE_MS,
  MAX_RESPONSE_BYTES,
  type ProtocolVersion,
  type Service,
  TOO_LARGE,
  type Transport,
  V2_PARAMETER,
} from './transport.ts';
import type { RepositoryOptions } from './types.ts';

const REFS_PATH = '/info/refs';
const MAX_REDIRECTS = 5;

/** Credentials are sent only to the remote's origin, or to its HTTPS upgrade on the default ports. */
function sharesCredentials(remoteUrl: URL, target: URL): boolean {
  return target.origin === remoteUrl.origin || (remoteUrl.port === '' && target.origin === `https://${remoteUrl.host}`);
}

function explainStatus(status: number, service: Service, authorized: boolean): string {
  const access = service === 'git-receive-pack' ? 'write to' : 'read';
  // Azure DevOps responds to failed authentication with 203 and an HTML page.
  if ([401, 403, 203].includes(status)) {
    return authorized
      ? `The credentials were refused. Check that the token is valid and may ${access} this repository.`
      : `It requires credentials. Give a token that may ${access} this repository.`;
  }
  if (status === 404) return 'There is no repository there. Check the URL; a private one also needs a token.';
  if (status === 407) return 'The proxy requires credentials. Put them in its URL.';
  return 'Check the server, or try again later.';
}

async function readBody({ body, headers }: Dispatcher.ResponseData): Promise<Buffer> {
  const bytes = await readLimitedBody(body, MAX_RESPONSE_BYTES, () => new RangeError(TOO_LARGE));
  if (headers['content-encoding'] !== 'gzip') return bytes;
  return promisify(gunzip)(bytes, { maxOutputLength: MAX_RESPONSE_BYTES });
}

export async function createHttpTransport(address: HttpAddress, options: RepositoryOptions): Promise<Transport> {
  const dispatcher = await createDispatcher(options);
  const remoteUrl = new URL(address.url);
  /** As in git, a redirect of the ref advertisement changes the base URL of later requests. */
  let base = address.url;

  function createError(cause: string, verb = 'read'): FatalError {
    return new FatalError(`Cannot ${verb} ${address.url}: ${cause}`);
  }

  async function send(
    url: URL,
    service: Service,
    version?: ProtocolVersion,
    body?: Buffer,
    isRetry = false,
  ): Promise<Buffer | URL> {
    // Resolved per request, because the token may have been rotated.
    const credentials = await resolveAuthorization(address, options);
    const authorization = sharesCredentials(remoteUrl, url) ? credentials.header : undefined;
    const headers = {
      authorization,
      // Some forges serve the git protocol only to a user agent with this prefix.
      'user-agent': 'git/rungs',
      'accept-encoding': 'gzip',
      'git-protocol': version === 2 ? V2_PARAMETER : undefined,
      ...(body && { 'content-type': `application/x-${service}-request`, accept: `application/x-${service}-result` }),
    };
    const deadline = new AbortController();
    const timer = setTimeout(() => deadline.abort(new Error('the transfer took too long')), DEADLINE_MS);
    const request = {
      origin: url.origin,
      path: url.pathname + url.search,
      method: body ? 'POST' : 'GET',
      headers,
      body,
    };
    const { status, location, bytes } = await dispatcher
      .request({ ...request, signal: deadline.signal })
      .then(async (response) => ({
        status: response.statusCode,
        location: response.headers.location,
        bytes: await readBody(response),
      }))
      .catch((error: unknown) => {
        throw error instanceof RangeError ? createError(TOO_LARGE) : createError(explainNetworkError(error), 'reach');
      })
      .finally(() => clearTimeout(timer));

    if (status === 200) return bytes;
    if (status === 401 && authorization && credentials.invalidate && !isRetry) {
      credentials.invalidate();
      return send(url, service, version, body, true);
    }
    const redirected = status >= 300 && status < 400 && typeof location === 'string';
    if (redirected && URL.canParse(location, url.href)) return new URL(location, url);
    const advice =
      credentials.header && !authorization
        ? `It redirects to ${url.origin}, and credentials are not sent to another host. Use that host's URL.`
        : explainStatus(status, service, authorization !== undefined);
    throw createError(`HTTP ${status}. ${advice}`, service === 'git-receive-pack' ? 'push to' : 'read');
  }

  return {
    async advertise() {
      let url = new URL(`${address.url}${REFS_PATH}?service=git-upload-pack`);
      for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
        const response = await send(url, 'git-upload-pack', 2);
        if (response instanceof URL) {
          if (response.protocol !== 'https:' && response.protocol !== url.protocol) {
            throw createError('it redirects to an unencrypted address. Check the URL and the server.');
          }
          url = response;
          continue;
        }
        const { lines, rest } = readSection(response);
        // With version 2, git omits the service line, and some forges send it.
        const hasServiceLine = lines[0]?.toString().startsWith('# service=');
        if (!rest || !(hasServiceLine || isV2Advertisement(response)) || !url.pathname.endsWith(REFS_PATH)) {
          throw createError(
            'it is not a git repository, or it responded with a sign-in page. Check the URL and the token.',
          );
        }
        base = url.origin + url.pathname.slice(0, -REFS_PATH.length);
        return hasServiceLine ? rest : response;
      }
      throw createError('it redirects too often. Check the URL.');
    },

    async exchange(service, request, version) {
      const response = await send(new URL(`${base}/${service}`), service, version, request);
      if (response instanceof URL)
        throw createError(`it redirects ${service} to ${response.origin}. Use the final URL.`);
      return response;
    },

    close: () => dispatcher.destroy(),
  };
}
