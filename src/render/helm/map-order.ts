// Sprig's `keys` and `values` return Go's map order, which is random for each run. Calls are rewritten to return key
// order. That is one of the orders that helm can produce, so output that never varied stays the same.
import { type ChartFiles, isTemplatePath } from './chart-files.ts';
import { scanTemplate } from './template-tokens.ts';

const HELPER_PATH = 'templates/_rungs-map-order.tpl';
/**
 * `include` can return only text, which would lose the types of the values. So the helper stores the list in its
 * argument, and prints the key that it is stored under. Each of several maps is sorted by itself.
 */
const HELPER = Buffer.from(`{{- define "rungs.sortMaps" -}}
  {{- $list := list -}}
  {{- range $map := .maps -}}
    {{- $keys := keys ($map) | sortAlpha -}}
    {{- if eq $.function "keys" -}}
      {{- $list = concat $list $keys | toStrings -}}
    {{- else -}}
      {{- range $keys }}{{ $list = append $list (index $map .) }}{{ end -}}
    {{- end -}}
  {{- end -}}
  {{- $_ := set . "result" $list -}}
  result
{{- end -}}`);

/** A call whose arguments have not ended yet. `depth` counts the parentheses around it. */
interface OpenCall {
  readonly name: string;
  readonly index: number;
  readonly depth: number;
}

/**
 * A dictionary entry that makes the original call, since `list` accepts a missing field where `keys` and `values` fail.
 * They accept one that is piped or in parentheses, and only an argument in parentheses can have side effects.
 */
function buildArgumentCheck(name: string, argumentText: string): string {
  const line = argumentText.replace(/\s+/g, ' ').trim();
  return line === '' || line.includes('(') ? '' : ` "check" (${name} ${line})`;
}

/** Turns `keys ARGUMENTS` into `list ARGUMENTS | ...`, which also accepts an argument from a pipe. Lines keep their numbers. */
function rewriteCalls(template: string): string {
  const edits: { readonly start: number; readonly end: number; readonly text: string }[] = [];
  const calls: OpenCall[] = [];
  let depth = 0;
  for (const { kind, value, index } of scanTemplate(template)) {
    if (kind === 'name' && (value === 'keys' || value === 'values')) calls.push({ name: value, index, depth });
    if (kind !== 'delimiter') continue;
    const call = value !== '(' && calls.at(-1)?.depth === depth ? calls.pop() : undefined;
    if (value === '(') depth++;
    if (value === ')') depth--;
    if (call === undefined || (call.name === 'keys' && template.startsWith('| sortAlpha', index))) continue;
    const variable = `$rungsCall${call.index}`;
    const check = buildArgumentCheck(call.name, template.slice(call.index + call.name.length, index));
    const text = ` | set (${variable} := dict "function" "${call.name}"${check}) "maps" | include "rungs.sortMaps" | get ${variable} `;
    edits.push(
      { start: call.index, end: call.index + call.name.length, text: 'list' },
      { start: index, end: index, text },
    );
  }
  let [result, copiedIndex] = ['', 0];
  for (const { start, end, text } of edits.sort((left, right) => left.start - right.start)) {
    result += template.slice(copiedIndex, start) + text;
    copiedIndex = end;
  }
  return result + template.slice(copiedIndex);
}

/** Returns `files` itself if no template has a call to rewrite. */
export function sortMapIteration(files: ChartFiles): ChartFiles {
  const rewritten = [...files].flatMap(([path, bytes]) => {
    const template = isTemplatePath(path) ? Buffer.from(bytes).toString('latin1') : '';
    const text = /(?<![\w.$])(keys|values)\b/.test(template) ? rewriteCalls(template) : template;
    return text === template ? [] : [[path, Buffer.from(text, 'latin1')] as const];
  });
  return rewritten.length > 0 ? new Map([...files, ...rewritten, [HELPER_PATH, HELPER]]) : files;
}
