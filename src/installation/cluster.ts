import { setTimeout as sleep } from 'node:timers/promises';
import { readManifestFile } from '../../config/manifests.ts';
import { readManifests } from '../api/files/manifests.ts';
import { FatalError } from '../api/problem.ts';
import type { ApiClient } from '../kube/index.ts';
import {
  APPLY_PATCH,
  APPLY_QUERY,
  ApiError,
  Discovery,
  InformerCache,
  ignoreStatusCodes,
  ResourceClient,
} from '../kube/index.ts';
import { getNestedField, isJsonEqual } from '../lib/json.ts';
import { INSTALLATION_CRD, ReservedObjects } from './reserved.ts';
import { RevisionSecretStore } from './revision-secrets.ts';
import { InstallationStore, NEW_CRD_PERIOD_MS } from './store.ts';

const CRD_PATH = `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${INSTALLATION_CRD}`;
const ESTABLISH_TIMEOUT_MS = 30_000;

/** The planner's view of a cluster. Its client rejects every write that is not a dry run. */
export interface ClusterReader {
  readonly systemNamespace: string;
  readonly objects: ResourceClient;
  readonly records: Pick<InstallationStore, 'get' | 'list' | 'listOtherInstances'>;
  readonly secrets: Pick<RevisionSecretStore, 'read' | 'readSnapshot'>;
  readonly reserved: ReservedObjects;
}

/** The dependencies that last as long as a connection to one cluster. */
export class ClusterContext {
  readonly objects: ResourceClient;
  readonly records: InstallationStore;
  readonly secrets: RevisionSecretStore;
  readonly reserved: ReservedObjects;
  readonly #systemNamespace: string;

  constructor(client: ApiClient, namespace: string) {
    this.#systemNamespace = namespace;
    this.reserved = new ReservedObjects(namespace);
    const discovery = new Discovery(client);
    this.objects = new ResourceClient(client, discovery, new InformerCache(client, discovery));
    this.records = new InstallationStore(client, namespace);
    this.secrets = new RevisionSecretStore(client, namespace);
  }

  createReader(): ClusterReader {
    const { client, discovery, informers } = this.objects;
    const beforeWrite = (): void => {
      throw new Error('The planner attempted a write.');
    };
    const objects = new ResourceClient(client.withOptions({ beforeWrite }), discovery, informers);
    return {
      systemNamespace: this.#systemNamespace,
      objects,
      records: this.records,
      secrets: this.secrets,
      reserved: this.reserved,
    };
  }

  close(): void {
    this.objects.informers.close();
  }
}

/** Creates the system namespace and the Installation CRD if they are missing. Returns whether the CRD is new. */
export async function bootstrapCluster(client: ApiClient, namespace: string): Promise<boolean> {
  const get = (path: string): Promise<unknown> =>
    ignoreStatusCodes(client.request({ method: 'GET', path, query: { limit: 1 } }), 404);
  const records = `/apis/rungs.dev/v1/namespaces/${namespace}/installations`;
  try {
    const [liveNamespace, listing] = await Promise.all([get(`/api/v1/namespaces/${namespace}`), get(records)]);
    const body = { metadata: { name: namespace } };
    if (!liveNamespace)
      await ignoreStatusCodes(client.request({ method: 'POST', path: '/api/v1/namespaces', body }), 409);
    if (listing) {
      const unused = isJsonEqual(getNestedField(listing, 'items'), []);
      const created =
        unused && getNestedField(await ignoreStatusCodes(get(CRD_PATH), 403), 'metadata', 'creationTimestamp');
      return Date.now() - Date.parse(String(created)) < NEW_CRD_PERIOD_MS;
    }
    await client.request({
      method: 'PATCH',
      path: CRD_PATH,
      query: APPLY_QUERY,
      contentType: APPLY_PATCH,
      body: readManifests(Buffer.from(readManifestFile('crd.yaml')), 'crd.yaml')[0]?.object,
    });
    for (const started = performance.now(); !(await get(records)); await sleep(20)) {
      if (performance.now() - started > ESTABLISH_TIMEOUT_MS)
        throw new FatalError(
          `The CRD installations.rungs.dev was not established within ${ESTABLISH_TIMEOUT_MS / 1000} s. Check its status.conditions.`,
        );
    }
    return true;
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    throw new FatalError(
      `Cannot keep records in ${namespace}: ${error.message}. Use an account that may, or run \`rungs init\` as one.`,
    );
  }
}
