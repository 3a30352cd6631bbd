import type { KubeObject, ObjectRef } from '../../api/object.ts';
import { getObjectRef } from '../../api/object.ts';
import type { Installation } from '../../installation/index.ts';
import { getEntryKey, getLatestRevision } from '../../installation/index.ts';
import type { Json } from '../../lib/json.ts';
import { collectScalars, getNestedField } from '../../lib/json.ts';
import type { PlanContext, ResolvedApp, ResolvedSecrets, Step } from '../../planner/index.ts';
import { Mask } from './mask.ts';
import { listStepObjects, type Trace, traceOtherSecrets, traceSecrets } from './trace.ts';

const NAME_FIELDS = ['name', 'generateName', 'namespace'] as const;

/** One side of a diff: the applied or the desired app, and its steps. */
export interface DiffSide {
  /** `ResolvedSecrets` if the package could not be loaded. */
  readonly app: ResolvedSecrets | ResolvedApp;
  readonly steps: readonly Step[];
}

function listSecretValues({ app, secretPaths }: ResolvedSecrets, steps: readonly Step[]): (Json | undefined)[] {
  const layers = [app.parameters, ...app.versions.map(({ parameters }) => parameters)];
  const configured = [...secretPaths, ...app.encrypted].flatMap((path) =>
    layers.map((layer) => getNestedField(layer, ...path)),
  );
  const derived = steps.flatMap(({ secretValues }) => Object.values(secretValues));
  if (!app.placeholders) return [...configured, app.patchSecrets, ...derived];
  // A placeholder such as 1 would mask half of every manifest, so only the real secrets are returned.
  return derived.filter((value) => !configured.some((placeholder) => String(placeholder) === String(value)));
}

/** The values that look like credentials. Those that name a Secret, as in `dbSecret: db`, are not secret inputs. */
function listCredentialValues({ maskedValues, rendered }: Step): string[] {
  return [
    ...collectScalars(maskedValues).filter((text) => rendered.secretInputs?.values.includes(text)),
    ...rendered.secretValues.flatMap(({ credential, text }) => (credential ? text : [])),
  ];
}

/** The names and namespaces in `steps` that change with a secret parameter. `traces` has one entry for each step. */
function listDependentNames(steps: readonly Step[], traces: readonly Trace[]): string[] {
  return steps.flatMap((step, stepIndex) =>
    listStepObjects(step).flatMap(({ metadata }, index) => {
      const masked = traces[stepIndex]?.objects?.[index]?.metadata ?? metadata;
      return NAME_FIELDS.flatMap((key) => (masked[key] === metadata[key] ? [] : (metadata[key] ?? [])));
    }),
  );
}

/**
 * The values to mask in names. One that is part of the app's or its chart's name, as `postgres` is of `postgresql`, would
 * mask every name and be revealed by that. It is omitted if `traces` show that no name is derived from it.
 */
function listParameterValues({ app: resolved, steps }: DiffSide, traces: readonly Trace[]): string[] {
  const { name, namespace, releaseName, package: packageName } = resolved.app;
  const chartNames = traces.flatMap(({ objects = [] }) =>
    objects.map(({ metadata }) => getNestedField(metadata, 'labels', 'helm.sh/chart') ?? null),
  );
  const publicNames = collectScalars([name, namespace, releaseName ?? null, packageName, chartNames]);
  const dependentNames = listDependentNames(steps, traces);
  const tracedValues = traces.every(({ objects }) => objects) ? traces.flatMap(({ secrets }) => secrets) : [];
  const isCoincidence = (text: string): boolean =>
    (text === name || text === namespace || tracedValues.includes(text)) &&
    publicNames.some((publicName) => publicName.includes(text)) &&
    !dependentNames.some((dependentName) => dependentName.includes(text));
  const values = collectScalars(listSecretValues(resolved, steps).map((value) => value ?? null));
  return [...values, ...steps.flatMap(listCredentialValues)].filter((text) => !isCoincidence(text));
}

/**
 * In an app with secrets, the applied objects that `previous` does not render as they were applied. What their templates
 * made of a secret is not known, and neither is the old value of a `secretRef`.
 */
export function findUntracedKeys(record: Installation, sides: readonly DiffSide[], previous?: DiffSide): Set<string> {
  const hasSecrets =
    getLatestRevision(record)?.hasSecrets ||
    sides.some(
      ({ app: { app, secretPaths }, steps }) =>
        secretPaths.length + app.encrypted.length > 0 || steps.some(({ secretTracer }) => secretTracer),
    );
  const digests = new Set(previous?.steps.flatMap(({ objects }) => objects.map(({ digest }) => digest)));
  return new Set(hasSecrets ? record.inventory.filter(({ digest = '' }) => !digests.has(digest)).map(getEntryKey) : []);
}

async function findDerivedNames(steps: readonly Step[]): Promise<Map<string, readonly string[]>> {
  const traces = await Promise.all(steps.map(({ secretTracer }) => secretTracer?.trace()));
  const names = new Map<string, readonly string[]>();
  for (const [{ metadata }, { values }] of traces.flatMap((trace) => [...(trace ?? [])])) {
    for (const key of NAME_FIELDS) {
      const name = metadata[key];
      const fragments = values.flatMap(({ field, fragments }) => (field === `metadata.${key}` ? fragments : []));
      if (name && fragments.length > 0) names.set(name, [...(names.get(name) ?? []), ...fragments.filter(Boolean)]);
    }
  }
  return names;
}

/** Masks by value, because live objects have no second render to compare with. */
export async function createAppMask(
  context: PlanContext,
  refs: readonly ObjectRef[],
  sides: readonly DiffSide[],
  untracedKeys?: ReadonlySet<string>,
): Promise<Mask> {
  const all = sides.flatMap(({ steps }) => steps);
  const tracesBySide = await Promise.all(
    sides.map(({ app, steps }) =>
      Promise.all('pkg' in app ? steps.map((step) => traceSecrets(context, app, step, app.unknown)) : []),
    ),
  );
  return new Mask(context.redactor, {
    refs,
    anywhere: sides.flatMap(({ app }) => listSecretValues(app, all)),
    whole: [
      ...tracesBySide.flat().map(({ derived }) => derived),
      ...(await Promise.all(all.map((step) => traceOtherSecrets(context, step)))),
    ],
    untracedKeys,
    derivedNames: await findDerivedNames(all),
    parameterValues: sides.flatMap((side, index) => listParameterValues(side, tracesBySide[index] ?? [])),
  });
}

/** The objects and hooks of `step`, masked at the fields that secret parameters reach, or by value if tracing fails. */
export async function maskStepObjects(context: PlanContext, resolved: ResolvedApp, step: Step): Promise<KubeObject[]> {
  const { objects, secrets, derived } = await traceSecrets(context, resolved, step);
  const mask = new Mask(context.redactor, {
    refs: listStepObjects(step).map(getObjectRef),
    whole: [resolved.app.patchSecrets, objects ? [] : derived, await traceOtherSecrets(context, step)],
    ...(objects ? { traced: true } : { anywhere: secrets }),
  });
  return (objects ?? listStepObjects(step)).map((object) => mask.maskObject(object));
}
