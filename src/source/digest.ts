import { hash } from 'node:crypto';
import { ValidationError } from '../api/problem.ts';

export const DIGEST = /^(sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128})$/;

/** Uses SHA-512 if `referenceDigest` does, and SHA-256 otherwise. */
export function computeContentDigest(bytes: Uint8Array | string, referenceDigest = ''): string {
  const algorithm = referenceDigest.startsWith('sha512:') ? 'sha512' : 'sha256';
  return `${algorithm}:${hash(algorithm, bytes)}`;
}

export function verifyDigest(bytes: Uint8Array, published: string, subject: string): void {
  assertDigest(computeContentDigest(bytes, published), published, subject);
}

export function assertDigest(actual: string, published: string, subject: string, canPin = false): void {
  if (actual === published) return;
  throw new ValidationError({
    code: 'SourceChanged',
    message: `${subject} has the digest ${actual}, but its source lists ${published}.`,
    fix: `It is corrupt, or was replaced after publication. Report it to the publisher, or list the version under upgrade.skip.${
      canPin ? ' If you have verified the archive, pin it with `digests: {VERSION: DIGEST}` under source.helm.' : ''
    }`,
  });
}
