// Expands an ApplicationSet whose generators need nothing but git. In a cluster, its Applications are read instead.
import { posix } from 'node:path';
import * as z from 'zod';
import { readDocuments, toManifests } from '../../api/files/manifests.ts';
import type { KubeObject } from '../../api/object.ts';
import { listFilesRecursively } from '../../api/tree-listing.ts';
import { deepMerge } from '../../lib/deep-merge.ts';
import {
  canonicalJson,
  getNestedField,
  getNestedList,
  getNestedMap,
  isList,
  isMap,
  type Json,
  type JsonMap,
} from '../../lib/json.ts';
import { ARGO_API_VERSION, applicationSetSpec, IN_CLUSTER } from '../gitops/argocd-objects.ts';
import { parseSpec, text } from '../gitops/parse-object.ts';
import type { ImportContext } from './context.ts';
import { createUnsupportedError, noteUnknownKeys, recordFailure } from './owner.ts';
import { joinPath } from './trees.ts';
import type { Owner } from './types.ts';

interface Expansion {
  readonly context: ImportContext;
  readonly owner: Owner;
  readonly goTemplate: boolean;
}

const pathPatterns = z.array(z.object({ path: z.string(), exclude: z.boolean().default(false) })).default([]);
const gitGenerator = z.object({
  repoURL: z.string(),
  revision: text.default(''),
  directories: pathPatterns,
  files: pathPatterns,
  pathParamPrefix: z.string().optional(),
});

function normalizeName(name: string): string {
  return name
    .toLowerCase()
    .replace(/[^-a-z0-9.]/g, '-')
    .replace(/^[-.]+|[-.]+$/g, '');
}

/** The parameters of the default syntax: scalars by their dotted path. */
function flattenParameters(value: Json | undefined, prefix = ''): [string, Json][] {
  if (!isMap(value) && !isList(value)) return [[prefix, String(value ?? '')]];
  return Object.entries(value).flatMap(([key, item]) => flattenParameters(item, prefix ? `${prefix}.${key}` : key));
}

/** Supports a field, `index` of one, and the filters without arguments. Undefined for anything else. */
function evaluateGoAction(action: string, parameters: JsonMap): string | undefined {
  const [head = '', ...filters] = action.split('|').map((part) => part.trim());
  const [, path, key] = /^(?:index\s+)?\.([\w.]*)(?:\s+"?([^"\s]+)"?)?$/.exec(head) ?? [];
  if (path === undefined || head.startsWith('index') !== (key !== undefined)) return undefined;
  const field = getNestedField(parameters, ...path.split('.').filter(Boolean));
  const value = key === undefined ? field : isList(field) ? field[Number(key)] : getNestedField(field, key);
  const functions = new Map([
    ['lower', (input: string) => input.toLowerCase()],
    ['upper', (input: string) => input.toUpperCase()],
    ['normalize', normalizeName],
  ]);
  const initial = value === undefined || typeof value === 'object' ? undefined : String(value);
  return filters.reduce((input, filter) => (input === undefined ? undefined : functions.get(filter)?.(input)), initial);
}

/** With `isPartial`, a Go action that cannot be evaluated yet is kept. The default syntax always keeps unknown tags. */
function renderTemplate({ goTemplate }: Expansion, template: Json, parameters: JsonMap, isPartial = false): Json {
  const renderText = (input: string): string =>
    input.replace(/\{\{(.*?)\}\}/gs, (tag, action: string) => {
      const value = goTemplate ? evaluateGoAction(action, parameters) : getNestedField(parameters, action.trim());
      if (value !== undefined || !goTemplate || isPartial) return String(value ?? tag);
      throw createUnsupportedError(`The template action ${tag} cannot be evaluated.`, 'Import from the cluster.');
    });
  const render = (value: Json): Json => {
    if (isList(value)) return value.map(render);
    if (!isMap(value)) return typeof value === 'string' ? renderText(value) : value;
    return Object.fromEntries(Object.entries(value).map(([key, item = null]) => [renderText(key), render(item)]));
  };
  return render(template);
}

function buildPathParameters(
  goTemplate: boolean,
  directory: string,
  filename: string | undefined,
  prefix?: string,
): JsonMap {
  const basename = posix.basename(directory);
  const segments = directory.split('/');
  const names = {
    basename,
    basenameNormalized: normalizeName(basename),
    ...(filename && { filename, filenameNormalized: normalizeName(filename) }),
  };
  if (goTemplate) {
    const parameters = { path: { ...names, path: directory, segments } };
    return prefix ? { [prefix]: parameters } : parameters;
  }
  const key = prefix ? `${prefix}.path` : 'path';
  const indexed = segments.map((segment, index) => [`${key}[${index}]`, segment]);
  return Object.fromEntries([[key, directory], ...flattenParameters(names, key), ...indexed]);
}

