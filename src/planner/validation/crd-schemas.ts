// Validates the custom resources that today's API server cannot judge against the CRD that their step will have.

import { setImmediate } from 'node:timers/promises';
import { formatKindName, type KubeObject } from '../../api/object.ts';
import type { Problem } from '../../api/problem.ts';
import { formatVersionPhrase } from '../../api/version.ts';
import type { Installation } from '../../installation/index.ts';
import { getEntryKey, isDesired } from '../../installation/index.ts';
import type { LiveObject, ResourceClient } from '../../kube/index.ts';
import { ApiError, CRD, getCrdGroupKind, getGroupKind, isRungsApplyEntry } from '../../kube/index.ts';
import type { FieldPath, SchemaViolation } from '../../kube/schema/validate.ts';
import { getNestedField, getNestedList, isList, type Json } from '../../lib/json.ts';
import { getHookEvents, selectHooks } from '../desired/hook-runs.ts';
import type { DesiredObject, Step } from '../desired/step.ts';
import type { ResolvedTarget } from '../desired/target.ts';
import { namespaceExists } from '../live/existing-objects.ts';

const MAX_LISTED_VIOLATIONS = 10;

export interface SchemaRequest {
  /** Undefined offline, where no object is dry-run. */
  readonly objects: ResourceClient | undefined;
  readonly resolved: ResolvedTarget;
  readonly record: Installation;
  /** The installed version as rendered, for when there is no cluster. */
  readonly applied: Step | undefined;
}

interface Candidate {
  readonly step: Step;
  readonly crd: KubeObject;
  readonly desired: DesiredObject;
  /** The object as the latest earlier step renders it. */
  readonly previous: KubeObject | undefined;
  readonly isInstalled: boolean;
}

function getValueAt(object: Json | undefined, path: FieldPath): Json | undefined {
  return path.reduce<Json | undefined>(
    (value, key) => (isList(value) ? value[Number(key)] : getNestedField(value, String(key))),
    object,
  );
}

function formatPath(path: FieldPath): string {
  const text = path.map((key) => (typeof key === 'number' ? `[${key}]` : `.${key}`)).join('');
  return text.slice(1) || 'the object';
}

/** Whether `live` has a value at `path` that an apply leaves in place: an old default, or another manager's. */
function hasForeignValue(live: LiveObject | undefined, path: FieldPath): boolean {
  if (getValueAt(live, path) === undefined) return false;
  const listIndex = path.findIndex((key) => typeof key === 'number');
  const keys = path.slice(0, listIndex < 0 ? undefined : listIndex).map((key) => `f:${key}`);
  const fieldSet = getNestedField(live?.metadata.managedFields?.find(isRungsApplyEntry)?.fieldsV1, ...keys);
  // An atomic list is replaced whole. The items of a keyed list are merged, so the value may stay.
  return fieldSet === undefined || (listIndex >= 0 && Object.keys(fieldSet ?? {}).length > 0);
}

/** A webhook with no rules gets them from its controller at run time. */
function hasMutatingWebhook({ step, crd }: Candidate): boolean {
  const includes = (rule: Json, field: string, name: Json | undefined): boolean =>
    getNestedList(rule, field).some((entry) => entry === name || entry === '*' || entry === '*/*');
  const matches = (rule: Json): boolean =>
    includes(rule, 'apiGroups', getNestedField(crd.spec, 'group')) &&
    includes(rule, 'resources', getNestedField(crd.spec, 'names', 'plural'));
  return step.objects
    .flatMap(({ object }) => (object.kind === 'MutatingWebhookConfiguration' ? getNestedList(object, 'webhooks') : []))
    .map((webhook) => getNestedList(webhook, 'rules'))
    .some((rules) => rules.length === 0 || rules.some(matches));
}

/** The read fails while a conversion webhook is down. */
function readLiveObject(
  { objects }: SchemaRequest,
  { object, ref }: DesiredObject,
): Promise<LiveObject | undefined> | undefined {
  return objects
    ?.read(object.apiVersion, ref)
    .catch((error) => (error instanceof ApiError ? undefined : Promise.reject(error)));
}

