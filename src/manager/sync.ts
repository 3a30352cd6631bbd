import type { AppStatus } from '../api/status.ts';
import type { ApiClient } from '../kube/index.ts';
import { createApiClient } from '../kube/index.ts';
import { loadKinds, type Services } from '../planner/index.ts';
import { ClusterMismatchError } from '../reporting/status-branch/index.ts';
import { GitPoller } from './git-poller.ts';
import { runAsLeader } from './leader-session.ts';
import { reconcileUntilIdle } from './run-controller.ts';
import type { GitSettings, Settings } from './settings.ts';
import { createServices } from './settings.ts';
/** Opens what every command that reaches a cluster needs, and closes it again. */
export async function withServices<T>(
  settings: Settings,
  work: (client: ApiClient, services: Services) => Promise<T>,
): Promise<T> {
  const client = await createApiClient(settings);
  const services = createServices(settings);
  try {
    return await work(client, services);
  } finally {
    await Promise.all([client.close(), services.sources.close()]);
  }
}

/** `rungs sync` */
export async function syncRepository(git: GitSettings, settings: Settings): Promise<AppStatus[]> {
  await using poller = await GitPoller.open(git, settings);
  return await withServices(settings, async (client, services) => {
    // A remote that cannot be read stops the command before the cluster is changed.
    const { signal } = settings;
    const warmUp = client.request({ method: 'GET', path: '/version', signal }).catch(() => undefined);
    await Promise.all([poller.poll(signal), warmUp]);
    await poller.verifyCluster(client, signal);
    return runAsLeader(client, { ...services, ...poller.gitServices }, settings, async (session) => {
      // The previous leader may have applied a newer commit than the one just read.
      const snapshot = await poller.poll(session.signal);
      // The API server lists while the status branch is parsed. An app that needs a failed list repeats it.
      const entries = session.cluster.records.list().flatMap(({ inventory }) => inventory);
      loadKinds(session.cluster.objects, entries, false).catch(() => undefined);
      const identity = await poller.verifyCluster(client, session.signal);
      const published = await poller.readStatuses(session.signal);
      const isHistoryRewritten = poller.createHistoryCheck(session.lease, snapshot);
      const awaitedSoaks = await poller.readAwaitedSoaks(session.signal);
      let statuses: AppStatus[];
      {
        await using publisher = poller.startPublishing(session, identity);
        statuses = await reconcileUntilIdle(
          session,
          { ...settings, emit: publisher.emit },
          { snapshot, published, isHistoryRewritten, awaitedSoaks },
        );
        poller.recordTip(session.lease, snapshot);
      }
      // The last push may be the one that finds another cluster's id.
      if (session.signal.reason instanceof ClusterMismatchError) throw session.signal.reason;
      return statuses;
    });
  });
}
