import type { Hook } from '../../api/hook.ts';
import type { Manifest, ObjectRef } from '../../api/object.ts';
import { formatObjectKey, getObjectRef } from '../../api/object.ts';
import type { Package } from '../../api/package.ts';
import type { Problem } from '../../api/problem.ts';
import { ValidationError } from '../../api/problem.ts';
import type { VersionRules } from '../../api/version-rules.ts';
import { resolveVersionRules } from '../../api/version-rules.ts';
import type { InventoryEntry, KeyedDigests, Revision } from '../../installation/index.ts';
import { maskCredentials } from '../../installation/index.ts';
import { pathsOverlap } from '../../lib/dotted-path.ts';
import type { Json } from '../../lib/json.ts';
import { collectScalars, getNestedField } from '../../lib/json.ts';
import type { RenderRequest, RenderResult } from '../../render/index.ts';
import { isInCrdsDirectory } from '../../render/index.ts';
import type { StepParameters } from '../../upgrade/index.ts';
import { listLeafPaths } from '../../upgrade/index.ts';
import { checkObjectAccess } from '../context/app-access.ts';
import type { PlanContext } from '../context/plan-context.ts';
import { createClusterView } from '../context/plan-context.ts';
import { SecretTracer } from './derived-secrets.ts';
import type { LoadedVersion, ResolvedApp } from './target.ts';

/** Longer chart values are configuration files, not the tags and flags that promotion compares. */
const MAX_COMPARABLE_LENGTH = 200;

/** A rendered object of a step. */
export interface DesiredObject extends Manifest {
  readonly key: string;
  readonly ref: ObjectRef;
  readonly digest: string;
  /** See `InventoryEntry.generated`. */
  readonly generated?: boolean;
  /** It comes from a chart's `crds/`, which other charts may ship too. */
  readonly isChartCrd?: boolean;
}

export type DesiredHook = DesiredObject & Hook;

/** One version, rendered with the values that it gets on this upgrade path. */
export interface Step extends LoadedVersion {
  readonly version: string;
  readonly rules: VersionRules;
  readonly upgrade: boolean;
  readonly releaseRevision?: number;
  readonly rendered: RenderResult;
  readonly objects: readonly DesiredObject[];
  readonly hooks: readonly DesiredHook[];
  /** The chart's CRDs that belong to another owner, and are not in `objects`. */
  readonly omittedCrds?: readonly { readonly crd: DesiredObject; readonly warning: Problem }[];
  readonly publicValues: Pick<Revision, 'parameters' | 'chartValues'>;
  readonly secretValues: Readonly<Record<string, Json>>;
  /** The values of `ParameterState.masked`. */
  readonly maskedValues: Readonly<Record<string, Json>>;
  /** Undefined if the render read no secret. */
  readonly secretTracer?: SecretTracer;
}

export interface StepRequest extends LoadedVersion {
  readonly parameters: StepParameters;
  readonly upgrade: boolean;
  readonly releaseRevision?: number;
  readonly previous?: Step;
  /** See `RenderRequest.nowMs`. */
  readonly nowMs?: number;
}

interface SecretInfo {
  /** Secret values, as they are spelled inside JSON. */
  readonly secrets?: readonly string[];
  /** The keys of the Secrets whose data is not in git. */
  readonly generated?: ReadonlySet<string>;
}

export function buildInventoryEntry({ object, ref, digest, generated }: DesiredObject): InventoryEntry {
  const { kind, namespace, name } = ref;
  return { role: 'applied', apiVersion: object.apiVersion, kind, namespace, name, digest, generated };
}

export function toDesiredObjects<T extends Manifest>(
  manifests: readonly T[],
  digests: KeyedDigests,
  { secrets = [], generated }: SecretInfo = {},
): (T & DesiredObject)[] {
  return manifests.map((manifest) => {
    const ref = getObjectRef(manifest.object);
    const key = formatObjectKey(ref);
    const digest = digests.digestObject(manifest.object, secrets);
    return { ...manifest, ref, key, digest, generated: generated?.has(key) || undefined };
  });
}

