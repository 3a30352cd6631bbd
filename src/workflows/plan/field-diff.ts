import { diffArrays, structuredPatch } from 'diff';
import type { ImageChange } from '../../api/change-summary.ts';
import type { Json, JsonMap } from '../../lib/json.ts';
import { canonicalJson, getNestedField, isJsonEqual, isList, isMap } from '../../lib/json.ts';
import { writeYaml } from '../../lib/yaml/write.ts';

/** Myers diff is quadratic in the number of edits. Above this limit, the whole value is shown as replaced. */
const MAX_EDITS = 500;
const MAX_LINES = 60;
const MAX_LINE_LENGTH = 200;
/** An added line that gives a Pod more privileges, or scales a workload to zero. Truncation never omits it silently. */
const RISKY_LINE =
  /^\+[\s-]*((?:privileged|allowPrivilegeEscalation|host(?:Network|PID|IPC)): true$|(?:runAsUser|replicas): 0$|runAsNonRoot: false$|hostPath(?=:))/;

function prefixLines(sign: '-' | '+', text: string): string[] {
  return text
    .replace(/\n$/, '')
    .split('\n')
    .map((line) => `${sign}  ${line}`);
}

/** Undefined unless every item has a distinct name. */
export function indexByName(list: readonly Json[]): Map<string, Json> | undefined {
  const items = new Map<string, Json>();
  for (const item of list) {
    const name = getNestedField(item, 'name');
    if (typeof name !== 'string' || items.has(name)) return undefined;
    items.set(name, item);
  }
  return items;
}

/** Truncates a long line around its first difference from the adjacent line of the opposite sign. */
function truncateLine(line: string, index: number, lines: readonly string[]): string {
  if (line.length <= MAX_LINE_LENGTH) return line;
  const neighbor = lines[line.startsWith('-') ? index + 1 : index - 1] ?? '';
  const counterpart = ['-+', '+-'].includes(line.charAt(0) + neighbor.charAt(0)) ? neighbor : '';
  let offset = 1;
  while (offset < line.length && line[offset] === counterpart[offset]) offset++;
  const start = offset < MAX_LINE_LENGTH * 0.75 ? 0 : offset - MAX_LINE_LENGTH / 4;
  const end = start + MAX_LINE_LENGTH;
  return `${start > 0 ? `${line[0]}  …` : ''}${line.slice(start, end)}${end < line.length ? '…' : ''}`.toWellFormed();
}

function formatOmission(lines: readonly string[]): string {
  const risks = new Set(lines.flatMap((line) => RISKY_LINE.exec(line)?.[1] ?? []));
  return `… ${lines.length} more lines${risks.size > 0 ? `, which add ${[...risks].join(', ')}` : ''}`;
}

/** A structural diff, which serializes only the fields that differ. Changes of an `image` are collected separately. */
export class FieldDiff {
  readonly images: ImageChange[] = [];
  readonly #linesByPath = new Map<string, string[]>();

  constructor(before: JsonMap, after: JsonMap) {
    this.#compareMaps('', before, after);
  }

  /** Undefined if no field differs. */
  formatHunks(): string | undefined {
    const lines = [...this.#linesByPath].flatMap(([path, hunk]) => [...(path ? [`@@ ${path} @@`] : []), ...hunk]);
    const shown = lines.length > MAX_LINES + 1 ? lines.slice(0, MAX_LINES) : lines;
    const notice = shown === lines ? [] : [formatOmission(lines.slice(MAX_LINES))];
    return [...shown.map(truncateLine), ...notice].join('\n') || undefined;
  }

  #addLines(path: string, lines: readonly string[]): void {
    const hunk = this.#linesByPath.getOrInsert(path, []);
    for (const line of lines) hunk.push(line);
  }

  #addValue(path: string, sign: '-' | '+', value: Json): void {
    this.#addLines(path, prefixLines(sign, writeYaml(value)));
  }

  #compareMaps(path: string, before: JsonMap, after: JsonMap): void {
    // Lines at the root have no header, so they must come first.
    if (path === '') this.#addLines(path, []);
    for (const key of new Set([...Object.keys(after), ...Object.keys(before)])) {
      const [oldValue, newValue] = [getNestedField(before, key), getNestedField(after, key)];
      if (isJsonEqual(oldValue, newValue)) continue;
      const childPath = path ? `${path}.${key}` : key;
      const areStrings = typeof oldValue === 'string' && typeof newValue === 'string';
      if (isMap(oldValue) && isMap(newValue)) this.#compareMaps(childPath, oldValue, newValue);
      else if (isList(oldValue) && isList(newValue)) this.#compareLists(childPath, oldValue, newValue);
      else if (areStrings && (oldValue + newValue).includes('\n')) this.#compareText(childPath, oldValue, newValue);
      else if (areStrings && key === 'image') this.images.push({ from: oldValue, to: newValue });
      else {
        if (oldValue !== undefined) this.#addValue(path, '-', { [key]: oldValue });
        if (newValue !== undefined) this.#addValue(path, '+', { [key]: newValue });
      }
    }
  }

  #compareText(path: string, before: string, after: string): void {
    const patch = structuredPatch('', '', `${before}\n`, `${after}\n`, '', '', {
      context: 1,
      maxEditLength: MAX_EDITS,
    });
    const lines = patch?.hunks.flatMap((hunk) => hunk.lines.map((line) => `${line[0]}  ${line.slice(1)}`));
    this.#addLines(path, lines ?? [...prefixLines('-', before), ...prefixLines('+', after)]);
  }

  /** Items are paired by name or, where a run of maps replaces a run of the same length, by index. */
  #compareLists(path: string, before: readonly Json[], after: readonly Json[]): void {
    const [oldItems, newItems] = [indexByName(before), indexByName(after)];
    const isNamed = oldItems !== undefined && newItems !== undefined;
    const [oldKeys, newKeys] = isNamed
      ? [[...oldItems.keys()], [...newItems.keys()]]
      : [before.map(canonicalJson), after.map(canonicalJson)];
    const runs = diffArrays(oldKeys, newKeys, { maxEditLength: MAX_EDITS }) ?? [
      { removed: true, added: false, count: before.length },
      { removed: false, added: true, count: after.length },
    ];
    let [oldIndex, newIndex] = [0, 0];
    for (let runIndex = 0; runIndex < runs.length; runIndex++) {
      const { added, removed, count } = runs[runIndex] as (typeof runs)[number];
      const next = runs[runIndex + 1];
      const [oldRun, newRun] = [before.slice(oldIndex, oldIndex + count), after.slice(newIndex, newIndex + count)];
      const isEdited =
        !isNamed && removed && next?.added && next.count === count && [...oldRun, ...newRun].every(isMap);
      if (isEdited || (!added && !removed)) {
        for (const [offset, item] of newRun.entries()) {
          const [oldItem, label] = [oldRun[offset], isNamed ? newKeys[newIndex + offset] : newIndex + offset];
          if (isMap(oldItem) && isMap(item)) this.#compareMaps(`${path}[${label}]`, oldItem, item);
        }
      } else if (count > 0) this.#addValue(path, removed ? '-' : '+', removed ? oldRun : newRun);
      if (isEdited) runIndex++;
      if (!added) oldIndex += count;
      if (isEdited || !removed) newIndex += count;
    }
  }
}
