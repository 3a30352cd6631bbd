// Validates the steps after the next one before the first write, as far as today's API server can.
import pMap from 'p-map';
import type { Problem } from '../../api/problem.ts';
import type { Installation } from '../../installation/index.ts';
import { getEntryKey, isDesired } from '../../installation/index.ts';
import type { ResourceClient } from '../../kube/index.ts';
import { CRD, captureApiError, getCrdGroupKind, getGroupKind, isBuiltIn, parseGroupKind } from '../../kube/index.ts';
import { OBJECT_CONCURRENCY, omitJobTtl } from '../desired/apply-stages.ts';
import { getHookEvents, selectHooks } from '../desired/hook-runs.ts';
import type { DesiredObject, Step } from '../desired/step.ts';
import { namespaceExists } from '../live/existing-objects.ts';
import { isAdmissionDenial, isAllocationConflict, isDeniedBy, isInconclusive, listWebhookNames } from './admission.ts';
import { isRecreatedHook } from './dry-run.ts';
import { buildRejection } from './rejection.ts';

export interface LaterStepsResult {
  readonly problems: readonly Problem[];
  /** The keys of the objects whose every later content the API server accepted as an update, with nothing in between. */
  readonly acceptedKeys: ReadonlySet<string>;
}

interface ObjectResult {
  readonly problem?: Problem;
  readonly isAccepted?: boolean;
}

interface LaterStep {
  readonly objects: ResourceClient;
  readonly step: Step;
  /** The app's own webhooks and admission policies. */
  readonly admissionNames: readonly string[];
}

/**
 * An update is validated against today's object, which the steps in between will have changed. So a rejection counts
 * only if the object is invalid as a new one too. A create costs the API server less than half of an apply, so it comes
 * first unless an accepted update saves the step's own dry run.
 */
async function dryRunLater(
  { objects, step, admissionNames }: LaterStep,
  desired: DesiredObject,
  isReusable: boolean,
): Promise<ObjectResult> {
  const object = omitJobTtl(desired.object);
  const { namespace } = desired.ref;
  if (namespace !== '' && !(await namespaceExists(objects, namespace))) return {};
  const isUpdateAccepted = async (): Promise<boolean> =>
    !isRecreatedHook(desired) && (await captureApiError(objects.apply(object, { dryRun: true }))) === undefined;
  if (isReusable && (await isUpdateAccepted())) return { isAccepted: true };
  const error = await captureApiError(objects.dryRunCreate(object));
  if (error === undefined || isInconclusive(error) || isAllocationConflict(error)) return {};
  if (!isReusable && (await isUpdateAccepted())) return {};
  const isForbiddenForNow = error.status === 403 && !isAdmissionDenial(error);
  const awaitsOtherApp = Object.keys(step.rules.requires.apps).length > 0 && !isBuiltIn(getGroupKind(object));
  const warning = isDeniedBy(error, admissionNames) || isForbiddenForNow || awaitsOtherApp;
  const problem = await buildRejection(step, desired, error, (candidate) => objects.dryRunCreate(candidate));
  return { problem: { ...problem, warning: warning || undefined } };
}

/** `steps` starts with the next step, which is validated separately. */
export async function validateLaterSteps(
  objects: ResourceClient,
  steps: readonly Step[],
  record: Installation,
): Promise<LaterStepsResult> {
  const allObjects = steps.flatMap((step) => step.objects);
  const policyNames = allObjects.flatMap(({ ref }) => (ref.kind === 'ValidatingAdmissionPolicy' ? ref.name : []));
  const admissionNames = [...listWebhookNames(allObjects), ...policyNames];
  const appliedDigests = new Map(record.inventory.filter(isDesired).map((entry) => [getEntryKey(entry), entry.digest]));
  // Admission rules and CRDs can change between steps, and an object that does not exist yet may need a replacement later.
  const isStable = (key: string): boolean =>
    admissionNames.length === 0 &&
    appliedDigests.has(key) &&
    isBuiltIn(parseGroupKind(key)) &&
    parseGroupKind(key) !== CRD;
  const seenDigests = new Set<string>();
  /** The kinds whose CRD differs from the applied one. */
  const changingKinds = new Set<string>();
  const checks: (() => Promise<ObjectResult & { readonly key: string }>)[] = [];
  for (const [index, step] of steps.entries()) {
    for (const { object, key, digest } of step.objects) {
      if (getGroupKind(object) === CRD && appliedDigests.get(key) !== digest)
        changingKinds.add(getCrdGroupKind(object));
    }
    const hooks =
      index === 0 ? [] : selectHooks(step.hooks, ['backup', ...getHookEvents(steps[index - 1], step).flat()]);
    for (const desired of [...step.objects, ...hooks]) {
      const { key, digest, object } = desired;
      const isNewContent = !seenDigests.has(digest);
      seenDigests.add(digest);
      if (index === 0 || !isNewContent) continue;
      // `checkCrdSchemas` validates an object whose CRD changes.
      const hasChangedCrd = changingKinds.has(getGroupKind(object));
      checks.push(async () => ({
        key,
        ...(hasChangedCrd ? {} : await dryRunLater({ objects, step, admissionNames }, desired, isStable(key))),
      }));
    }
  }
  const results = await pMap(checks, (check) => check(), { concurrency: OBJECT_CONCURRENCY });
  const unacceptedKeys = new Set(results.filter(({ isAccepted }) => !isAccepted).map(({ key }) => key));
  return {
    problems: results.flatMap(({ problem }) => problem ?? []),
    acceptedKeys: new Set(results.map(({ key }) => key)).difference(unacceptedKeys),
  };
}
