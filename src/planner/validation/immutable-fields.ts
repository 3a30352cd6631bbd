import { formatKindName, matchesTarget } from '../../api/object.ts';
import type { Problem } from '../../api/problem.ts';
import { formatVersionPhrase } from '../../api/version.ts';
import type { Json } from '../../lib/json.ts';
import { canonicalJson } from '../../lib/json.ts';
import type { Redactor } from '../../secrets/redactor.ts';
import type { ImmutableChange } from '../../upgrade/index.ts';
import { getReplacementPolicy } from '../../upgrade/index.ts';
import type { DesiredObject, Step } from '../desired/step.ts';
import type { ResolvedApp } from '../desired/target.ts';

const MAX_VALUE_LENGTH = 200;

/** `field from "a" to "b"`. If either value is secret, both are omitted. */
export function describeChange(
  redactor: Redactor,
  field: string,
  before: Json | undefined,
  after: Json | undefined,
): string {
  const texts = [before, after].map((value) => (value === undefined ? 'nothing' : canonicalJson(value)));
  if (texts.some((text) => redactor.redact(text) !== text)) return `${field} (a secret value)`;
  const [from, to] = texts.map((text) =>
    text.length > MAX_VALUE_LENGTH ? `${text.slice(0, MAX_VALUE_LENGTH)}…` : text,
  );
  return `${field} from ${from} to ${to}`;
}

/** Undefined when the object may be replaced to make these changes. */
export async function checkImmutableChanges(
  redactor: Redactor,
  { app }: ResolvedApp,
  step: Step,
  { ref, at }: DesiredObject,
  changes: readonly ImmutableChange[],
): Promise<Problem | undefined> {
  const policy = getReplacementPolicy(ref, changes);
  const consented = [...app.replace, ...step.rules.replace].some((target) => matchesTarget(target, ref));
  if (policy === 'automatic' || (policy === 'consent' && consented)) return undefined;
  await step.secretTracer?.trace();
  const listed = changes.map(({ field, before, after }) => describeChange(redactor, field, before, after));
  return {
    code: 'ImmutableField',
    at,
    message: `The step${formatVersionPhrase('to', step.version)} changes ${formatKindName(ref)}'s immutable ${listed.join(', and ')}.`,
    fix:
      policy === 'never'
        ? `Keep the old value with a patch in ${app.file}, or use a new name and move the data: replacing it would lose data.`
        : `Add \`replace: [${formatKindName(ref)}]\` to ${app.file} to have it replaced, or keep the old value with a patch.`,
  };
}
