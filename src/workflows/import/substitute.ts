// Flux's postBuild substitution. Flux runs envsubst on an object's YAML text, so an unquoted scalar can change its type.
import type { KubeObject } from '../../api/object.ts';
import { getNestedField, isList, isMap, type Json } from '../../lib/json.ts';
import { createUnsupportedError } from './owner.ts';
import type { SecretTokens } from './secret-tokens.ts';
import { parseYamlMap } from './trees.ts';

type Variables = ReadonlyMap<string, string>;

const DISABLE_KEY = 'kustomize.toolkit.fluxcd.io/substitute';
/** An escape, or an expression with at most one level of nested expressions. */
const EXPRESSION = /\$\$|\$\{((?:\$\{[^{}]*\}|[^}])*)\}/g;
/** Strings that a YAML emitter quotes or writes as a block. */
const QUOTED_SCALAR = /\n|: | #|:$|^\s|\s$|^[-?:](\s|$)|^[,[\]{}#&*!|>'"%@`]/;

function evaluateExpression(expression: string, variables: Variables, tokens: SecretTokens): string {
  const [, lengthSign, name = '', operation = ''] = /^(#?)(\w*)(.*)$/s.exec(expression) ?? [];
  const value = variables.get(name) ?? '';
  const unsupported = `The postBuild expression \${${lengthSign}${name}${operation && '…'}} cannot be evaluated.`;
  if (name === '') throw createUnsupportedError(unsupported);
  if (!lengthSign && operation === '') return value;
  const fallback = /^(?::-|:?=)(.*)$/s.exec(operation)?.[1];
  if (fallback !== undefined) return value || substituteText(fallback, variables, tokens);
  if (tokens.isContainedIn(value) || operation.includes('${')) throw createUnsupportedError(unsupported);
  if (lengthSign) return String(value.length);
  if (/^(\^\^?|,,?)$/.test(operation)) {
    const changeCase = (text: string): string => (operation[0] === '^' ? text.toUpperCase() : text.toLowerCase());
    return value.replace(operation.length > 1 ? /.*/s : /./s, changeCase);
  }
  const [, offset, length] = /^:(\d+)(?::(\d+))?$/.exec(operation) ?? [];
  if (offset) return value.slice(Number(offset)).slice(0, length === undefined ? undefined : Number(length));
  const [, all, search, replacement = ''] = /^\/(\/?)([^/#%\\][^/\\]*)\/([^\\]*)$/.exec(operation) ?? [];
  if (search) return all ? value.replaceAll(search, () => replacement) : value.replace(search, () => replacement);
  const [, side, affix] = /^(##?|%%?)([^*?[\\#%]+)$/.exec(operation) ?? [];
  if (affix === undefined) throw createUnsupportedError(unsupported);
  return value.replace(new RegExp(side?.[0] === '#' ? `^${RegExp.escape(affix)}` : `${RegExp.escape(affix)}$`), '');
}

function substituteText(text: string, variables: Variables, tokens: SecretTokens): string {
  return text.replace(EXPRESSION, (_, expression?: string) =>
    expression === undefined ? '$' : evaluateExpression(expression, variables, tokens),
  );
}

function substituteValue(value: Json, variables: Variables, tokens: SecretTokens): Json {
  if (isList(value)) return value.map((item) => substituteValue(item, variables, tokens));
  if (isMap(value)) {
    const entries = Object.entries(value).map(([key, item = null]) => [
      substituteText(key, variables, tokens),
      substituteValue(item, variables, tokens),
    ]);
    return Object.fromEntries(entries);
  }
  if (typeof value !== 'string' || !value.includes('$')) return value;
  const text = substituteText(value, variables, tokens);
  if (text === value || QUOTED_SCALAR.test(value)) return text;
  return parseYamlMap(`value: ${text}`, 'The result of a postBuild substitution').value ?? null;
}

export function substituteVariables(object: KubeObject, variables: Variables, tokens: SecretTokens): KubeObject {
  const isDisabled = ['labels', 'annotations'].some(
    (field) => getNestedField(object.metadata, field, DISABLE_KEY) === 'disabled',
  );
  return isDisabled ? object : (substituteValue(object, variables, tokens) as KubeObject);
}
