// Resolves the git URL and revision of a Flux or Argo CD source to files: the imported directory, or a fetched commit.
import { existsSync, realpathSync } from 'node:fs';
import { basename, dirname, join, relative, sep } from 'node:path';
import type { Tree } from '../../api/tree.ts';
import { compareVersions, getSeries, isExactVersion, normalizeVersion, satisfies } from '../../api/version.ts';
import { describeCheckout, openRepository, openWorkingTree } from '../../clients/git/index.ts';
import type { Redactor } from '../../secrets/redactor.ts';
import { Credentials } from '../../source/credentials.ts';
import type { SourcesOptions } from '../../source/index.ts';
import { createUnsupportedError } from './owner.ts';
import { joinPath } from './trees.ts';
import type { SourceTree } from './types.ts';
import { stripCredentials, translateRange } from './upstream-syntax.ts';

/** The directory that is being imported. */
export interface LocalRepository {
  /** The root of its git checkout or, without one, the directory itself. */
  readonly directory: string;
  readonly tree: Tree;
  /** The imported directory within `tree`. */
  readonly scope: string;
  readonly remoteUrl?: string;
  readonly branch?: string;
}

const DEFAULT_REVISIONS = ['', 'HEAD', 'main', 'master'];
const VERSION_TAG = /^(.*?)(\d+\.\d+\.\d+.*)$/;

export async function openLocalRepository(path: string): Promise<LocalRepository> {
  const ownTree = openWorkingTree(path);
  const imported = realpathSync(path);
  let directory = imported;
  while (!existsSync(join(directory, '.git'))) {
    if (dirname(directory) === directory) return { directory: imported, tree: ownTree, scope: '' };
    directory = dirname(directory);
  }
  const scope = relative(directory, imported).replaceAll(sep, '/');
  return { directory, tree: openWorkingTree(directory), scope, ...(await describeCheckout(directory)) };
}

function getRepositoryName(url: string): string {
  const name = /([^/:]+?)(\.git)?\/*$/.exec(url)?.[1] ?? '';
  return name.replace(/[^\w.-]|^\./g, '-') || 'repository';
}

export class GitSources {
  readonly local?: LocalRepository;
  readonly #options: Omit<SourcesOptions, 'redactor'>;
  readonly #credentials: Credentials;
  readonly #fetched = new Map<string, Promise<SourceTree>>();

  constructor(options: Omit<SourcesOptions, 'redactor'>, redactor: Redactor, local?: LocalRepository) {
    this.local = local;
    this.#options = options;
    this.#credentials = new Credentials(options.credentialsFile, redactor, options.env);
  }

  /** The imported directory, if it has `path`. Paths start at that directory, or else at the root of its checkout. */
  async findLocal(path: string): Promise<SourceTree | undefined> {
    if (this.local === undefined) return undefined;
    const { directory, tree, scope, remoteUrl } = this.local;
    const name = getRepositoryName(remoteUrl ?? basename(directory));
    for (const root of [scope, '']) {
      if (await tree.id(joinPath(root, path))) return { name, tree, root, isLocal: true };
    }
    return undefined;
  }

  /**
   * A checkout can be a fork, a mirror or a plain copy, so `url` counts as the imported directory if that has `path`
   * and no remote of another name. `revision` is a branch, a tag, a commit or a range of tags.
   */
  async resolve(url: string, revision: string, path: string): Promise<SourceTree> {
    const { remoteUrl = '', branch } = this.local ?? {};
    const isSameName = getRepositoryName(remoteUrl) === getRepositoryName(url);
    const hasOtherRemote = remoteUrl.includes(':') && !remoteUrl.startsWith('file:') && !isSameName;
    const mayBeLocal = !hasOtherRemote && [...DEFAULT_REVISIONS, branch].includes(revision);
    const local = mayBeLocal ? await this.findLocal(path) : undefined;
    return local ?? this.#fetched.getOrInsertComputed(`${revision} ${url}`, () => this.#fetch(url, revision));
  }

  async #fetch(url: string, revision: string): Promise<SourceTree> {
    const httpUrl = /^https?:/i.test(url) ? URL.parse(url) : null;
    const credential = httpUrl ? await this.#credentials.find(httpUrl, httpUrl) : undefined;
    const login = { username: credential?.username, token: credential?.secret };
    const repository = await openRepository({ ...this.#options, url, ...login });
    const common = { name: getRepositoryName(url), root: '', isFetched: true };
    try {
      const refs = await repository.listRefs();
      const name = revision.replace(/^refs\/(heads|tags)\//, '');
      if (name === '' || name === 'HEAD' || refs.branches.has(name)) {
        const { tree } = await repository.fetchSnapshot(refs.branches.has(name) ? name : undefined, refs);
        return { ...common, tree };
      }
      const isCommit = /^[0-9a-f]{40}$/.test(name);
      const range = refs.tags.has(name) || isCommit ? undefined : translateRange(name);
      const tag = range === undefined ? name : findNewestTag(refs.tags.keys(), range);
      if (tag !== undefined && refs.tags.has(tag)) {
        const [, prefix, version = ''] = VERSION_TAG.exec(tag) ?? [];
        const release = { url: stripCredentials(url), tag: `${prefix}{version}`, version: range ?? version };
        const { tree } = await repository.fetchTag(tag, refs);
        return { ...common, tree, release: isExactVersion(version) ? release : undefined };
      }
      const tree = isCommit ? await repository.fetchTree(name) : undefined;
      if (tree) return { ...common, tree };
      throw createUnsupportedError(`${repository.identity} has no revision ${revision}.`, 'Correct the revision.');
    } finally {
      await repository.close();
    }
  }
}

function findNewestTag(tags: Iterable<string>, range: string): string | undefined {
  const isMatch = (tag: string): boolean =>
    isExactVersion(tag) && getSeries(tag) === '' && satisfies(normalizeVersion(tag) ?? tag, range);
  return [...tags].filter(isMatch).sort(compareVersions).at(-1);
}
