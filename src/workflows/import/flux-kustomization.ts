import { formatKindName, getObjectRef, type KubeObject } from '../../api/object.ts';
import type { Tree } from '../../api/tree.ts';
import { deepMerge } from '../../lib/deep-merge.ts';
import { getNestedField, getNestedList } from '../../lib/json.ts';
import { listPossibleCredentials } from '../add/index.ts';
import {
  convertedKustomizationSpec,
  isFluxComponent,
  isFluxObject,
  isFluxOwner,
  type KustomizationSpec,
  kustomizationSpec,
} from '../gitops/flux-objects.ts';
import { formatObjectId, getObjectId, parseSpec } from '../gitops/parse-object.ts';
import type { ImportContext } from './context.ts';
import { applyCommonSettings } from './flux-settings.ts';
import { type FluxRegistry, resolveTree } from './flux-sources.ts';
import { buildDirectory, draftManifests } from './manifests.ts';
import { noteUnknownKeys } from './owner.ts';
import { substituteVariables } from './substitute.ts';
import { findKustomizationFile, joinPath, readFiles, YAML_FILE } from './trees.ts';
import type { Files, Owner } from './types.ts';

/** Rungs always waits for the health of an app's objects. */
const KEYS_WITHOUT_EFFECT = ['interval', 'retryInterval', 'wait', 'deletionPolicy', 'validation'];
const SOURCE_KINDS = /^(HelmChart|ArtifactGenerator|(Git|Helm|OCI)Repository)$/;
const APPLY_OPTIONS = ['kustomize.toolkit.fluxcd.io/ssa', 'kustomize.toolkit.fluxcd.io/reconcile'];

/** What Flux puts into a generated kustomization: the YAML files at any depth, and directories that have their own. */
async function listFluxResources(tree: Tree, directory: string): Promise<string[]> {
  const resources: string[] = [];
  for (const { name, kind } of (await tree.list(directory)) ?? []) {
    const path = joinPath(directory, name);
    if (name.startsWith('.')) continue;
    if (kind === 'directory')
      resources.push(...((await findKustomizationFile(tree, path)) ? [path] : await listFluxResources(tree, path)));
    else if (YAML_FILE.test(name) && /^\W*kind\W*:/m.test(Buffer.from((await tree.read(path)) ?? '').toString()))
      resources.push(path);
  }
  return resources;
}

async function loadVariables(
  { tokens }: ImportContext,
  registry: FluxRegistry,
  owner: Owner,
  { postBuild }: KustomizationSpec,
): Promise<Map<string, string>> {
  const { namespace = '' } = owner.object.metadata;
  const variables = new Map<string, string>();
  const addPlainVariables = (entries: Iterable<readonly [string, string]>): void => {
    for (const [label, value] of entries) {
      const isSuspect =
        listPossibleCredentials({ [label]: value }, [], () => !/^(\d+|true|false)$/.test(value)).length > 0;
      variables.set(label, isSuspect ? tokens.create({ label, value }) : value);
    }
  };
  for (const reference of postBuild?.substituteFrom ?? []) {
    const { kind, name, optional } = reference;
    const data = await registry.readData(reference, namespace);
    if (data === undefined) {
      const message = `${kind}/${name} of postBuild.substituteFrom was not found.`;
      (optional ? owner.notes : owner.problems).push(`${message} Import from the cluster.`);
    }
    for (const [key, text] of data ?? []) {
      const value = text?.replaceAll('\n', '');
      const ref = kind === 'Secret' && value === text ? { namespace, name, key } : undefined;
      if (kind === 'ConfigMap' && value !== undefined) addPlainVariables([[key, value]]);
      else variables.set(key, tokens.create({ label: key, ref, value }));
    }
  }
  addPlainVariables(Object.entries(postBuild?.substitute ?? {}).map(([key, text]) => [key, text.replaceAll('\n', '')]));
  return variables;
}

