import { createSecureContext, type SecureContext } from 'node:tls';
import { isDeepStrictEqual } from 'node:util';
import { type Dispatcher, EnvHttpProxyAgent, Pool, ProxyAgent } from 'undici';
import { FatalError, getErrorMessage } from '../api/problem.ts';
import { isInNoProxyRange } from '../lib/no-proxy.ts';
import type { Credentials, Endpoint } from './credentials.ts';

/** Picks up a rotated token promptly, without running an exec plugin for each request. */
const CREDENTIALS_TTL_MS = 60_000;
const LOOPBACK = /^(localhost|127\.[\d.]+|\[::1\])$/;

interface Session {
  readonly credentials: Credentials;
  readonly dispatcher: Dispatcher;
}

/** A keep-alive connection pool for one API server. It is replaced when the client certificate rotates. */
export class Transport {
  readonly #endpoint: Endpoint;
  readonly #env: NodeJS.ProcessEnv;
  #lastSession?: Session;
  #session?: Promise<Session>;
  #rejectedSession?: Session;
  #expiresAt = 0;

  constructor(endpoint: Endpoint, env: NodeJS.ProcessEnv) {
    this.#env = env;
    this.#endpoint = endpoint;
  }

  get origin(): string {
    return this.#endpoint.server.origin;
  }

  getSession(): Promise<Session> {
    if (this.#session === undefined || performance.now() > this.#expiresAt) {
      this.#expiresAt = performance.now() + CREDENTIALS_TTL_MS;
      this.#session = this.#renewSession();
      this.#session.catch(() => this.#expireSession());
    }
    return this.#session;
  }

  async send(
    { dispatcher, credentials }: Session,
    options: Dispatcher.RequestOptions,
  ): Promise<Dispatcher.ResponseData> {
    // Rancher and others serve a cluster under a path prefix.
    const path = this.#endpoint.server.pathname.replace(/\/$/, '') + options.path;
    const response = await dispatcher.request({ ...options, origin: this.origin, path });
    if (response.statusCode === 401) this.#discardCredentials(credentials);
    return response;
  }

  /** Concurrent requests that were rejected with the same `credentials` cause one renewal. */
  #discardCredentials(credentials: Credentials): void {
    const last = this.#lastSession;
    if (last === this.#rejectedSession || !isDeepStrictEqual(credentials, last?.credentials)) return;
    this.#rejectedSession = last;
    this.#endpoint.clearTokenCache();
    this.#expireSession();
  }

  #expireSession(): void {
    this.#expiresAt = 0;
  }

  async close(): Promise<void> {
    await this.#lastSession?.dispatcher.destroy();
  }

  async #renewSession(): Promise<Session> {
    const credentials = await this.#endpoint.loadCredentials();
    const last = this.#lastSession;
    const hasSameCertificate = last !== undefined && String(last.credentials.tls.cert) === String(credentials.tls.cert);
    if (!hasSameCertificate) last?.dispatcher.close().catch(() => undefined);
    this.#lastSession = {
      credentials,
      dispatcher: hasSameCertificate ? last.dispatcher : this.#createDispatcher(credentials),
    };
    return this.#lastSession;
  }

  #createDispatcher({ tls }: Credentials): Dispatcher {
    const { proxy, server } = this.#endpoint;
    const usesEnvProxy =
      !LOOPBACK.test(server.hostname) &&
      (this.#env.HTTPS_PROXY || this.#env.https_proxy) &&
      !isInNoProxyRange(server, this.#env.no_proxy || this.#env.NO_PROXY);
    // Under HTTP/2, undici's default, one broken connection would fail every watch and write at once.
    const allowH2 = false;
    const tunnelOptions = { allowH2, requestTls: { ...tls, allowH2 } };
    if (proxy) return new ProxyAgent({ ...tunnelOptions, uri: proxy });
    if (usesEnvProxy) return new EnvHttpProxyAgent({ ...tunnelOptions, connect: tls });
    return new Pool(server.origin, {
      allowH2,
      connect: { ...tls, secureContext: buildSecureContext(tls) },
      keepAliveTimeout: 60_000,
    });
  }
}

/** Built once, because Node would otherwise parse the certificates for each connection. */
function buildSecureContext(tls: Credentials['tls']): SecureContext {
  try {
    return createSecureContext(tls);
  } catch (error) {
    throw new FatalError(`The kubeconfig's certificate or key cannot be used: ${getErrorMessage(error)}`);
  }
}
