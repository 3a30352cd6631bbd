export const FLUSH = '0000';

export function encodePktLine(text: string): string {
  return (Buffer.byteLength(text) + 4).toString(16).padStart(4, '0') + text;
}

function readLength(bytes: Buffer, start: number): number | undefined {
  const header = bytes.toString('latin1', start, start + 4);
  return /^[\da-f]{4}$/.test(header) ? Number.parseInt(header, 16) : undefined;
}

/** Parses pkt-lines up to the first flush-pkt. `rest` is the remaining bytes, or undefined if there is no flush-pkt. */
export function readSection(bytes: Buffer): { lines: Buffer[]; rest?: Buffer } {
  const lines: Buffer[] = [];
  for (let start = 0; ;) {
    const length = readLength(bytes, start);
    if (length === 0) return { lines, rest: bytes.subarray(start + 4) };
    if (length === undefined || length < 4) return { lines };
    lines.push(bytes.subarray(start + 4, start + length));
    start += length;
  }
}

/** Yields every data pkt-line and the offset after it, across flush and delimiter packets, until the first other byte. */
export function* iteratePktLines(bytes: Buffer): Generator<{ line: Buffer; end: number }> {
  for (let start = 0; ;) {
    const length = readLength(bytes, start);
    if (length === undefined) return;
    const end = start + Math.max(length, 4);
    if (length > 4) yield { line: bytes.subarray(start + 4, end), end };
    start = end;
  }
}

/** Sanitizes and truncates remote output for use in a single-line message. */
export function toSingleLine(text: string): string {
  return text
    .replace(/[\p{Cc}\s]+/gu, ' ')
    .trim()
    .slice(0, 500)
    .replace(/\.$/, '');
}
