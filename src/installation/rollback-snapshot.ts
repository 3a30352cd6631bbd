// The stored format of a rollback snapshot. Every property name in `StoredSnapshot` is part of a released format.
import { promisify } from 'node:util';
import { brotliCompress, brotliDecompress, constants } from 'node:zlib';
import type { KubeObject } from '../api/object.ts';
import type { HealthRule } from '../api/package.ts';
import { canonicalJson } from '../lib/json.ts';
import { decodeEntry, encodeEntry, reviveLargeInteger } from './codec.ts';
import type { InventoryEntry } from './types.ts';

/** Brotli's 4 MiB window finds the repetition between CRDs, which gzip's does not. Higher qualities take seconds. */
const COMPRESSION = { params: { [constants.BROTLI_PARAM_QUALITY]: 4 } };

/** What a rollback needs, taken before a step's first write so that it depends on neither git nor a source. */
export interface RollbackSnapshot {
  /** The id of the installed revision. */
  readonly revisionId: string;
  /** The desired entries of that revision. */
  readonly inventory: readonly InventoryEntry[];
  /** Those of its objects that an attempt changes or prunes, as they were applied. */
  readonly objects: readonly KubeObject[];
  /** Whether objects other than Secrets may hold a secret value. */
  readonly hasSecrets: boolean;
  readonly health: readonly HealthRule[];
  readonly timeoutMs: number;
}

interface StoredSnapshot {
  readonly revision: string;
  readonly inventory: readonly string[];
  readonly objects: readonly KubeObject[];
  readonly hasSecrets: boolean;
  readonly health: readonly { kind: string; all: boolean; ready: string; failed?: string }[];
  readonly timeoutMs: number;
}

export function encodeRollbackSnapshot(snapshot: RollbackSnapshot): Promise<Buffer> {
  const stored: StoredSnapshot = {
    revision: snapshot.revisionId,
    inventory: snapshot.inventory.map(encodeEntry),
    objects: snapshot.objects,
    hasSecrets: snapshot.hasSecrets,
    health: snapshot.health.map(({ kind, all, ready, failed }) => ({ kind, all, ready, failed })),
    timeoutMs: snapshot.timeoutMs,
  };
  return promisify(brotliCompress)(canonicalJson(stored), COMPRESSION);
}

export async function decodeRollbackSnapshot(encoded: Buffer): Promise<RollbackSnapshot> {
  const text = (await promisify(brotliDecompress)(encoded)).toString();
  const { revision, inventory, ...rest }: StoredSnapshot = JSON.parse(text, reviveLargeInteger);
  return { ...rest, revisionId: revision, inventory: inventory.map(decodeEntry) };
}
