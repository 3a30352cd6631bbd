import { posix } from 'node:path';
import type { KubeObject } from '../../api/object.ts';
import type { Tree } from '../../api/tree.ts';
import { listFilesRecursively } from '../../api/tree-listing.ts';
import { deepMerge } from '../../lib/deep-merge.ts';
import type { JsonMap } from '../../lib/json.ts';
import {
  type ApplicationSource,
  type ApplicationSpec,
  applicationSpec,
  getSyncedRevision,
  helmOptions,
  isArgoObject,
  isInClusterDestination,
  kustomizeOptions,
  listApplicationSources,
  listManagedResources,
} from '../gitops/argocd-objects.ts';
import { parseSpec, withDefaultNamespace } from '../gitops/parse-object.ts';
import {
  type ChartDraft,
  type ChartSource,
  createRepositoryChart,
  loadChart,
  readDirectoryChart,
  renderChart,
} from './charts.ts';
import type { ImportContext } from './context.ts';
import { formatTarget } from './diff-patch.ts';
import { buildDirectory, draftManifests } from './manifests.ts';
import { createUnsupportedError, DETACH_ANNOTATION, noteUnknownKeys, recordFailure } from './owner.ts';
import { findKustomizationFile, joinPath, parseYamlMap } from './trees.ts';
import type { Owner } from './types.ts';
import { parseImageOverride, parseSetValue, setValue } from './upstream-syntax.ts';

/** What an Application's sources yield besides apps. */
export interface ApplicationOutput {
  /** Applications, ApplicationSets and AppProjects. */
  readonly children: KubeObject[];
  /** The files of the imported directory that were read. */
  readonly readFiles: string[];
}

interface SourceRequest {
  readonly context: ImportContext;
  readonly owner: Owner;
  readonly spec: ApplicationSpec;
  readonly source: ApplicationSource;
  readonly namespace: string;
  readonly output: ApplicationOutput;
}

