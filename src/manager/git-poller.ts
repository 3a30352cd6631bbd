import type { Capabilities } from '../api/capabilities.ts';
import type { Listener } from '../api/event.ts';
import { getErrorMessage } from '../api/problem.ts';
import type { AppStatus, AwaitedSoaks } from '../api/status.ts';
import type { Refs, Repository } from '../clients/git/index.ts';
import { openRepository } from '../clients/git/index.ts';
import { computeOriginDigest } from '../installation/index.ts';
import type { ApiClient, LeaseLock } from '../kube/index.ts';
import { raceWithSignal, waitForGracePeriod } from '../lib/abort.ts';
import type { HistoryCheck, Services, SourceSnapshot } from '../planner/index.ts';
import {
  type ClusterIdentity,
  ClusterMismatchError,
  type ClusterReports,
  checkStatusBranch,
  readClusterReports,
  StatusBranch,
} from '../reporting/status-branch/index.ts';
import { verifyClusterIdentity } from './cluster-identity.ts';
import type { LeaderSession } from './leader-session.ts';
import type { GitSettings, Settings } from './settings.ts';

const DISCOVERY_TIMEOUT_MS = 4000;

/** Commits each status event to the status branch. Disposing it pushes what is pending. */
export interface StatusPublisher extends AsyncDisposable {
  readonly emit: Listener;
}

/** Polls the repository for commits, and reads and writes its status branch. */
export class GitPoller {
  readonly #repository: Repository;
  readonly #git: GitSettings;
  readonly #settings: Settings;
  #statusBranch: StatusBranch;
  #session?: LeaderSession;
  #refs?: Refs;
  #refsRequest?: Promise<Refs>;
  #snapshot?: SourceSnapshot;
  #remoteReports?: { readonly tip?: string; readonly reports: ClusterReports };

  private constructor(repository: Repository, git: GitSettings, settings: Settings) {
    this.#repository = repository;
    this.#git = git;
    this.#settings = settings;
    this.#statusBranch = this.#openStatusBranch();
  }

  static async open(git: GitSettings, settings: Settings): Promise<GitPoller> {
    return new GitPoller(await openRepository(git), git, settings);
  }

