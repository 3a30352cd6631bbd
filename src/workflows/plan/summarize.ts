import type { ChangeSummary, RbacChange } from '../../api/change-summary.ts';
import { formatKindName, getApiGroup, type KubeObject } from '../../api/object.ts';
import { CRD, getGroupKind } from '../../kube/index.ts';
import type { Json, JsonMap } from '../../lib/json.ts';
import {
  getNestedField,
  getNestedList,
  getNestedMap,
  isJsonEqual,
  isList,
  isMap,
  setNestedField,
} from '../../lib/json.ts';
import type { Mask } from '../masking/mask.ts';
import { omitSummarizedVersions, summarizeCrd } from './crd-summary.ts';
import type { Sides } from './diff.ts';
import { FieldDiff, indexByName } from './field-diff.ts';
import { summarizeBinding, summarizeRole } from './rbac-summary.ts';
import type { SelectionChange } from './selectors.ts';

type MaskedSides = readonly [before: JsonMap, after: JsonMap];

const RBAC_KEYS = ['rules', 'subjects', 'roleRef'];
/** A change of `spec.template` replaces no Pod of these kinds. For any other with a Pod template, it is assumed to. */
const NON_ROLLING_KINDS = ['Job.batch', 'ReplicaSet.apps', 'ReplicationController'];
const POD_TEMPLATE_PATHS = [
  ['spec', 'template'],
  ['spec', 'jobTemplate', 'spec', 'template'],
];
const POD_LABELS_PATH = ['spec', 'template', 'metadata', 'labels'];
const POD_ANNOTATIONS_PATH = ['spec', 'template', 'metadata', 'annotations'];
/** The Pod labels that charts change in every release. A bare `version` is not one: Services and meshes route by it. */
const RELEASE_LABEL = /(^|\/)chart$|\/version$/;
/** The mask identifies an object by these. */
const IDENTITY_KEYS = ['apiVersion', 'kind', 'name', 'namespace', 'metadata'];

/** Both lists keep their items, because the mask pairs the items of an unnamed list by index. */
function omitEqualItemFields(before: readonly Json[], after: readonly Json[]): [Json, Json] {
  const [oldItems, newItems] = [indexByName(before), indexByName(after)];
  if (!oldItems || !newItems) return [before, after];
  for (const [name, newItem] of newItems) {
    if (!oldItems.has(name)) continue;
    const [oldRest, newRest] = omitEqualFields(getNestedMap(oldItems.get(name)), getNestedMap(newItem));
    oldItems.set(name, oldRest);
    newItems.set(name, newRest);
  }
  return [[...oldItems.values()], [...newItems.values()]];
}

/** Removes the fields that are equal on both sides, at any depth. */
function omitEqualFields(before: JsonMap, after: JsonMap): MaskedSides {
  const [oldFields, newFields] = [new Map(Object.entries(before)), new Map(Object.entries(after))];
  for (const [key, newValue] of newFields) {
    const oldValue = oldFields.get(key);
    if (!IDENTITY_KEYS.includes(key) && isJsonEqual(oldValue, newValue)) {
      oldFields.delete(key);
      newFields.delete(key);
      continue;
    }
    let rest: readonly [Json | undefined, Json | undefined] = [oldValue, newValue];
    if (isMap(oldValue) && isMap(newValue)) rest = omitEqualFields(oldValue, newValue);
    else if (isList(oldValue) && isList(newValue)) rest = omitEqualItemFields(oldValue, newValue);
    oldFields.set(key, rest[0]);
    newFields.set(key, rest[1]);
  }
  return [Object.fromEntries(oldFields), Object.fromEntries(newFields)];
}

/** Charts annotate a Pod template with a digest of its configuration, so that a change restarts the Pods. */
function omitChecksums(object: JsonMap): JsonMap {
  const annotations = Object.entries(getNestedMap(object, ...POD_ANNOTATIONS_PATH));
  const rest = annotations.filter(([key]) => !key.startsWith('checksum/'));
  return setNestedField(object, POD_ANNOTATIONS_PATH, Object.fromEntries(rest));
}

