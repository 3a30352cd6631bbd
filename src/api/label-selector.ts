import { getNestedField, getNestedList, isMap, type Json } from '../lib/json.ts';
import type { Labels } from './object.ts';

export interface Requirement {
  readonly key: string;
  /** `=` for an entry of a label map. Other operators come from `matchExpressions`. */
  readonly operator: string;
  readonly values: readonly string[];
}

export function toLabels(value: Json | undefined): Labels {
  return Object.fromEntries(Object.entries(isMap(value) ? value : {}).map(([key, item]) => [key, String(item ?? '')]));
}

export function parseRequirements(labels: Json | undefined, expressions?: Json): Requirement[] {
  return [
    ...Object.entries(toLabels(labels)).map(([key, value]) => ({ key, operator: '=', values: [value] })),
    ...getNestedList(expressions).map((expression) => ({
      key: String(getNestedField(expression, 'key')),
      operator: String(getNestedField(expression, 'operator')),
      values: getNestedList(expression, 'values').map(String).sort(),
    })),
  ];
}

export function meetsRequirement(labels: Labels, { key, operator, values }: Requirement): boolean {
  const value = labels[key];
  const found = value !== undefined && (values.length === 0 || values.includes(value));
  return found !== ['NotIn', 'DoesNotExist'].includes(operator);
}
