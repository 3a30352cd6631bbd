import { expect, test, vi } from 'vitest';
import { AppRegistry, PLAN_TIMEOUTS } from '../../src/controller/app-registry.ts';
import { RemoteAppTracker } from '../../src/controller/remote-apps.ts';
import { useFakeTimers } from '../support/fake-timers.ts';

// The other shards' plans never finish, as with a source that hangs.
vi.mock('../../src/planner/index.ts', async (importOriginal) => ({
  ...(await importOriginal<object>()),
  scopeToApp: (context) => context,
  planApp: () => new Promise(() => undefined),
}));

useFakeTimers();

const { allAppsMs, relatedAppsMs } = PLAN_TIMEOUTS.prune;

/** Starts the wait of one local app while `remoteCount` apps of other shards, none of them related, are being planned. */
function startWaiting(remoteCount) {
  const registry = new AppRegistry(undefined);
  const isRelated = vi.spyOn(registry, 'isRelated').mockResolvedValue(false);
  const tracker = new RemoteAppTracker({ registry, cluster: { records: new Map() } });
  const actions = Array.from({ length: remoteCount }, (_, index) => [
    `remote-${index}`,
    { kind: 'valid', app: { file: `apps/remote-${index}.yaml` } },
  ]);
  tracker.update({}, new Map(actions), new Set());
  const { signal } = new AbortController();
  const coordinator = tracker.extendCoordinator('local', { waitForPlans: async () => true }, signal);
  const onRelease = vi.fn();
  void coordinator.waitForPlans('prune', []).then(onRelease);
  return { isRelated, onRelease };
}

test('an app stops waiting for a few apps of other shards once they are known to be unrelated', async () => {
  const { isRelated, onRelease } = startWaiting(3);
  await vi.advanceTimersByTimeAsync(allAppsMs - 1);
  expect(onRelease).not.toHaveBeenCalled();
  await vi.advanceTimersByTimeAsync(1);
  expect(isRelated).toHaveBeenCalledTimes(3);
  expect(onRelease).toHaveBeenCalledWith(true);
});

test('an app is not compared with each of many apps of other shards, and waits until the timeout', async () => {
  const { isRelated, onRelease } = startWaiting(500);
  await vi.advanceTimersByTimeAsync(relatedAppsMs - 1);
  expect(onRelease).not.toHaveBeenCalled();
  await vi.advanceTimersByTimeAsync(1);
  expect(isRelated).not.toHaveBeenCalled();
  expect(onRelease).toHaveBeenCalledWith(true);
});
