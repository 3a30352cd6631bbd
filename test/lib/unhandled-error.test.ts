import { writeFile } from 'node:fs/promises';
import { expect, test } from 'vitest';
import { formatUnhandledError } from '../../src/api/problem.ts';

test.runIf(process.platform === 'linux')('a full file system is not reported as unexpected', async () => {
  const error = await writeFile('/dev/full', 'x').catch((thrown: unknown) => thrown);
  expect(formatUnhandledError(error)).toMatch(/^The .* is full \(ENOSPC\)\. Free space/);
  expect(formatUnhandledError(new Error('other'))).toBe('Unexpected error: other');
});