/** Generators stamp their version on each CRD, which adds nothing to a summary of its schema. */
function omitVersionAnnotations(object: JsonMap): JsonMap {
  const annotations = Object.entries(getNestedMap(object, 'metadata', 'annotations'));
  const rest = annotations.filter(([key]) => !key.endsWith('/version'));
  return setNestedField(object, ['metadata', 'annotations'], rest.length > 0 ? Object.fromEntries(rest) : undefined);
}

function isPodTemplate(object: KubeObject, path: readonly string[]): boolean {
  return isList(getNestedField(object, ...path, 'spec', 'containers'));
}

function hasEqualTemplates(before: JsonMap | undefined, after: JsonMap): boolean {
  return isJsonEqual(getNestedField(before, 'spec', 'template'), getNestedField(after, 'spec', 'template'));
}

function findRestart([before, after]: Sides): ChangeSummary['restart'] {
  if (!isPodTemplate(after, ['spec', 'template']) || NON_ROLLING_KINDS.includes(getGroupKind(after))) return undefined;
  if (hasEqualTemplates(before, after)) return undefined;
  if (getNestedField(after, 'spec', 'updateStrategy', 'type') === 'OnDelete') return 'onDelete';
  const [oldRest, newRest] = [before ?? {}, after].map((side) => setNestedField(side, POD_LABELS_PATH, {})) as [
    JsonMap,
    JsonMap,
  ];
  if (hasEqualTemplates(oldRest, newRest)) return 'labels';
  return hasEqualTemplates(omitChecksums(oldRest), omitChecksums(newRest)) ? 'checksum' : 'template';
}

/** These labels are settings: a Namespace's select Pod security and injection, and a ClusterRole's aggregate it. */
function isSettingLabel({ kind }: KubeObject, key: string): boolean {
  return kind === 'Namespace' || (kind === 'ClusterRole' && key.includes('aggregate'));
}

/**
 * Removes the labels of the object and its templates from both sides, and returns the keys of those that differ. In an
 * update, a Pod label other than a release's stays, because a Service, a NetworkPolicy or an injector may select by it.
 * So does any of `selectedKeys`.
 */
function foldLabels(
  object: KubeObject,
  sides: MaskedSides,
  isUpdate: boolean,
  selectedKeys?: ReadonlySet<string>,
): { keys: string[]; rest: MaskedSides } {
  const keys = new Set<string>();
  let [before, after] = sides;
  const templatePaths = POD_TEMPLATE_PATHS.filter((path) => isPodTemplate(object, path));
  for (const path of [[], ['spec', 'jobTemplate'], ...templatePaths].map((parent) => [
    ...parent,
    'metadata',
    'labels',
  ])) {
    const [oldLabels, newLabels] = [getNestedMap(before, ...path), getNestedMap(after, ...path)];
    const isKept = (key: string): boolean =>
      isSettingLabel(object, key) ||
      selectedKeys?.has(key) ||
      (isUpdate && path.includes('template') && !RELEASE_LABEL.test(key));
    const folded = Object.keys({ ...oldLabels, ...newLabels }).filter((key) => !isKept(key));
    for (const key of folded) if (oldLabels[key] !== newLabels[key]) keys.add(key);
    const omitFolded = (side: JsonMap, labels: JsonMap): JsonMap => {
      const settings = Object.entries(labels).filter(([key]) => isKept(key));
      const rest = setNestedField(side, path, settings.length > 0 ? Object.fromEntries(settings) : undefined);
      const metadataPath = path.slice(0, -1);
      const isMetadataEmpty = Object.keys(getNestedMap(rest, ...metadataPath)).length === 0;
      return isMetadataEmpty ? setNestedField(rest, metadataPath, undefined) : rest;
    };
    [before, after] = [omitFolded(before, oldLabels), omitFolded(after, newLabels)];
  }
  return { keys: [...keys], rest: [before, after] };
}

function isRbac({ apiVersion }: KubeObject): boolean {
  return getApiGroup(apiVersion) === 'rbac.authorization.k8s.io';
}

