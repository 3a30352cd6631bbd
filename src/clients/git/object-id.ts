import { createHash } from 'node:crypto';

export type ObjectType = 'commit' | 'tree' | 'blob';

export function sha1(content: Uint8Array | string): string {
  return createHash('sha1').update(content).digest('hex');
}

export function computeObjectId(type: ObjectType, content: Uint8Array): string {
  return createHash('sha1').update(`${type} ${content.length}\0`).update(content).digest('hex');
}

/** Equals `Tree.id` of a file with this content. */
export function computeBlobId(content: Uint8Array): string {
  return computeObjectId('blob', content);
}
