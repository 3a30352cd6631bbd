import pMap from 'p-map';
import { formatKindName, type KubeObject } from '../../api/object.ts';
import type { Problem } from '../../api/problem.ts';
import { describeVersion } from '../../api/version.ts';
import type { ApiError, LiveObject, ResourceClient } from '../../kube/index.ts';
import { CRD, captureApiError, getCrdGroupKind, getGroupKind } from '../../kube/index.ts';
import { getNestedField } from '../../lib/json.ts';
import type { Redactor } from '../../secrets/redactor.ts';
import { findImmutableChanges } from '../../upgrade/index.ts';
import { isJobOrPod, OBJECT_CONCURRENCY, omitJobTtl } from '../desired/apply-stages.ts';
import type { DesiredObject, Step } from '../desired/step.ts';
import type { ResolvedTarget } from '../desired/target.ts';
import { formatNamespaceKey, namespaceExists } from '../live/existing-objects.ts';
import { isAllocationConflict, isInconclusive } from './admission.ts';
import { checkImmutableChanges } from './immutable-fields.ts';
import { buildRejection, buildWarnings } from './rejection.ts';
import { checkServedApis, ProvidedApis } from './served-apis.ts';

export interface DryRunRequest {
  readonly objects: ResourceClient;
  readonly redactor: Redactor;
  readonly resolved: ResolvedTarget;
  readonly step: Step;
  /** See `listOutdatedWebhooks`. */
  readonly outdatedWebhooks?: readonly string[];
  /** Receives the response to each accepted dry-run apply, by object key. */
  readonly responses?: Map<string, LiveObject>;
}

export interface DryRunResult {
  readonly problems: readonly Problem[];
  /** The API server's warnings about the objects that it accepted. */
  readonly warnings?: readonly Problem[];
  /** The keys of the objects that have to be replaced, and may be. */
  readonly replacedKeys: readonly string[];
}

export interface StepValidation extends DryRunResult {
  /** The objects that cannot be dry-run until the step has applied a Namespace or a CRD. */
  readonly deferred: readonly DesiredObject[];
}

const ACCEPTED: DryRunResult = { problems: [], replacedKeys: [] };

/** Validates `candidates`, the changed objects and pending hooks of the next step, against the live cluster. */
export async function validateStep(
  request: DryRunRequest,
  candidates: readonly DesiredObject[],
): Promise<StepValidation> {
  const { objects, step } = request;
  const crds = candidates.filter(({ object }) => getGroupKind(object) === CRD);
  const changingKinds = new Set(crds.map(({ object }) => getCrdGroupKind(object)));
  const [immediate, deferred, problems]: [DesiredObject[], DesiredObject[], Problem[]] = [[], [], []];
  for (const desired of candidates) {
    const { namespace } = desired.ref;
    const lacksNamespace = namespace !== '' && !(await namespaceExists(objects, namespace));
    if (lacksNamespace && !(await willNamespaceExist(request, namespace)))
      problems.push(buildNamespaceProblem(request, desired));
    else (lacksNamespace || changingKinds.has(getGroupKind(desired.object)) ? deferred : immediate).push(desired);
  }
  const result = await dryRunObjects(request, immediate);
  const unserved = await checkServedApis(objects, step, new ProvidedApis().add([...step.objects, ...step.hooks]));
  return { ...result, problems: [...unserved, ...problems, ...result.problems], deferred };
}

/** The informer cache may predate a Namespace that was just created, so the API server is asked last. */
async function willNamespaceExist({ objects, resolved, step }: DryRunRequest, name: string): Promise<boolean> {
  const isNamespace = ({ ref }: DesiredObject): boolean => ref.kind === 'Namespace' && ref.name === name;
  if (name === resolved.app.namespace || step.objects.some(isNamespace) || step.hooks.some(isNamespace)) return true;
  return (await objects.read('v1', { group: '', kind: 'Namespace', namespace: '', name })) !== undefined;
}

