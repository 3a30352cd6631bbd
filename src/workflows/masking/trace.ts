import type { KubeObject } from '../../api/object.ts';
import { collectProblems } from '../../api/problem.ts';
import { isWithinPath } from '../../lib/dotted-path.ts';
import type { Json, JsonMap } from '../../lib/json.ts';
import { getNestedField, isList, isMap } from '../../lib/json.ts';
import type { PlanContext, ResolvedApp, Step } from '../../planner/index.ts';
import { renderStep } from '../../planner/index.ts';
import { MASK } from '../../secrets/redactor.ts';
import { maskSubstrings } from './mask.ts';
import { getStepParameters } from './step-parameters.ts';

/** A secret value, its replacement in the second render, and the parameter's name. */
type Swap = readonly [secret: string, other: string, name: string];

/** Where a step's secret parameters appear in its manifests. */
export interface Trace {
  /** The values of the secret parameters. */
  readonly secrets: readonly string[];
  /** The values and lines derived from a secret: encoded, hashed or truncated. */
  readonly derived: readonly string[];
  /** The objects and hooks with `secrets` and `derived` masked. Absent if the two renders could not be compared. */
  readonly objects?: readonly KubeObject[];
}

export function listStepObjects({ objects, hooks }: Step): KubeObject[] {
  return [...objects, ...hooks].map(({ object }) => object);
}

/** Different text with the same character classes, so that it passes the same validation. */
function shiftCharacters(text: string): string {
  const next = (char: string): string =>
    ({ z: 'a', Z: 'A', 9: '1' })[char] ?? String.fromCharCode(char.charCodeAt(0) + 1);
  const flipLowBit = (char: string): string => String.fromCodePoint((char.codePointAt(0) ?? 0) ^ 1);
  const other = text.replace(/[a-z0-9]/gi, next).replace(/\P{ASCII}/gu, flipLowBit);
  return other === text && text !== '' ? `${text}x` : other;
}

/** Replaces each secret value in `params`. `swaps` is sorted longest first. */
function swapSecrets(params: JsonMap, isSecret: (name: string) => boolean): { params: JsonMap; swaps: Swap[] } {
  const swaps: Swap[] = [];
  const swap = (value: Json | undefined, name: string): Json | undefined => {
    if (isList(value)) return value.map((item) => swap(item, name) ?? null);
    if (isMap(value))
      return Object.fromEntries(
        Object.entries(value).map(([key, item]) => [key, swap(item, name ? `${name}.${key}` : key)]),
      );
    if (value == null || value === '' || typeof value === 'boolean' || !isSecret(name)) return value;
    const other = typeof value === 'string' ? shiftCharacters(value) : Number(value) + 1;
    swaps.push([String(value), String(other), name]);
    return other;
  };
  return { params: swap(params, '') as JsonMap, swaps: swaps.sort(([left], [right]) => right.length - left.length) };
}

function compareRenders(
  { redactor }: PlanContext,
  objects: KubeObject[],
  variants: KubeObject[],
  swaps: readonly Swap[],
): Trace {
  const [secrets, others] = [swaps.map(([secret]) => secret), swaps.map(([, other]) => other)];
  const derived: string[] = [];
  const maskText = (text: string, variant: string | undefined): string => {
    if (text === variant) return text;
    const hidden = maskSubstrings(text, secrets);
    if (variant === undefined) return redactor.redact(hidden);
    if (hidden === maskSubstrings(variant, others)) return hidden;
    // Mask line by line, so that the rest of an embedded configuration file stays readable.
    const [lines, variantLines] = [text.split('\n'), variant.split('\n')];
    if (lines.length > 1 && lines.length === variantLines.length)
      return lines.map((line, index) => maskText(line, variantLines[index])).join('\n');
    derived.push(text);
    return MASK;
  };
  const visit = (value: Json, variant: Json | undefined): Json => {
    if (isList(value)) return value.map((item, index) => visit(item, isList(variant) ? variant[index] : undefined));
    if (isMap(value)) {
      const renamed = Object.keys(isMap(variant) ? variant : {}).filter((key) => !Object.hasOwn(value, key));
      const entries = Object.entries(value).map(([key, item]) => {
        const variantKey = getNestedField(variant, key) === undefined ? renamed.shift() : key;
        return [
          maskText(key, variantKey),
          visit(item ?? null, variantKey === undefined ? undefined : getNestedField(variant, variantKey)),
        ];
      });
      return Object.fromEntries(entries);
    }
    if (value === null || typeof value === 'boolean') return value;
    const text = maskText(String(value), variant === undefined ? undefined : String(variant));
    return text === String(value) ? value : text;
  };
  return { secrets, derived, objects: objects.map((object, index) => visit(object, variants[index]) as KubeObject) };
}

