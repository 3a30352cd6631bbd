import { posix } from 'node:path';
import { getNestedField, isMap, type Json, type JsonMap } from '../../lib/json.ts';
import type { Directory } from '../common/directory.ts';
import { runTask } from '../common/render-limiter.ts';
import { ResultCache } from '../common/result-cache.ts';
import { readSopsFile } from '../common/sops-task.ts';
import { READ_DOCUMENTS } from '../common/task.ts';
import type { ChartSource } from '../common/types.ts';
import { type ChartFeatures, detectChartFeatures } from './chart-features.ts';
import { type ChartFiles, loadChartFiles } from './chart-files.ts';
import { createChartError, DEPENDENCY_FILES, listDependencies } from './dependencies.ts';

export interface Chart {
  readonly id: string;
  readonly directory: Directory;
  readonly files: ChartFiles;
  readonly features: ChartFeatures;
  /** The paths in `files` that are SOPS files. */
  readonly encryptedPaths: readonly string[];
}

/** Loads and validates charts, with a cache. */
export class ChartLoader {
  readonly #loaded = new ResultCache<Omit<Chart, 'id' | 'directory'> & { readonly bytes: number }>();

  async load(source: ChartSource): Promise<Chart> {
    const { id, directory } = source;
    // The path is part of the key, because validation errors are reported at that path.
    const loaded = await this.#loaded.get(`${id} ${directory.locate().file}`, async () => {
      const files = await loadChartFiles(source);
      await checkChart(files, directory);
      const bytes = [...files.values()].reduce((size, { length }) => size + length, 0);
      // A schema is never decrypted, because `checkChart` has to see its references.
      const encryptedPaths: string[] = [];
      for (const [path, content] of files)
        if (!isSchemaPath(path) && (await readSopsFile(content, directory.locate(path).file)))
          encryptedPaths.push(path);
      return { files, features: detectChartFeatures(files), encryptedPaths, bytes };
    });
    return { ...loaded, id, directory };
  }

  async readValues(source: ChartSource): Promise<JsonMap> {
    const { files, directory } = await this.load(source);
    return mergeChartValues(files, directory, '');
  }
}

async function readChartDocument(files: ChartFiles, directory: Directory, path: string): Promise<Json | undefined> {
  const bytes = files.get(path);
  const at = directory.locate(path);
  return bytes && (await runTask(READ_DOCUMENTS, { bytes, file: at.file }, at))[0]?.value;
}

/** The direct subcharts of the chart at `prefix` (`present`), and its declared dependencies (`listed`). */
async function listSubcharts(files: ChartFiles, directory: Directory, prefix: string) {
  const present = [...files.keys()]
    .filter((path) => path.startsWith(prefix) && /^charts\/[^/]+\/Chart\.yaml$/.test(path.slice(prefix.length)))
    .map(async (path) => ({
      name: String(getNestedField(await readChartDocument(files, directory, path), 'name')),
      prefix: `${posix.dirname(path)}/`,
    }));
  const readDependencies = async (name: string) =>
    listDependencies(await readChartDocument(files, directory, prefix + name));
  return {
    present: await Promise.all(present),
    listed: (await Promise.all(DEPENDENCY_FILES.map(readDependencies))).flat(),
  };
}

async function mergeChartValues(files: ChartFiles, directory: Directory, prefix: string): Promise<JsonMap> {
  const { present, listed } = await listSubcharts(files, directory, prefix);
  let values: JsonMap = {};
  for (const subchart of present) {
    const aliases = listed.filter(({ name }) => name === subchart.name).map(({ alias }) => alias);
    const own = await mergeChartValues(files, directory, subchart.prefix);
    for (const key of aliases.length > 0 ? aliases : [subchart.name]) values = { ...values, [key]: own };
    if (own.global) values = mergeValues(values, { global: own.global });
  }
  const own = await readChartDocument(files, directory, `${prefix}values.yaml`);
  return isMap(own) ? mergeValues(values, own) : values;
}

function mergeValues(base: JsonMap, overrides: JsonMap): JsonMap {
  const entries = Object.entries(overrides).map(([key, value]) => {
    const baseValue = getNestedField(base, key);
    return [key, isMap(baseValue) && (isMap(value) || value === null) ? mergeValues(baseValue, value ?? {}) : value];
  });
  return { ...base, ...Object.fromEntries(entries) };
}

async function checkChart(files: ChartFiles, directory: Directory): Promise<void> {
  const { present, listed } = await listSubcharts(files, directory, '');
  const missing = listed.filter(({ name }) => !present.some((subchart) => subchart.name === name));
  if (missing.length > 0) {
    const message = `The chart needs ${[...new Set(missing.map(({ name }) => name))].join(', ')}, which charts/ does not have.`;
    const fix = 'Give it a `repository` in Chart.yaml, or run `helm dependency build` and commit charts/.';
    throw createChartError(directory.locate('Chart.yaml'), message, fix);
  }
  for (const [path, bytes] of files) {
    if (isSchemaPath(path) && refersToFile(Buffer.from(bytes).toString())) {
      throw createChartError(
        directory.locate(path),
        'The schema has a $ref to another file.',
        'Move that schema into $defs.',
      );
    }
  }
}

/** Helm would resolve such a `$ref` against the local file system. */
function refersToFile(schema: string): boolean {
  const findUris = (keyword: string): string[] =>
    [...schema.matchAll(new RegExp(`"\\$${keyword}"\\s*:\\s*"([^"#]+)`, 'g'))].map(([, address]) => address ?? '');
  const isAbsoluteUri = (uri: string): boolean => /^(https?|urn):/i.test(uri);
  const ids = findUris('id');
  const leavesDocument = (uri: string): boolean => !isAbsoluteUri(uri) && !ids.includes(uri);
  return findUris('ref').some((uri) => /^file:/i.test(uri) || (leavesDocument(uri) && !ids.some(isAbsoluteUri)));
}

function isSchemaPath(path: string): boolean {
  return posix.basename(path) === 'values.schema.json';
}
