// helm parses every document that it renders, only to sort them, and in a chart with large CRDs in templates/ that is
// most of its run time. So each large `spec` that is literal text reaches helm as a marker, and is restored in its output.
import { isUtf8 } from 'node:buffer';
import { randomUUID } from 'node:crypto';
import { LIMITS } from '../../api/limits.ts';
import { type ChartFiles, isTemplatePath } from './chart-files.ts';
import { scanTemplate } from './template-tokens.ts';

const MIN_SPEC_BYTES = 8 * 1024;
/** An empty block scalar, so that whatever an action appends to the `spec` is valid YAML too. */
const MARKER_PREFIX = ` |1 #${randomUUID()}:`;
const MARKER = new RegExp(`${RegExp.escape(MARKER_PREFIX)}(\\d+);`);
const WHITESPACE_BYTES = Buffer.from(' \t\r\n');
const SUBCHART_PREFIX = /^(charts\/[^/]+\/)*/;
/** helm removes this from its output. */
const MISSING_VALUE = '<no value>';
/** Valid YAML 1.2 that helm's parser can reject: U+0085, U+2028, U+2029, and a tab at the start of a block scalar. */
const PARSER_DIFFERENCE = /\xc2\x85|\xe2\x80[\xa8\xa9]|[|>][-+]?\n+ +\t/;

export interface ElidedChart {
  readonly files: ChartFiles;
  /** What helm prints for the original files. Undefined if that exceeds `manifestFileBytes`. */
  restoreOutput(output: Buffer): Buffer | undefined;
}

/**
 * An action that fails unless helm itself renders the template at `path`. Another template that includes it could hash or
 * parse its text, and would get the marker. helm gives each file a new `.Template` of a named type. Replacing it with a plain
 * map detects recursion, and leaves a checksum of the context unchanged.
 */
function buildIncludeGuard(path: string): string {
  const [parents = ''] = SUBCHART_PREFIX.exec(path) ?? [];
  // A subchart's directory in `.Template.Name` is its alias.
  const name = `(regexReplaceAll "^[^/]+/${parents.replace(/charts\/[^/]+/g, 'charts/[^/]+')}" $.Template.Name "")`;
  const isIncluded = `or (typeIs "map[string]interface {}" $.Template) (ne ${name} ${JSON.stringify(path.slice(parents.length))})`;
  return `{{ if ${isIncluded} }}{{ fail "" }}{{ end }}{{ if set $ "Template" (omit $.Template) }}{{ end }}`;
}

/** Whether the guard of `path` would also accept the name of a file in another subchart. */
function hasAmbiguousName(path: string, files: ChartFiles): boolean {
  const omitSubchartNames = (name: string): string =>
    name.replace(SUBCHART_PREFIX, (parents) => parents.replace(/charts\/[^/]+/g, 'charts/*'));
  const name = omitSubchartNames(path);
  return name !== path && files.keys().some((other) => other !== path && omitSubchartNames(other) === name);
}

/** Appends the large literal specs of `template` to `specs`, and returns it with markers. Undefined if it has none. */
function elideTemplate(template: string, specs: Buffer[]): string | undefined {
  let [result, copiedIndex] = ['', 0];
  for (const { kind, value, index } of scanTemplate(template)) {
    // Any template can include a named one, which bypasses the guard.
    if (kind === 'name' && (value === 'define' || value === 'block')) return undefined;
    if (kind !== 'text' || value.length < MIN_SPEC_BYTES) continue;
    for (const match of value.matchAll(/\nspec:(?=\n )/g)) {
      const start = match.index + match[0].length;
      const rest = value.slice(start);
      const end = rest.search(/\n[^ \n]/);
      // Trailing whitespace stays, since a following `{{-` or helm may trim it.
      const bytes = Buffer.from(rest.slice(0, end < 0 ? undefined : end), 'latin1');
      if (bytes.length < MIN_SPEC_BYTES || !isUtf8(bytes)) continue;
      const spec = bytes.subarray(0, bytes.findLastIndex((byte) => !WHITESPACE_BYTES.includes(byte)) + 1);
      if (spec.includes(MISSING_VALUE) || PARSER_DIFFERENCE.test(rest.slice(0, spec.length))) continue;
      result += `${template.slice(copiedIndex, index + start)}${MARKER_PREFIX}${specs.length};`;
      copiedIndex = index + start + spec.length;
      specs.push(spec);
    }
  }
  return copiedIndex > 0 ? result + template.slice(copiedIndex) : undefined;
}

/** Undefined if the chart has no large literal spec. If helm fails on the result, it has to be run on `files`. */
export function elideStaticSpecs(files: ChartFiles): ElidedChart | undefined {
  const specs: Buffer[] = [];
  const elided = new Map<string, Uint8Array>();
  for (const [path, bytes] of files) {
    if (bytes.length < MIN_SPEC_BYTES || !isTemplatePath(path) || hasAmbiguousName(path, files)) continue;
    // helm drops a BOM only at the start of a file, where the guard goes.
    const text = Buffer.from(bytes)
      .toString('latin1')
      .replace(/^\xef\xbb\xbf/, '');
    const template = elideTemplate(text, specs);
    if (template)
      elided.set(path, Buffer.concat([Buffer.from(buildIncludeGuard(path)), Buffer.from(template, 'latin1')]));
  }
  const restoreOutput = (output: Buffer): Buffer | undefined => {
    const parts = output
      .toString('latin1')
      .split(MARKER)
      .map((part, index) => (index % 2 === 0 ? Buffer.from(part, 'latin1') : (specs[Number(part)] as Buffer)));
    const size = parts.reduce((sum, { length }) => sum + length, 0);
    return size > LIMITS.manifestFileBytes ? undefined : Buffer.concat(parts);
  };
  return elided.size > 0 ? { files: new Map([...files, ...elided]), restoreOutput } : undefined;
}
