// The placeholders of a check. Their values are DNS labels and versions, which hold no quote, backslash or comma, so
// none can end a PromQL string or add a requirement to a label selector.
import type { Check } from './check.ts';

export const PLACEHOLDER_NAMES = ['app.name', 'app.namespace', 'version'] as const;

export type PlaceholderValues = Readonly<Record<(typeof PLACEHOLDER_NAMES)[number], string>>;

const PLACEHOLDER = /\$\{\{\s*(app\.name|app\.namespace|version)\s*\}\}/g;
/** A PromQL comment, or a string with the regular expression operator before it, if there is one. */
const PROMQL_TEXT = /#.*|([=!]~\s*)?("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`[^`]*`)/g;

export function expandPlaceholders(text: string, values: PlaceholderValues, isRegExp = false): string {
  return text.replace(PLACEHOLDER, (_, name: keyof PlaceholderValues) =>
    isRegExp ? values[name].replace(/[.+]/g, '[$&]') : values[name],
  );
}

/** Expands only within strings, where a value is text. Outside one, `my-app` would be a subtraction. */
export function expandQuery(query: string, values: PlaceholderValues): string {
  return query.replace(PROMQL_TEXT, (text, operator) => expandPlaceholders(text, values, operator !== undefined));
}

export function expandCheck(check: Check, values: PlaceholderValues): Check {
  if (check.prometheus) return { ...check, prometheus: { query: expandQuery(check.prometheus.query, values) } };
  const { kind, namespace, labelSelector } = check.objects;
  const expand = (text: string | undefined): string | undefined => text && expandPlaceholders(text, values);
  return { ...check, objects: { kind, namespace: expand(namespace), labelSelector: expand(labelSelector) } };
}
