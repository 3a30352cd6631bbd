// Keeps a cluster from reconciling under a `--cluster` name whose status another cluster wrote.
import { FatalError } from '../api/problem.ts';
import type { AppStatus, CompletedStep } from '../api/status.ts';
import { InstallationStore } from '../installation/index.ts';
import type { ApiClient } from '../kube/index.ts';
import { ApiError, ignoreStatusCodes } from '../kube/index.ts';
import { getNestedField } from '../lib/json.ts';
import type { ClusterIdentity } from '../reporting/status-branch/index.ts';
import { ClusterMismatchError } from '../reporting/status-branch/index.ts';
import type { Settings } from './settings.ts';

/** What the status branch holds under the cluster's name. */
export interface PublishedCluster {
  readonly id: string | undefined;
  readStatuses(): Promise<ReadonlyMap<string, AppStatus>>;
}

async function readNamespaceField(client: ApiClient, name: string, field: string): Promise<string> {
  const request = client.request({ method: 'GET', path: `/api/v1/namespaces/${encodeURIComponent(name)}` });
  return String(getNestedField(await ignoreStatusCodes(request, 404), 'metadata', field) ?? '');
}

function isSameStep(left: Omit<CompletedStep, 'backups'>, right: CompletedStep): boolean {
  return left.version === right.version && left.started === right.started && left.finished === right.finished;
}

/**
 * For a status directory with no cluster id. A step's timestamps are only in the record of the cluster that took it,
 * and in that record's backups. A cluster that lost every record still has the Namespaces in which it took the step.
 */
async function isAuthorOfStatuses(
  client: ApiClient,
  systemNamespace: string,
  statuses: readonly AppStatus[],
): Promise<boolean> {
  const applied = statuses.filter(({ installed, attempted, removal }) => installed ?? attempted ?? removal);
  if (applied.length === 0) return true;
  const records = new InstallationStore(client, systemNamespace);
  await records.load();
  const stepped = applied.filter(({ steps }) => steps.length > 0);
  const [sample] = stepped;
  if (sample === undefined) return applied.some(({ app }) => records.get(app) !== undefined);
  if (records.list().some(({ history }) => history.length > 0)) {
    return stepped.some(({ app, steps }) =>
      records.get(app)?.history.some((entry) => steps.some((step) => isSameStep(entry, step))),
    );
  }
  const creationTimes = await Promise.all(
    [systemNamespace, sample.namespace ?? sample.app].map((name) =>
      readNamespaceField(client, name, 'creationTimestamp'),
    ),
  );
  return creationTimes.every((time) => Date.parse(time) <= Date.parse(sample.steps[0]?.finished ?? ''));
}

/**
 * Throws ClusterMismatchError if `published` is another cluster's, unless `takeOver` is set. Only reads. The id is the
 * UID of `kube-system`, which cannot be deleted and does not depend on the API server's address.
 */
export async function verifyClusterIdentity(
  client: ApiClient,
  { clusterName, systemNamespace, takeOver }: Settings,
  published: PublishedCluster,
): Promise<ClusterIdentity> {
  try {
    const id = await readNamespaceField(client, 'kube-system', 'uid');
    if (id === '') throw new FatalError('The cluster has no Namespace kube-system. Check the kubeconfig.');
    const isOwner =
      takeOver ||
      (published.id === undefined
        ? await isAuthorOfStatuses(client, systemNamespace, [...(await published.readStatuses()).values()])
        : published.id === id);
    if (!isOwner) throw new ClusterMismatchError(clusterName, id, published.id);
    return { id, replacedId: published.id };
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    throw new FatalError(
      `Cannot identify the cluster: ${error.message}. Use an account that may get Namespaces, and list Installations in ${systemNamespace}.`,
    );
  }
}
