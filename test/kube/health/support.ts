import type { KubeObject } from '../../../src/api/object.ts';
import type { Json, JsonMap } from '../../../src/lib/json.ts';

/** `qualifiedKind` is `Kind.group`. The object is at generation 2. */
export function createObject(qualifiedKind: string, status: Json | undefined, spec: JsonMap = {}): KubeObject {
  const [kind = '', ...group] = qualifiedKind.split('.');
  return { apiVersion: `${group.join('.')}/v1`, kind, metadata: { name: 'one', generation: 2 }, spec, status };
}

/** Each condition is written `Type`, `Type=Status` or `Type=Status:Reason`, with `@N` for its observedGeneration. */
export function withConditions(text: string, fields: JsonMap = {}): JsonMap {
  const conditions = text.split(' ').map((entry) => {
    const [, type, status = 'True', reason, generation] =
      entry.match(/^([^=@]+)(?:=(\w+))?(?::(\w+))?(?:@(\d+))?$/) ?? [];
    return { type, status, reason, observedGeneration: generation === undefined ? undefined : Number(generation) };
  });
  return { conditions, ...fields };
}
