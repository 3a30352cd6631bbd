import { MIB } from '../api/limits.ts';
import { ValidationError } from '../api/problem.ts';

// These errors have no location, because packages share downloads. `Sources` adds the location of each package.

/** The only error on which a stale cached response is still served. */
export function createUnreachableError(
  message: string,
  fix = 'Steps that need this source resume once it is reachable.',
): ValidationError {
  return new ValidationError({ code: 'SourceUnreachable', message, fix });
}

export function isUnreachableError(error: unknown): boolean {
  return error instanceof ValidationError && error.problems.every(({ code }) => code === 'SourceUnreachable');
}

export function createInvalidSourceError(message: string, fix: string): ValidationError {
  return new ValidationError({ code: 'InvalidPackage', message, fix });
}

export function createSizeLimitError(
  subject: string,
  limit: number,
  unit: 'bytes' | 'entries' = 'bytes',
): ValidationError {
  return new ValidationError({
    code: 'LimitExceeded',
    message: `${subject} is over the limit of ${unit === 'bytes' ? `${limit / MIB} MiB` : `${limit} entries`}.`,
    fix: 'Use a smaller download, or copy the files you need into a version directory.',
  });
}
