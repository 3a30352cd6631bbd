// Translates a HelmRelease's post-renderers and commonMetadata to patches.
import type { Patch } from '../../api/app.ts';
import { patches as patchesSchema } from '../../api/files/fields.ts';
import { readDocuments } from '../../api/files/manifests.ts';
import { formatObjectKey, getObjectRef, type KubeObject } from '../../api/object.ts';
import { createMemoryTree } from '../../clients/git/index.ts';
import { deepMerge } from '../../lib/deep-merge.ts';
import { canonicalJson, getNestedField, isList, isMap, type Json, setNestedField } from '../../lib/json.ts';
import { listPossibleCredentials } from '../add/index.ts';
import type { HelmReleaseSpec, KustomizePatch } from '../gitops/flux-objects.ts';
import { type ChartDraft, renderChart } from './charts.ts';
import type { ImportContext } from './context.ts';
import { diffObjects } from './diff-patch.ts';
import { listPatchCredentials } from './inline-credentials.ts';
import { createUnsupportedError } from './owner.ts';
import { encodeYaml } from './trees.ts';
import type { Owner } from './types.ts';

/** Lists that `merge` treats as kustomize does. Others merge by another key, or kustomize puts new items first. */
const EQUIVALENT_LIST_KEYS = ['args', 'command', 'tolerations'];

function isEquivalentMerge(value: Json | undefined, key = ''): boolean {
  if (isList(value)) {
    if (key === 'containers')
      return value.length === 1 && !getNestedField(value[0], 'image') && isEquivalentMerge(value[0]);
    return EQUIVALENT_LIST_KEYS.includes(key);
  }
  return (
    !isMap(value) || Object.entries(value).every(([name, item]) => name[0] !== '$' && isEquivalentMerge(item, name))
  );
}

/** Undefined unless the patch names one object and means the same in an app file, so that no chart is needed. */
function translatePatch({ patch, target: selector }: KustomizePatch): Patch | undefined {
  const [document, extra] = readDocuments(Buffer.from(patch), 'postRenderers').map(({ value }) => value);
  const own = { kind: getNestedField(document, 'kind'), name: getNestedField(document, 'metadata', 'name') };
  const { kind, name, ...others } = selector ?? own;
  const hasOtherSelectors = Object.keys(others).some((key) => key !== 'group' && key !== 'version');
  if (extra || hasOtherSelectors || ![kind, name].every((part) => typeof part === 'string' && /^[\w-]+$/.test(part)))
    return undefined;
  const target = `${kind}/${name}`;
  if (isList(document)) return patchesSchema.safeParse([{ target, json: document }]).data?.[0];
  if (!isMap(document)) return undefined;
  if (document.$patch === 'delete') return { target, remove: true };
  const { apiVersion: _apiVersion, kind: _kind, metadata, ...rest } = document;
  const { name: _name, namespace: _namespace, ...ownMetadata } = isMap(metadata) ? metadata : ({} as typeof document);
  const merge = setNestedField(rest, ['metadata'], Object.keys(ownMetadata).length > 0 ? ownMetadata : undefined);
  return isEquivalentMerge(merge) ? { target, merge } : undefined;
}

/** Runs the post-renderers on the rendered chart, and returns the differences. */
async function derivePatches(context: ImportContext, draft: ChartDraft, spec: HelmReleaseSpec): Promise<Patch[]> {
  const before = (await renderChart(context, draft)).filter(({ metadata }) => metadata.name !== undefined);
  let after: readonly KubeObject[] = before;
  for (const { kustomize } of spec.postRenderers) {
    const files = new Map([
      ['chart/objects.yaml', Buffer.from(after.map((object) => encodeYaml(object)).join('---\n'))],
      ['chart/kustomization.yaml', encodeYaml({ resources: ['objects.yaml'], ...kustomize })],
    ]);
    after = (await context.services.renderer.buildKustomization(createMemoryTree(files), 'chart')).objects;
  }
  const getKey = (object: KubeObject): string => formatObjectKey(getObjectRef(object));
  const results = new Map(
    after.map((object) => [getKey(object), deepMerge(object, { metadata: spec.commonMetadata ?? {} }) as KubeObject]),
  );
  if (!new Set(results.keys()).isSubsetOf(new Set(before.map(getKey))))
    throw createUnsupportedError('A post-renderer renames an object.', 'Write its patch by hand.');
  return diffObjects(
    before,
    before.map((object) => results.get(getKey(object))),
  );
}

export async function translatePostRenderers(
  context: ImportContext,
  owner: Owner,
  draft: ChartDraft,
  spec: HelmReleaseSpec,
): Promise<Patch[]> {
  const edits = spec.postRenderers.map(({ kustomize }) => kustomize);
  const direct = edits.flatMap(({ patches }) => patches.map(translatePatch));
  const needsChart = spec.commonMetadata || edits.some(({ images }) => images.length > 0) || direct.includes(undefined);
  const patches = needsChart ? await derivePatches(context, draft, spec) : (direct as Patch[]);
  if (needsChart) owner.notes.push('Its patches were derived from one render. Extend them if the chart gains objects.');
  const credentials = patches.length > 0 ? listPossibleCredentials(draft.values, [], () => true) : [];
  return patches.filter((patch) => {
    const content = 'merge' in patch ? patch.merge : 'json' in patch ? patch.json : null;
    const hasCredential =
      context.tokens.isContainedIn(content) ||
      listPatchCredentials(content, patch.target.split('/')[0]).length > 0 ||
      credentials.some(({ text }) => canonicalJson(content).includes(JSON.stringify(text)));
    if (hasCredential) owner.problems.push(`The patch for ${patch.target} may hold a credential, and was not written.`);
    return !hasCredential;
  });
}