async function generateFromGit({ context, goTemplate }: Expansion, settings: JsonMap): Promise<JsonMap[]> {
  const { data } = gitGenerator.safeParse(settings);
  if (data === undefined) throw createUnsupportedError('A git generator is invalid.', 'Correct it.');
  const { repoURL, revision, directories, files, pathParamPrefix } = data;
  const patterns = directories.length > 0 ? directories : files;
  const fixedPrefixes = patterns.map(({ path }) => posix.dirname(`${path.replace(/[*?[{].*/, '')}x`));
  const { tree, root } = await context.git.resolve(repoURL, revision, fixedPrefixes[0] ?? '.');
  // A submodule or a broken symlink outside these directories is no obstacle.
  const listings = await Promise.all(fixedPrefixes.map((prefix) => listFilesRecursively(tree, joinPath(root, prefix))));
  const allFiles = [...new Set(listings.flat())].map((file) => posix.relative(`/${root}`, `/${file}`));
  const isSelected = (path: string): boolean => {
    const matching = patterns.filter((pattern) => posix.matchesGlob(path, pattern.path));
    return matching.length > 0 && !matching.some(({ exclude }) => exclude);
  };
  if (directories.length > 0) {
    const parents = allFiles.flatMap((file) => [...file.matchAll(/\//g)].map(({ index }) => file.slice(0, index)));
    return [...new Set(parents)]
      .filter(isSelected)
      .map((path) => buildPathParameters(goTemplate, path, undefined, pathParamPrefix));
  }
  const results: JsonMap[] = [];
  for (const file of allFiles.filter(isSelected)) {
    const content = readDocuments((await tree.read(joinPath(root, file))) as Uint8Array, file)[0]?.value ?? {};
    const path = buildPathParameters(goTemplate, posix.dirname(file), posix.basename(file), pathParamPrefix);
    for (const item of isList(content) ? content : [content])
      results.push({ ...(goTemplate ? (item as JsonMap) : Object.fromEntries(flattenParameters(item))), ...path });
  }
  return results;
}

async function generateUnfiltered(expansion: Expansion, kind: string, settings: JsonMap): Promise<JsonMap[]> {
  const { owner, goTemplate } = expansion;
  const toParameters = (map: JsonMap): JsonMap => (goTemplate ? map : Object.fromEntries(flattenParameters(map)));
  const addValues = (parameters: JsonMap): JsonMap => {
    const values = renderTemplate(expansion, getNestedMap(settings, 'values'), parameters);
    return settings.values ? { ...parameters, ...toParameters({ values }) } : parameters;
  };
  const [first, ...others] = getNestedList(settings, 'generators').filter(isMap);
  if (kind === 'list' && !settings.elementsYaml)
    return getNestedList(settings, 'elements').filter(isMap).map(toParameters);
  if (kind === 'git') return (await generateFromGit(expansion, settings)).map(addValues);
  if (kind === 'clusters' && !settings.selector && !settings.flatList) {
    owner.notes.push(
      'Its clusters generator was expanded for in-cluster only. Import from the cluster for the others.',
    );
    return [addValues({ ...IN_CLUSTER, nameNormalized: IN_CLUSTER.name, project: '' })];
  }
  if (kind === 'matrix' && first && others.length === 1) {
    const results: JsonMap[] = [];
    for (const left of await generateParameters(expansion, first)) {
      const second = renderTemplate(expansion, others[0] as JsonMap, left, true) as JsonMap;
      for (const right of await generateParameters(expansion, second)) results.push(deepMerge(right, left));
    }
    return results;
  }
  if (kind === 'merge' && first) {
    const mergeKeys = getNestedList(settings, 'mergeKeys').map(String);
    const getKey = (parameters: JsonMap): string => canonicalJson(mergeKeys.map((key) => parameters[key]));
    let results = await generateParameters(expansion, first);
    for (const generator of others) {
      const overrides = new Map((await generateParameters(expansion, generator)).map((item) => [getKey(item), item]));
      results = results.map((base) => deepMerge(base, overrides.get(getKey(base)) ?? {}));
    }
    return results;
  }
  throw createUnsupportedError(`Its ${kind} generator cannot be expanded from files.`, 'Import from the cluster.');
}

function getGeneratorKind(generator: JsonMap): string {
  return Object.keys(generator).find((key) => key !== 'selector') ?? 'empty';
}

async function generateParameters(expansion: Expansion, generator: JsonMap): Promise<JsonMap[]> {
  const kind = getGeneratorKind(generator);
  const requirements = [
    ...Object.entries(getNestedMap(generator, 'selector', 'matchLabels')).map(([key, value]) => ({
      key,
      operator: 'In',
      values: [value],
    })),
    ...getNestedList(generator, 'selector', 'matchExpressions'),
  ] as Json[];
  return (await generateUnfiltered(expansion, kind, getNestedMap(generator, kind))).filter((parameters) => {
    const labels = new Map(flattenParameters(parameters));
    return requirements.every((requirement) => {
      const label = labels.get(String(getNestedField(requirement, 'key')));
      const operator = String(getNestedField(requirement, 'operator'));
      const isListed = label !== undefined && getNestedList(requirement, 'values').map(String).includes(String(label));
      return (operator.endsWith('In') ? isListed : label !== undefined) !== operator.includes('Not');
    });
  });
}

/** The Applications of the generators that can be expanded. Each of the others is a problem of `owner`. */
export async function expandApplicationSet(context: ImportContext, owner: Owner): Promise<KubeObject[]> {
  const spec = parseSpec(applicationSetSpec, owner.object);
  if (spec.templatePatch) throw createUnsupportedError('It has a templatePatch.', 'Import from the cluster.');
  noteUnknownKeys(owner, 'spec', spec, [...Object.keys(applicationSetSpec.shape), 'goTemplateOptions', 'syncPolicy']);
  const expansion = { context, owner, goTemplate: spec.goTemplate };
  const fixed = {
    apiVersion: ARGO_API_VERSION,
    kind: 'Application',
    metadata: { namespace: owner.object.metadata.namespace },
  };
  const applications: KubeObject[] = [];
  for (const generator of spec.generators) {
    await recordFailure(owner, async () => {
      const template = deepMerge(spec.template, getNestedMap(generator, getGeneratorKind(generator), 'template'));
      const documents = (await generateParameters(expansion, generator)).map((parameters) => ({
        value: deepMerge(renderTemplate(expansion, template, parameters), fixed),
        at: { file: owner.id, line: 1 },
      }));
      applications.push(...toManifests(documents).map(({ object }) => object));
    });
  }
  return applications;
}
