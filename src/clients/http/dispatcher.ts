import { getCACertificates } from 'node:tls';
import type { Dispatcher } from 'undici';
import { FatalError, getErrorMessage } from '../../api/problem.ts';
import { isInNoProxyRange } from '../../lib/no-proxy.ts';
import { readSettingFile } from '../setting-file.ts';

export const DEFAULT_TIMEOUT_MS = 60_000;
const CONNECT_TIMEOUT_MS = 10_000;

export interface DispatcherOptions {
  /** A PEM file of CAs to trust in addition to Node's. */
  readonly caFile?: string;
  /** The idle timeout for headers and body. */
  readonly timeoutMs?: number;
  /** The source of HTTPS_PROXY, HTTP_PROXY and NO_PROXY. Without it, undici reads them itself. */
  readonly env?: NodeJS.ProcessEnv;
}

const NETWORK_ADVICE: readonly (readonly [codes: RegExp, advice: string])[] = [
  [/^(ENOTFOUND|EAI_)/, 'The host name does not resolve: check its spelling and DNS.'],
  [/CERT_ALTNAME|CERT_HAS_EXPIRED|CERT_NOT_YET/, "Check the server's TLS certificate, the host name and the clock."],
  [/CERT|UNABLE_TO_/, 'Its TLS certificate is not trusted: give its CA as the CA file.'],
  [/^(ERR_SSL|ERR_TLS|EPROTO)/, 'The TLS handshake failed: check that this port serves HTTPS.'],
  [/TIMEOUT|TIMEDOUT/, 'The request timed out: check the server, and any firewall or proxy on the way.'],
];

/** The cause of a failed request and what to do, to follow "Cannot reach URL: ". */
export function explainNetworkError(error: unknown): string {
  if (error instanceof AggregateError) return explainNetworkError(error.errors[0]);
  if (error instanceof TypeError && error.cause) return explainNetworkError(error.cause);
  const code = String((error as NodeJS.ErrnoException | undefined)?.code);
  const advice = NETWORK_ADVICE.find(([codes]) => codes.test(code))?.[1];
  return `${getErrorMessage(error).trim()}. ${advice ?? 'Check the URL, that the server is up, and any proxy on the way.'}`;
}

/** The `ca` option replaces Node's default CAs, so they are included explicitly. */
async function loadTrustedCas(caFile: string): Promise<string[]> {
  const pem = await readSettingFile('CA file', caFile);
  if (!pem.includes('-----BEGIN CERTIFICATE-----')) {
    throw new FatalError(`The CA file ${caFile} holds no certificate. Give it in PEM form.`);
  }
  return [...getCACertificates(), pem];
}

/** A keep-alive connection pool with proxy support. The caller must close it. */
export async function createDispatcher(options: DispatcherOptions = {}): Promise<Dispatcher> {
  const { caFile, env, timeoutMs = DEFAULT_TIMEOUT_MS } = options;
  const { Agent, EnvHttpProxyAgent } = (await import('undici')).default;
  const tls = {
    // Under HTTP/2, undici's default, one broken connection would fail every request to its host.
    allowH2: false,
    ca: caFile ? await loadTrustedCas(caFile) : undefined,
    timeout: Math.min(CONNECT_TIMEOUT_MS, timeoutMs),
  };
  const readVariable = (name: string): string | undefined => env && (env[name.toLowerCase()] || env[name] || '');
  const readProxyUrl = (name: string): string | undefined => {
    const url = readVariable(name);
    // curl and git accept a bare host:port.
    return !url || url.includes('://') ? url : `http://${url}`;
  };
  const noProxy = readVariable('NO_PROXY');
  const createProxyAgent = (bypassedHosts?: string): Dispatcher =>
    new EnvHttpProxyAgent({
      httpProxy: readProxyUrl('HTTP_PROXY'),
      httpsProxy: readProxyUrl('HTTPS_PROXY'),
      noProxy: bypassedHosts,
      connect: tls,
      requestTls: tls,
      proxyTls: tls,
      // Many proxies allow CONNECT only to port 443.
      proxyTunnel: false,
      headersTimeout: timeoutMs,
      bodyTimeout: timeoutMs,
    });
  try {
    // Validates the proxy URLs before the first request.
    await createProxyAgent(noProxy).close();
  } catch {
    throw new FatalError('HTTPS_PROXY or HTTP_PROXY is not a valid URL. Write it as http://host:port.');
  }
  // undici matches only host names in NO_PROXY, so CIDR ranges are matched here, once for each origin.
  return new Agent({ factory: (origin) => createProxyAgent(isInNoProxyRange(origin, noProxy) ? '*' : noProxy) });
}
