import type { spawn } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import type { RequestOptions } from 'node:https';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import type { ConnectionOptions } from 'node:tls';
import type { Cluster, User } from '@kubernetes/client-node';
// The package's index also loads its WebSocket and tar clients.
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { loadAll } from 'js-yaml';
import { FatalError, getErrorMessage } from '../api/problem.ts';
import { encodeBasicAuth } from '../lib/http-headers.ts';

export interface ClusterOptions {
  readonly kubeconfig?: string;
  readonly context?: string;
  /** The source of KUBECONFIG, KUBERNETES_SERVICE_HOST and HTTPS_PROXY. */
  readonly env: NodeJS.ProcessEnv;
}

export interface Credentials {
  readonly headers: Readonly<Record<string, string | string[]>>;
  readonly tls: ConnectionOptions;
}

export interface Endpoint {
  readonly server: URL;
  readonly proxy?: string;
  /** Runs exec plugins and reads token files, so callers cache the result. */
  loadCredentials(): Promise<Credentials>;
  /** Makes the next `loadCredentials` run the exec plugin, even if its token has not expired. */
  clearTokenCache(): void;
}

/** Private fields of the library's exec authenticator, which has no public API for its cache or stderr. */
interface ExecAuthenticator {
  tokenCache: object;
  execFn: typeof spawn;
}

interface RawUserEntry {
  readonly name?: string;
  readonly user?: { readonly tokenFile?: string; readonly 'as-groups'?: string[] };
}

interface ExtendedUser extends User {
  readonly tokenFile?: string;
  readonly groups?: string[];
}

export function loadEndpoint(options: ClusterOptions): Endpoint {
  const config = loadConfig(options);
  if (options.context !== undefined) config.setCurrentContext(options.context);
  const cluster = config.getCurrentCluster();
  if (!cluster || !URL.canParse(cluster.server)) {
    const contextNames = config.getContexts().map(({ name }) => name);
    throw new FatalError(
      `The kubeconfig has no cluster for the context "${config.getCurrentContext() ?? ''}". ` +
        `Choose one with --context: ${contextNames.join(', ') || 'it lists none'}.`,
    );
  }
  const user = config.getCurrentUser();
  if (!user) {
    throw new FatalError(
      `The kubeconfig has no user for the context "${config.getCurrentContext()}". Add one, or log in again.`,
    );
  }
  setExecPluginEnv(user, cluster);
  const { execAuth } = config as unknown as { execAuth: ExecAuthenticator };
  forwardPluginStderr(execAuth);
  return {
    server: new URL(cluster.server),
    proxy: cluster.proxyUrl,
    loadCredentials: () => readCredentials(config, user),
    clearTokenCache: () => {
      execAuth.tokenCache = {};
    },
  };
}

/** A plugin prints its login prompt, such as a device code, to stderr and then waits for the user. */
function forwardPluginStderr(authenticator: ExecAuthenticator): void {
  const spawnPlugin = authenticator.execFn;
  authenticator.execFn = ((...args: Parameters<typeof spawn>) => {
    const plugin = spawnPlugin(...args);
    plugin.stderr?.on('data', (chunk) => process.stderr.write(chunk));
    return plugin;
  }) as typeof spawn;
}

function loadConfig({ kubeconfig, env }: ClusterOptions): KubeConfig {
  const config = new KubeConfig();
  const pathList = kubeconfig ?? env.KUBECONFIG;
  const candidates = pathList ? pathList.split(delimiter) : [join(homedir(), '.kube', 'config')];
  const files = candidates.filter((file) => existsSync(file));
  if (files.length === 0) {
    if (pathList || !env.KUBERNETES_SERVICE_HOST) {
      throw new FatalError(
        `There is no kubeconfig at ${candidates.join(' or ')}. Pass one with --kubeconfig, or try \`rungs sandbox\`.`,
      );
    }
    config.loadFromCluster();
    return config;
  }
  // As in kubectl, the first file to define a name wins; KubeConfig returns the first match.
  const fileConfigs = files.map(loadFile);
  config.loadFromOptions({
    clusters: fileConfigs.flatMap((fileConfig) => fileConfig.clusters),
    users: fileConfigs.flatMap((fileConfig) => fileConfig.users),
    contexts: fileConfigs.flatMap((fileConfig) => fileConfig.contexts),
    currentContext: fileConfigs.find((fileConfig) => fileConfig.currentContext)?.currentContext,
  });
  return config;
}

/** The library reads neither `tokenFile` nor `as-groups`, and resolves an exec plugin against the working directory. */
function loadFile(file: string): KubeConfig {
  const fileConfig = new KubeConfig();
  try {
    const [rawConfig] = loadAll(readFileSync(file, 'utf8')) as ({ users?: RawUserEntry[] } | null)[];
    if (!rawConfig) return fileConfig;
    fileConfig.loadFromFile(file, { onInvalidEntry: 'filter' });
    const resolveRelativePath = (path: string): string => resolve(dirname(file), path);
    fileConfig.users = fileConfig.users.map((user): ExtendedUser => {
      const { tokenFile, 'as-groups': groups } = rawConfig.users?.find(({ name }) => name === user.name)?.user ?? {};
      const exec = user.exec?.command?.includes('/')
        ? { ...user.exec, command: resolveRelativePath(user.exec.command) }
        : user.exec;
      return { ...user, exec, groups, tokenFile: tokenFile && resolveRelativePath(tokenFile) };
    });
  } catch (error) {
    // The lines after the first quote the file, tokens included.
    throw new FatalError(`The kubeconfig ${file} cannot be read: ${getErrorMessage(error).split('\n')[0]}`);
  }
  return fileConfig;
}

/** Sets KUBERNETES_EXEC_INFO as kubectl does: the response format and, with `provideClusterInfo`, the cluster. */
function setExecPluginEnv({ exec }: User, { server, caData, tlsServerName }: Cluster): void {
  if (!exec) return;
  const cluster = { server, 'certificate-authority-data': caData, 'tls-server-name': tlsServerName };
  const spec = { interactive: false, cluster: exec.provideClusterInfo ? cluster : undefined };
  const value = JSON.stringify({ apiVersion: exec.apiVersion, kind: 'ExecCredential', spec });
  exec.env = [...(exec.env ?? []), { name: 'KUBERNETES_EXEC_INFO', value }];
}

async function readCredentials(config: KubeConfig, { tokenFile, groups }: ExtendedUser): Promise<Credentials> {
  const options: RequestOptions = {};
  const headers: Record<string, string> = {};
  try {
    await config.applyToHTTPSOptions(options);
    for (const [name, value] of Object.entries(options.headers ?? {})) headers[name.toLowerCase()] = `${value}`.trim();
    if (tokenFile) headers.authorization = `Bearer ${readFileSync(tokenFile, 'utf8').trim()}`;
  } catch (error) {
    // The parser's own message quotes what the plugin printed, which may be a token.
    const cause = error instanceof SyntaxError ? 'its exec plugin did not print JSON' : getErrorMessage(error).trim();
    throw new FatalError(`The kubeconfig's credentials cannot be loaded: ${cause || 'its exec plugin failed'}`);
  }
  const { ca, cert, key, servername, rejectUnauthorized = true, auth } = options;
  const [username = '', ...passwordParts] = auth?.split(':') ?? [];
  if (auth) headers.authorization = encodeBasicAuth(username, passwordParts.join(':'));
  return {
    headers: groups?.length ? { ...headers, 'impersonate-group': groups } : headers,
    tls: { ca, cert, key, servername, rejectUnauthorized },
  };
}
