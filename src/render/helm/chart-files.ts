import { posix } from 'node:path';
import { LIMITS } from '../../api/limits.ts';
import { getErrorMessage, ValidationError } from '../../api/problem.ts';
import { createInputLimitError } from '../common/directory.ts';
import type { ChartSource } from '../common/types.ts';
import { compileHelmignore, HELMIGNORE } from './helmignore.ts';

/** File contents by path relative to the chart root. */
export type ChartFiles = ReadonlyMap<string, Uint8Array>;

const PACKED_SUBCHART = /^(charts\/[^/]+\/)*charts\/[^/_.][^/]*\.tgz$/;

/** A directory such as `files/templates/` holds data, which `.Files` must return unchanged. */
export function isTemplatePath(path: string): boolean {
  return /^(charts\/[^/]+\/)*templates\//.test(path);
}

/** Loads a chart's files and unpacks its subcharts, so that their templates can be inspected too. */
export async function loadChartFiles({ directory, linked, downloaded, isPublished }: ChartSource): Promise<ChartFiles> {
  const files = new Map<string, Uint8Array>();
  let size = 0;
  const countBytes = (bytes: number): void => {
    size += bytes;
    if (size > LIMITS.renderInputBytes || files.size > LIMITS.filesPerRender)
      throw createInputLimitError(directory.locate());
  };
  const addFile = async (path: string, bytes: Uint8Array): Promise<void> => {
    if (!PACKED_SUBCHART.test(path)) {
      files.set(path, bytes);
      return;
    }
    const unpacked = await unpackSubchart(bytes, countBytes).catch((error: unknown) => {
      if (error instanceof ValidationError) throw error;
      const message = `This subchart cannot be unpacked: ${getErrorMessage(error)}.`;
      throw new ValidationError({
        code: 'InvalidPackage',
        at: directory.locate(path),
        message,
        fix: 'Run `helm dependency build` again.',
      });
    });
    for (const [inner, content] of unpacked) await addFile(`${path.slice(0, -'.tgz'.length)}/${inner}`, content);
  };
  for (const [prefix, chart] of [['', directory] as const, ...linked, ...downloaded]) {
    // Helm applies .helmignore only to a directory. It gets archives unpacked here, so it must not apply the file again.
    const isIgnored = compileHelmignore(
      isPublished || downloaded.has(prefix) ? undefined : (await chart.readFile(HELMIGNORE))?.bytes,
      chart.locate(HELMIGNORE),
    );
    const isIncluded = (path: string): boolean => path !== '.git/' && path !== HELMIGNORE && !isIgnored(path);
    for (const path of await chart.listFiles(isIncluded)) {
      const bytes = (await chart.tree.read(chart.resolve(path))) ?? new Uint8Array();
      countBytes(bytes.length);
      await addFile(prefix + path, bytes);
    }
  }
  return files;
}

/** Streams the archive without its top-level directory, so that `countBytes` bounds nested subcharts together. */
async function unpackSubchart(
  archive: Uint8Array,
  countBytes: (bytes: number) => void,
): Promise<Map<string, Uint8Array>> {
  const { entries } = await import('tar');
  const files = new Map<string, Uint8Array>();
  for await (const entry of entries(archive, { strict: true })) {
    // Counting the 512-byte header also bounds the number of empty entries.
    countBytes(entry.size + 512);
    const path = posix.normalize(entry.path.replaceAll('\\', '/').split('/').slice(1).join('/'));
    if (posix.isAbsolute(path) || `${path}/`.startsWith('../'))
      throw new Error(`${entry.path} is outside the chart directory`);
    if (entry.type === 'File' && path !== '.') files.set(path, await entry.bytes());
  }
  return files;
}
