import { ARGO_HOOK, ARGO_SYNC_OPTIONS, ARGO_SYNC_WAVE, listAnnotationValues, parseSyncWave } from '../../api/argo.ts';
import { formatKindName, getObjectRef, type KubeObject } from '../../api/object.ts';
import type { Problem } from '../../api/problem.ts';
import type { Step } from '../../planner/index.ts';

const FLUX_SSA = 'kustomize.toolkit.fluxcd.io/ssa';
const FLUX_RECONCILE = 'kustomize.toolkit.fluxcd.io/reconcile';

function listUnsupportedAnnotations(object: KubeObject): (readonly [cause: string, fix: string])[] {
  const hasValue = (annotation: string, expected: string): boolean =>
    listAnnotationValues(object, annotation).some((value) => value.toLowerCase() === expected);
  const checks = [
    [
      hasValue(ARGO_HOOK, 'syncfail'),
      'is an Argo CD SyncFail hook, which Rungs never runs',
      'Remove it with a patch, and use a notification to react to a failed step.',
    ],
    [
      hasValue(ARGO_SYNC_OPTIONS, 'force=true'),
      'has the Argo CD sync option Force=true, and Rungs recreates no object at every sync',
      'Remove the option. Make the object a hook, or list it under `replace`.',
    ],
    [
      hasValue(FLUX_SSA, 'ignore') || hasValue(FLUX_SSA, 'ifnotpresent') || hasValue(FLUX_RECONCILE, 'disabled'),
      'has an annotation that stops Flux from updating it, but Rungs applies it and corrects its drift',
      `Remove ${FLUX_SSA} and ${FLUX_RECONCILE}, and the fields that Rungs must leave alone.`,
    ],
    [
      parseSyncWave(object) === undefined,
      `has an ${ARGO_SYNC_WAVE} that is not an integer`,
      'Use a quoted integer, such as "-1".',
    ],
  ] as const;
  return checks.flatMap(([isFound, cause, fix]) => (isFound ? [[cause, fix] as const] : []));
}

/** Reports the Argo CD and Flux annotations that Rungs cannot honour. */
export function checkAnnotations({ rendered: { objects, hooks, inactiveHooks = [] } }: Step): Problem[] {
  return [...objects, ...hooks, ...inactiveHooks].flatMap(({ object, at }) =>
    listUnsupportedAnnotations(object).map(([cause, fix]): Problem => {
      return { code: 'InvalidManifest', at, message: `${formatKindName(getObjectRef(object))} ${cause}.`, fix };
    }),
  );
}
