import * as z from 'zod';
import type { Json } from '../../lib/json.ts';
import { findClosestName } from '../../lib/suggest.ts';
import type { Problem, ProblemCode } from '../problem.ts';
import { type ConfigNode, getChild, isAbsent, locatePath, type Path, toJson } from './config-node.ts';
import { manifestValue } from './fields.ts';

type Schema = z.core.$ZodType;
type Report = (path: Path, message: string, fix: string) => void;

const TYPE_NAMES: Readonly<Record<string, string>> = {
  string: 'a single value',
  number: 'a number',
  int: 'an integer',
  boolean: 'true or false',
  array: 'a list',
  object: 'a map',
  record: 'a map',
};

const MAX_QUOTED_LENGTH = 60;

function formatPath(path: Path): string {
  const parts = path.map((key) =>
    typeof key === 'number' ? `[${key}]` : /^[a-z][\w-]*$/i.test(key) ? `.${key}` : `["${key}"]`,
  );
  return parts.join('').replace(/^\./, '');
}

function unwrapSchema(schema: Schema): Schema {
  if (schema instanceof z.ZodPipe) return unwrapSchema(schema.in);
  const { def } = schema._zod;
  return 'innerType' in def ? unwrapSchema(def.innerType as Schema) : schema;
}

function getNodeKind(wrapped: Schema): ConfigNode['kind'] {
  const schema = unwrapSchema(wrapped);
  if (schema instanceof z.ZodObject) return 'map';
  return schema instanceof z.ZodArray ? 'list' : 'scalar';
}

function reportUnknownKey(key: string, known: readonly string[], path: Path, report: Report): void {
  const suggestion = findClosestName(key, known);
  const fix = suggestion ? `Did you mean ${suggestion}?` : `Remove it, or use one of: ${known.join(', ')}.`;
  report([...path, key], `Unknown key ${key}${path.length > 0 ? ` in ${formatPath(path)}` : ''}.`, fix);
}

/**
 * Converts `node` to the input of a schema. String fields get the source text, so that 1.10 does not become 1.1. Empty
 * keys are omitted, and unknown keys are reported.
 */
function buildSchemaInput(node: ConfigNode, wrapped: Schema, path: Path, report: Report): Json {
  const schema = unwrapSchema(wrapped);
  if (schema instanceof z.ZodUnion) {
    const option = schema.options.find((one) => getNodeKind(one) === node.kind);
    return option ? buildSchemaInput(node, option, path, report) : toJson(node);
  }
  if (node.kind === 'scalar') {
    if (node.value === null) return schema instanceof z.ZodObject ? {} : null;
    if (schema instanceof z.ZodBoolean && /^(true|false)$/.test(node.text)) return node.text === 'true';
    if (schema instanceof z.ZodNumber && /^\d+$/.test(node.text)) return Number(node.text);
    if (!(schema instanceof z.ZodString) || typeof node.value === 'string') return node.value;
    if (node.encrypted && typeof node.value === 'number' && !Number.isInteger(node.value)) {
      report(
        path,
        `${formatPath(path)} was encrypted as a number, which turns 1.10 into 1.1.`,
        'Quote it, with sops edit.',
      );
    }
    return node.text;
  }
  if (node.kind === 'list' && schema instanceof z.ZodArray) {
    return node.items.map((item, index) => buildSchemaInput(item, schema.element, [...path, index], report));
  }
  if (node.kind === 'map' && schema instanceof z.ZodRecord && schema.valueType !== manifestValue) {
    const entries = [...node.entries];
    return Object.fromEntries(
      entries.map(([key, child]) => [key, buildSchemaInput(child, schema.valueType, [...path, key], report)]),
    );
  }
  if (node.kind !== 'map' || !(schema instanceof z.ZodObject)) {
    return toJson(node, schema === manifestValue || schema instanceof z.ZodRecord ? 'manifest' : 'raw');
  }
  const input: Record<string, Json> = {};
  for (const [key, child] of node.entries) {
    const field: Schema | undefined = Object.hasOwn(schema.shape, key) ? schema.shape[key] : undefined;
    // Editors find a JSON file's schema under this key.
    if (key === '$schema' && path.length === 0) continue;
    if (field === undefined) reportUnknownKey(key, Object.keys(schema.shape), path, report);
    else if (!isAbsent(child) || unwrapSchema(field) === manifestValue)
      input[key] = buildSchemaInput(child, field, [...path, key], report);
  }
  return input;
}