  /** A poller for one shard's session. It shares the repository, so it must not be disposed. */
  fork(): GitPoller {
    const poller = new GitPoller(this.#repository, this.#git, this.#settings);
    poller.#snapshot = this.#snapshot;
    return poller;
  }

  get gitServices(): Pick<
    Services,
    'readClusterStatus' | 'fetchClusterStatus' | 'listStatusClusters' | 'readCommitTree'
  > {
    return {
      readClusterStatus: (cluster, app) => this.#statusBranch.readApp(cluster, app, this.#refs),
      fetchClusterStatus: async (cluster, app) =>
        this.#statusBranch.readApp(cluster, app, await this.#listRefsShared()),
      listStatusClusters: () => this.#statusBranch.listClusters(this.#refs),
      readCommitTree: (commit) => this.#repository.fetchTree(commit),
    };
  }

  /** Apps that start a step at the same time share one request. */
  #listRefsShared(): Promise<Refs> {
    this.#refsRequest ??= this.#repository.listRefs().finally(() => {
      this.#refsRequest = undefined;
    });
    return this.#refsRequest;
  }

  /** The soaks that other clusters awaited from this one at the last poll. */
  readAwaitedSoaks(signal: AbortSignal): Promise<AwaitedSoaks> {
    return raceWithSignal(this.#statusBranch.readAwaitedSoaks(this.#refs), signal);
  }

  /** What the other clusters have pushed by now. It lists refs itself, because a standby does not poll. */
  async readRemoteReports(): Promise<ClusterReports> {
    const refs = await this.#repository.listRefs();
    const tip = refs.branches.get(this.#git.statusBranch);
    if (this.#remoteReports && this.#remoteReports.tip === tip) return this.#remoteReports.reports;
    const clusters = (await this.#statusBranch.listClusters(refs)).filter(
      (name) => name !== this.#settings.clusterName,
    );
    const reports = await readClusterReports(this.#statusBranch, clusters, refs);
    this.#remoteReports = { tip, reports };
    return reports;
  }

  /** The branch's tip. While it has not moved, this only lists refs, and returns the same object. */
  poll(signal: AbortSignal): Promise<SourceSnapshot> {
    return raceWithSignal(this.#poll(signal), signal);
  }

  async #poll(signal: AbortSignal): Promise<SourceSnapshot> {
    const { path, statusBranch } = this.#git;
    const refs = await this.#repository.listRefs();
    const { branch, commit, tree } = await this.#repository.fetchSnapshot(
      this.#git.branch ?? this.#snapshot?.origin.branch,
      refs,
    );
    // An abandoned poll must not overwrite the result of a later one.
    signal.throwIfAborted();
    checkStatusBranch(statusBranch, branch);
    const hasStatusMoved =
      this.#refs !== undefined && this.#refs.branches.get(statusBranch) !== refs.branches.get(statusBranch);
    this.#refs = refs;
    // A read is how the publisher detects that the branch was deleted or rewritten.
    if (hasStatusMoved) this.#statusBranch.listClusters(refs).catch((error) => this.#reportPushError(error));
    if (this.#snapshot?.commit !== commit) {
      this.#snapshot = { tree, commit, origin: { repository: this.#repository.identity, branch, path } };
      this.#settings.emit({ type: 'commit', branch, commit });
    }
    return this.#snapshot;
  }

  /** Throws ClusterMismatchError if, at the last poll, the status under this cluster's name was another cluster's. */
  verifyCluster(client: ApiClient, signal: AbortSignal): Promise<ClusterIdentity> {
    const readStatuses = (): Promise<Map<string, AppStatus>> =>
      this.#statusBranch.read(this.#settings.clusterName, this.#refs);
    const verify = async (): Promise<ClusterIdentity> =>
      verifyClusterIdentity(client, this.#settings, {
        id: await this.#statusBranch.readClusterId(this.#refs),
        readStatuses,
      });
    return raceWithSignal(verify(), signal);
  }

  /** What the status branch held at the last poll. */
  readStatuses(signal: AbortSignal): Promise<Map<string, AppStatus>> {
    return raceWithSignal(this.#statusBranch.read(this.#settings.clusterName, this.#refs), signal);
  }

  /** Compares `snapshot` with the previous tip, which `recordTip` keeps on the Lease. */
  createHistoryCheck(lease: LeaseLock, { commit = '', origin }: SourceSnapshot): HistoryCheck {
    const [recordedOrigin, recordedTip] = lease.handoverData?.split(' ') ?? [];
    const previousTip = recordedOrigin === computeOriginDigest(origin) ? recordedTip : undefined;
    const ancestry = new Map<string, boolean>();
    const isDropped = async (ancestor: string | undefined): Promise<boolean> => {
      if (ancestor === undefined) return false;
      ancestry.set(ancestor, ancestry.get(ancestor) ?? (await this.#repository.descendsFrom(commit, ancestor)));
      return !ancestry.get(ancestor);
    };
    return async ({ file, observed }) => {
      if (await isDropped(previousTip)) return true;
      // The file still existed after any earlier rewrite, so an ordinary commit deleted it.
      if (previousTip !== undefined && (await (await this.#repository.fetchTree(previousTip))?.id(file))) return false;
      return isDropped(observed?.commit);
    };
  }

  recordTip(lease: LeaseLock, { commit, origin }: SourceSnapshot): void {
    lease.handoverData = `${computeOriginDigest(origin)} ${commit}`;
  }

  /**
   * A failed push is reported and fails nothing, unless another cluster has taken over, which ends the session. Once
   * the session has ended, the last push gets a grace period.
   */
  startPublishing(session: LeaderSession, identity: ClusterIdentity): StatusPublisher {
    const { lease, signal } = session;
    const branch = this.#statusBranch;
    branch.setIdentity(identity);
    this.#session = session;
    return {
      emit: (event) => {
        if (event.type === 'status') branch.set(event.status);
        if (event.type === 'removed') branch.remove(event.app);
        this.#settings.emit(event);
      },
      [Symbol.asyncDispose]: async () => {
        if (!lease.signal.aborted) {
          const pushed = branch.flush().catch((error) => this.#reportPushError(error));
          await raceWithSignal(pushed, signal).catch(() => waitForGracePeriod(pushed));
        }
        // The next leader writes the statuses from here on.
        void branch.close();
        this.#statusBranch = this.#openStatusBranch();
      },
    };
  }

  async [Symbol.asyncDispose](): Promise<void> {
    void this.#statusBranch.close();
    await this.#repository.close();
  }

  #openStatusBranch(): StatusBranch {
    return new StatusBranch(this.#repository, {
      branch: this.#git.statusBranch,
      cluster: this.#settings.clusterName,
      beforePush: () => this.#session?.lease.assertHeld(),
      queryCapabilities: (includeApis) => this.#queryCapabilities(includeApis),
      onError: (error) => this.#reportPushError(error),
    });
  }

  /** A failed or slow discovery must not hold up the status, so the recorded capabilities then stay as they are. */
  async #queryCapabilities(includeApis: boolean): Promise<Capabilities | undefined> {
    const discovery = this.#session?.cluster.objects.discovery;
    if (discovery === undefined) return undefined;
    const requests = Promise.all([discovery.getServerVersion(), includeApis ? discovery.listApiVersions() : []]);
    return raceWithSignal(requests, AbortSignal.timeout(DISCOVERY_TIMEOUT_MS)).then(
      ([version, apiVersions]) => ({ version, apiVersions }),
      () => undefined,
    );
  }

  #reportPushError(error: unknown): void {
    if (error instanceof ClusterMismatchError) {
      this.#session?.end(error);
      return;
    }
    const { emit, redactor } = this.#settings;
    emit({
      type: 'error',
      source: 'status',
      message: redactor.redact(`Status was not pushed: ${getErrorMessage(error)}`),
    });
  }
}
