// Typed readers of Flux's custom resources. The schemas keep unknown keys, so that a caller can report them.
import { hash } from 'node:crypto';
import * as z from 'zod';
import { getApiGroup, type KubeObject } from '../../api/object.ts';
import type { LiveObject, ResourceClient } from '../../kube/index.ts';
import { getNestedField, getNestedList, isMap } from '../../lib/json.ts';
import { writeYaml } from '../../lib/yaml/write.ts';
import { formatObjectId, jsonMap, stringMap, text } from './parse-object.ts';

export const FLUX_GROUPS = { HelmRelease: 'helm.toolkit.fluxcd.io', Kustomization: 'kustomize.toolkit.fluxcd.io' };

const MAX_RELEASE_NAME_LENGTH = 53;

const API_VERSIONS = {
  HelmRelease: `${FLUX_GROUPS.HelmRelease}/v2`,
  Kustomization: `${FLUX_GROUPS.Kustomization}/v1`,
  GitRepository: 'source.toolkit.fluxcd.io/v1',
  HelmRepository: 'source.toolkit.fluxcd.io/v1',
  OCIRepository: 'source.toolkit.fluxcd.io/v1',
  HelmChart: 'source.toolkit.fluxcd.io/v1',
  ArtifactGenerator: 'source.extensions.fluxcd.io/v1beta1',
};

const reference = z.object({ kind: z.string(), name: text, namespace: z.string().optional() });
export type SourceReference = z.output<typeof reference>;

const kustomizePatch = z.object({ patch: z.string(), target: stringMap.optional() });
export type KustomizePatch = z.output<typeof kustomizePatch>;

const kustomizeEdits = { patches: z.array(kustomizePatch).default([]), images: z.array(stringMap).default([]) };

/** Moves the two patch lists of Flux's beta APIs into `patches`, in the order in which kustomize applies all three. */
function convertBetaPatches(section: unknown): unknown {
  if (!isMap(section) || !(section.patchesStrategicMerge ?? section.patchesJson6902)) return section;
  const { patchesStrategicMerge: _merge, patchesJson6902: _json, ...rest } = section;
  const patches = [
    ...getNestedList(section, 'patchesStrategicMerge').map((patch) => ({ patch: writeYaml(patch) })),
    ...getNestedList(section, 'patches'),
    ...getNestedList(section, 'patchesJson6902').map((entry) => ({
      target: getNestedField(entry, 'target'),
      patch: writeYaml(getNestedList(entry, 'patch')),
    })),
  ];
  return { ...rest, patches };
}

const commonSpec = {
  dependsOn: z
    .array(z.object({ name: text, namespace: z.string().optional(), readyExpr: z.string().optional() }))
    .default([]),
  suspend: z.boolean().default(false),
  timeout: z.string().optional(),
  targetNamespace: z.string().optional(),
  serviceAccountName: z.string().optional(),
  kubeConfig: jsonMap.optional(),
  commonMetadata: z.object({ labels: stringMap.optional(), annotations: stringMap.optional() }).optional(),
};

export const helmChartSpec = z.looseObject({
  chart: z.string(),
  version: text.default('*'),
  sourceRef: reference,
  /** In the beta APIs. It is merged before `valuesFiles`. */
  valuesFile: z.string().optional(),
  valuesFiles: z.array(z.string()).default([]),
  ignoreMissingValuesFiles: z.boolean().default(false),
  verify: jsonMap.optional(),
});

const helmAction = z
  .looseObject({
    crds: z.string().optional(),
    skipCRDs: z.boolean().optional(),
    disableHooks: z.boolean().optional(),
    preserveValues: z.boolean().optional(),
  })
  .default({});

export const helmReleaseSpec = z.looseObject({
  ...commonSpec,
  chart: z.object({ spec: helmChartSpec }).optional(),
  chartRef: reference.optional(),
  releaseName: text.optional(),
  storageNamespace: z.string().optional(),
  values: jsonMap.default({}),
  valuesFrom: z
    .array(
      z.object({
        kind: z.enum(['ConfigMap', 'Secret']),
        name: text,
        valuesKey: z.string().default('values.yaml'),
        targetPath: z.string().optional(),
        literal: z.boolean().default(false),
        optional: z.boolean().default(false),
      }),
    )
    .default([]),
  postRenderers: z
    .array(z.object({ kustomize: z.preprocess(convertBetaPatches, z.strictObject(kustomizeEdits)).prefault({}) }))
    .default([]),
  install: helmAction,
  upgrade: helmAction,
});
export type HelmReleaseSpec = z.output<typeof helmReleaseSpec>;

