import { randomBytes } from 'node:crypto';
import type { ApiClient } from '../kube/index.ts';
import { APPLY_PATCH, APPLY_QUERY, ignoreStatusCodes } from '../kube/index.ts';
import { decodeRevisionSecrets, encodeRevisionSecrets } from './codec.ts';
import type { RollbackSnapshot } from './rollback-snapshot.ts';
import { decodeRollbackSnapshot, encodeRollbackSnapshot } from './rollback-snapshot.ts';
import type { RevisionSecrets } from './types.ts';

const KEY_SECRET = 'rungs-digest-key';
/** The API server's limit on the data of a Secret. */
const MAX_SECRET_BYTES = 1024 * 1024;

type Secret = { readonly data?: Readonly<Record<string, string>> };

/** An app's name has no dot, so this is no other app's Secret. */
function getSnapshotName(app: string): string {
  return `app-${app}.rollback`;
}

/** The Secrets in the system namespace: each app's values and rollback snapshot, and the HMAC key for digests. */
export class RevisionSecretStore {
  readonly #client: ApiClient;
  readonly #path: string;

  constructor(client: ApiClient, namespace: string) {
    this.#client = client;
    this.#path = `/api/v1/namespaces/${namespace}/secrets`;
  }

  /** See `KeyedDigests`. */
  async readKey(): Promise<Buffer | undefined> {
    const key = (await this.#read(KEY_SECRET))?.data?.key;
    return key === undefined ? undefined : Buffer.from(key, 'base64');
  }

  async createKey(): Promise<Buffer> {
    const key = randomBytes(32);
    const body = { metadata: { name: KEY_SECRET }, immutable: true, data: { key: key.toString('base64') } };
    const created = await ignoreStatusCodes(this.#client.request({ method: 'POST', path: this.#path, body }), 409);
    return created ? key : ((await this.readKey()) ?? key);
  }

  async read(app: string, revision: string): Promise<RevisionSecrets | undefined> {
    const packed = (await this.#read(`app-${app}`))?.data?.[revision];
    return packed === undefined ? undefined : decodeRevisionSecrets(packed);
  }

  /** Stores `secrets` under `revision`, and removes every other revision that is not in `keep`. */
  async write(app: string, revision: string, secrets: RevisionSecrets, keep: readonly string[]): Promise<void> {
    const name = `app-${app}`;
    const stored = (await this.#read(name))?.data ?? {};
    const packed = encodeRevisionSecrets(secrets);
    if (stored[revision] === packed) return;
    const data = { ...Object.fromEntries(keep.map((id) => [id, stored[id]])), [revision]: packed };
    await this.#apply(name, data);
  }

  async readSnapshot(app: string): Promise<RollbackSnapshot | undefined> {
    const packed = (await this.#read(getSnapshotName(app)))?.data?.snapshot;
    return packed === undefined ? undefined : decodeRollbackSnapshot(Buffer.from(packed, 'base64'));
  }

  /** Replaces the app's snapshot. Returns false, and writes nothing, if `snapshot` is too large. */
  async writeSnapshot(app: string, snapshot: RollbackSnapshot): Promise<boolean> {
    const packed = await encodeRollbackSnapshot(snapshot);
    if (packed.length > MAX_SECRET_BYTES) return false;
    await this.#apply(getSnapshotName(app), { snapshot: packed.toString('base64') });
    return true;
  }

  async #apply(name: string, data: Readonly<Record<string, string | undefined>>): Promise<void> {
    await this.#client.request({
      method: 'PATCH',
      path: `${this.#path}/${name}`,
      query: { ...APPLY_QUERY, force: true },
      contentType: APPLY_PATCH,
      body: { apiVersion: 'v1', kind: 'Secret', metadata: { name }, type: 'rungs.dev/vault', data },
    });
  }

  async delete(app: string): Promise<void> {
    for (const name of [getSnapshotName(app), `app-${app}`])
      await ignoreStatusCodes(this.#client.request({ method: 'DELETE', path: `${this.#path}/${name}` }), 404);
  }

  #read(name: string): Promise<Secret | undefined> {
    return ignoreStatusCodes(this.#client.request({ method: 'GET', path: `${this.#path}/${name}` }), 404);
  }
}
