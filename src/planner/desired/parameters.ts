import type { ParameterState } from '../../api/app.ts';
import type { Problem } from '../../api/problem.ts';
import { collectProblems } from '../../api/problem.ts';
import type { Installation, Revision } from '../../installation/index.ts';
import { getLatestRevision } from '../../installation/index.ts';
import type { DeclaredStep, StepParameters } from '../../upgrade/index.ts';
import { planParameters } from '../../upgrade/index.ts';
import type { PlanContext } from '../context/plan-context.ts';
import type { LoadedVersion, ResolvedTarget } from './target.ts';
import { isRemote, loadVersion } from './target.ts';
export function getDeclaredStep({ packageVersion: { version, declarations, kind } }: LoadedVersion): DeclaredStep {
  return { version, declarations, allowsUndeclared: kind === 'chart' };
}

/** A revision's parameters with their secret values. `unknown` lists the names whose values could not be read. */
export async function loadRevisionParameters(
  { cluster, redactor }: PlanContext,
  app: string,
  { id, parameters }: Revision,
): Promise<{ state: ParameterState; unknown: readonly string[] }> {
  const storedNames = [...parameters.secret, ...(parameters.masked ?? [])];
  if (storedNames.length === 0) return { state: parameters, unknown: [] };
  const values = (await cluster?.secrets.read(app, id))?.values ?? {};
  redactor.add(parameters.secret.map((name) => values[name] ?? null));
  const unknown = storedNames.filter((name) => !Object.hasOwn(values, name));
  return { state: { ...parameters, values: { ...parameters.values, ...values } }, unknown };
}

/** The parameters of each of `versions`. Appends to `problems`. */
export async function resolveStepParameters(
  context: PlanContext,
  resolved: ResolvedTarget,
  versions: readonly LoadedVersion[],
  record: Installation | undefined,
  problems: Problem[],
): Promise<readonly StepParameters[]> {
  const { app, secretPaths } = resolved;
  const revision = getLatestRevision(record);
  const { state: installed, unknown = [] } =
    (revision && (await loadRevisionParameters(context, app.name, revision))) ?? {};
  const request = {
    app,
    steps: versions.map(getDeclaredStep),
    target: resolved.path.target ?? '',
    installed,
    secretPaths,
    unknown: [...resolved.unknown, ...unknown],
  };
  let plan = planParameters(request);
  if (plan.undeclared.length > 0)
    plan = planParameters({ ...request, otherNames: await listDeclaredNames(context, resolved) });
  const isLostPin = (name: string): boolean =>
    !!installed?.pinned.includes(name) && plan.steps.some(({ state }) => state.values[name] === null);
  const lostPins = (context.cluster ? unknown.filter(isLostPin) : []).map(
    (name): Problem => ({
      code: 'ImmutableParameter',
      at: app.locate('parameters', name),
      message: `${name} is pinned, and the Secret app-${app.name} that held its value is gone.`,
      fix: `Restore that Secret, or set ${name} to the value it was installed with.`,
    }),
  );
  problems.push(...plan.problems, ...lostPins);
  return plan.steps;
}

/** The parameters that any version declares. Loading every version of a remote package would download them all. */
async function listDeclaredNames(context: PlanContext, resolved: ResolvedTarget): Promise<string[]> {
  const { pkg, versions } = resolved;
  const declarations = pkg.versions.flatMap(({ declare }) => declare);
  for (const version of versions === 'any' || isRemote(pkg) ? [] : versions) {
    const declared = await collectProblems(
      [],
      async () => (await loadVersion(context, resolved, version)).packageVersion.declarations,
    );
    declarations.push(...(declared ?? []));
  }
  return [...new Set(declarations.map(({ name }) => name))];
}
