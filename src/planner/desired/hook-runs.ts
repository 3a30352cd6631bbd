import type { Hook, HookEvent } from '../../api/hook.ts';
import { getHookNamePrefix } from '../../api/hook.ts';
import { formatObjectKey, getObjectRef } from '../../api/object.ts';
import type { InstalledRevision } from '../../installation/index.ts';
import { computeHookToken } from '../../installation/index.ts';
import type { Health, LiveObject } from '../../kube/index.ts';
import { evaluateHealth } from '../../kube/index.ts';
import { getNestedField, setNestedField } from '../../lib/json.ts';
import { isJob } from './apply-stages.ts';
import type { DesiredHook, Step } from './step.ts';

const RUN_ANNOTATION = 'rungs.dev/hook-run';

/** A hook as one revision runs it. Its name and token are derived from the revision, so a restart finds the same object. */
export interface HookRun extends DesiredHook {
  readonly token: string;
  readonly revisionId: string;
}

export function getHookEvents(
  installed: Pick<InstalledRevision, 'version' | 'adopted'> | undefined,
  step: Step,
): [pre: HookEvent[], post: HookEvent[], sync: HookEvent[]] {
  if (installed === undefined) return [['pre-install'], ['post-install', 'post-version'], ['sync']];
  if (installed.version !== step.version) return [['pre-upgrade'], ['post-upgrade', 'post-version'], ['sync']];
  return installed.adopted ? [[], [], []] : [['pre-upgrade'], ['post-upgrade'], ['sync']];
}

/** Helm orders hooks of one weight by name before kind. Other hooks keep their order by kind. */
function getHelmSortKey({ object: { metadata } }: Hook): string {
  return metadata.annotations?.['helm.sh/hook'] === undefined ? '' : (metadata.name ?? '');
}

/** The hooks of `events`, in the order in which they run. */
export function selectHooks<T extends Hook>(hooks: readonly T[], events: readonly HookEvent[]): T[] {
  return hooks
    .filter((hook) => hook.events.some((event) => events.includes(event)))
    .sort((left, right) => {
      const [leftKey, rightKey] = [getHelmSortKey(left), getHelmSortKey(right)];
      return left.weight - right.weight || Number(leftKey > rightKey) - Number(leftKey < rightKey);
    });
}

export function buildHookRuns(
  hooks: readonly DesiredHook[],
  events: readonly HookEvent[],
  revisionId: string,
): HookRun[] {
  return selectHooks(hooks, events).map((hook) => {
    const token = computeHookToken(revisionId, events[0], hook.digest);
    const name = hook.object.metadata.name ?? `${getHookNamePrefix(hook) ?? ''}${token}`;
    const named = setNestedField(hook.object, ['metadata', 'name'], name);
    const object = setNestedField(named, ['metadata', 'annotations', RUN_ANNOTATION], token);
    const ref = getObjectRef(object);
    return { ...hook, object, ref, key: formatObjectKey(ref), token, revisionId };
  });
}

export function getRunToken(live: LiveObject | undefined): string | undefined {
  return live?.metadata.annotations?.[RUN_ANNOTATION];
}

/** The outcome of a Job or Pod does not change while it is being deleted. */
export function evaluateRunHealth(live: LiveObject): Health {
  return evaluateHealth({ ...live, metadata: { ...live.metadata, deletionTimestamp: undefined } });
}

/** A Pod that is a hook has to terminate, not only be ready. */
export function getRunState(live: LiveObject): 'succeeded' | 'failed' | 'running' {
  const { state } = evaluateRunHealth(live);
  if (state === 'Failed') return 'failed';
  const hasSucceeded = isJob(live)
    ? state === 'Healthy' && getNestedField(live, 'spec', 'suspend') !== true
    : getNestedField(live, 'status', 'phase') === 'Succeeded';
  return hasSucceeded ? 'succeeded' : 'running';
}
