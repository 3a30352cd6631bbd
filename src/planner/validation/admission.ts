import type { ApiError } from '../../kube/index.ts';
import { getGroupKind, isHealthChecked } from '../../kube/index.ts';
import type { Json } from '../../lib/json.ts';
import { getNestedField, getNestedList } from '../../lib/json.ts';
import type { DesiredObject, Step } from '../desired/step.ts';

// The API server reports these causes only in the text of its message, so this is the one module that reads it.

function listWebhooks(objects: readonly DesiredObject[]): Json[] {
  return objects.flatMap(({ object }) =>
    object.kind.endsWith('WebhookConfiguration') ? getNestedList(object, 'webhooks') : [],
  );
}

export function listWebhookNames(objects: readonly DesiredObject[]): string[] {
  return listWebhooks(objects).map((webhook) => String(getNestedField(webhook, 'name')));
}

/** Whether one of the object's webhooks, while it is not serving, could reject the Pods that would serve it. */
export function interceptsPods(desired: DesiredObject): boolean {
  return listWebhooks([desired])
    .filter(
      (webhook) =>
        getNestedField(webhook, 'failurePolicy') !== 'Ignore' && getNestedField(webhook, 'clientConfig', 'service'),
    )
    .flatMap((webhook) => getNestedList(webhook, 'rules'))
    .filter((rule) => getNestedList(rule, 'apiGroups').some((group) => ['', 'apps', '*'].includes(String(group))))
    .flatMap((rule) => getNestedList(rule, 'resources'))
    .some((resource) => ['pods', 'replicasets', '*', '*/*'].includes(String(resource)));
}

/**
 * The app's own webhooks, in a step that upgrades its workloads. Until those run, the old version validates the new
 * version's objects, and may reject fields that it does not know.
 */
export function listOutdatedWebhooks(
  installed: string | undefined,
  step: Step,
  changed: readonly DesiredObject[],
): string[] {
  const rollsOut = changed.some(({ object, ref }) => ref.group === 'apps' && isHealthChecked(getGroupKind(object)));
  return installed === undefined || installed === step.version || !rollsOut ? [] : listWebhookNames(step.objects);
}

/** `names` are webhooks or ValidatingAdmissionPolicies. */
export function isDeniedBy({ message }: ApiError, names: readonly string[]): boolean {
  return names.some(
    (name) =>
      message.includes(`admission webhook "${name}" denied`) || message.includes(`ValidatingAdmissionPolicy '${name}'`),
  );
}

export function isAdmissionDenial({ message }: ApiError): boolean {
  return /admission webhook "[^"]+" denied|ValidatingAdmissionPolicy '/.test(message);
}

/** A webhook that is not serving, an API that is not established, or a reference to an object that is being created. */
export function isRetryableError(error: ApiError, outdatedWebhooks: readonly string[] = []): boolean {
  const { status, message } = error;
  if (isDeniedBy(error, outdatedWebhooks)) return true;
  if (/failed to create typed patch object|failed to convert new object|error decoding|is too large/.test(message))
    return false;
  if (status >= 500 || status === 404 || status === 409 || status === 429) return true;
  // Admission reports a missing reference as 400 or 403, with no reason of its own. A 422 quotes the manifest's text.
  if (status === 422) return false;
  return /not found|no PriorityClass|being terminated|definition is terminating|status unknown for quota/.test(message);
}

/** Whether the result of a dry run says nothing about the real request. */
export function isInconclusive(error: ApiError, outdatedWebhooks: readonly string[] = []): boolean {
  return isRetryableError(error, outdatedWebhooks) || error.message.includes('does not support dry run');
}

/** A dry-run create of a Service fails for the ports and addresses that the existing Service holds. */
export function isAllocationConflict({ message }: ApiError): boolean {
  return message.includes('already allocated');
}

export function suggestFix({ status, message }: ApiError): string {
  if (message.includes('duplicate entries for key')) {
    return 'Server-side apply takes each such entry once. Remove the repeated one, with a `json` patch if the file is not yours.';
  }
  return status === 403 ? 'Grant what it needs, or change the object.' : 'Correct the manifest, or patch it.';
}