export const kustomizationSpec = z.looseObject({
  ...commonSpec,
  ...kustomizeEdits,
  sourceRef: reference,
  path: z.string().default(''),
  prune: z.boolean().optional(),
  namePrefix: z.string().optional(),
  nameSuffix: z.string().optional(),
  components: z.array(z.string()).default([]),
  ignoreMissingComponents: z.boolean().default(false),
  decryption: jsonMap.optional(),
  postBuild: z
    .object({
      substituteStrategy: z.string().optional(),
      substitute: stringMap.default({}),
      substituteFrom: z
        .array(z.object({ kind: z.enum(['ConfigMap', 'Secret']), name: text, optional: z.boolean().default(false) }))
        .default([]),
    })
    .optional(),
});
/** As `kustomizationSpec`, with the patches of every API version in `patches`. */
export const convertedKustomizationSpec = z.preprocess(convertBetaPatches, kustomizationSpec);
export type KustomizationSpec = z.output<typeof kustomizationSpec>;

/** The spec of a GitRepository, a HelmRepository or an OCIRepository. */
export const repositorySpec = z.looseObject({
  url: z.string(),
  ref: stringMap.default({}),
  secretRef: jsonMap.optional(),
  verify: jsonMap.optional(),
  ignore: z.string().optional(),
  include: z.array(jsonMap).default([]),
});

export const artifactGeneratorSpec = z.object({
  sources: z.array(reference.extend({ alias: z.string() })),
  artifacts: z.array(
    z.object({ name: z.string(), copy: z.array(z.looseObject({ from: z.string(), to: z.string() })) }),
  ),
});

export function isFluxObject({ apiVersion }: KubeObject): boolean {
  return /(^|\.)fluxcd(\.controlplane)?\.io$/.test(getApiGroup(apiVersion));
}

/** Whether `object` is part of Flux's own installation. */
export function isFluxComponent({ metadata }: KubeObject): boolean {
  return metadata.labels?.['app.kubernetes.io/part-of'] === 'flux';
}

/** Whether `object` is a HelmRelease or a Flux Kustomization. */
export function isFluxOwner({ apiVersion, kind }: KubeObject): boolean {
  return getNestedField(FLUX_GROUPS, kind) === getApiGroup(apiVersion);
}

/** The ID of the HelmRelease or Kustomization whose labels `object` has, for each of the two kinds. */
export function listFluxOwnerIds({ metadata: { labels = {} } }: KubeObject): string[] {
  return Object.entries(FLUX_GROUPS).flatMap(([kind, group]) =>
    labels[`${group}/name`] ? formatObjectId(kind, labels[`${group}/namespace`], labels[`${group}/name`]) : [],
  );
}

export function getHelmReleaseName(
  object: KubeObject,
  { releaseName, targetNamespace }: Pick<HelmReleaseSpec, 'releaseName' | 'targetNamespace'>,
): string {
  const name = releaseName ?? [targetNamespace ?? [], object.metadata.name].flat().join('-');
  return name.length > MAX_RELEASE_NAME_LENGTH ? `${name.slice(0, 40)}-${hash('sha256', name).slice(0, 12)}` : name;
}

/** The chart version of a HelmRelease's deployed revision. Flux appends an OCI digest to it as build metadata. */
export function getDeployedChartVersion(helmRelease: KubeObject): string | undefined {
  const history = getNestedList(helmRelease, 'status', 'history');
  const deployed = history.find((snapshot) => getNestedField(snapshot, 'status') === 'deployed');
  return text.safeParse(getNestedField(deployed, 'chartVersion')).data;
}

/** The HelmReleases, Kustomizations and sources of all namespaces. A kind that is not installed has none. */
export async function listFluxObjects(objects: ResourceClient): Promise<LiveObject[]> {
  const lists = Object.entries(API_VERSIONS).map(([kind, apiVersion]) => objects.list(apiVersion, kind, ''));
  return (await Promise.all(lists)).flat();
}
