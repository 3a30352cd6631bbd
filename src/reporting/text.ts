import { type InspectColor, stripVTControlCharacters } from 'node:util';

/** One or more lines. The style is applied by the printer, after it has removed control characters from `text`. */
export interface StyledText {
  readonly text: string;
  readonly style?: InspectColor;
}

/** Prevents untrusted text from injecting terminal escape sequences. */
export function stripControlCharacters(text: string): string {
  return stripVTControlCharacters(text).replace(/[^\P{Cc}\n\t]/gu, '');
}

/** Keeps untrusted text on one line, so that it cannot pass for other lines of the output. */
export function collapseWhitespace(text: string): string {
  return text.replace(/\s+/g, ' ');
}

export function pluralize(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

export function indent(text: string, spaces: number): string {
  return text.replace(/^(?=.)/gm, ' '.repeat(spaces));
}

/** Pads each column to its widest cell, without trailing whitespace. */
export function formatTable(rows: readonly (readonly string[])[]): string {
  const widths = (rows[0] ?? []).map((_, column) =>
    rows.reduce((width, row) => Math.max(width, row[column]?.length ?? 0), 0),
  );
  return rows
    .map((row) =>
      row
        .map((cell, column) => cell.padEnd(widths[column] ?? 0))
        .join('  ')
        .trimEnd(),
    )
    .join('\n');
}
