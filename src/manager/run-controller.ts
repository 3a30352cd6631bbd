import { FatalError } from '../api/problem.ts';
import type { AppStatus, AwaitedSoaks } from '../api/status.ts';
import type { ControllerOptions } from '../controller/index.ts';
import { Controller, StatusCache } from '../controller/index.ts';
import { raceWithSignal } from '../lib/abort.ts';
import type { HistoryCheck, SourceSnapshot } from '../planner/index.ts';
import { createEventRecorder } from '../reporting/index.ts';
import type { LeaderSession } from './leader-session.ts';
import type { Settings } from './settings.ts';
export interface RunOptions
  extends Pick<
    ControllerOptions,
    'accepts' | 'checkApproval' | 'continuous' | 'isInShard' | 'isRollbackOnly' | 'pollSource'
  > {
  /** What the status branch held before this session. */
  readonly published?: ReadonlyMap<string, AppStatus>;
}

/** Runs `work` with a controller that follows the session's records, and stops the controller afterwards. */
export async function runController<T>(
  { cluster, planContext, signal, end }: LeaderSession,
  { takeOver, fullCheckMs, emit: listener }: Settings,
  { published = new Map(), ...options }: RunOptions,
  work: (controller: Controller, statuses: StatusCache) => Promise<T>,
): Promise<T> {
  const recorder = createEventRecorder(cluster, planContext.redactor, listener);
  const { emit } = recorder;
  const statuses = new StatusCache(published, emit);
  const controller = new Controller({ ...options, cluster, planContext, statuses, emit, takeOver, fullCheckMs });
  signal.addEventListener('abort', () => void controller.stop(), { once: true });
  const onCrdDeleted = (): void =>
    end(new FatalError('The Installation CRD was deleted, and every record with it. The next run creates it again.'));
  void cluster.records.watch(signal, (name) => controller.onRecordChange(name), onCrdDeleted);
  try {
    signal.throwIfAborted();
    return await work(controller, statuses);
  } finally {
    await controller.stop();
    await recorder.close();
  }
}

export interface SyncOptions extends Pick<RunOptions, 'accepts' | 'checkApproval' | 'isRollbackOnly' | 'published'> {
  readonly snapshot: SourceSnapshot;
  readonly isHistoryRewritten?: HistoryCheck;
  readonly awaitedSoaks?: AwaitedSoaks;
}

/** Reconciles every app of one snapshot, including its upgrades and soaks, until none can make progress. */
export function reconcileUntilIdle(
  session: LeaderSession,
  settings: Settings,
  { snapshot, isHistoryRewritten, awaitedSoaks, ...options }: SyncOptions,
): Promise<AppStatus[]> {
  return runController(session, settings, { ...options, continuous: false }, async (controller, statuses) => {
    if (awaitedSoaks) controller.setAwaitedSoaks(awaitedSoaks);
    await raceWithSignal(controller.update(snapshot, isHistoryRewritten), session.signal);
    await controller.waitUntilIdle();
    session.signal.throwIfAborted();
    return statuses.list();
  });
}
