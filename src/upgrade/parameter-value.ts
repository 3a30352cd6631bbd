import type { Problem } from '../api/problem.ts';
import { consentsTo } from '../api/version.ts';
import type { Json } from '../lib/json.ts';
import { coerce, isSameValue } from './coerce.ts';
import {
  type ParameterSubject,
  reportChangedImmutable,
  reportInvalidDefault,
  reportInvalidInstalledValue,
  reportInvalidValue,
  reportMissingValue,
  reportNewlyImmutable,
  reportUnpinnable,
} from './parameter-problems.ts';
import type { UserValue } from './user-values.ts';

/** The inputs that determine one parameter's value at one step. */
export interface ParameterContext extends ParameterSubject {
  readonly target: string;
  readonly given?: UserValue;
  /** The state before this step. Absent on a first install. */
  readonly before?: { readonly value: Json; readonly immutable: boolean; readonly pinned: boolean };
  /** The value is unavailable, so it is not validated or compared. */
  readonly isUnknown: boolean;
  /** A later step removes the parameter or makes it immutable, so a new default must not change it before then. */
  readonly isHeldForLaterStep: boolean;
  /** A later step makes the parameter mutable and applies the user's value. */
  readonly becomesMutableLater: boolean;
}

export interface ResolvedValue {
  readonly value: Json;
  readonly pinned: boolean;
  readonly problems: readonly Problem[];
}

export function resolveValue(context: ParameterContext): ResolvedValue {
  const { declaration, before } = context;
  const { value, problems } =
    declaration.immutable && before?.immutable ? resolvePinnedValue(context) : resolveUnpinnedValue(context);
  const unpinnable = declaration.immutable && !declaration.required && declaration.default === undefined;
  return {
    value,
    pinned: declaration.immutable || (before?.pinned === true && context.given === undefined),
    problems: unpinnable ? [reportUnpinnable(context), ...problems] : problems,
  };
}

type CheckedValue = Omit<ResolvedValue, 'pinned'>;

function resolvePinnedValue(context: ParameterContext): CheckedValue {
  const { declaration, given, isUnknown, becomesMutableLater } = context;
  const pin = context.before?.value ?? null;
  if (isUnknown) return pin === null ? resolveUnpinnedValue(context) : { value: pin, problems: [] };
  const kept = checkValue(context, pin, () => reportInvalidInstalledValue(context, pin));
  if (given === undefined || becomesMutableLater) return kept;
  const now = coerce(declaration, given.value, given.typed) ?? given.value;
  // A value pinned by a version without a declared type is the number 1.1 where the file has 1.10.
  if (isSameValue(declaration, pin, now) || (typeof pin !== 'string' && pin === given.value)) return kept;
  return { value: kept.value, problems: [reportChangedImmutable(context, pin, now, given.at)] };
}

function resolveUnpinnedValue(context: ParameterContext): CheckedValue {
  const { app, declaration, given, before, target } = context;
  if (given)
    return checkValue(context, given.value, () => reportInvalidValue(context, given.value, given.at), given.typed);
  const current = before?.value ?? null;
  const keeps = current !== null && (declaration.immutable || before?.pinned === true || context.isHeldForLaterStep);
  const result = keeps
    ? checkValue(context, current, () => reportInvalidInstalledValue(context, current))
    : checkValue(context, getDefault(context), () => reportInvalidDefault(context));
  if (result.value === null && declaration.required) {
    return { value: null, problems: context.isUnknown && before ? [] : [reportMissingValue(context)] };
  }
  const needsConsent = declaration.immutable && before !== undefined && !before.immutable;
  if (!needsConsent || consentsTo(app.acceptImmutable, target)) return result;
  const consentProblem = reportNewlyImmutable(
    { ...context, isSecret: context.isSecret || context.isUnknown },
    result.value,
    keeps,
    target,
  );
  return { value: result.value, problems: [...result.problems, consentProblem] };
}

/** KUDO writes every default as a string, and `""` for no default. */
function getDefault({ declaration }: ParameterContext): Json {
  const { default: value = null, type = 'string' } = declaration;
  return value === '' && type !== 'string' ? null : value;
}

function checkValue(context: ParameterContext, raw: Json, problem: () => Problem, typed?: string): CheckedValue {
  const { declaration, isUnknown } = context;
  const value = coerce(declaration, raw, typed);
  if (value === null || isUnknown) return { value: value ?? raw, problems: [] };
  if (value === undefined) return { value: raw, problems: [problem()] };
  const allowed = declaration.enum?.some((choice) => isSameValue(declaration, choice, value)) ?? true;
  return { value, problems: allowed ? [] : [problem()] };
}
