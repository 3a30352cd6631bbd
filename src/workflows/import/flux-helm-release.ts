import { deepMerge } from '../../lib/deep-merge.ts';
import type { Json, JsonMap } from '../../lib/json.ts';
import {
  getDeployedChartVersion,
  getHelmReleaseName,
  type HelmReleaseSpec,
  helmChartSpec,
  helmReleaseSpec,
  repositorySpec,
} from '../gitops/flux-objects.ts';
import { parseSpec } from '../gitops/parse-object.ts';
import { type ChartDraft, type ChartSource, createRepositoryChart, loadChart, readDirectoryChart } from './charts.ts';
import type { ImportContext } from './context.ts';
import { applyCommonSettings } from './flux-settings.ts';
import { type FluxRegistry, resolveTree } from './flux-sources.ts';
import { maskSecretValues } from './inline-credentials.ts';
import { createUnsupportedError, noteUnknownKeys, recordFailure } from './owner.ts';
import { translatePostRenderers } from './post-renderers.ts';
import { joinPath, parseYamlMap } from './trees.ts';
import type { Owner } from './types.ts';
import { parseSetValue, setValue } from './upstream-syntax.ts';

const KEYS_WITHOUT_EFFECT = ['interval', 'maxHistory', 'persistentClient', 'rollback', 'uninstall', 'waitStrategy'];

interface Chart {
  readonly source: ChartSource;
  /** The merged `valuesFiles`. */
  readonly values: JsonMap;
}

function readRepository(owner: Owner, object: Owner['object']): { url: string; ref: Record<string, string> } {
  const spec = parseSpec(repositorySpec, object);
  const name = `${object.kind}/${object.metadata.name}`;
  if (spec.secretRef) owner.notes.push(`${name} has a login. Give it to Rungs in --credentials-file.`);
  if (spec.verify) owner.notes.push(`${name} verifies signatures. Set source.helm.verify in the package.`);
  return spec;
}

async function resolveChart(
  context: ImportContext,
  registry: FluxRegistry,
  owner: Owner,
  { chart: template, chartRef }: HelmReleaseSpec,
): Promise<Chart> {
  const { namespace } = owner.object.metadata;
  if (chartRef?.kind === 'OCIRepository') {
    const { url, ref } = readRepository(owner, registry.get(chartRef, namespace));
    const [, repo = '', chart = ''] = /^(.*)\/([^/]+)\/?$/.exec(url) ?? [];
    if (ref.digest && !ref.tag) throw createUnsupportedError(`OCIRepository/${chartRef.name} has only a digest.`);
    if (ref.digest || ref.semverFilter) owner.notes.push('The digest and semverFilter of its source are not applied.');
    const version = (ref.digest ? ref.tag : (ref.semver ?? ref.tag)) ?? 'latest';
    return { source: createRepositoryChart(owner, repo, chart, version), values: {} };
  }
  if (chartRef?.kind === 'ExternalArtifact')
    return {
      source: await readDirectoryChart(owner, await resolveTree(context, registry, owner, chartRef, ''), ''),
      values: {},
    };
  const spec = chartRef ? parseSpec(helmChartSpec, registry.get(chartRef, namespace)) : template?.spec;
  if (spec === undefined) throw createUnsupportedError('It has neither spec.chart nor spec.chartRef.', 'Add one.');
  if (spec.verify) owner.notes.push('Its chart is verified. Set source.helm.verify in the package.');

  const reference = { ...spec.sourceRef, namespace: spec.sourceRef.namespace ?? chartRef?.namespace };
  const git =
    reference.kind === 'HelmRepository'
      ? undefined
      : await resolveTree(context, registry, owner, reference, spec.chart);
  const source = git
    ? await readDirectoryChart(owner, git, joinPath(git.root, spec.chart))
    : createRepositoryChart(
        owner,
        readRepository(owner, registry.get(reference, namespace)).url,
        spec.chart,
        spec.version,
      );
  let values: JsonMap = {};
  const files = [spec.valuesFile ?? [], spec.valuesFiles].flat();
  const paths = files.map((file) => joinPath(git?.root ?? '', file));
  const defaultsPath = joinPath(source.kind === 'directory' ? source.path : '', 'values.yaml');
  if (paths.length > 0 && !paths.includes(defaultsPath))
    owner.notes.push(
      "Flux uses valuesFiles in place of the chart's values.yaml, and Rungs merges them over it. Set a default that must not apply to null.",
    );
  for (const [index, file] of files.entries()) {
    const path = paths[index] as string;
    // The chart's own defaults, listed first, change nothing.
    if (index === 0 && path === defaultsPath) continue;
    const bytes = await (git ?? (await loadChart(context, source)).release).tree.read(path);
    if (bytes) values = deepMerge(values, parseYamlMap(bytes, file));
    else if (!spec.ignoreMissingValuesFiles) owner.problems.push(`The values file ${file} does not exist.`);
  }
  return { source, values };
}

