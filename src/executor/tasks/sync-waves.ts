import { getSyncWave } from '../../api/argo.ts';
import type { HealthRule } from '../../api/package.ts';
import type { DesiredObject, HookRun } from '../../planner/index.ts';
import { HealthChecker } from '../../planner/index.ts';
import type { Operation } from '../operation/operation.ts';
import { waitForEntries } from './apply.ts';
import { runHookPhase, runPendingHooks } from './hooks.ts';

/**
 * Applies `changed` and runs the `sync` hooks by Argo CD sync wave, lowest first. A wave starts when all earlier ones
 * are healthy, including their unchanged objects. Without the annotation there is one wave, and no wait.
 */
export async function applyInWaves(
  operation: Operation,
  { objects, syncHooks }: { readonly objects: readonly DesiredObject[]; readonly syncHooks: readonly HookRun[] },
  changed: readonly DesiredObject[],
  rules: readonly HealthRule[],
  apply: (objects: readonly DesiredObject[]) => Promise<void>,
): Promise<void> {
  const objectsByWave = Map.groupBy(changed, ({ object }) => getSyncWave(object));
  const hooksByWave = Map.groupBy(syncHooks, ({ weight }) => weight);
  const waves = [...new Set([...objectsByWave.keys(), ...hooksByWave.keys()])].sort((left, right) => left - right);
  const { startedAt, deadline, earlierStatuses } = operation;
  const waitContext = { step: { startedAt, timeoutMs: deadline - startedAt }, earlierStatuses };
  // A rule with `all: true` covers objects of every wave.
  const ownRules = rules.map((rule) => ({ ...rule, all: false }));
  await runHookPhase(operation, syncHooks, async () => {
    for (const wave of waves) {
      const earlier = objects
        .filter(({ object }) => getSyncWave(object) < wave)
        .flatMap(({ key }) => operation.inventory.get(key) ?? []);
      if (earlier.length > 0)
        await waitForEntries(operation, new HealthChecker(operation.context.objects, earlier, ownRules, waitContext));
      await apply(objectsByWave.get(wave) ?? []);
      await runPendingHooks(operation, hooksByWave.get(wave) ?? []);
    }
  });
}
