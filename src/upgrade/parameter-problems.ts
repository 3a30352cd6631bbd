import type { App } from '../api/app.ts';
import type { Declaration } from '../api/package.ts';
import type { Location, Problem } from '../api/problem.ts';
import { formatVersionedName, formatVersionPhrase } from '../api/version.ts';
import { canonicalJson, type Json } from '../lib/json.ts';
import { findClosestName } from '../lib/suggest.ts';
import type { ParameterNames } from './user-values.ts';

/** One parameter at one step. */
export interface ParameterSubject {
  readonly app: App;
  readonly version: string;
  readonly declaration: Declaration;
  /** Messages must not include the value. */
  readonly isSecret: boolean;
}

const TYPE_NAMES = {
  string: 'a string',
  integer: 'an integer',
  number: 'a number',
  boolean: 'true or false',
  array: 'a list',
  map: 'a map',
} as const;

/** Strings that every YAML parser reads as a string without quotes. */
const PLAIN = /^(?!(true|false|yes|no|on|off|y|n|null|e\d+)$)[a-z][\w./-]*$/i;

/** Formats `value` as YAML that can be pasted into the app file. */
function formatValue(value: Json): string {
  return typeof value === 'string' && PLAIN.test(value) ? value : canonicalJson(value);
}

function formatParameterLine({ declaration, isSecret }: ParameterSubject, value: Json = null): string {
  const placeholder = isSecret ? '{secretRef: {name: NAME, key: KEY}}' : 'VALUE';
  return `\`${declaration.name}: ${isSecret || value === null ? placeholder : formatValue(value)}\` under parameters`;
}

function describeExpectedValue({ declaration, isSecret }: ParameterSubject): string {
  if (declaration.enum === undefined) return declaration.type ? TYPE_NAMES[declaration.type] : 'set';
  return isSecret ? 'one of its allowed values' : `one of ${declaration.enum.map(formatValue).join(', ')}`;
}

export function reportMissingValue(subject: ParameterSubject): Problem {
  const { app, version, declaration } = subject;
  const expected = declaration.enum || declaration.type ? `, where the value is ${describeExpectedValue(subject)}` : '';
  return {
    code: 'InvalidParameter',
    at: app.locate('parameters'),
    message: `${declaration.name} is required by ${formatVersionedName(app.package, version)}, and has no value.`,
    fix: `Add ${formatParameterLine(subject)}${expected}.`,
  };
}

export function reportInvalidValue(subject: ParameterSubject, value: Json, at: Location): Problem {
  const { declaration, isSecret, version } = subject;
  const choices = isSecret ? [] : (declaration.enum ?? []).filter((choice) => typeof choice === 'string');
  const suggestion = typeof value === 'string' ? findClosestName(value, choices) : undefined;
  return {
    code: 'InvalidParameter',
    at,
    message: `${declaration.name} must be ${describeExpectedValue(subject)}${formatVersionPhrase('in', version)}${isSecret ? '' : `, not ${formatValue(value)}`}.`,
    fix: suggestion ? `Did you mean \`${declaration.name}: ${formatValue(suggestion)}\`?` : 'Correct its value.',
  };
}

export function reportInvalidInstalledValue(subject: ParameterSubject, value: Json): Problem {
  const { app, declaration, isSecret, version } = subject;
  return {
    code: 'InvalidParameter',
    at: app.locate('parameters'),
    message: `${declaration.name} must be ${describeExpectedValue(subject)}${formatVersionPhrase('in', version)}, and its installed value${isSecret ? '' : ` ${formatValue(value)}`} is not.`,
    fix: `Add ${formatParameterLine(subject)}, or stay below ${version}.`,
  };
}

export function reportInvalidDefault(subject: ParameterSubject): Problem {
  const { declaration, version } = subject;
  return {
    code: 'InvalidPackage',
    at: declaration.at,
    message: `The default of ${declaration.name}${formatVersionPhrase('in', version)} is not ${describeExpectedValue(subject)}.`,
    fix: `Correct the declaration, or add ${formatParameterLine(subject)} in ${subject.app.file}.`,
  };
}

export function reportUnpinnable({ declaration, version }: ParameterSubject): Problem {
  return {
    code: 'InvalidPackage',
    at: declaration.at,
    message: `${declaration.name} is immutable${formatVersionPhrase('in', version)}, but has no default and is not required.`,
    fix: 'Give it a `default`, or add `required: true`.',
  };
}

export function reportChangedImmutable(
  { declaration, isSecret }: ParameterSubject,
  pinned: Json,
  now: Json,
  at: Location,
): Problem {
  const change = isSecret
    ? 'its secret value has changed'
    : `installed with ${formatValue(pinned)}, now ${formatValue(now)}`;
  return {
    code: 'ImmutableParameter',
    at,
    message: `${declaration.name} is immutable: ${change}.`,
    fix: `Restore ${isSecret ? 'the installed value' : formatValue(pinned)}, or install a new app and move the data.`,
  };
}

export function reportNewlyImmutable(subject: ParameterSubject, value: Json, kept: boolean, target: string): Problem {
  const { app, declaration, isSecret, version } = subject;
  const which = `${kept ? 'its current value' : 'its default'}${isSecret ? '' : `, ${formatValue(value)}`}`;
  return {
    code: 'ImmutableParameter',
    at: app.locate('parameters'),
    message: `${declaration.name} becomes immutable${formatVersionPhrase('in', version)}, and would be pinned to ${which}.`,
    fix: `Add ${formatParameterLine(subject, value)}, or add \`acceptImmutable: ${target}\`.`,
  };
}

export function reportNotAMap(name: string, child: string, at: Location): Problem {
  return {
    code: 'InvalidParameter',
    at,
    message: `${name} must be a map, because it contains the parameter ${child}.`,
    fix: `Write \`${child}: VALUE\` instead.`,
  };
}

export function reportUndeclaredName(app: App, name: string, at: Location, names: ParameterNames): Problem {
  const suggestion = findClosestName(name, [...names.declared, ...names.parents]);
  return {
    code: 'InvalidParameter',
    at,
    message: `${app.package} has no parameter named ${name}.`,
    fix: suggestion
      ? `Did you mean ${suggestion}?`
      : `Remove it. \`rungs params ${app.package}\` lists the parameters.`,
  };
}