/** Formats the key and its value. Omits values that may be secret: decrypted values, URLs, parameters and patches. */
function formatSubject(path: Path, node: ConfigNode | undefined): string {
  if (node?.kind !== 'scalar' || node.encrypted || node.text === '') return formatPath(path);
  const mayBeSecret = ['parameters', 'patches', 'source'].some((key) => path.includes(key)) && path.at(-1) !== 'target';
  const isQuotable = !mayBeSecret && node.text.length <= MAX_QUOTED_LENGTH && !/[\n@]/.test(node.text);
  return isQuotable ? `${formatPath(path)} ${JSON.stringify(node.text)}` : formatPath(path);
}

function reportIssue(issue: z.core.$ZodIssue, root: ConfigNode, prefix: Path, report: Report): void {
  const path = [...prefix, ...(issue.path as Path)];
  const node = getChild(root, ...path);
  if (issue.code === 'invalid_union') {
    const matchingIssues = issue.errors.find((issues) =>
      issues.every((one) => one.path.length > 0 || one.code !== 'invalid_type'),
    );
    for (const inner of matchingIssues ?? issue.errors[0] ?? []) reportIssue(inner, root, path, report);
    return;
  }
  const subject = issue.code === 'invalid_key' ? `The key ${formatPath(path)}` : formatSubject(path, node);
  if (issue.code !== 'invalid_key' && isAbsent(node)) {
    const example = path.at(-1) === 'version' ? ', as in "version: 1.4.0"' : '';
    report(path, `${subject} is ${node ? 'empty' : 'missing'}.`, `Give it a value${example}.`);
  } else if (issue.code === 'invalid_type') {
    const kind = TYPE_NAMES[issue.expected] ?? issue.expected;
    const example = issue.expected === 'array' ? ', in [ ] or with "- " before each item' : '';
    report(path, `${subject} is not ${kind}.`, `Write it as ${kind}${example}.`);
  } else if (issue.code === 'invalid_value') {
    const values = issue.values.map(String);
    const suggestion = node?.kind === 'scalar' && !node.encrypted ? findClosestName(node.text, values) : undefined;
    report(
      path,
      `${subject} is not one of: ${values.join(', ')}.`,
      suggestion ? `Did you mean ${suggestion}?` : 'Use one of these.',
    );
  } else {
    const { message } = issue.code === 'invalid_key' ? (issue.issues[0] ?? issue) : issue;
    const [cause, fix = 'Correct it.'] = message.split('\n');
    report(path, `${subject} ${cause}.`, fix);
  }
}

/** Returns the parsed value, or undefined if `schema` rejects it. All errors are added to `problems`. */
export function validateNode<T>(
  root: ConfigNode,
  schema: z.ZodType<T>,
  code: ProblemCode,
  problems: Problem[],
): T | undefined {
  const report: Report = (path, message, fix) => problems.push({ code, at: locatePath(root, path), message, fix });
  const result = schema.safeParse(buildSchemaInput(root, schema, [], report));
  for (const issue of result.error?.issues ?? []) reportIssue(issue, root, [], report);
  return result.data;
}

const MAX_PROBLEMS = 100;

export function sortProblems(problems: readonly Problem[]): Problem[] {
  const compare = ({ at: a }: Problem, { at: b }: Problem): number =>
    (a?.file ?? '').localeCompare(b?.file ?? '') || (a?.line ?? 0) - (b?.line ?? 0);
  return problems.toSorted(compare).slice(0, MAX_PROBLEMS);
}
