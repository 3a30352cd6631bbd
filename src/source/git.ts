import { isAbsolute } from 'node:path';
import { LRUCache } from 'lru-cache';
import { FatalError } from '../api/problem.ts';
import type { Tree } from '../api/tree.ts';
import { looksLikeVersion } from '../api/version.ts';
import { getRepositoryIdentity, openRepository, type Repository } from '../clients/git/index.ts';
import { createInvalidSourceError, createUnreachableError } from './errors.ts';
import type { SourcesOptions } from './options.ts';
import type { SourceClients, VersionProvider } from './provider.ts';
import { buildVersionList } from './versions.ts';

/** Each cached tree keeps its commit's whole pack in memory. */
const MAX_CACHED_TREES = 64;

interface Tag {
  readonly name: string;
  readonly commit: string;
  /** The oid that the ref points to: the tag object for an annotated tag, otherwise the commit. */
  readonly object: string;
}

/** Versions published as git tags. Their files stay packed in the git cache, because most are never read. */
export class GitTagSources {
  readonly #clients: SourceClients;
  readonly #options: SourcesOptions;
  readonly #openRepositories = new Set<Repository>();
  readonly #trees = new LRUCache<string, Promise<Tree>>({ max: MAX_CACHED_TREES });

  constructor(clients: SourceClients, options: SourcesOptions) {
    this.#clients = clients;
    this.#options = options;
  }

  createProvider(url: string, pattern: string): VersionProvider<Tag> {
    const { responses } = this.#clients;
    const identity = this.#validateUrl(url);
    const [prefix = '', suffix = ''] = pattern.split('{version}');
    return {
      key: ['git', url, pattern],
      emptyMessage: `${identity} has no tag that matches ${pattern}.`,
      list: async (forceRefresh) => {
        const tags = await responses.get({ key: ['git', url], forceRefresh, fetch: () => this.#listTags(url) });
        return responses.derive(tags, pattern, async () => {
          const matching = tags.filter(({ name }) => name.startsWith(prefix) && name.endsWith(suffix));
          const named = matching.map(
            (tag) => [tag.name.slice(prefix.length, tag.name.length - suffix.length), tag] as const,
          );
          return buildVersionList(named.filter(([name]) => looksLikeVersion(name)));
        });
      },
      open: async ({ key, dependency, withEntry }) => {
        const { id, tag } = await responses.get<{ id: string; tag: Tag }>({
          key,
          dependency,
          fetch: (last) =>
            withEntry(last, async (tag) => {
              if (last?.tag.commit === tag.commit) return { id: last.id, tag };
              return { id: (await (await this.#loadTree(url, tag)).id('')) ?? tag.commit, tag };
            }),
        });
        return { id, tree: await this.#loadTree(url, tag) };
      },
    };
  }

  async close(): Promise<void> {
    await Promise.all([...this.#openRepositories].map((repository) => repository.close()));
  }

  /**
   * Rejects local paths unless `allowLocal` is set: the author of package.yaml could otherwise read any repository on
   * this host.
   */
  #validateUrl(url: string): string {
    let identity: string;
    try {
      identity = getRepositoryIdentity(url);
    } catch (error) {
      throw error instanceof FatalError ? createInvalidSourceError(error.message, 'Correct source.git.url.') : error;
    }
    if (!isAbsolute(identity) || this.#options.allowLocal) return identity;
    throw createInvalidSourceError(
      'A git source can be a local path only when the repository that names it is local too.',
      'Use an HTTPS or SSH URL.',
    );
  }

  async #listTags(url: string): Promise<Tag[]> {
    const { tags, tagObjects } = await this.#withRepository(url, (repository) => repository.listRefs());
    return [...tags].map(([name, commit]) => ({ name, commit, object: tagObjects?.get(name) ?? commit }));
  }

  /** Passing the known refs lets the git cache respond without contacting the remote. */
  #loadTree(url: string, { name, commit, object }: Tag): Promise<Tree> {
    const key = `${commit} ${url}`;
    const cached = this.#trees.get(key);
    if (cached) return cached;
    const refs = { branches: new Map(), tags: new Map([[name, commit]]), tagObjects: new Map([[name, object]]) };
    const tree = this.#withRepository(url, async (repository) => (await repository.fetchTag(name, refs)).tree);
    this.#trees.set(key, tree);
    tree.catch(() => this.#trees.delete(key));
    return tree;
  }

  /** Opens the repository per operation, so that rotated credentials apply and an idle source holds no connection. */
  async #withRepository<T>(url: string, operation: (repository: Repository) => Promise<T>): Promise<T> {
    const { cacheDirectory, env, caFile, sshKeyFile, knownHostsFile, timeoutMs } = this.#options;
    const httpUrl = /^https?:/i.test(url) ? URL.parse(url) : null;
    const credential = httpUrl ? await this.#clients.credentials.find(httpUrl, httpUrl) : undefined;
    const settings = { cacheDirectory, env, caFile, sshKeyFile, knownHostsFile, timeoutMs };
    try {
      const repository = await openRepository({
        ...settings,
        url,
        username: credential?.username,
        token: credential?.secret,
      });
      this.#openRepositories.add(repository);
      return await operation(repository).finally(() => {
        this.#openRepositories.delete(repository);
        return repository.close();
      });
    } catch (error) {
      throw error instanceof FatalError ? createUnreachableError(error.message) : error;
    }
  }
}
