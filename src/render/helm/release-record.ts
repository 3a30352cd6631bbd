// Reads parts of a Helm release record. Most of a record is the chart's files, and parsing those dominates a full read.
import { promisify } from 'node:util';
import { constants, gunzip, gunzipSync, type ZlibOptions } from 'node:zlib';
import { LIMITS, MIB } from '../../api/limits.ts';
import type { KubeObject, Manifest } from '../../api/object.ts';
import { getNestedField, getNestedMap, type JsonMap } from '../../lib/json.ts';
import { readHelmOutput } from './output.ts';

/** Holds the notes and the chart's metadata of nearly every release. */
const HEADER_BYTES = 16 * 1024;
const MATCH_WINDOW_BYTES = 100;
const MAX_CHUNK_BYTES = 16 * MIB;

/** A gzip stream ends with its decompressed size. One chunk of that size saves a copy of the record. */
function getGunzipOptions(archive: Buffer): ZlibOptions {
  const chunkSize = Math.min(archive.readUInt32LE(archive.length - 4) + constants.Z_MIN_CHUNK, MAX_CHUNK_BYTES);
  return { chunkSize, maxOutputLength: LIMITS.renderInputBytes };
}

/** The gzipped record in a release's Secret or ConfigMap. */
export function extractReleaseArchive(storage: KubeObject): Buffer {
  const text = String(getNestedField(storage, 'data', 'release'));
  // Helm base64-encodes the record, and a Secret's `data` encodes it again.
  return Buffer.from(storage.kind === 'ConfigMap' ? text : Buffer.from(text, 'base64').toString('latin1'), 'base64');
}

/** Throws if `archive` is not a record. The error may quote secret values. */
export function parseReleaseArchive(archive: Buffer): unknown {
  return JSON.parse(gunzipSync(archive, getGunzipOptions(archive)).toString());
}

/** The chart's Chart.yaml. Throws as `parseReleaseArchive` does. */
export function readChartMetadata(archive: Buffer): JsonMap {
  const options = { maxOutputLength: LIMITS.renderInputBytes, finishFlush: constants.Z_SYNC_FLUSH };
  const header = gunzipSync(archive.subarray(0, HEADER_BYTES), options);
  // Helm writes `chart.lock` directly after `chart.metadata`. Inside a JSON string, the quotes would be escaped.
  const end = header.indexOf('},"lock":');
  const record = end < 0 ? parseReleaseArchive(archive) : JSON.parse(`${header.toString('utf8', 0, end)}}}}`);
  return getNestedMap(record, 'chart', 'metadata');
}

/** Whether `pattern` matches next to a `beta` in `bytes`. This is several times faster than decoding and matching all. */
function matchesNearBeta(bytes: Buffer, pattern: RegExp): boolean {
  for (let index = bytes.indexOf('beta'); index >= 0; index = bytes.indexOf('beta', index + 1)) {
    if (pattern.test(bytes.toString('latin1', Math.max(0, index - MATCH_WINDOW_BYTES), index + 'beta1'.length)))
      return true;
  }
  return false;
}

/** Returns a function that finds a release's objects and hooks that mention one of `betaApiVersions`. */
export function createBetaObjectFinder(betaApiVersions: readonly string[]): (archive: Buffer) => Promise<Manifest[]> {
  // Matches YAML and JSON, also inside a JSON string.
  const pattern = new RegExp(`apiVersion[\\\\"']*: *[\\\\"']*(?:${betaApiVersions.map(RegExp.escape).join('|')})`);
  return async (archive) => {
    const bytes = await promisify(gunzip)(archive, getGunzipOptions(archive));
    if (!matchesNearBeta(bytes, pattern)) return [];
    const record = JSON.parse(bytes.toString()) as { manifest?: string; hooks?: { manifest: string }[] | null };
    return [record, ...(record.hooks ?? [])]
      .flatMap(({ manifest = '' }) => manifest.split(/^---/m))
      .filter((document) => pattern.test(document))
      .flatMap((document) => readHelmOutput(document, (file) => ({ file })));
  };
}
