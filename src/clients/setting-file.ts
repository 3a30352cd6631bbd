import { readFile } from 'node:fs/promises';
import { decodeBytes } from '../api/files/text.ts';
import { FatalError, getErrorMessage } from '../api/problem.ts';

/** Reads a file named by a setting. `description`, such as "CA file", is used in the error message. */
export async function readSettingFile(description: string, file: string): Promise<string> {
  try {
    return decodeBytes(await readFile(file));
  } catch (error) {
    throw new FatalError(`Cannot read the ${description}: ${getErrorMessage(error)}. Check its path and permissions.`);
  }
}