function buildNamespaceProblem({ step, resolved }: DryRunRequest, { ref, at }: DesiredObject): Problem {
  return {
    code: 'Rejected',
    at,
    message: `${describeVersion(step.version, 'The app')} puts ${formatKindName(ref)} in the namespace ${ref.namespace}, which does not exist.`,
    fix: `Set \`namespace: ${ref.namespace}\` in ${resolved.app.file} to have it created, or create it in an app that this one depends on.`,
    prerequisite: formatNamespaceKey(ref.namespace),
  };
}

export async function dryRunObjects(
  request: DryRunRequest,
  candidates: readonly DesiredObject[],
): Promise<DryRunResult> {
  const results = await pMap(candidates, (desired) => dryRunObject(request, desired), {
    concurrency: OBJECT_CONCURRENCY,
  });
  return {
    problems: results.flatMap(({ problems }) => problems),
    warnings: results.flatMap(({ warnings = [] }) => warnings),
    replacedKeys: results.flatMap(({ replacedKeys }) => replacedKeys),
  };
}

/** A Job or Pod that is a hook is always created anew, whatever has its name now. */
export function isRecreatedHook(desired: DesiredObject): boolean {
  return 'events' in desired && isJobOrPod(desired.object);
}

/** The API server accepts the removal of `clusterIP: None`, and keeps the field. */
function staysHeadless(desired: KubeObject, response: LiveObject): boolean {
  const isHeadless = (service: KubeObject): boolean => getNestedField(service, 'spec', 'clusterIP') === 'None';
  return getGroupKind(desired) === 'Service' && isHeadless(response) && !isHeadless(desired);
}

/** The step's storage migration removes this cause before the CRD is applied. */
function needsOnlyMigration(object: KubeObject, { invalidFields }: ApiError): boolean {
  const isStoredVersion = (field: string): boolean => field.startsWith('status.storedVersions');
  return getGroupKind(object) === CRD && invalidFields.length > 0 && invalidFields.every(isStoredVersion);
}

async function dryRunObject(request: DryRunRequest, desired: DesiredObject): Promise<DryRunResult> {
  const { objects, step, outdatedWebhooks, responses } = request;
  const object = omitJobTtl(desired.object);
  const dryRun = async (candidate: KubeObject, texts?: Set<string>): Promise<LiveObject | undefined> => {
    const client = objects.withWarningListener((text) => texts?.add(text));
    if (!isRecreatedHook(desired)) return client.apply(candidate, { dryRun: true });
    await client.dryRunCreate(candidate);
    return undefined;
  };
  const warningTexts = new Set<string>();
  const pendingDryRun = dryRun(object, warningTexts);
  const error = await captureApiError(pendingDryRun);
  if (error === undefined) {
    const response = await pendingDryRun;
    if (response) responses?.set(desired.key, response);
    const result =
      (response && staysHeadless(object, response) && (await dryRunReplacement(request, desired))) || ACCEPTED;
    return { ...result, warnings: await buildWarnings(step, desired, warningTexts, dryRun) };
  }
  if (needsOnlyMigration(object, error)) return ACCEPTED;
  const replacement =
    error.status === 422 && !isRecreatedHook(desired) ? await dryRunReplacement(request, desired) : undefined;
  return (
    replacement ??
    (isInconclusive(error, outdatedWebhooks)
      ? ACCEPTED
      : { ...ACCEPTED, problems: [await buildRejection(step, desired, error, dryRun)] })
  );
}

/** Only a change that the table of immutable fields knows leads to a replacement, and only of a valid object. */
async function dryRunReplacement(
  { objects, redactor, resolved, step }: DryRunRequest,
  desired: DesiredObject,
): Promise<DryRunResult | undefined> {
  const object = omitJobTtl(desired.object);
  const live = await objects.read(object.apiVersion, desired.ref);
  const changes = live ? findImmutableChanges(live, object, { live: true }) : [];
  if (changes.length === 0) return undefined;
  const error = await captureApiError(objects.dryRunCreate(object));
  const problems = [
    error && !isAllocationConflict(error)
      ? await buildRejection(step, desired, error, (candidate) => objects.dryRunCreate(candidate))
      : [],
    (await checkImmutableChanges(redactor, resolved, step, desired, changes)) ?? [],
  ].flat();
  return { problems, replacedKeys: problems.length > 0 ? [] : [desired.key] };
}
