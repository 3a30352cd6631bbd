import { existsSync, realpathSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import { unescape as unescapePath } from 'node:querystring';
import { fileURLToPath } from 'node:url';
import { FatalError } from '../../api/problem.ts';

export interface HttpAddress {
  readonly kind: 'http';
  /** With no credentials and no trailing slash. */
  readonly url: string;
  readonly username: string;
  readonly password: string;
}

export interface SshAddress {
  readonly kind: 'ssh';
  readonly user: string;
  readonly host: string;
  readonly port: string;
  readonly path: string;
}

export type Address = HttpAddress | SshAddress | { readonly kind: 'local'; readonly path: string };

const SCHEME = /^([a-z][a-z0-9+.-]*):\/\//i;
/** As in git, a colon before the first slash selects the scp-like `host:path` syntax. */
const SCP_FORM = /^(?:([^/:]+)@)?(\[[^\]/]+\]|[^/:]+):(.*)$/s;
const SSH_SCHEMES = ['ssh:', 'git+ssh:', 'ssh+git:'];

/** Maps a forge's SSH-only host to the HTTPS host of the same repositories. */
const SSH_HOSTS = new Map([
  ['ssh.github.com:443', 'github.com'],
  ['altssh.gitlab.com:443', 'gitlab.com'],
  ['altssh.bitbucket.org:443', 'bitbucket.org'],
  ['ssh.dev.azure.com', 'dev.azure.com'],
]);
const CASE_INSENSITIVE_HOSTS = ['github.com', 'gitlab.com', 'bitbucket.org', 'dev.azure.com'];

// The message omits the URL, because credentials cannot be located in a URL that does not parse.
function createUrlError(cause: string): FatalError {
  return new FatalError(
    `The repository URL ${cause}. Use https://host/path, ssh://user@host/path, user@host:path or a local path, and percent-encode special characters in credentials.`,
  );
}

/** Rejects values that ssh or the remote git could parse as options, or that a ProxyCommand shell could interpret. */
function createSshAddress(user: string, host: string, port: string, path: string): SshAddress {
  if (!/^(\w[\w.@+-]*)?$/.test(user)) throw createUrlError('has an invalid SSH user');
  if (!/^(\w[\w.-]*|\[[\da-f:.]+\])$/i.test(host)) throw createUrlError('has an invalid SSH host');
  if (!/^[^-\p{Cc}][^\p{Cc}]*$/u.test(path) || /^[^/]*@[^/]*[:/]/.test(path))
    throw createUrlError('has an invalid SSH path');
  return { kind: 'ssh', user, host: host.toLowerCase(), port, path };
}

function parseUrl(text: string): Address {
  const url = new URL(text);
  if (url.protocol === 'file:') return { kind: 'local', path: resolve(fileURLToPath(url)) };
  const username = decodeURIComponent(url.username);
  if (SSH_SCHEMES.includes(url.protocol)) {
    return createSshAddress(username, url.hostname, url.port, decodeURIComponent(url.pathname).replace(/^\/~/, '~'));
  }
  if (url.protocol !== 'http:' && url.protocol !== 'https:')
    throw createUrlError(`has the unsupported scheme ${url.protocol}`);
  // An unencoded `/`, `?` or `#` in a password ends the host early, and the rest of the password would be printed.
  if (/@[^/]*[.:][^/]*\/|@localhost/.test(url.pathname + url.search + url.hash)) throw createUrlError('is not valid');
  const password = decodeURIComponent(url.password);
  return { kind: 'http', url: url.origin + url.pathname.replace(/\/+$/, ''), username, password };
}

export function parseAddress(url: string): Address {
  const text = url.trim();
  if (text === '') throw createUrlError('is empty');
  if (SCHEME.test(text)) {
    try {
      return parseUrl(text);
    } catch (error) {
      throw error instanceof FatalError ? error : createUrlError('is not valid');
    }
  }
  const [, user = '', host, path = ''] = SCP_FORM.exec(text) ?? [];
  return host === undefined ? { kind: 'local', path: resolve(text) } : createSshAddress(user, host, '', path);
}

/** Formats `address` for messages, without credentials. */
export function formatAddress(address: Address): string {
  if (address.kind !== 'ssh') return address.kind === 'http' ? address.url : address.path;
  const { host, port, path } = address;
  return port ? `ssh://${host}:${port}/${path.replace(/^\//, '')}` : `${host}:${path}`;
}

/** `repo` resolves to `repo.git` only if `repo` does not exist. If both exist, they are different repositories. */
function getLocalIdentity(path: string): string {
  const found = [path, `${path}.git`].find((candidate) => existsSync(candidate));
  const real = found === undefined ? path.replace(/(?<!\/)\.git$/, '') : realpathSync(found);
  return basename(real) === '.git' ? dirname(real) : real;
}

function splitHostAndPath(address: HttpAddress | SshAddress): [string, string] {
  if (address.kind === 'http') {
    const { host, pathname } = new URL(address.url);
    return [host, unescapePath(pathname)];
  }
  const { host, port, path } = address;
  return [port === '' || port === '22' ? host : `${host}:${port}`, path];
}

/** Normalizes equivalent URLs to one identifier without credentials, such as `github.com/acme/fleet`. */
export function getRepositoryIdentity(url: string): string {
  const address = parseAddress(url);
  if (address.kind === 'local') return getLocalIdentity(address.path);
  const [typedHost, typedPath] = splitHostAndPath(address);
  const host = SSH_HOSTS.get(typedHost) ?? typedHost;
  let path = typedPath
    .split('/')
    .filter(Boolean)
    .join('/')
    .replace(/\/?\.git$/, '');
  if (host === 'dev.azure.com') path = path.replace(/^v3\//, '').replace('/_git/', '/');
  return `${host}/${CASE_INSENSITIVE_HOSTS.includes(host) ? path.toLowerCase() : path}`;
}

/** Maps the identity of a legacy Azure DevOps URL, or of an authenticated Gerrit URL, to that of the usual URL. */
function resolveIdentityAlias(identity: string): string {
  const resolved = identity
    .replace(/^vs-ssh\.visualstudio\.com\/v3\//, 'dev.azure.com/')
    .replace(/^([\w-]+)\.visualstudio\.com\/(?:DefaultCollection\/)?(?=.*_git\/)/i, 'dev.azure.com/$1/')
    // Only on known Gerrit hosts: elsewhere, `a` may be an owner or a group.
    .replace(/^([\w-]+\.googlesource\.com|review\.gerrithub\.io)\/a\//, '$1/');
  if (!resolved.startsWith('dev.azure.com/')) return resolved;
  // Azure's scp-like URLs percent-encode spaces, which getRepositoryIdentity decodes only in other URLs.
  return resolved.replace('/_git/', '/').replaceAll('%20', ' ').toLowerCase();
}

/**
 * Compares two results of getRepositoryIdentity. Aliases are resolved here and not there, because identities are
 * stored in Installation records and are digest input.
 */
export function isSameRepository(left: string, right: string): boolean {
  return resolveIdentityAlias(left) === resolveIdentityAlias(right);
}