/** The IDs of the ConfigMaps that a HelmRelease reads as whole values files. Their content becomes parameters. */
function listValuesConfigMaps(object: KubeObject): string[] {
  return getNestedList(object.kind === 'HelmRelease' ? object : {}, 'spec', 'valuesFrom')
    .filter((entry) => getNestedField(entry, 'kind') === 'ConfigMap' && !getNestedField(entry, 'targetPath'))
    .map((entry) => formatObjectId('ConfigMap', object.metadata.namespace, String(getNestedField(entry, 'name'))));
}

function noteObjects(owner: Owner, prefix: string, objects: readonly KubeObject[]): void {
  const names = objects.map((object) => formatKindName(getObjectRef(object)));
  if (names.length > 0) owner.notes.push(`${prefix}: ${names.join(', ')}.`);
}

/** Returns the objects that the Kustomization applies, and the files of the imported directory that it reads. */
export async function translateKustomization(
  context: ImportContext,
  registry: FluxRegistry,
  owner: Owner,
): Promise<{ objects: readonly KubeObject[]; files: Files }> {
  const spec = parseSpec(convertedKustomizationSpec, owner.object);
  const { targetNamespace, namePrefix, nameSuffix, patches, images, commonMetadata } = spec;
  const ignored = [...Object.keys(kustomizationSpec.shape), ...KEYS_WITHOUT_EFFECT, ...(spec.force ? [] : ['force'])];
  noteUnknownKeys(owner, 'spec', spec, ignored);
  const source = await resolveTree(context, registry, owner, spec.sourceRef, spec.path);
  const path = joinPath(source.root, spec.path);
  const components: string[] = [];
  for (const component of spec.components)
    if (!spec.ignoreMissingComponents || (await source.tree.list(joinPath(path, component))))
      components.push(component);
  const build = await buildDirectory(context, {
    source,
    path,
    listResources: () => listFluxResources(source.tree, path),
    edits: { namespace: targetNamespace, namePrefix, nameSuffix, patches, images, components },
  });

  const variables = await loadVariables(context, registry, owner, spec);
  const shouldSubstitute = variables.size > 0 || spec.postBuild?.substituteStrategy === 'Always';
  const objects = build.objects
    .map((object) => (shouldSubstitute ? substituteVariables(object, variables, context.tokens) : object))
    .map((object) => (commonMetadata ? (deepMerge(object, { metadata: commonMetadata }) as KubeObject) : object));
  const valuesIds = new Set(objects.flatMap(listValuesConfigMaps));
  const isControllerObject = (object: KubeObject): boolean =>
    isFluxObject(object) || isFluxComponent(object) || valuesIds.has(getObjectId(object));
  const namespace = targetNamespace ?? (spec.serviceAccountName && owner.object.metadata.namespace);
  const draft = await draftManifests(context, owner, { build, objects, namespace, isControllerObject });
  applyCommonSettings(owner, spec, draft?.namespace ?? String(owner.object.metadata.namespace));
  if (draft) owner.apps.push(draft);
  if (draft && spec.prune === false) owner.notes.push('It has prune: false. Rungs prunes what is not protected.');
  const ignoreFiles = await readFiles(
    source.tree,
    [source.root, path].map((parent) => joinPath(parent, '.sourceignore')),
  );
  if (draft && ignoreFiles.size > 0 && !(await findKustomizationFile(source.tree, path)))
    owner.notes.push('.sourceignore was not applied. Check that the app has no file that it excludes.');
  const otherFluxObjects = objects.filter(
    (object) => isFluxObject(object) && !isFluxOwner(object) && !SOURCE_KINDS.test(object.kind),
  );
  noteObjects(owner, 'Not translated', otherFluxObjects);
  const withOptions = objects.filter(({ metadata }) => APPLY_OPTIONS.some((key) => metadata.annotations?.[key]));
  noteObjects(owner, "Rungs ignores Flux's ssa and reconcile annotations on", withOptions);
  return { objects, files: source.isLocal ? build.files : new Map() };
}