function markChartCrds(objects: readonly DesiredObject[], pkg: Package): DesiredObject[] {
  return objects.flatMap((desired) => {
    if (!isInCrdsDirectory(desired.at.file.replace(/^.*?\/(?=(charts|crds|templates)\/)/, ''))) return desired;
    return pkg.crds === 'skip' ? [] : { ...desired, isChartCrd: true };
  });
}

export async function renderStep(context: PlanContext, resolved: ResolvedApp, request: StepRequest): Promise<Step> {
  const { app, pkg, secretPaths, secretSources } = resolved;
  const { packageVersion, release, upgrade, parameters, previous } = request;
  const releaseRevision = packageVersion.kind === 'chart' ? request.releaseRevision : undefined;
  const { params, state, version } = parameters;
  const isChart = packageVersion.kind === 'chart';
  const getValue = (name: string): Json | undefined => state.values[name] ?? getNestedField(params, ...name.split('.'));
  const fetchedNames = [...secretPaths, ...app.encrypted].map((path) => path.join('.'));
  const knownSecretNames = [...parameters.secret, ...fetchedNames];

  const renderRequest: RenderRequest = {
    packageVersion,
    app,
    params,
    hidden: [...fetchedNames, ...packageVersion.declarations.flatMap(({ name, secret }) => (secret ? name : []))],
    secretNames: parameters.secret,
    redactor: context.redactor,
    cluster: await createClusterView(context, app),
    upgrade,
    releaseRevision,
    previous: previous?.rendered,
    nowMs: request.nowMs,
  };
  const rendered = await context.renderer.render(renderRequest);
  const refusals = checkObjectAccess(context.cluster?.reserved ?? context.reserved, app, [
    ...rendered.objects,
    ...rendered.hooks,
  ]);
  if (refusals.length > 0) throw new ValidationError(...refusals);
  const secretNames = [...knownSecretNames, ...rendered.secretParameters];
  const isSecretName = (name: string): boolean => secretNames.some((secret) => pathsOverlap(secret, name));
  // As a string, an integer past 2^53 is read back from the record exactly.
  const values = Object.entries(state.values).map(
    ([name, value]) => [name, typeof value === 'bigint' ? String(value) : value] as const,
  );
  const secretValues = Object.fromEntries(values.filter(([name]) => isSecretName(name)));
  const secrets = [...secretNames.map((name) => getValue(name) ?? null), app.patchSecrets ?? []];
  const secretInfo = {
    secrets: collectScalars(secrets, { booleans: true }).map((text) => JSON.stringify(text).slice(1, -1)),
    generated: new Set([...rendered.generated, ...secretSources.map(({ key }) => key)]),
  };
  const chartValues = (isChart ? listLeafPaths(params) : [])
    .map((path) => [path.join('.'), getNestedField(params, ...path) ?? null] as const)
    .filter(
      ([name, value]) =>
        !isSecretName(name) && typeof value !== 'object' && String(value).length <= MAX_COMPARABLE_LENGTH,
    );
  const objects = toDesiredObjects(rendered.objects, context.digests, secretInfo);
  return {
    version,
    packageVersion,
    release,
    rules: resolveVersionRules(pkg, version, request.appVersion),
    appVersion: request.appVersion,
    upgrade,
    releaseRevision,
    rendered,
    objects: isChart ? markChartCrds(objects, pkg) : objects,
    hooks: toDesiredObjects(rendered.hooks, context.digests, secretInfo),
    ...maskCredentials({
      parameters: {
        ...state,
        values: Object.fromEntries(values.filter(([name]) => !isSecretName(name))),
        secret: Object.keys(secretValues),
        masked: undefined,
      },
      chartValues: Object.fromEntries(chartValues),
    }),
    secretTracer: rendered.secretInputs && new SecretTracer(context, renderRequest, rendered, rendered.secretInputs),
    secretValues,
  };
}
