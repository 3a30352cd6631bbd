import { FatalError } from '../../api/problem.ts';
import { getNestedField } from '../../lib/json.ts';
import { createDispatcher, type DispatcherOptions } from '../http/dispatcher.ts';
import type { TokenSource } from '../http/token-source.ts';
import { readSettingFile } from '../setting-file.ts';
import { createSender } from './send.ts';
import { ForgeError, type ForgeLocation } from './types.ts';

/** A token is replaced this long before it expires, or at half of its lifetime if that is later. */
const EXPIRY_MARGIN_MS = 5 * 60_000;

export interface GithubAppOptions extends DispatcherOptions {
  /** The app's ID or client ID. */
  readonly appId: string;
  /** Default: the installation that has access to the repository. */
  readonly installationId?: string;
  /** Read at each login, so that a rotated key is used. */
  readonly keyFile: string;
  /** Receives the key, each JWT and each token before it is used. */
  onSecret(secret: string): void;
}

interface InstallationToken {
  readonly token: string;
  /** In epoch milliseconds. */
  readonly refreshAt: number;
}

async function createJwt({ appId, keyFile, onSecret }: GithubAppOptions): Promise<string> {
  const privateKey = await readSettingFile('GitHub App key file', keyFile);
  onSecret(privateKey);
  const { default: signAppJwt } = await import('universal-github-app-jwt');
  const { token } = await signAppJwt({ id: appId, privateKey }).catch(() => {
    throw new FatalError(`${keyFile} is not an RSA private key. Give the .pem file from the GitHub App's settings.`);
  });
  onSecret(token);
  return token;
}

/** Requests a token that is valid only for `location.project`. */
async function requestToken(location: ForgeLocation, options: GithubAppOptions): Promise<InstallationToken> {
  const { api, project } = location;
  const jwt = await createJwt(options);
  const installAdvice = `Install GitHub App ${options.appId} on ${project}, and check any --github-app-installation-id.`;
  const advice = {
    401: 'Check that --github-app-id and --github-app-key-file belong to one app, and check the clock.',
    403: installAdvice,
    404: installAdvice,
    422: installAdvice,
  };
  const dispatcher = await createDispatcher(options);
  const send = createSender({ ...location, token: () => jwt }, dispatcher, advice);
  const headers = { accept: 'application/vnd.github+json', 'content-type': 'application/json' };
  const readJson = (response: Response): Promise<unknown> => response.json().catch(() => undefined);
  try {
    const installationId =
      options.installationId ??
      getNestedField(await readJson(await send(`${api}/repos/${project}/installation`, { headers })), 'id');
    const body = JSON.stringify({ repositories: project.split('/').slice(1) });
    const url = `${api}/app/installations/${Number(installationId)}/access_tokens`;
    const response = await send(url, { method: 'POST', headers, body });
    const issued = await readJson(response);
    const token = getNestedField(issued, 'token');
    // Both dates are the server's, so the lifetime does not depend on the local clock.
    const serverTime = Date.parse(response.headers.get('date') ?? '') || Date.now();
    const lifetimeMs = Date.parse(String(getNestedField(issued, 'expires_at'))) - serverTime;
    if (typeof token !== 'string' || !/^[\x21-\x7e]+$/.test(token) || Number.isNaN(lifetimeMs))
      throw new ForgeError(`${api} did not respond with an installation token. Check --repo and --forge-url.`);
    options.onSecret(token);
    return { token, refreshAt: Date.now() + Math.max(lifetimeMs - EXPIRY_MARGIN_MS, lifetimeMs / 2) };
  } catch (error) {
    // Not a ForgeError, whose status a caller would take for the response to its own request.
    throw error instanceof ForgeError ? new FatalError(`The GitHub App login failed: ${error.message}`) : error;
  } finally {
    await dispatcher.close();
  }
}

/** Sends no request until a token is needed. Concurrent callers share one login. */
export function createGithubAppTokenSource(location: ForgeLocation, options: GithubAppOptions): TokenSource {
  let cached: InstallationToken | undefined;
  let login: Promise<InstallationToken> | undefined;
  return {
    async getToken() {
      if (cached && Date.now() < cached.refreshAt) return cached.token;
      login ??= requestToken(location, options).finally(() => {
        login = undefined;
      });
      cached = await login;
      return cached.token;
    },
    invalidateToken(token) {
      if (cached?.token === token) cached = undefined;
    },
  };
}
