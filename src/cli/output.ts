import { styleText } from 'node:util';
import { sanitize } from '../reporting/markdown.ts';
import { type StyledText, stripControlCharacters } from '../reporting/text.ts';
import { Redactor } from '../secrets/redactor.ts';

/** The process-wide redactor. Every secret that is read must be added to it. */
export const redactor = new Redactor();

export class InterruptedError extends Error {}

/** Serializes a bigint as an exact JSON number. */
function formatJson(value: unknown): string {
  let marker: string | undefined;
  const markBigInt = (_: string, item: unknown): unknown => {
    if (typeof item !== 'bigint') return item;
    marker ??= crypto.randomUUID();
    return `${marker}${item}`;
  };
  const text = JSON.stringify(value, markBigInt, 2);
  return marker ? text.replace(new RegExp(`"${marker}(-?\\d+)"`, 'g'), '$1') : text;
}

/** Writes a command's result to stdout: `value` as JSON, or `text()`. */
export function print({ output }: { readonly output: string }, value: unknown, text: () => string): void {
  process.stdout.write(`${output === 'json' ? formatJson(value) : stripControlCharacters(text())}\n`);
}

/** Writes `lines` to stdout. `styleText` applies no style unless it is a terminal, and respects NO_COLOR and FORCE_COLOR. */
export function printStyled(lines: readonly StyledText[]): void {
  const formatted = lines.map(({ text, style }) => (style ? styleText(style, sanitize(text)) : sanitize(text)));
  process.stdout.write(`${formatted.join('\n')}\n`);
}

export function printError(message: string): void {
  process.stderr.write(`${stripControlCharacters(redactor.redact(message))}\n`);
}

/** Aborts on the first SIGINT or SIGTERM. A second signal terminates the process. */
export function createStopSignal(): AbortSignal {
  const stop = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM'] as const) {
    process.once(name, () =>
      stop.abort(new InterruptedError(`Stopped by ${name}. The next run resumes from this point.`)),
    );
  }
  return stop.signal;
}
