import { FAILSAFE_SCHEMA, load, mergeTag, YAMLException } from 'js-yaml';
import type { ReleaseMetadata } from '../api/package.ts';
import { getNestedField, isList, isMap } from '../lib/json.ts';
import { formatSuggestion } from '../lib/suggest.ts';
import { createInvalidSourceError } from './errors.ts';
import { parseReleaseMetadata } from './release-metadata.ts';
import { buildVersionList, type VersionList } from './versions.ts';

export interface IndexEntry {
  /** May be relative to the index URL. */
  readonly url: string;
  readonly digest?: string;
  readonly metadata?: ReleaseMetadata;
}

/** Parses every scalar as a string, so that version 1.10 does not become 1.1. */
const SCHEMA = FAILSAFE_SCHEMA.withTags(mergeTag);

/** Distinguishes an index from a proxy's error page without parsing it. */
export function isIndex(bytes: Buffer): boolean {
  const start = new TextDecoder().decode(bytes.subarray(0, 100)).trimStart();
  return !start.startsWith('<') && ['entries:', '"entries"'].some((key) => bytes.includes(key));
}

/** `helm repo index --url` copies userinfo into every chart URL. It must not reach the disk cache. */
export function stripUrlCredentials(bytes: Buffer): Buffer {
  const text = bytes.toString('latin1');
  const clean = text.replace(/:\/\/[^\s/@"',\\]{1,2000}@/g, '://');
  return clean.length === text.length ? bytes : Buffer.from(clean, 'latin1');
}

export function parseChartVersions(bytes: Uint8Array, chart: string, address: string): VersionList<IndexEntry> {
  const text = new TextDecoder().decode(bytes);
  const entries = readEntries(text, chart, address);
  const releases = getNestedField(entries, chart);
  if (!isList(releases)) {
    const hint = formatSuggestion(chart, isMap(entries) ? Object.keys(entries) : [], "Check the chart's name.");
    throw createInvalidSourceError(`${address} lists no chart ${chart}.`, hint);
  }
  return buildVersionList(
    releases.flatMap((release) => {
      const [version, urls, digest, removed] = ['version', 'urls', 'digest', 'removed'].map((key) =>
        getNestedField(release, key),
      );
      const url = isList(urls) ? urls[0] : undefined;
      if (typeof url !== 'string' || removed === 'true' || removed === true) return [];
      const hex = /^(?:sha256:)?([0-9a-f]{64})$/i.exec(String(digest))?.[1]?.toLowerCase();
      const metadata = parseReleaseMetadata(getNestedField(release, 'appVersion'), getNestedField(release, 'created'));
      return [[String(version), { url, digest: hex && `sha256:${hex}`, metadata }] as const];
    }),
  );
}

function readEntries(text: string, chart: string, address: string): unknown {
  try {
    if (/^\s*\{/.test(text)) return getNestedField(JSON.parse(text), 'entries');
    const section = extractChartSection(text, chart);
    if (section !== undefined) return parse(section);
  } catch {
    // An alias refers outside the section, or the YAML only starts like JSON: parse the whole file.
  }
  try {
    return getNestedField(parse(text), 'entries');
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    const line = error.mark ? ` at line ${error.mark.line + 1}` : '';
    throw createInvalidSourceError(
      `${address} is not valid YAML${line}: ${error.reason}.`,
      "Report this to the repository's maintainer.",
    );
  }
}

function parse(text: string): unknown {
  return load(text, { schema: SCHEMA, json: true });
}

/**
 * Extracts the lines of `chart` by indentation, because parsing a whole index blocks the event loop for seconds. If
 * `chart` is not listed, returns only the names of the other charts.
 */
function extractChartSection(text: string, chart: string): string | undefined {
  const head = /^entries: *\r?\n(?: *(?:#.*)?\r?\n)*( +)(?=\S)/m.exec(text);
  const indent = head?.[1];
  if (!head || !indent) return undefined;
  const keys = new RegExp(`\\n(?:${indent})?(?![\\s#]|-\\s)["']?([^\\n"':]*)`, 'g');
  keys.lastIndex = head.index;
  const others: string[] = [];
  for (let key = keys.exec(text); key?.[0].startsWith(`\n${indent}`); key = keys.exec(text)) {
    if (key[1] === chart) return text.slice(key.index, keys.exec(text)?.index);
    others.push(`${JSON.stringify(key[1])}: []`);
  }
  return others.join('\n');
}
