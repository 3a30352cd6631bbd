import { exhaustInlineBudget, getInlineBudget } from '../../lib/isolation/inline-budget.ts';
import { getNestedField, isList, isMap, type Json, type JsonMap, setNestedField } from '../../lib/json.ts';
import { type Dialect, type Document, parseDocuments } from '../../lib/yaml/documents.ts';
import type { YamlError } from '../../lib/yaml/error.ts';
import { LIMITS } from '../limits.ts';
import type { KubeObject, Manifest } from '../object.ts';
import { type Location, type Problem, ValidationError } from '../problem.ts';
import { decodeText, toProblem } from './text.ts';

/** A file can contain a million invalid documents. */
const MAX_PROBLEMS = 100;

type Report = (message: string, fix: string) => void;

export function* flattenLists({ value, at, itemsAt }: Document): Generator<Document> {
  const { apiVersion, kind, items } = isMap(value) ? value : ({} as JsonMap);
  const listed = isList(items) || (items == null && getNestedField(value, 'metadata', 'name') === undefined);
  if (typeof kind !== 'string' || !kind.endsWith('List') || !listed) {
    yield { value, at };
    return;
  }
  for (const [index, item] of (isList(items) ? items : []).entries()) {
    // The API server omits `kind` from the items of a typed list.
    const bare = isMap(item) && !item.kind && !item.apiVersion && kind !== 'List';
    const filled = bare ? { ...item, apiVersion, kind: kind.slice(0, -'List'.length) } : item;
    yield* flattenLists({ value: filled, at: itemsAt?.[index] ?? at });
  }
}

/** Validates labels or annotations. Null becomes '', as in the API server. */
function checkStringMap(value: Json, field: string, report: Report): Json {
  if (!isMap(value)) {
    report(`metadata.${field} is not a map.`, 'Write it as key: value pairs.');
    return value;
  }
  const entries = Object.entries(value);
  for (const [key, item] of entries) {
    if (item !== null && typeof item !== 'string')
      report(`${key} in metadata.${field} is not a string.`, 'Quote its value.');
  }
  return entries.some(([, item]) => item === null) ? Object.fromEntries(entries.map(([k, v]) => [k, v ?? ''])) : value;
}

/** Validates and normalizes the metadata, so that the result satisfies KubeObject. */
function checkObject(document: JsonMap, report: Report): KubeObject {
  const missing = ['apiVersion', 'kind'].filter((key) => typeof document[key] !== 'string' || document[key] === '');
  if (missing.length > 0) {
    report(`This document has no ${missing.join(' and no ')}.`, 'Complete it, or move it out of the manifests.');
    return document as KubeObject;
  }
  let object = document;
  for (const field of ['name', 'generateName', 'namespace', 'labels', 'annotations']) {
    const value = getNestedField(object, 'metadata', field);
    if (value === undefined) continue;
    let checked: Json | undefined = value === null || value === '' ? undefined : value;
    if (checked !== undefined && (field === 'labels' || field === 'annotations'))
      checked = checkStringMap(value, field, report);
    else if (checked !== undefined && typeof value !== 'string')
      report(`metadata.${field} is not a string.`, 'Quote it.');
    if (checked !== value) object = setNestedField(object, ['metadata', field], checked);
  }
  if (
    (getNestedField(object, 'metadata', 'name') ?? getNestedField(object, 'metadata', 'generateName')) === undefined
  ) {
    report(`This ${object.kind} has no name.`, 'Set metadata.name, or metadata.generateName.');
  }
  return object as KubeObject;
}

function checkDocuments(documents: readonly Document[], problems: Problem[]): Manifest[] {
  const manifests: Manifest[] = [];
  const createReporter =
    (at: Location): Report =>
    (message, fix) => {
      if (problems.length < MAX_PROBLEMS) problems.push({ code: 'InvalidManifest', at, message, fix });
    };
  for (const document of documents) {
    for (const { value, at } of flattenLists(document)) {
      const report = createReporter(at);
      if (!isMap(value)) report('This document is not a Kubernetes object.', 'Write a map with apiVersion and kind.');
      else manifests.push({ object: checkObject(value, report), at });
    }
  }
  if (problems.length > 0) throw new ValidationError(...problems.sort((a, b) => (a.at?.line ?? 0) - (b.at?.line ?? 0)));
  return manifests;
}

/** Validates `documents` as Kubernetes objects and flattens lists. */
export function toManifests(documents: readonly Document[]): Manifest[] {
  return checkDocuments(documents, []);
}

/** helm prints this before the manifests after pulling a chart from a registry. */
function isPullNotice({ value }: Document): boolean {
  return isMap(value) && 'Pulled' in value && Object.keys(value).every((key) => key === 'Pulled' || key === 'Digest');
}

/** Parses a YAML or JSON file as kubectl does or, with `lenient`, as helm parses its output. */
export function readManifests(bytes: Uint8Array, file: string, options: { lenient?: 'helm' } = {}): Manifest[] {
  const { documents, problems } = parseFile(bytes, file, options.lenient ?? 'kubectl');
  return checkDocuments(
    options.lenient ? documents.filter((document) => !isPullNotice(document)) : documents,
    problems,
  );
}

/** Parses YAML or JSON documents as kubectl does, except that `${{ ... }}` is always part of a string. */
export function readDocuments(bytes: Uint8Array, file: string): Document[] {
  const { documents, problems } = parseFile(bytes, file, 'template');
  if (problems.length > 0) throw new ValidationError(...problems);
  return documents;
}

export function parseFile(
  bytes: Uint8Array,
  file: string,
  dialect: Dialect,
): { documents: Document[]; problems: Problem[] } {
  // The parser charges for each document, but only after the whole file has been decoded and split.
  if (bytes.length > getInlineBudget()) exhaustInlineBudget();
  const errors: YamlError[] = [];
  const documents = parseDocuments(decodeText(bytes, file, LIMITS.manifestFileBytes), file, dialect, errors);
  return { documents, problems: errors.map(toProblem) };
}