async function checkCandidate(request: SchemaRequest, candidate: Candidate): Promise<Problem[]> {
  const { step, crd, desired, previous, isInstalled } = candidate;
  const { object, ref, at } = desired;
  const { findSchemaViolations } = await import('../../kube/schema/validate.ts');
  if (findSchemaViolations(crd, object, previous).length === 0) return [];
  const live = await readLiveObject(request, desired);
  const violations = findSchemaViolations(crd, object, previous ?? live).filter(
    ({ kind, path }) => kind !== 'required' || getValueAt(previous, path) !== undefined || !hasForeignValue(live, path),
  );
  const { app, unknown } = request.resolved;
  const hasPlaceholders = unknown.length > 0 || !!app.placeholders;
  const isLiveUnknown = isInstalled && live === undefined;
  // Only a violation that nothing outside the render can remove is an error.
  const isCertain = ({ kind, path }: SchemaViolation): boolean => {
    const value = getValueAt(object, path);
    if (kind === 'unknown') return true;
    if (hasPlaceholders && typeof value === 'string') return false;
    if (kind === 'type' || kind === 'duplicate') return true;
    if ((value === undefined || value === '') && hasMutatingWebhook(candidate)) return false;
    return !isLiveUnknown || (kind === 'required' ? getValueAt(previous, path) : previous) !== undefined;
  };
  return [...Map.groupBy(violations, isCertain)].map(([isError, group]) => {
    const listed = group.slice(0, MAX_LISTED_VIOLATIONS).map(({ path, message }) => `${formatPath(path)} ${message}`);
    const rest = group.length > listed.length ? `; and ${group.length - listed.length} more` : '';
    return {
      code: 'Rejected',
      at,
      message: `${formatKindName(ref)}${formatVersionPhrase('of', step.version)} ${isError ? 'does' : 'may'} not match that version's CRD: ${listed.join('; ')}${rest}.`,
      fix: `Correct the object or its parameters, or patch it${formatVersionPhrase('for', step.version)} under \`versions\` in package.yaml.`,
      warning: isError ? undefined : true,
    };
  });
}

/** Checks each custom resource that `steps` write, unless it can be dry-run against the same CRD now. */
export async function checkCrdSchemas(request: SchemaRequest, steps: readonly Step[]): Promise<Problem[]> {
  const { objects, record, applied } = request;
  const appliedDigests = new Map(record.inventory.filter(isDesired).map((entry) => [getEntryKey(entry), entry.digest]));
  const rendered = new Map(applied?.objects.map((desired) => [desired.key, desired]));
  const crds = new Map<string, DesiredObject>();
  const problems: Problem[] = [];
  for (const [index, step] of steps.entries()) {
    const hooks = selectHooks(step.hooks, getHookEvents(steps[index - 1] ?? record.installed, step).flat());
    const all = [...step.objects, ...hooks];
    for (const desired of all) {
      if (getGroupKind(desired.object) === CRD) crds.set(getCrdGroupKind(desired.object), desired);
    }
    for (const desired of all) {
      const { key, digest, object, ref } = desired;
      const crd = crds.get(getGroupKind(object));
      const previous = rendered.get(key);
      // A step does not write an object whose content it does not change.
      if (crd === undefined || digest === (previous?.digest ?? appliedDigests.get(key))) continue;
      const isDryRun =
        objects !== undefined &&
        appliedDigests.get(crd.key) === crd.digest &&
        (ref.namespace === '' || (await namespaceExists(objects, ref.namespace)));
      if (isDryRun) continue;
      const isInstalled = appliedDigests.has(key);
      problems.push(
        ...(await checkCandidate(request, { step, crd: crd.object, desired, previous: previous?.object, isInstalled })),
      );
      // Validation awaits no I/O, so without yielding thousands of objects would delay timers such as Lease renewal.
      await setImmediate();
    }
    for (const desired of step.objects) rendered.set(desired.key, desired);
  }
  return problems;
}
