import { isBuiltInApiVersion } from '../../api/built-in-kinds.ts';
import type { KubeObject } from '../../api/object.ts';
import { getNestedField, isList, isMap, type Json, type JsonMap, setNestedField } from '../../lib/json.ts';
import { OutputMeter } from '../common/output-size.ts';

/** Lists in which a create request accepts duplicate keys and server-side apply does not. */
const MERGE_KEYS = new Map<string, (item: Json) => string>([
  ['env', (item) => String(getNestedField(item, 'name'))],
  ['imagePullSecrets', (item) => String(getNestedField(item, 'name'))],
  ['hostAliases', (item) => String(getNestedField(item, 'ip'))],
  ['ports', (item) => `${getNestedField(item, 'containerPort')}/${getNestedField(item, 'protocol') ?? 'TCP'}`],
]);

const POD_SPEC_PATHS = [['spec', 'template', 'spec'], ['spec', 'jobTemplate', 'spec', 'template', 'spec'], ['spec']];

/** Merges duplicate list items in a Pod spec, which charts emit when `extraEnv` overrides one of their variables. */
export function mergeDuplicateItems(object: KubeObject, meter = new OutputMeter()): KubeObject {
  const path =
    isBuiltInApiVersion(object.apiVersion) &&
    POD_SPEC_PATHS.find((keys) => isList(getNestedField(object, ...keys, 'containers')));
  if (!path) return object;
  const spec = getNestedField(object, ...path) as JsonMap;
  const merged = mergeLists(spec, meter);
  return merged === spec ? object : setNestedField(object, path, merged);
}

function mergeLists(map: JsonMap, meter: OutputMeter): JsonMap {
  let result = map;
  for (const [key, list] of Object.entries(map)) {
    if (!isList(list) || !list.every(isMap)) continue;
    const merged =
      key === 'containers' || key === 'initContainers'
        ? list.map((container) => mergeLists(container, meter))
        : mergeItems(key, list, meter);
    if (merged.length !== list.length || merged.some((item, index) => item !== list[index])) {
      result = { ...result, [key]: merged };
    }
  }
  return result;
}

function mergeItems(key: string, list: readonly JsonMap[], meter: OutputMeter): readonly JsonMap[] {
  const getMergeKey = MERGE_KEYS.get(key);
  if (getMergeKey === undefined) return list;
  const merged = new Map<string, JsonMap>();
  for (const item of list) {
    const mergeKey = getMergeKey(item);
    const first = merged.get(mergeKey);
    if (first && key === 'ports' && hasPortConflict(first, item)) return list;
    // The last value wins. It keeps the later index only if it may reference a variable defined in between.
    if (first && String(item.value).includes('$(')) merged.delete(mergeKey);
    merged.set(mergeKey, first ? mergeDuplicate(key, first, item, meter) : item);
  }
  return [...merged.values()];
}

/** Whether a merge would drop a name, which may be referenced, or a binding on the host. */
function hasPortConflict(first: JsonMap, last: JsonMap): boolean {
  if (first.name && last.name && first.name !== last.name) return true;
  if (first.hostPort === undefined || last.hostPort === undefined) return false;
  return first.hostPort !== last.hostPort || first.hostIP !== last.hostIP;
}

function mergeDuplicate(key: string, first: JsonMap, last: JsonMap, meter: OutputMeter): JsonMap {
  if (key === 'hostAliases') {
    meter.addValue(first.hostnames);
    return { ...first, hostnames: [first.hostnames ?? [], last.hostnames ?? []].flat() };
  }
  if (key === 'ports') return { ...last, ...first };
  const { value } = last;
  if (typeof value !== 'string' || typeof first.value !== 'string') return last;
  // As in `PATH=$(PATH):/more`. With two references in each item, the value grows exponentially.
  const parts = value.split(`$(${last.name})`);
  meter.addBytes((parts.length - 1) * first.value.length);
  return { ...last, value: parts.join(first.value) };
}
