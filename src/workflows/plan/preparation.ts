import type { App } from '../../api/app.ts';
import type { ObjectRef } from '../../api/object.ts';
import { formatObjectKey } from '../../api/object.ts';
import type { StepPlan } from '../../api/plan.ts';
import type { Installation } from '../../installation/index.ts';
import type { ResourceClient } from '../../kube/index.ts';
import type { ChangeSet, Step } from '../../planner/index.ts';
import { listAppPvcs, listRenderedPvcs, needsBackup, planStorageMigrations } from '../../planner/index.ts';
import type { Mask } from '../masking/mask.ts';

interface PreparationBaseline {
  readonly record: Installation;
  readonly resolved?: { readonly app: App };
  readonly applied?: Step;
  readonly objects?: ResourceClient;
  readonly changeSet?: ChangeSet;
  readonly mask: Mask;
}

/** For each of `steps`, the PVCs that it snapshots. A PVC outlives the step that stops rendering it. */
async function forecastPvcs(
  { record, applied, objects }: PreparationBaseline,
  steps: readonly Step[],
): Promise<(ObjectRef[] | undefined)[]> {
  const current = objects ? await listAppPvcs(objects, record) : applied ? listRenderedPvcs(applied) : [];
  return steps.map((step, index) => {
    if (index === 0 && !needsBackup(record, step)) return undefined;
    const pvcs = [...current, ...steps.slice(0, index).flatMap(listRenderedPvcs)];
    return [...new Map(pvcs.map((ref) => [formatObjectKey(ref), ref])).values()];
  });
}

/** The snapshots and storage migrations of each of `steps`. */
export async function describePreparations(
  baseline: PreparationBaseline,
  steps: readonly Step[],
): Promise<Pick<StepPlan, 'snapshots' | 'migrations'>[]> {
  const { resolved, changeSet, mask } = baseline;
  const settings = steps.length > 0 ? resolved?.app.backup : undefined;
  const pvcsByStep = settings ? await forecastPvcs(baseline, steps) : [];
  const planned = await planStorageMigrations(baseline, steps, new Set(changeSet?.changed.map(({ key }) => key)));
  return steps.map(({ version }, index) => {
    const pvcs = pvcsByStep[index]?.map((ref) => mask.maskUntracedRef(ref));
    const migrations = planned
      .filter((migration) => migration.version === version)
      .map(({ crd, from, to, objects }) => ({ crd: mask.maskName(crd), from, to, objects }));
    return {
      snapshots: settings && pvcs && { ...settings, pvcs },
      migrations: migrations.length > 0 ? migrations : undefined,
    };
  });
}