/** Removes the rules or subjects from both sides, and returns what they grant and revoke. */
function foldRbac(object: KubeObject, [before, after]: MaskedSides): { rbac?: RbacChange; rest: MaskedSides } {
  const change = (object.kind.endsWith('Binding') ? summarizeBinding : summarizeRole)(before, after);
  if (change === undefined) return { rbac: { granted: [], revoked: [] }, rest: [before, after] };
  const omitGrants = ({ rules: _rules, subjects: _subjects, roleRef: _roleRef, ...rest }: JsonMap): JsonMap => rest;
  const listAggregation = (side: JsonMap): unknown[] => [
    side.aggregationRule,
    getNestedMap(side, 'metadata', 'labels'),
  ];
  const isChanged =
    change.granted.length + change.revoked.length > 0 || !isJsonEqual(listAggregation(before), listAggregation(after));
  const isRebound = before.roleRef !== undefined && !isJsonEqual(before.roleRef, after.roleRef);
  const rest = isRebound ? ([before, after] as const) : ([omitGrants(before), omitGrants(after)] as const);
  return { rbac: isChanged ? change : undefined, rest };
}

function listImages(object: JsonMap): string[] {
  return [[], ...POD_TEMPLATE_PATHS]
    .flatMap((path) => ['initContainers', 'containers'].flatMap((key) => getNestedList(object, ...path, 'spec', key)))
    .map((container) => getNestedField(container, 'image'))
    .filter((image) => typeof image === 'string');
}

/** A new object's identity is in the heading of its diff. */
function omitIdentity({ apiVersion: _apiVersion, kind: _kind, metadata, ...fields }: JsonMap): JsonMap {
  const { name: _name, namespace: _namespace, ...rest } = getNestedMap(metadata);
  return Object.keys(rest).length > 0 ? { metadata: rest, ...fields } : fields;
}

/** Masks only what the summary is computed from. */
function maskRelevantFields(mask: Mask, [before, after]: Sides): MaskedSides {
  const isCrd = getGroupKind(after) === CRD;
  let sides: Sides = [before, after];
  if (isCrd && before) sides = [omitSummarizedVersions(before, after), omitSummarizedVersions(after, before)];
  else if (isCrd) sides = [undefined, setNestedField(after, ['spec'], undefined)];
  // A grant is described by a whole rule, or by a subject together with the role.
  const hasRbacChange = isRbac(after) && RBAC_KEYS.some((key) => !isJsonEqual(before?.[key], after[key]));
  if (sides[0] && !hasRbacChange) sides = omitEqualFields(sides[0], sides[1]) as Sides;
  const [maskedBefore, maskedAfter] = mask.maskPair(...sides);
  return [getNestedMap(maskedBefore), getNestedMap(maskedAfter)];
}

/** Classifies the change between `sides`. `exists` is true for an object in the cluster, even if `before` is unknown. */
export function summarizeChange(mask: Mask, sides: Sides, exists: boolean, selection?: SelectionChange): ChangeSummary {
  const [before, after] = sides;
  const masked = maskRelevantFields(mask, sides);
  const labels = foldLabels(after, masked, before !== undefined, selection?.keys);
  const { rbac, rest } = isRbac(after) ? foldRbac(after, labels.rest) : { rbac: undefined, ...labels };
  const restart = exists ? findRestart(sides) : undefined;
  const crd = getGroupKind(after) === CRD ? summarizeCrd(mask, sides) : undefined;
  const omitNoise = crd ? omitVersionAnnotations : before && restart ? omitChecksums : undefined;
  const [oldFields, newFields] = omitNoise ? [omitNoise(rest[0]), omitNoise(rest[1])] : rest;
  const diff = new FieldDiff(oldFields, before ? newFields : omitIdentity(newFields));
  const images = before ? diff.images : listImages(masked[1]).map((to) => ({ to }));
  const [oldSelector, newSelector] = sides.map((side) => getNestedField(side, 'spec', 'selector'));
  return {
    labels: labels.keys.length > 0 && (before || exists) ? labels.keys : undefined,
    images:
      images.length > 0 ? [...new Map(images.map((image) => [JSON.stringify(image), image])).values()] : undefined,
    restart,
    selector: before && !isJsonEqual(oldSelector, newSelector) ? true : undefined,
    unselectedBy: selection?.unselectedBy.length
      ? selection.unselectedBy.map((ref) => mask.maskUntracedName(formatKindName(ref)))
      : undefined,
    crd,
    rbac,
    fields: diff.formatHunks(),
  };
}
