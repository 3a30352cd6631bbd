// The value constraints of one node of a CRD's OpenAPI schema, checked with Ajv.
import { Ajv, type ValidateFunction } from 'ajv';
import { LRUCache } from 'lru-cache';
import { RE2JS } from 're2js';
import { isList, isMap, type Json, type JsonMap } from '../../lib/json.ts';

/** Keywords that mean the same in Kubernetes and in JSON Schema. */
const SHARED_KEYWORDS = new Set([
  ...['enum', 'pattern', 'minLength', 'maxLength'],
  ...['minItems', 'maxItems', 'minProperties', 'maxProperties'],
]);
const JUNCTORS = new Set(['allOf', 'anyOf', 'oneOf', 'not']);

/** The API server uses RE2, whose syntax differs from JavaScript's, and which matches in linear time. */
function compilePattern(pattern: string): { test(text: string): boolean; toString(): string } {
  const compiled = RE2JS.compile(pattern);
  return { test: (text) => compiled.matcher(text).find(), toString: () => pattern };
}

/** The schemas of a large CRD have thousands of nodes, and few distinct sets of constraints. */
const validators = new LRUCache<string, ValidateFunction | false>({
  max: 2000,
  memoMethod: (json) => {
    const regExp = Object.assign(compilePattern, { code: 'compilePattern' });
    // An Ajv instance retains all that it compiled, so each cache entry has its own.
    const ajv = new Ajv({ strict: false, meta: false, validateSchema: false, ownProperties: true, code: { regExp } });
    try {
      return ajv.compile(JSON.parse(json));
    } catch {
      // The API server rejects such a CRD itself, with a better message.
      return false;
    }
  },
});

function stringify(value: Json): string {
  return JSON.stringify(value, (_, item) => (typeof item === 'bigint' ? Number(item) : item));
}

/** Converts to JSON Schema. `isInJunctor` also keeps the keywords that the structural traversal otherwise checks. */
function convertSchema(schema: Json | undefined, isInJunctor: boolean): JsonMap {
  if (!isMap(schema)) return {};
  const convertNested = (nested: Json | undefined): Json =>
    isList(nested) ? nested.map(convertNested) : convertSchema(nested, true);
  const entries = Object.entries(schema).flatMap(([keyword, value]): [string, Json | undefined][] => {
    if (SHARED_KEYWORDS.has(keyword)) return [[keyword, value]];
    if (keyword === 'minimum') return [[schema.exclusiveMinimum ? 'exclusiveMinimum' : keyword, value]];
    if (keyword === 'maximum') return [[schema.exclusiveMaximum ? 'exclusiveMaximum' : keyword, value]];
    // The API server tolerates rounding errors with a fractional factor.
    if (keyword === 'multipleOf') return Number.isInteger(value) ? [[keyword, value]] : [];
    if (JUNCTORS.has(keyword)) {
      // Formats are not checked, so every value matches them, which would make `not` and `oneOf` fail.
      const negatesFormat = ['not', 'oneOf'].includes(keyword) && stringify(value ?? null).includes('"format":"');
      return negatesFormat ? [] : [[keyword, convertNested(value)]];
    }
    if (!isInJunctor) return [];
    if (keyword === 'required' || keyword === 'type') return [[keyword, value]];
    if (keyword === 'items') return [[keyword, convertNested(value)]];
    if (keyword !== 'properties' || !isMap(value)) return [];
    return [[keyword, Object.fromEntries(Object.entries(value).map(([key, item]) => [key, convertNested(item)]))]];
  });
  return Object.fromEntries(entries);
}

/** The constraint of `schema` that `value` violates. The message never quotes `value`, which may be a secret. */
export function findViolatedConstraint(schema: JsonMap, value: Json): string | undefined {
  const constraints = convertSchema(schema, false);
  const validate = Object.keys(constraints).length > 0 && validators.memo(stringify(constraints));
  if (!validate || validate(JSON.parse(stringify(value)))) return undefined;
  // A junctor's own error follows those of its branches.
  const { keyword, message, params, instancePath } = validate.errors?.at(-1) ?? {};
  const text = keyword === 'enum' ? `must be one of ${stringify(params?.allowedValues)}` : message;
  return instancePath ? `is invalid: ${instancePath} ${text}` : text;
}