const IGNORED_SPEC_KEYS = ['project', 'info', 'revisionHistoryLimit'];
const IGNORED_HELM_KEYS = ['version', 'passCredentials', 'skipTests'];
const IGNORED_KUSTOMIZE_KEYS = ['version', 'forceCommonLabels', 'forceCommonAnnotations'];
const APPLICATION_TEMPLATE = /^kind: *["']?(Application(Set)?|AppProject)\b/m;

/** Argo CD's build environment. It replaces an unknown variable with nothing. */
function substituteEnvironment({ owner, spec, source, namespace }: SourceRequest, text: string): string {
  const variables = new Map([
    ['$', '$'],
    ['ARGOCD_APP_NAME', owner.object.metadata.name],
    ['ARGOCD_APP_NAMESPACE', namespace],
    ['ARGOCD_APP_PROJECT_NAME', String(spec.project)],
    ['ARGOCD_APP_SOURCE_PATH', source.path],
    ['ARGOCD_APP_SOURCE_TARGET_REVISION', source.targetRevision],
  ]);
  return text.replace(/\$(?:\{(\w+)\}|(\$|\d|\w+))/g, (_, braced?: string, bare = '') => {
    const name = braced ?? bare;
    if (!variables.has(name) && /^(ARGOCD|KUBE)_/.test(name))
      owner.problems.push(`The build variable $${name} has no equivalent.`);
    return variables.get(name) ?? '';
  });
}

/** `file` is relative to the chart, absolute within its repository, or `$ref/path` in another source. */
async function readValueFile(
  request: SourceRequest,
  chart: ChartSource,
  file: string,
): Promise<Uint8Array | undefined> {
  const { context, spec } = request;
  const [, ref, refPath = ''] = /^\$([^/]+)\/(.*)$/.exec(file) ?? [];
  const other = ref === undefined ? undefined : spec.sources.find((source) => source.ref === ref);
  const path = substituteEnvironment(request, other ? refPath : file);
  if (/^\w+:\/\/|[*?[]/.test(path)) throw createUnsupportedError('A values file is a URL or a pattern.');
  if (other) {
    const { tree, root } = await context.git.resolve(other.repoURL, other.targetRevision, posix.dirname(path));
    return tree.read(joinPath(root, path));
  }
  if (chart.kind === 'helm') return (await loadChart(context, chart)).release.tree.read(joinPath(path));
  return chart.source.tree.read(joinPath(path.startsWith('/') ? chart.source.root : chart.path, path));
}

/** In Argo CD's order: valueFiles, then valuesObject or values, then `--set`, `--set-string` and `--set-file`. */
async function mergeValues(request: SourceRequest, chart: ChartSource): Promise<JsonMap> {
  const { owner, source } = request;
  const { valueFiles, ignoreMissingValueFiles, valuesObject, parameters, fileParameters } = source.helm;
  let values: JsonMap = {};
  for (const [index, file] of valueFiles.entries()) {
    // The chart's own defaults, listed first, change nothing.
    if (index === 0 && posix.normalize(file) === 'values.yaml') continue;
    await recordFailure(owner, async () => {
      const bytes = await readValueFile(request, chart, file);
      if (bytes) values = deepMerge(values, parseYamlMap(bytes, file));
      else if (!ignoreMissingValueFiles) owner.problems.push(`The values file ${file} does not exist.`);
    });
  }
  values = deepMerge(values, valuesObject ?? parseYamlMap(source.helm.values, 'helm.values'));
  for (const { name, value, forceString } of parameters.toSorted(
    (a, b) => Number(a.forceString) - Number(b.forceString),
  ))
    values = setValue(values, name, parseSetValue(substituteEnvironment(request, value), forceString));
  for (const { name, path } of fileParameters) {
    const bytes = await readValueFile(request, chart, path);
    if (bytes) values = setValue(values, name, Buffer.from(bytes).toString());
    else owner.problems.push(`The file ${path} of fileParameters does not exist.`);
  }
  return values;
}

async function translateChart(request: SourceRequest, chart: ChartSource): Promise<void> {
  const { context, owner, spec, source, namespace, output } = request;
  const { helm } = source;
  const { name = '' } = owner.object.metadata;
  noteUnknownKeys(owner, 'helm', helm, [...Object.keys(helmOptions.shape), ...IGNORED_HELM_KEYS]);
  if ((helm.namespace ?? namespace) !== namespace) owner.problems.push('helm.namespace differs from the destination.');
  const draft: ChartDraft = {
    name,
    namespace,
    releaseName: helm.releaseName || name,
    source: chart,
    values: await mergeValues(request, chart),
    patches: [],
    skipCrds: helm.skipCrds,
    runningVersion: getSyncedRevision(owner.object, listApplicationSources(spec).indexOf(source)),
  };
  const mayHaveChildren =
    chart.kind === 'helm'
      ? chart.chart === 'argocd-apps' ||
        listManagedResources(owner.object).some((ref) => isArgoObject({ ...ref, metadata: {} }))
      : chart.files.values().some((bytes) => APPLICATION_TEMPLATE.test(Buffer.from(bytes).toString()));
  const objects = mayHaveChildren ? await renderChart(context, draft) : [];
  const children = objects.filter(isArgoObject);
  output.children.push(...children);
  if (children.length > 0 && children.length === objects.length) return;
  const patches = children.map((child) => ({ target: formatTarget(child, objects), remove: true as const }));
  owner.apps.push({ ...draft, patches });
}

/** As in Argo CD, `*` also matches `/`. */
function matchesFilePattern(pattern: string, path: string): boolean {
  const flatten = (text: string): string => text.replaceAll('/', '\u2215');
  return posix.matchesGlob(flatten(path), flatten(pattern));
}

async function listDirectoryFiles(tree: Tree, path: string, { directory }: ApplicationSource): Promise<string[]> {
  const { recurse, include, exclude } = directory ?? {};
  const files: string[] = [];
  for (const file of await listFilesRecursively(tree, path)) {
    const relative = posix.relative(`/${path}`, `/${file}`);
    if (!/\.(ya?ml|json|jsonnet)$/.test(file) || (!recurse && relative.includes('/'))) continue;
    if ((include && !matchesFilePattern(include, relative)) || (exclude && matchesFilePattern(exclude, relative)))
      continue;
    if (file.endsWith('.jsonnet'))
      throw createUnsupportedError(`${file} is Jsonnet.`, 'Commit its output, and name that directory in `path`.');
    const text = Buffer.from((await tree.read(file)) ?? '').toString();
    if (/\bapiVersion\b/.test(text) && /\bkind\b/.test(text) && !text.includes('+argocd:skip-file-rendering'))
      files.push(file);
  }
  return files;
}

async function buildKustomizeEdits(request: SourceRequest, tree: Tree, path: string): Promise<JsonMap> {
  const { kustomize } = request.source;
  const { namePrefix, nameSuffix, namespace, replicas, patches, labelWithoutSelector, labelIncludeTemplates } =
    kustomize;
  const known = Object.keys(kustomizeOptions.shape);
  noteUnknownKeys(request.owner, 'kustomize', kustomize, [...known, ...IGNORED_KUSTOMIZE_KEYS]);
  const substituteAll = (map: Record<string, string>): JsonMap =>
    Object.fromEntries(Object.entries(map).map(([key, value]) => [key, substituteEnvironment(request, value)]));
  const pairs = substituteAll(kustomize.commonLabels);
  const components: string[] = [];
  for (const component of kustomize.components)
    if (!kustomize.ignoreMissingComponents || (await tree.list(joinPath(path, component)))) components.push(component);
  return {
    ...{ namePrefix, nameSuffix, namespace, replicas, patches, components },
    images: kustomize.images.map((image) => parseImageOverride(substituteEnvironment(request, image))),
    labels:
      Object.keys(pairs).length > 0
        ? [{ pairs, includeSelectors: !labelWithoutSelector, includeTemplates: labelIncludeTemplates }]
        : [],
    commonAnnotations: kustomize.commonAnnotationsEnvsubst
      ? substituteAll(kustomize.commonAnnotations)
      : kustomize.commonAnnotations,
  };
}

async function translateSource(request: SourceRequest): Promise<void> {
  const { context, owner, source, namespace, output } = request;
  const { repoURL, chart, targetRevision, plugin } = source;
  if (plugin)
    throw createUnsupportedError(
      'It is rendered by a plugin.',
      'Commit its output, and name that directory in `path`.',
    );
  if (chart) {
    const repo = repoURL.includes('://') ? repoURL : `oci://${repoURL}`;
    return translateChart(request, createRepositoryChart(owner, repo, chart, targetRevision));
  }
  if (source.path === undefined && source.ref) return;
  const [, registry, artifact] = /^(oci:\/\/.*)\/([^/]+)\/?$/.exec(repoURL) ?? [];
  if (registry && artifact) {
    owner.notes.push(`The OCI artifact ${artifact} was taken to be a Helm chart.`);
    return translateChart(request, createRepositoryChart(owner, registry, artifact, targetRevision));
  }

  const git = await context.git.resolve(repoURL, targetRevision, source.path ?? '');
  const { tree } = git;
  const path = joinPath(git.root, source.path ?? '');
  const names = ((await tree.list(path)) ?? []).map(({ name }) => name);
  const overrides = names.filter((name) =>
    ['', `-${owner.object.metadata.name}`].some((part) => name === `.argocd-source${part}.yaml`),
  );
  if (overrides.length > 0) owner.problems.push(`The overrides in ${overrides.join(' and ')} were not applied.`);
  const isKustomize = (await findKustomizationFile(tree, path)) !== undefined;
  if (names.includes('Chart.yaml') && !isKustomize) {
    if (git.isLocal) output.readFiles.push(joinPath(path, 'Chart.yaml'));
    return translateChart(request, await readDirectoryChart(owner, git, path));
  }
  const build = await buildDirectory(context, {
    source: git,
    path,
    listResources: () => listDirectoryFiles(tree, path, source),
    edits: isKustomize ? await buildKustomizeEdits(request, tree, path) : {},
  });
  const { objects } = build;
  if (git.isLocal) output.readFiles.push(...build.files.keys());
  output.children.push(...objects.filter(isArgoObject).map((child) => withDefaultNamespace(child, namespace)));
  const draft = await draftManifests(context, owner, { build, objects, namespace, isControllerObject: isArgoObject });
  if (draft) owner.apps.push(draft);
}

function getClusterName({ destination: { name, server = '' } }: ApplicationSpec): string {
  return (name ?? URL.parse(server)?.host ?? server).replace(/[^\w.-]|^[.-]/g, '_') || 'unknown';
}

/** Each source that renders objects becomes one app. */
export async function translateApplication(context: ImportContext, owner: Owner): Promise<ApplicationOutput> {
  const output: ApplicationOutput = { children: [], readFiles: [] };
  const spec = await recordFailure(owner, () => parseSpec(applicationSpec, owner.object));
  if (spec === undefined) return output;
  const { annotations = {} } = owner.object.metadata;
  const { automated, managedNamespaceMetadata } = spec.syncPolicy;
  owner.cluster = isInClusterDestination(spec) ? undefined : getClusterName(spec);
  owner.settings.suspend =
    (annotations[DETACH_ANNOTATION] ?? annotations['argocd.argoproj.io/skip-reconcile']) === 'true';
  noteUnknownKeys(owner, 'spec', spec, [...Object.keys(applicationSpec.shape), ...IGNORED_SPEC_KEYS]);
  const sources = listApplicationSources(spec);
  if (sources.length === 0) owner.problems.push('It has neither spec.source nor spec.sources.');
  const namespace = spec.destination.namespace || 'default';
  for (const source of sources)
    await recordFailure(owner, () => translateSource({ context, owner, spec, source, namespace, output }));

  if (managedNamespaceMetadata) owner.notes.push('Not translated: spec.syncPolicy.managedNamespaceMetadata.');
  if (owner.apps.length > 0 && spec.project !== undefined && spec.project !== 'default')
    owner.notes.push(`The limits of the project ${spec.project} are not translated. Set them in --tenants.`);
  if (owner.apps.length > 0 && !automated?.enabled && !annotations[DETACH_ANNOTATION])
    owner.notes.push('It is synced by hand. Rungs applies every commit, and prunes what is not protected.');
  const projects = output.children.filter(({ kind }) => kind === 'AppProject').map(({ metadata }) => metadata.name);
  if (projects.length > 0) owner.notes.push(`Not translated: the AppProjects ${projects.join(', ')}.`);
  return output;
}
