import { createInterface } from 'node:readline';

/** Asks `question` on stderr, and returns whether the first line of stdin is "y" or "yes". */
export async function confirm(question: string, signal?: AbortSignal): Promise<boolean> {
  process.stderr.write(`\n${question} [y/N] `);
  // An interface that stays open re-emits later errors of stdin with no listener, which would end the process.
  using lines = createInterface({ input: process.stdin, signal });
  for await (const line of lines) return /^y(es)?$/i.test(line.trim());
  process.stderr.write('\n');
  return false;
}
