import type { App } from '../../api/app.ts';
import type { Declaration, Package } from '../../api/package.ts';
import { collectProblems, type Problem } from '../../api/problem.ts';
import type { Tree } from '../../api/tree.ts';
import { isWithinPath } from '../../lib/dotted-path.ts';
import type { Json, JsonMap } from '../../lib/json.ts';
import type { LoadedVersion, PlanContext, ResolvedApp, Step } from '../../planner/index.ts';
import { getDeclaredStep, renderStep } from '../../planner/index.ts';
import { planParameters, type StepParameters } from '../../upgrade/index.ts';
import { checkAnnotations } from './check-annotations.ts';
import { checkKinds } from './check-kinds.ts';

const PLACEHOLDERS = { string: 'placeholder', integer: 1, number: 1, boolean: true, array: [], map: {} } as const;

/** The result of rendering one version, without an app's values if possible. */
export interface TrialRender {
  readonly step?: Step;
  readonly app?: App;
  /** Identifies the origin of the values. Only versions rendered with the same origin are comparable. */
  readonly values?: string;
  /** Problems that do not depend on an app's values. */
  readonly problems: readonly Problem[];
  /** A render failure that other values might avoid. */
  readonly inconclusive?: Problem;
}

/** Creates an app of `pkg` with every optional setting at its default. */
export function createDefaultApp({ sources }: PlanContext, tree: Tree, pkg: Package, version = '*'): ResolvedApp {
  const name = pkg.name.toLowerCase().replace(/[^a-z0-9]+/g, '-');
  const app: App = {
    name,
    package: pkg.name,
    namespace: name,
    version,
    parameters: {},
    versions: [],
    patches: [],
    dependsOn: [],
    timeoutMs: 0,
    suspend: false,
    replace: [],
    file: "the app's file",
    locate: () => ({ file: pkg.directory }),
    encrypted: [],
    typed: {},
  };
  return {
    app,
    tree,
    pkg,
    source: sources.getPackageSource(tree, pkg),
    secretPaths: [],
    secretSources: [],
    unknown: [],
    secretProblems: [],
  };
}

/** Resolves the parameters for a first install of `version`. */
export function planInstallParameters(
  { app, secretPaths, unknown }: ResolvedApp,
  version: LoadedVersion,
): { parameters: StepParameters; problems: readonly Problem[] } {
  const request = {
    app,
    secretPaths,
    unknown,
    steps: [getDeclaredStep(version)],
    target: version.packageVersion.version,
  };
  const { steps, problems } = planParameters(request);
  return { parameters: steps[0] as StepParameters, problems };
}

export function renderInstall(context: PlanContext, subject: ResolvedApp, version: LoadedVersion): Promise<Step> {
  const { parameters } = planInstallParameters(subject, version);
  return renderStep(context, subject, { ...version, parameters, upgrade: false });
}

function getPlaceholder({ enum: choices, type = 'string' }: Declaration): Json {
  return choices?.[0] ?? PLACEHOLDERS[type];
}

/**
 * Tries the defaults with placeholders for unset parameters, then the defaults alone, then the values of `usage`, an
 * app of this package. `pins` are the immutable values that earlier versions would have pinned.
 */
export async function runTrialRender(
  context: PlanContext,
  defaultApp: ResolvedApp,
  version: LoadedVersion,
  { usage, pins = {} }: { readonly usage?: App; readonly pins?: JsonMap } = {},
): Promise<TrialRender> {
  const { packageVersion } = version;
  const broken: Problem[] = [];
  const defaults = await collectProblems(broken, () => planInstallParameters(defaultApp, version));
  const problems = defaults?.problems.filter(({ code }) => code === 'InvalidPackage') ?? [];
  await collectProblems(broken, () => context.renderer.listSecretParameters(packageVersion));
  if (defaults === undefined || broken.length > 0) return { problems: [...problems, ...broken] };

  const unset = packageVersion.declarations.filter(({ name }) => defaults.parameters.state.values[name] === null);
  const placeholders = Object.fromEntries(unset.map((declaration) => [declaration.name, getPlaceholder(declaration)]));
  const open = unset.length > 0 || packageVersion.kind === 'chart';
  const attempts = new Map<string, App>([
    ['placeholders', { ...defaultApp.app, parameters: { ...pins, ...placeholders } }],
  ]);
  if (unset.length > 0) attempts.set('defaults', defaultApp.app);
  if (open && usage) attempts.set(usage.file, { ...usage, patches: [] });

  const failures: Problem[][] = [];
  for (const [values, app] of attempts) {
    const failure: Problem[] = [];
    const step = await collectProblems(failure, () => renderInstall(context, { ...defaultApp, app }, version));
    if (step)
      return {
        step,
        app,
        values,
        problems: [...problems, ...step.rendered.warnings, ...checkKinds(step), ...checkAnnotations(step)],
      };
    failures.push(failure);
  }
  const [first = [], ...others] = failures;
  const certain = first.filter(
    (problem) =>
      !open ||
      (others.every((failure) => failure.some(({ message }) => message === problem.message)) &&
        !mayDependOnValues(problem, version, unset)),
  );
  return { problems: [...problems, ...certain], inconclusive: first.find((problem) => !certain.includes(problem)) };
}

/** Whether the render might succeed if the `unset` parameters had real values. */
function mayDependOnValues(
  { code, renderCause }: Problem,
  { packageVersion }: LoadedVersion,
  unset: readonly Declaration[],
): boolean {
  if (code !== 'RenderFailed') return false;
  if (packageVersion.kind === 'chart') return renderCause?.kind !== 'syntax';
  if (renderCause?.kind !== 'expression')
    return renderCause?.kind === 'noObjects' && packageVersion.templates.length > 0;
  // An empty reference is `params` as a whole.
  return renderCause.parameters.some((reference) =>
    unset.some(({ name }) => reference === '' || isWithinPath(name, reference) || isWithinPath(reference, name)),
  );
}
