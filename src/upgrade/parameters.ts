import type { App, ParameterState } from '../api/app.ts';
import type { Declaration } from '../api/package.ts';
import type { Problem } from '../api/problem.ts';
import { getNestedField, isJsonEqual, isMap, type Json, type JsonMap } from '../lib/json.ts';
import { listCredentials } from '../secrets/credential-names.ts';
import { reportNotAMap, reportUndeclaredName } from './parameter-problems.ts';
import { resolveValue } from './parameter-value.ts';
import { listParentNames, overlay, ParameterNames, UserValues } from './user-values.ts';

export interface DeclaredStep {
  readonly version: string;
  readonly declarations: readonly Declaration[];
  /** True for a Helm chart, which accepts undeclared values. */
  readonly allowsUndeclared: boolean;
}

export interface ParameterRequest {
  readonly app: App;
  readonly steps: readonly DeclaredStep[];
  readonly target: string;
  readonly installed?: ParameterState;
  /** Names that the package's other versions declare. */
  readonly otherNames?: readonly string[];
  /** Paths within `parameters` whose values came from a Secret. */
  readonly secretPaths: readonly (readonly string[])[];
  /** Parameters whose installed or user-supplied value is unavailable. They are neither compared nor validated. */
  readonly unknown?: readonly string[];
}

export interface StepParameters {
  readonly version: string;
  /** Nested. Best operation where there are problems, so that rendering can still be checked. */
  readonly params: JsonMap;
  readonly state: ParameterState;
  /** The declared parameters whose values are secret. */
  readonly secret: string[];
}

export interface ParameterPlan {
  readonly steps: StepParameters[];
  readonly problems: Problem[];
  /** User-supplied names that nothing declares. Each is also reported in `problems`. */
  readonly undeclared: string[];
}

/** A step with its declarations and user values indexed by name. */
interface IndexedStep extends DeclaredStep {
  readonly byName: ReadonlyMap<string, Declaration>;
  readonly given: ReturnType<UserValues['at']>;
}

interface PlanContext {
  readonly request: ParameterRequest;
  readonly secret: ParameterNames;
  readonly isUnknown: ParameterNames;
  /** Deduplicates: a problem that several steps share is reported for the first. */
  report(name: string, problem: Problem): void;
}

export function planParameters(request: ParameterRequest): ParameterPlan {
  const { app, installed, otherNames = [] } = request;
  const declarations = request.steps.flatMap((step) => step.declarations);
  const recorded = [
    ...Object.keys(installed?.values ?? {}),
    ...(installed?.pinned ?? []),
    ...(installed?.secret ?? []),
    ...(installed?.masked ?? []),
  ];
  const names = new ParameterNames([...declarations.map(({ name }) => name), ...recorded, ...otherNames]);
  const given = new UserValues(app, names);
  const problems = new Map<string, Problem>();
  const context: PlanContext = {
    request,
    secret: new ParameterNames([
      ...[...request.secretPaths, ...app.encrypted].map((path) => path.join('.')),
      ...declarations.filter(({ secret }) => secret).map(({ name }) => name),
      ...(installed?.secret ?? []),
    ]),
    isUnknown: new ParameterNames(request.unknown ?? []),
    report(name, problem) {
      problems.getOrInsert(JSON.stringify([name, problem.code, problem.at]), problem);
    },
  };

  const indexedSteps = request.steps.map((step) => ({
    ...step,
    byName: new Map(step.declarations.map((declaration) => [declaration.name, declaration])),
    given: given.at(step.version),
  }));
  const steps: StepParameters[] = [];
  for (const [index, step] of indexedSteps.entries()) {
    steps.push(planStep(context, step, indexedSteps.slice(index + 1), steps.at(-1)?.state ?? installed));
  }

  const findUndeclaredKeys =
    indexedSteps.length === 0 || indexedSteps.some(({ allowsUndeclared }) => allowsUndeclared)
      ? []
      : given.findUndeclaredKeys();
  for (const { name, at } of findUndeclaredKeys) context.report(name, reportUndeclaredName(app, name, at, names));
  return {
    steps,
    problems: [...problems.values()],
    undeclared: [...new Set(findUndeclaredKeys.map(({ name }) => name))],
  };
}

