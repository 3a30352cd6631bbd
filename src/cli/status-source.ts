import { dirname } from 'node:path';
import { FatalError, getErrorMessage } from '../api/problem.ts';
import type { AppStatus } from '../api/status.ts';
import { describeCheckout, openRepository } from '../clients/git/index.ts';
import { sleepUnlessAborted } from '../lib/abort.ts';
import { readStatuses, watchStatuses } from '../manager/index.ts';
import type { Fleet } from '../reporting/index.ts';
import { readClusterReports, StatusBranch } from '../reporting/status-branch/index.ts';
import { buildClusterSettings } from './cluster-settings.ts';
import { parseIntervalFlag } from './flag-values.ts';
import type { GitFlags } from './flags.ts';
import { redactor } from './output.ts';
import { buildGitSettings } from './settings.ts';

export type SourceFlags = Omit<GitFlags, 'repo'> & { readonly repo?: string; readonly interval?: string };

/** The watch runs until `signal` aborts. `onRead` is called after the initial list. */
export interface WatchOptions {
  readonly signal: AbortSignal;
  onRead(): void;
}

/** Returns the remote URL of the checkout that contains `directory`. */
export async function findRemoteUrl(directory: string): Promise<string> {
  const checkout = await describeCheckout(directory);
  if (checkout?.remoteUrl) return checkout.remoteUrl;
  if (checkout === undefined && dirname(directory) !== directory) return findRemoteUrl(dirname(directory));
  throw new FatalError(
    '--web shows the status branch, and the current directory is not in a checkout with a remote. Give --repo.',
  );
}

async function readBranch(flags: SourceFlags & GitFlags, fleet: Fleet, watch?: WatchOptions): Promise<void> {
  const { statusBranch: branch, cluster: only } = flags;
  const intervalMs = parseIntervalFlag('interval', flags.interval ?? '5s');
  const repository = await openRepository(buildGitSettings(flags));
  const status = new StatusBranch(repository, { branch, cluster: only ?? 'default', onError: () => undefined });
  let lastTip: string | undefined;
  const read = async (): Promise<void> => {
    const refs = await repository.listRefs();
    const tip = refs.branches.get(branch) ?? '';
    if (tip === lastTip) return;
    const names = await status.listClusters(refs);
    if (only !== undefined && names.length > 0 && !names.includes(only)) {
      throw new FatalError(`${branch} has no cluster named ${only}. Choose one with --cluster: ${names.join(', ')}.`);
    }
    const { statuses, reportTimes } = await readClusterReports(status, only === undefined ? names : [only], refs);
    const source = tip ? `${branch} at ${tip.slice(0, 8)}` : `No branch ${branch} yet`;
    fleet.replace(statuses, `${source} in ${repository.identity}`, reportTimes);
    lastTip = tip;
  };
  try {
    await read();
    watch?.onRead();
    while (watch && (await sleepUnlessAborted(intervalMs, watch.signal))) {
      fleet.setError(
        'git',
        await read().then(
          () => undefined,
          (error) => redactor.redact(getErrorMessage(error)),
        ),
      );
    }
  } finally {
    await repository.close();
  }
}

async function readRecords(flags: SourceFlags, fleet: Fleet, watch?: WatchOptions): Promise<void> {
  const cluster = flags.cluster ?? 'default';
  const replaceStatuses = (statuses: readonly AppStatus[]): void =>
    fleet.replace(new Map([[cluster, statuses]]), `Records in ${flags.systemNamespace}`);
  if (watch === undefined) return replaceStatuses(await readStatuses(buildClusterSettings(flags)));
  return watchStatuses(buildClusterSettings(flags), {
    signal: watch.signal,
    onList(statuses) {
      replaceStatuses(statuses);
      watch.onRead();
    },
    onChange: (app, status) => fleet.set(cluster, app, status),
    onProbe: (message) => fleet.setError('cluster', message && redactor.redact(message)),
  });
}

/** Populates `fleet` from the status branch if `flags.repo` is set, otherwise from the Installation records. */
export function readFleet(flags: SourceFlags, fleet: Fleet, watch?: WatchOptions): Promise<void> {
  const { repo } = flags;
  return repo === undefined ? readRecords(flags, fleet, watch) : readBranch({ ...flags, repo }, fleet, watch);
}
