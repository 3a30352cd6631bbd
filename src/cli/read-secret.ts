import { readFileSync } from 'node:fs';
import { decodeBytes } from '../api/files/text.ts';
import { FatalError, getErrorMessage } from '../api/problem.ts';
import { redactor } from './output.ts';

/** Reads `file` (`--NAME-file`) if set, otherwise returns `value` (`--NAME`). Adds the result to the redactor. */
export function readSecret(name: string, value: string | undefined, file: string | undefined): string | undefined {
  try {
    const secret = (file ? decodeBytes(readFileSync(file)) : value)?.trim();
    redactor.add(secret);
    return secret;
  } catch (error) {
    throw new FatalError(`--${name}-file cannot be read: ${getErrorMessage(error)}`);
  }
}
