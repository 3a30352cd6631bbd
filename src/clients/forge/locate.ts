import { FatalError } from '../../api/problem.ts';
import { getRepositoryIdentity } from '../git/index.ts';
import { FORGE_KINDS, type ForgeKind, type ForgeLocation } from './types.ts';

interface LocateOptions {
  /** The repository's git URL. */
  readonly remote: string | undefined;
  readonly kind?: ForgeKind;
  /** The forge's web URL, if it differs from the remote's host. */
  readonly url?: string;
  readonly env: NodeJS.ProcessEnv;
}

interface TokenOptions {
  token(): string | undefined;
  gitToken(): string | undefined;
}

const PUBLIC_FORGES: Readonly<Record<string, ForgeKind>> = {
  'github.com': 'github',
  'gitlab.com': 'gitlab',
  'gitea.com': 'gitea',
  'codeberg.org': 'gitea',
};

function parseHttpUrl(text: string | undefined): URL | undefined {
  return text && /^https?:\/\//i.test(text) && URL.canParse(text) ? new URL(text) : undefined;
}

/** The forge that runs this CI job. Gitea's runner sets GitHub's variables too. */
function detectCiForge(env: NodeJS.ProcessEnv): { kind: ForgeKind; url?: URL } {
  if (env.CI_SERVER_URL) return { kind: 'gitlab', url: parseHttpUrl(env.CI_SERVER_URL) };
  return { kind: env.GITEA_ACTIONS ? 'gitea' : 'github', url: parseHttpUrl(env.GITHUB_SERVER_URL) };
}

export function getApiUrl(kind: ForgeKind, web: URL): string {
  if (kind === 'github' && /^github\.com$|\.ghe\.com$/.test(web.host)) return `https://api.${web.host}`;
  return `${web.origin}${web.pathname.replace(/\/+$/, '')}/api/${{ github: 'v3', gitlab: 'v4', gitea: 'v1' }[kind]}`;
}

/** Derives the forge from `remote`. `web` is the root of its web interface. */
export function locateForge({ remote, env, ...options }: LocateOptions): ForgeLocation & { readonly web: URL } {
  const [host = '', ...segments] = remote === undefined ? [] : getRepositoryIdentity(remote).split('/');
  if (host === '' || segments.length < 2) {
    throw new FatalError('The repository has no remote on a forge. Give its URL with --repo.');
  }
  const [given, git, ci] = [parseHttpUrl(options.url), parseHttpUrl(remote?.trim()), detectCiForge(env)];
  if (options.url !== undefined && !given)
    throw new FatalError('--forge-url is not an HTTP(S) URL. Write it as https://git.example.com.');
  const hostname = host.replace(/:\d+$/, '');
  const inCi = ci.url?.hostname === (given?.hostname ?? hostname);
  const web = given ?? (inCi ? ci.url : undefined) ?? new URL(git?.origin ?? `https://${hostname}`);
  const kind = options.kind ?? PUBLIC_FORGES[web.host] ?? (inCi ? ci.kind : undefined);
  if (kind === undefined)
    throw new FatalError(`Cannot detect the forge type of ${web.host}. Give --forge ${FORGE_KINDS.join(', ')}.`);

  // A forge may be served under a path prefix, which an HTTP remote then includes.
  const prefix = web.pathname.split('/').filter(Boolean);
  const projectSegments =
    git && prefix.every((part, index) => segments[index] === part) ? segments.slice(prefix.length) : segments;
  const project = (kind === 'gitlab' ? projectSegments : projectSegments.slice(-2)).join('/');
  return { kind, api: getApiUrl(kind, web), project, web };
}

/** As `locateForge`, with a token. An ambient or git token is used only on the host that issued it. */
export function locateProviderRepository(options: LocateOptions & TokenOptions): ForgeLocation & { token(): string } {
  const { remote, env } = options;
  const { kind, api, project, web } = locateForge(options);
  const [git, ci] = [parseHttpUrl(remote?.trim()), detectCiForge(env)];
  const isTokenIssuer =
    (PUBLIC_FORGES[web.host] === kind && web.protocol === 'https:' && kind !== 'gitea' && !ci.url) ||
    web.origin === ci.url?.origin;
  const ambientToken = {
    github: env.GITHUB_TOKEN || env.GH_TOKEN,
    gitlab: env.GITLAB_TOKEN,
    gitea: env.GITEA_TOKEN || env.GITHUB_TOKEN,
  }[kind];
  const getGitToken = (): string | undefined =>
    git?.origin === web.origin ? options.gitToken() || decodeURIComponent(git.password) : undefined;
  const token = (): string => {
    const found = (options.token() || (isTokenIssuer && ambientToken) || getGitToken() || '').trim();
    if (/^[\x21-\x7e]+$/.test(found)) return found;
    throw new FatalError(
      `There is no usable token for ${web.host}. Set RUNGS_FORGE_TOKEN to one that may write to ${project}.`,
    );
  };
  token();
  return { kind, api, project, token };
}

/** The pull request that this CI job runs for. */
export function detectCiPullRequest(env: NodeJS.ProcessEnv): string | undefined {
  return env.CI_MERGE_REQUEST_IID || /^refs\/pull\/(\d+)\//.exec(env.GITHUB_REF ?? '')?.[1];
}
