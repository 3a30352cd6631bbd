import type { KeyObject } from 'node:crypto';
import { join, posix } from 'node:path';
import { MIB } from '../api/limits.ts';
import type { Package, PackageSource, Source } from '../api/package.ts';
import type { Tree } from '../api/tree.ts';
import { createDispatcher } from '../clients/http/dispatcher.ts';
import { DiskCache } from '../lib/disk-cache.ts';
import { parseSourceUrl } from './address.ts';
import { parsePublicKey } from './cosign.ts';
import { Credentials } from './credentials.ts';
import { DownloadCache } from './download-cache.ts';
import { FileClient } from './file-client.ts';
import { GitTagSources } from './git.ts';
import { createHelmProvider } from './helm.ts';
import { HttpClient } from './http.ts';
import { createOciProvider } from './oci.ts';
import { createOciClientCache } from './oci-client.ts';
import type { SourcesOptions } from './options.ts';
import type { SourceClients, VersionProvider } from './provider.ts';
import { RemotePackageSource } from './remote-package-source.ts';
import { ResponseCache } from './response-cache.ts';
import { createUrlsProvider } from './urls.ts';

export type RemoteSource = Exclude<Source, { kind: 'directory' | 'any' | 'path' }>;

const DEFAULTS = { refreshMs: 300_000, timeoutMs: 30_000, cacheBytes: 2048 * MIB };

/** Owns the connections and caches of all sources outside the user's repository. */
export class RemoteSources {
  readonly #http: HttpClient;
  readonly #clients: SourceClients;
  readonly #git: GitTagSources;

  private constructor(options: SourcesOptions, http: HttpClient, timeoutMs: number) {
    const disk = new DiskCache(join(options.cacheDirectory, 'sources'), options.cacheBytes ?? DEFAULTS.cacheBytes);
    const responses = new ResponseCache(disk, options.refreshMs ?? DEFAULTS.refreshMs, timeoutMs / 2);
    const credentials = new Credentials(options.credentialsFile, options.redactor, options.env);
    this.#http = http;
    this.#clients = {
      responses,
      credentials,
      downloads: new DownloadCache(responses, disk),
      fileClient: new FileClient(http, credentials),
      getOciClient: createOciClientCache(http, credentials),
    };
    this.#git = new GitTagSources(this.#clients, options);
  }

  static async open(options: SourcesOptions): Promise<RemoteSources> {
    const { caFile, env, timeoutMs = DEFAULTS.timeoutMs } = options;
    const dispatcher = await createDispatcher({ caFile, env, timeoutMs });
    return new RemoteSources(options, new HttpClient(dispatcher, timeoutMs), timeoutMs);
  }

  async createPackageSource(repository: Tree, pkg: Package, source: RemoteSource): Promise<PackageSource> {
    const keyFile = source.kind === 'helm' && source.verify && posix.join(pkg.directory, source.verify.publicKeyFile);
    const publicKey = keyFile ? parsePublicKey(await repository.read(keyFile), keyFile) : undefined;
    return new RemotePackageSource(pkg, this.#createProvider(source, publicKey));
  }

  async close(): Promise<void> {
    await Promise.all([this.#http.close(), this.#git.close()]);
  }

  #createProvider(source: RemoteSource, publicKey: KeyObject | undefined): VersionProvider<unknown> {
    if (source.kind === 'git') return this.#git.createProvider(source.url, source.tag);
    if (source.kind === 'urls') return createUrlsProvider(this.#clients, source.urls, source.versions);
    const repo = parseSourceUrl(source.repo, ['https', 'http', 'oci']);
    return repo.protocol === 'oci:'
      ? createOciProvider(this.#clients, repo, source.chart, publicKey)
      : createHelmProvider(this.#clients, repo, source.chart, source.digests);
  }
}
