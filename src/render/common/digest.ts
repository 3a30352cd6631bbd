import { hash } from 'node:crypto';
import { canonicalJson } from '../../lib/json.ts';

export function computeJsonDigest(...parts: readonly unknown[]): string {
  return hash('sha256', canonicalJson(parts));
}
