import * as z from 'zod';
import { paramsFile } from '../api/files/declarations.ts';
import { appFile } from './app-file.ts';
import { entryFile } from './catalog-entry.ts';
import { packageFile } from './package-file.ts';

type JsonSchema = z.core.JSONSchema.BaseSchema;

function allowType(schema: JsonSchema, type: 'number' | 'null'): void {
  if (schema.type !== undefined) Object.assign(schema, { type: [...new Set([schema.type, type].flat())] });
  if (type === 'null' && schema.enum) schema.enum = [...new Set([...schema.enum, null])];
}

/** Editors parse 1.10 as a number and an empty key as null, whereas Rungs reads them as a string and as absent. */
function relaxSchema(schema: unknown): void {
  if (typeof schema !== 'object' || schema === null) return;
  const node = schema as JsonSchema;
  if (node.type === 'string' && !node.enum && !node.pattern) allowType(node, 'number');
  for (const child of [node.items, node.additionalProperties, ...(node.anyOf ?? [])]) relaxSchema(child);
  for (const [key, child] of Object.entries(node.properties ?? {})) {
    relaxSchema(child);
    if (typeof child === 'object' && !node.required?.includes(key)) allowType(child, 'null');
  }
}

function toJsonSchema(title: string, validator: z.ZodType): JsonSchema {
  // Deep copy, since zod shares subschemas between keys and each is relaxed separately.
  const schema = JSON.parse(JSON.stringify(z.toJSONSchema(validator, { io: 'input', target: 'draft-7' })));
  relaxSchema(schema);
  return { title, ...schema, properties: { $schema: { type: 'string' }, ...schema.properties } };
}

/** The content of config/schemas, by file name. */
export function buildJsonSchemas(): Record<string, string> {
  // The version can come from a base, and a base needs none.
  const app = appFile
    .partial({ version: true })
    .extend({ sops: z.looseObject({}).optional().describe('Written by sops.') });
  const schemas = {
    'app.schema.json': toJsonSchema('Rungs parameter file', app),
    'catalog.schema.json': toJsonSchema('Rungs catalog entry', entryFile),
    'package.schema.json': toJsonSchema('Rungs package.yaml', packageFile),
    'params.schema.json': toJsonSchema('Rungs params.yaml', paramsFile),
  };
  return Object.fromEntries(
    Object.entries(schemas).map(([name, schema]) => [name, `${JSON.stringify(schema, null, 2)}\n`]),
  );
}
