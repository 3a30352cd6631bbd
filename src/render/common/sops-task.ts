import { exhaustInlineBudget, getInlineBudget } from '../../lib/isolation/inline-budget.ts';
import { mayBeSopsFile, parseSopsFile, type SopsFile } from '../../secrets/sops/parse.ts';
import { runTask } from './render-limiter.ts';
import type { Task } from './task.ts';

export const PARSE_SOPS_FILE: Task<{ bytes: Uint8Array; file: string }, SopsFile | undefined> = {
  name: 'parseSopsFile',
  description: 'the SOPS parser',
  run({ bytes, file }) {
    if (bytes.length > getInlineBudget()) exhaustInlineBudget();
    return parseSopsFile(bytes, file);
  },
};

/** `parseSopsFile` within the limits of the running render. */
export async function readSopsFile(bytes: Uint8Array, file: string): Promise<SopsFile | undefined> {
  return mayBeSopsFile(bytes) ? runTask(PARSE_SOPS_FILE, { bytes, file }, { file }) : undefined;
}
