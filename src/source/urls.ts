import { posix } from 'node:path';
import { LIMITS } from '../api/limits.ts';
import { normalizeVersion } from '../api/version.ts';
import { formatUrl, parseSourceUrl } from './address.ts';
import { type Files, gunzip, isGzip, isTar, untar } from './archive.ts';
import { stripRootDirectory } from './chart.ts';
import { createInvalidSourceError, createSizeLimitError, createUnreachableError } from './errors.ts';
import type { CacheValidator } from './file-client.ts';
import { createDownloadLoader, type SourceClients, type VersionProvider } from './provider.ts';
import { buildVersionList } from './versions.ts';

const WEB_PAGE = /^\s*<(!doctype html|html)/i;
const MANIFEST = /\.(ya?ml|json)$/;

/** Files at URL templates that contain `{version}`. Each list entry is the text to substitute. */
export function createUrlsProvider(
  { downloads, fileClient }: SourceClients,
  templates: readonly string[],
  versions: readonly string[],
): VersionProvider<string> {
  const invalid = versions.find((name) => normalizeVersion(name) === undefined);
  if (invalid !== undefined)
    throw createInvalidSourceError(`${invalid} in source.versions is not an exact version.`, 'Write it like 1.4.0.');
  const list = buildVersionList(versions.map((name) => [name, name]));
  return {
    key: ['urls', ...templates],
    emptyMessage: 'The source lists no versions.',
    list: async () => list,
    open: createDownloadLoader<string, CacheValidator[]>(downloads, async (version, last) => {
      const urls = templates.map((url) => expandUrlTemplate(url, version));
      const checked = await Promise.all(
        urls.map(async (url, index) => ({ url, ...(await fileClient.getIfChanged(url, last?.[index])) })),
      );
      if (checked.every(({ bytes }) => !bytes)) return { stamp: checked.map(({ stamp }) => stamp) };

      const files: Files = new Map();
      const validators: CacheValidator[] = [];
      let size = 0;
      for (const [index, { url, bytes, stamp }] of checked.entries()) {
        const file = bytes ? { bytes, stamp } : await fileClient.get(url);
        validators.push(file.stamp);
        const prefix = urls.length > 1 ? String(index + 1).padStart(Math.max(2, String(urls.length).length), '0') : '';
        for (const [path, content] of await extractFiles(file.bytes, url, prefix)) {
          files.set(path, content);
          size += content.length;
        }
        if (size > LIMITS.unpackedBytes)
          throw createSizeLimitError(`Version ${version}, unpacked,`, LIMITS.unpackedBytes);
      }
      return { stamp: validators, files };
    }),
  };
}

/** Substitutes `version` as written, except that a `v` prefix is never doubled. */
function expandUrlTemplate(template: string, version: string): URL {
  const address = template.replaceAll('v{version}', `v${version.replace(/^v/, '')}`).replaceAll('{version}', version);
  return parseSourceUrl(address, ['https', 'http']);
}

/** With several URLs, `prefix` is the URL's position. It preserves their order and separates equal file names. */
async function extractFiles(body: Buffer, url: URL, prefix: string): Promise<Files> {
  const bytes = isGzip(body) ? await gunzip(body, formatUrl(url)) : body;
  if (isTar(bytes)) {
    const files = untar(bytes, formatUrl(url));
    return prefix ? new Map([...stripRootDirectory(files)].map(([path, file]) => [`${prefix}/${path}`, file])) : files;
  }
  if (WEB_PAGE.test(bytes.toString('utf8', 0, 1000))) {
    throw createUnreachableError(
      `${formatUrl(url)} is a web page, not a manifest.`,
      'Use the address of the raw file, or add credentials.',
    );
  }
  if (/\.(zip|tgz|tar(\.\w+)?)$/i.test(url.pathname) || bytes.toString('latin1', 0, 4) === 'PK\x03\x04') {
    throw createInvalidSourceError(
      `${formatUrl(url)} is not a manifest or a .tar.gz archive.`,
      'Use the address of one of those.',
    );
  }
  const base =
    posix
      .basename(url.pathname)
      .replace(/\.gz$/, '')
      .replace(/^[._]+/, '') || 'manifest';
  const name = MANIFEST.test(base) ? base : `${base}.yaml`;
  // params.yaml is looked up by name, so it gets no prefix.
  return new Map([[prefix && name !== 'params.yaml' ? `${prefix}-${name}` : name, bytes]]);
}
