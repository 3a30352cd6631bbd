import * as z from 'zod';
import type { KubeObject } from '../../api/object.ts';
import { ValidationError } from '../../api/problem.ts';
import { deepMerge } from '../../lib/deep-merge.ts';
import { getNestedField, isList, isMap, type Json, type JsonMap } from '../../lib/json.ts';

/** YAML reads an unquoted version or tag as a number. */
export const text = z.union([z.string(), z.number(), z.boolean()]).transform(String);
export const jsonMap = z.custom<JsonMap>(isMap, 'expected a map');
export const stringMap = z.record(z.string(), text);

/** A null means "absent" in a custom resource, except in chart values, where it removes a default. */
function omitNulls(value: Json): Json {
  if (isList(value)) return value.map(omitNulls);
  if (!isMap(value)) return value;
  const entries = Object.entries(value).flatMap(([key, item]) =>
    item == null ? [] : [[key, key === 'values' || key === 'valuesObject' ? item : omitNulls(item)]],
  );
  return Object.fromEntries(entries);
}

/** `Kind/namespace/name`. */
export function formatObjectId(kind: string, namespace: string | undefined, name: string | undefined): string {
  return `${kind}/${namespace ?? ''}/${name}`;
}

export function getObjectId({ kind, metadata }: KubeObject): string {
  return formatObjectId(kind, metadata.namespace, metadata.name);
}

/** `object` in `namespace`, unless it names its own. */
export function withDefaultNamespace(object: KubeObject, namespace: string): KubeObject {
  return object.metadata.namespace ? object : (deepMerge(object, { metadata: { namespace } }) as KubeObject);
}

/** Throws a ValidationError that names the invalid field of `spec`, and never its value. */
export function parseSpec<Spec>(schema: z.ZodType<Spec>, object: KubeObject): Spec {
  const { data, error } = schema.safeParse(omitNulls(getNestedField(object, 'spec') ?? {}));
  if (!error) return data;
  const fields = error.issues.map(({ path, message }) => `${['spec', ...path].join('.')}: ${message}`);
  const message = `${getObjectId(object)} is invalid at ${fields.join('; ')}.`;
  throw new ValidationError({ code: 'InvalidManifest', message, fix: 'Correct the object.' });
}