/** Flux merges `valuesFrom` in order and then `values`, except that a `targetPath` wins over both. */
async function mergeValues(
  { tokens }: ImportContext,
  registry: FluxRegistry,
  owner: Owner,
  spec: HelmReleaseSpec,
): Promise<JsonMap> {
  const { namespace = '' } = owner.object.metadata;
  let values: JsonMap = {};
  const targeted: [path: string, value: Json][] = [];
  for (const reference of spec.valuesFrom) {
    const { kind, name, valuesKey: key, targetPath, literal, optional } = reference;
    const data = await registry.readData(reference, namespace);
    const text = data?.get(key);
    if (data === undefined && optional) {
      owner.notes.push(`The optional ${kind}/${name} of valuesFrom was not found.`);
    } else if (kind === 'Secret' && targetPath) {
      targeted.push([targetPath, tokens.create({ label: key, ref: { namespace, name, key }, value: text })]);
    } else if (text === undefined) {
      const cause = data?.has(key) ? 'is encrypted' : 'was not found';
      owner.problems.push(`The key ${key} of ${kind}/${name} in valuesFrom ${cause}. Import from the cluster.`);
    } else if (targetPath) {
      const quoted = /^(["'])(.*)\1$/s.exec(text)?.[2];
      targeted.push([targetPath, literal ? text : parseSetValue(quoted ?? text, quoted !== undefined)]);
    } else {
      const parsed = parseYamlMap(text, `${kind}/${name}`);
      values = deepMerge(values, kind === 'Secret' ? maskSecretValues(tokens, key, parsed) : parsed);
    }
  }
  return targeted.reduce((all, [path, value]) => setValue(all, path, value), deepMerge(values, spec.values));
}

export async function translateHelmRelease(
  context: ImportContext,
  registry: FluxRegistry,
  owner: Owner,
): Promise<void> {
  const spec = parseSpec(helmReleaseSpec, owner.object);
  const { name = '', namespace: ownNamespace = '' } = owner.object.metadata;
  const { install, upgrade, targetNamespace: namespace = ownNamespace, storageNamespace = ownNamespace } = spec;
  applyCommonSettings(owner, spec, namespace);
  const ignored = [
    ...(spec.driftDetection && 'ignore' in (spec.driftDetection as object) ? [] : ['driftDetection']),
    ...((spec.test as JsonMap | undefined)?.enable ? [] : ['test']),
  ];
  noteUnknownKeys(owner, 'spec', spec, [...Object.keys(helmReleaseSpec.shape), ...KEYS_WITHOUT_EFFECT, ...ignored]);
  if (install.disableHooks || upgrade.disableHooks)
    owner.problems.push('disableHooks has no equivalent. Remove the hooks with patches.');
  if (upgrade.preserveValues) owner.problems.push('upgrade.preserveValues keeps values that are only in the release.');

  const chart = await resolveChart(context, registry, owner, spec);
  const releaseName = getHelmReleaseName(owner.object, spec);
  const deployedVersion = getDeployedChartVersion(owner.object);
  const hasAlteredVersion = spec.chartRef?.kind === 'OCIRepository' && /\+[0-9a-f]{12}$/.test(deployedVersion ?? '');
  if (storageNamespace !== namespace)
    owner.notes.push(`Its Helm release is stored in ${storageNamespace}, where Rungs does not archive it.`);
  const draft: ChartDraft = {
    name,
    namespace,
    releaseName,
    source: chart.source,
    values: deepMerge(chart.values, await mergeValues(context, registry, owner, spec)),
    patches: [],
    skipCrds: (install.crds === 'Skip' || install.skipCRDs === true) && (upgrade.crds ?? 'Skip') === 'Skip',
    runningVersion: hasAlteredVersion || storageNamespace !== namespace ? deployedVersion : undefined,
    hasAlteredVersion,
  };
  const patches = await recordFailure(owner, () => translatePostRenderers(context, owner, draft, spec));
  owner.apps.push({ ...draft, patches: patches ?? [] });
}
