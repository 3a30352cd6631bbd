export type Path = readonly (string | number)[];

const NAME_FIELDS = new Set<unknown>([
  'name',
  'generateName',
  'namespace',
  'image',
  'secretName',
  'serviceAccountName',
]);
const STRING_MAPS = new Set<unknown>(['matchLabels', 'nodeSelector']);

/** Whether `path` is an entry of a `map[string]string` field. */
function isStringMapEntry(kind: unknown, path: Path): boolean {
  const parent = path.at(-2);
  if (parent === 'labels' || parent === 'annotations') return path.at(-3) === 'metadata';
  if (path.length === 2 && (kind === 'ConfigMap' || kind === 'Secret')) return path[0] !== 'metadata';
  if (path.length === 3 && kind === 'Service') return parent === 'selector';
  return STRING_MAPS.has(parent);
}

export function requiresString(kind: unknown, path: Path): boolean {
  const [list, parent, key] = [path.at(-3), path.at(-2), path.at(-1)];
  if (typeof key === 'number') {
    return parent === 'args' || parent === 'command' || (parent === 'values' && path.at(-4) === 'matchExpressions');
  }
  if (key === 'value' && typeof parent === 'number') {
    return list === 'env' || list === 'httpHeaders' || list === 'tolerations' || list === 'sysctls';
  }
  return isStringMapEntry(kind, path);
}

/** Whether a scalar at `path` must be a string. A custom resource may still have a map there. */
export function isNameField(path: Path): boolean {
  return NAME_FIELDS.has(path.at(-1));
}