/**
 * Renders `step` again with different secret values: whatever differs was derived from a secret. The parameters in
 * `except` keep their values.
 */
export async function traceSecrets(
  context: PlanContext,
  resolved: ResolvedApp,
  step: Step,
  except: readonly string[] = [],
): Promise<Trace> {
  const { app, secretPaths } = resolved;
  const { packageVersion, release, upgrade, releaseRevision, rendered } = step;
  const isPublic = (name: string): boolean => {
    const values = rendered.secretValues.filter((value) => value.name === name);
    return values.length > 0 && values.every(({ shown }) => shown);
  };
  const parameters = getStepParameters(resolved, step);
  const names = [
    ...parameters.secret,
    ...[...secretPaths, ...app.encrypted].map((path) => path.join('.')),
    ...rendered.secretParameters.filter((name) => !isPublic(name)),
  ];
  const isListed = (list: readonly string[], name: string): boolean => list.some((outer) => isWithinPath(name, outer));
  const objects = listStepObjects(step);
  const trace = async (isSecret: (name: string) => boolean): Promise<Trace> => {
    const { params, swaps } = swapSecrets(parameters.params, isSecret);
    if (swaps.length === 0) return { secrets: [], derived: [], objects };
    const request = { packageVersion, release, upgrade, releaseRevision, parameters: { ...parameters, params } };
    const variants =
      (await collectProblems([], async () => listStepObjects(await renderStep(context, resolved, request)))) ?? [];
    if (objects.length === variants.length && objects.every(({ kind }, index) => kind === variants[index]?.kind))
      return compareRenders(context, objects, variants, swaps);
    // A replacement failed validation or changed the set of objects: bisect, so that the others are still traced.
    const all = [...new Set(swaps.map(([, , name]) => name))];
    if (all.length === 1) {
      const unexplained = (await step.secretTracer?.listUnexplainedValues()) ?? [];
      return { secrets: swaps.map(([secret]) => secret), derived: unexplained.map(({ text }) => text) };
    }
    const halves = [all.slice(0, all.length / 2), all.slice(all.length / 2)];
    const traces = await Promise.all(halves.map((half) => trace((name) => half.includes(name))));
    return { secrets: swaps.map(([secret]) => secret), derived: traces.flatMap(({ derived }) => derived) };
  };
  return trace((name) => isListed(names, name) && !isListed(except, name));
}

/**
 * The lines that `step` derives from secrets which are not secret parameters: encrypted files, the results of `lookup`, and
 * values that look like credentials. Only those are returned that the redactor does not mask by itself.
 */
export async function traceOtherSecrets(
  { redactor }: PlanContext,
  { secretTracer, rendered }: Step,
): Promise<string[]> {
  const { values = [], hasDecryptedFiles, hasLookups } = rendered.secretInputs ?? {};
  const tracedValues = new Set(rendered.secretValues.map(({ text }) => text));
  if (!hasDecryptedFiles && !hasLookups && values.every((text) => tracedValues.has(text))) return [];
  const derived = [...((await secretTracer?.trace())?.values() ?? [])].flatMap((trace) => trace.values);
  return derived.flatMap(({ text, fragments }) =>
    fragments.some((fragment) => redactor.redact(text).includes(fragment)) ? text : [],
  );
}