function planStep(
  context: PlanContext,
  step: IndexedStep,
  later: readonly IndexedStep[],
  previous?: ParameterState,
): StepParameters {
  const { app, target } = context.request;
  const { version, allowsUndeclared, given } = step;
  const [wasImmutable, wasPinned] = [new Set(previous?.immutable), new Set(previous?.pinned)];
  const values = new Map<string, Json>();
  const pinned: string[] = [];
  for (const [name, declaration] of step.byName) {
    const set = given.find(name);
    const before = previous && {
      value: getNestedField(previous.values, name) ?? null,
      immutable: wasImmutable.has(name),
      pinned: wasPinned.has(name),
    };
    const resolved = resolveValue({
      app,
      version,
      declaration,
      target,
      isSecret:
        context.secret.covers(name) || listCredentials([set?.value ?? null, before?.value ?? null], name).length > 0,
      isUnknown: context.isUnknown.covers(name),
      given: set,
      before,
      isHeldForLaterStep:
        later.at(-1)?.byName.has(name) === false || later.some(({ byName }) => byName.get(name)?.immutable),
      becomesMutableLater:
        declaration.immutable &&
        later.some(
          (next) => next.byName.get(name)?.immutable === false && isJsonEqual(next.given.find(name)?.value, set?.value),
        ),
    });
    values.set(name, resolved.value);
    if (resolved.pinned) pinned.push(name);
    for (const problem of resolved.problems) context.report(name, problem);
    for (const parent of listParentNames(name)) {
      const found = given.find(parent);
      if (found && !isMap(found.value) && !context.isUnknown.covers(parent))
        context.report(parent, reportNotAMap(parent, name, found.at));
    }
  }

  const names = [...values.keys()];
  const secret = names.filter((name) => context.secret.covers(name));
  const immutable = names.filter((name) => step.byName.get(name)?.immutable);
  const params = buildParams(allowsUndeclared ? given.values : {}, values, allowsUndeclared);
  return { version, params, secret, state: { values: Object.fromEntries(values), immutable, pinned, secret } };
}

/** In Helm a null deletes the chart's default, so unset parameters become null only if `allowsUndeclared` is false. */
function buildParams(base: JsonMap, values: ReadonlyMap<string, Json>, allowsUndeclared: boolean): JsonMap {
  const entries = [...values].map(([name, value]) => [name.split('.'), value] as const);
  const params = overlay(
    base,
    entries.filter(([, value]) => value !== null),
  );
  if (allowsUndeclared) return params;
  return overlay(
    params,
    entries.filter(([path]) => getNestedField(params, ...path) === undefined),
  );
}

export type AdoptionRequest = DeclaredStep & Pick<ParameterRequest, 'app' | 'secretPaths' | 'unknown'>;

export interface AdoptedParameters extends StepParameters {
  /** Immutable parameters that the app file does not set. Their defaults may differ from the running values. */
  readonly defaulted: string[];
  /**
   * Invalid values. Names that this version does not declare are not reported, because the app file is written for the
   * target.
   */
  readonly problems: Problem[];
}

/** Plans the parameters of an already running app, as a first install of `request.version`. */
export function planAdoptedParameters(request: AdoptionRequest): AdoptedParameters {
  const { app, version, declarations } = request;
  const given = new UserValues(app, new ParameterNames(declarations.map(({ name }) => name)));
  const otherNames = given.findUndeclaredKeys().map(({ name }) => name);
  const { steps, problems } = planParameters({ ...request, steps: [request], target: version, otherNames });
  const [step] = steps as [StepParameters];
  const { find } = given.at(version);
  return { ...step, problems, defaulted: step.state.immutable.filter((name) => find(name) === undefined) };
}
