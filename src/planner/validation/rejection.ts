import type { KubeObject } from '../../api/object.ts';
import { formatKindName, getObjectRef } from '../../api/object.ts';
import type { Problem } from '../../api/problem.ts';
import { formatVersionPhrase } from '../../api/version.ts';
import type { ApiError } from '../../kube/index.ts';
import { captureApiError, getGroupKind, isBuiltIn } from '../../kube/index.ts';
import { summarizeNames } from '../../lib/summarize-names.ts';
import { maskDifferences, mergeMessages } from '../../secrets/placeholders.ts';
import { omitJobTtl } from '../desired/apply-stages.ts';
import type { DesiredObject, Step } from '../desired/step.ts';
import { suggestFix } from './admission.ts';

const MAX_LISTED_FIELDS = 5;

/**
 * The problem for an object whose `dryRun` failed with `error`. The server may quote a secret in any form, so for an
 * object that holds one, only the text that it repeats for the object with placeholders is kept.
 */
export async function buildRejection(
  step: Step,
  desired: DesiredObject,
  error: ApiError,
  dryRun: (object: KubeObject) => Promise<unknown>,
): Promise<Problem> {
  const groupKind = getGroupKind(desired.object);
  // A custom resource may be rejected only because its CRD, which another app provides, has yet to be upgraded.
  const problem = {
    code: 'Rejected',
    at: desired.at,
    fix: suggestFix(error),
    prerequisite: isBuiltIn(groupKind) ? undefined : groupKind,
  } as const;
  const { name, placeholderObject, values } = await traceObject(step, desired);
  const subject = `The cluster rejects ${name}${formatVersionPhrase('of', step.version)}`;
  if (values.length === 0) return { ...problem, message: `${subject}: ${error.message}` };

  const reproduced = placeholderObject && (await captureApiError(dryRun(omitJobTtl(placeholderObject))));
  const message = reproduced && mergeMessages(error.message, reproduced.message);
  if (message !== undefined) return { ...problem, message: `${subject}: ${message}` };
  const fields = summarizeNames([...new Set(values.map(({ field }) => field))], MAX_LISTED_FIELDS);
  return {
    ...problem,
    message: `${subject} (HTTP ${error.status}). The reason is withheld, because it may quote a secret: placeholders do not reproduce it.`,
    fix: `Check that the secret values in ${fields} are valid there, and that the template quotes them.`,
  };
}

/** The secret `values` in an object, its copy with placeholders, and its `name` with secrets masked. */
async function traceObject({ secretTracer, hooks }: Step, { object, ref, digest }: DesiredObject) {
  // A hook's run is a copy of the rendered object.
  const rendered = hooks.find((hook) => hook.digest === digest)?.object ?? object;
  const { placeholderObject, values = [] } = (await secretTracer?.trace())?.get(rendered) ?? {};
  const name =
    placeholderObject && placeholderObject.metadata.name !== rendered.metadata.name
      ? maskDifferences(formatKindName(ref), formatKindName(getObjectRef(placeholderObject)))
      : formatKindName(ref);
  return { name, placeholderObject, values };
}

/**
 * The problems for the `Warning` headers of an accepted dry run. For an object that holds a secret, a text is kept only
 * if the server repeats it exactly for the object with placeholders.
 */
export async function buildWarnings(
  step: Step,
  desired: DesiredObject,
  texts: ReadonlySet<string>,
  dryRun: (object: KubeObject, warningTexts: Set<string>) => Promise<unknown>,
): Promise<Problem[]> {
  if (texts.size === 0) return [];
  const { name, placeholderObject, values } = await traceObject(step, desired);
  const safeTexts = new Set(values.length === 0 ? texts : []);
  if (values.length > 0 && placeholderObject) await captureApiError(dryRun(omitJobTtl(placeholderObject), safeTexts));
  return Array.from(texts, (text) => ({
    code: 'Rejected',
    at: desired.at,
    message: `The cluster warns about ${name}: ${safeTexts.has(text) ? text : 'the text is withheld, because it may quote a secret.'}`,
    fix: 'The object is accepted. To remove the warning, change it in the package or with a patch.',
    warning: true,
  }));
}
