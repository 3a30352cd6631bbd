import {
  type Document,
  isAlias,
  isMap,
  isScalar,
  isSeq,
  LineCounter,
  type Pair,
  type ParsedNode,
  parseAllDocuments,
  type YAMLMap,
} from 'yaml';
import { decodeBytes } from '../../api/files/text.ts';

export type MapNode = YAMLMap.Parsed;
export type Entry = Pair<ParsedNode, ParsedNode | null>;

/** A YAML file's exact text, with the source position of each node. */
export class SourceText {
  readonly file: string;
  /** `original`, with a final line ending added if it has none. */
  readonly text: string;
  readonly original: string;
  readonly eol: string;
  readonly documents: readonly Document.Parsed[];
  readonly #lines = new LineCounter();

  constructor(file: string, bytes: Uint8Array) {
    this.file = file;
    this.original = decodeBytes(bytes, { ignoreBOM: true });
    this.eol = /\r?\n/.exec(this.original)?.[0] ?? '\n';
    this.text = this.original.endsWith('\n') ? this.original : this.original + this.eol;
    // Template expressions may not be valid YAML. Mask them, preserving offsets.
    const masked = this.text.replace(/\$\{\{.*?\}\}/g, (expression) => '$'.repeat(expression.length));
    this.documents = parseAllDocuments(masked, { schema: 'failsafe', uniqueKeys: false, lineCounter: this.#lines });
  }

  getLineNumber({ range }: ParsedNode): number {
    return this.#lines.linePos(range[0]).line;
  }

  getLineStart(offset: number): number {
    const start = this.text.lastIndexOf('\n', offset - 1) + 1;
    return start === 0 && this.text.startsWith('\uFEFF') ? 1 : start;
  }

  /** Returns the offset after the line ending of the line that contains `offset - 1`. */
  getLineEnd(offset: number): number {
    return this.text.indexOf('\n', offset - 1) + 1;
  }

  /** Returns the text that precedes a node on its line. */
  getLinePrefix({ range }: ParsedNode): string {
    return this.text.slice(this.getLineStart(range[0]), range[0]);
  }

  /** Returns the source text of `key: value`. */
  getEntryText(entry: Entry): string {
    return this.text.slice(entry.key.range[0], getEndOffset(entry)).trimEnd();
  }

  /** Returns the trailing comment of `entry`, with its leading whitespace. */
  comment(entry: Entry): string {
    return (
      /^[ \t]*#[^\r\n]*/.exec(this.text.slice(getEndOffset(entry), this.getLineEnd(getEndOffset(entry))))?.[0] ?? ''
    );
  }
}

export function getEndOffset({ key, value }: Entry): number {
  return (value ?? key).range[1];
}

export function getScalarText(node: unknown): string | undefined {
  return isScalar(node) ? String(node.value) : undefined;
}

export function findEntry(node: unknown, key: string): Entry | undefined {
  return isMap(node) ? (node as MapNode).items.findLast((entry) => getScalarText(entry.key) === key) : undefined;
}

export function resolveAlias(document: Document, node: unknown): unknown {
  return isAlias(node) ? node.resolve(document) : node;
}

/** Resolves aliases along `path`, except for the final node. */
export function getNodeAtPath(document: Document, from: unknown, path: readonly (string | number)[]): unknown {
  return path.reduce((node: unknown, key) => {
    const parent = resolveAlias(document, node);
    return isSeq(parent) ? parent.items[Number(key)] : findEntry(parent, String(key))?.value;
  }, from);
}
