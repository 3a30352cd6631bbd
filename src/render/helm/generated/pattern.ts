import { createHash } from 'node:crypto';
import { align, type Difference, shapeOf } from './align.ts';

/** One value that the chart made up, as two renders gave it, and the earlier value that takes its place. */
export interface Generated extends Difference {
  kept?: string | undefined;
}

interface Spelling {
  readonly write: (value: string) => string;
  readonly read?: (text: string) => string;
}

interface Hole {
  readonly value: Generated;
  readonly spelling: Spelling;
}

/** A text as the chart's own words around generated values. There is one more literal than there are holes. */
export interface Pattern {
  readonly literals: readonly string[];
  readonly holes: readonly Hole[];
}

const PLAIN: Spelling = { write: (value) => value, read: (text) => text };
const SPELLINGS: readonly Spelling[] = [
  PLAIN,
  { write: toBase64, read: fromBase64 },
  { write: (value) => new URLSearchParams({ '': value }).toString().slice(1) },
  { write: (value) => createHash('sha256').update(value, 'latin1').digest('hex') },
];

/** Anything shorter turns up in other texts by chance. */
export const SHORTEST_TRACED = 5;
/** Two random texts can share this many characters by chance. */
const CHANCE_CHARACTERS = 2;
/** Stands for a hole within a text. Unicode reserves these two for a program's internal use. */
const MARK = /\ufffe(\d+)\uffff/;

/** As latin1, so that any bytes survive. */
export function fromBase64(text: string): string {
  return Buffer.from(text, 'base64').toString('latin1');
}

export function toBase64(text: string): string {
  return Buffer.from(text, 'latin1').toString('base64');
}

/** Finds the holes in a text from two renders of it. `values` are those found so far, and gains the new ones. */
export function findPattern(texts: Difference, values: Generated[]): Pattern {
  const holes: Hole[] = [];
  const mark = (value: Generated, spelling: Spelling): string => `\ufffe${holes.push({ value, spelling }) - 1}\uffff`;
  let { first, second } = texts;
  for (const value of values.toSorted((left, right) => right.first.length - left.first.length)) {
    if (value.first.length < SHORTEST_TRACED) break;
    // The other spellings cost more to make, and are longer than the value.
    for (const spelling of first.length > value.first.length ? SPELLINGS : [PLAIN]) {
      const [inFirst, inSecond] = [spelling.write(value.first), spelling.write(value.second)];
      if (!first.includes(inFirst) || !second.includes(inSecond)) continue;
      const marked = mark(value, spelling);
      [first, second] = [first.replaceAll(inFirst, marked), second.replaceAll(inSecond, marked)];
    }
  }
  const parts = align(first, second);
  const shared = parts.filter((part) => typeof part === 'string').join('');
  const isAllRandom = shared.length <= CHANCE_CHARACTERS && !shapeOf(first.trim());
  const aligned = isAllRandom ? [texts] : parts;
  // A known value inside a new one, as in a token made of two, does not divide it.
  const unmarked = (text: string, side: keyof Difference): string =>
    text.replace(new RegExp(MARK, 'g'), (_, index) => holes[index]?.spelling.write(holes[index].value[side]) ?? '');
  const marked = aligned.map((part) => {
    if (typeof part === 'string') return part;
    const found = { first: unmarked(part.first, 'first'), second: unmarked(part.second, 'second') };
    const known = values.find((value) => value.first === found.first && value.second === found.second);
    if (!known) values.push(found);
    return mark(known ?? found, PLAIN);
  });
  const pieces = marked.join('').split(MARK);
  return {
    literals: pieces.filter((_, index) => index % 2 === 0),
    holes: pieces.flatMap((piece, index) => (index % 2 === 1 ? (holes[Number(piece)] ?? []) : [])),
  };
}

export function fillPattern({ literals, holes }: Pattern): string {
  const filled = holes.map(({ value, spelling }) => spelling.write(value.kept ?? value.first));
  return literals.map((literal, index) => literal + (filled[index] ?? '')).join('');
}
