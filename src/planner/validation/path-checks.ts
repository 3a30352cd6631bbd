import type { Problem } from '../../api/problem.ts';
import { collectProblems } from '../../api/problem.ts';
import { describeVersion } from '../../api/version.ts';
import type { JsonMap } from '../../lib/json.ts';
import { getNestedField, isMap } from '../../lib/json.ts';
import type { PackageVersion } from '../../render/index.ts';
import { checkKubernetesVersion, findImmutableChanges, listLeafPaths } from '../../upgrade/index.ts';
import { getKubernetesVersion, type PlanContext } from '../context/plan-context.ts';
import type { Step } from '../desired/step.ts';
import type { ResolvedTarget } from '../desired/target.ts';
import { loadVersion } from '../desired/target.ts';
import { checkImmutableChanges } from './immutable-fields.ts';
import { checkServedApis, ProvidedApis } from './served-apis.ts';

/** The checks on a whole upgrade path that need no dry run. */
export async function checkPath(
  context: PlanContext,
  resolved: ResolvedTarget,
  steps: readonly Step[],
  {
    installed,
    applied: before,
    unchanged,
  }: { readonly installed?: string; readonly applied?: Step; readonly unchanged: boolean },
): Promise<Problem[]> {
  const problems = checkUnmatchedPatches(resolved, steps);
  if (unchanged) return problems;
  const objects = context.cluster?.objects;
  const kubernetes = await getKubernetesVersion(context);
  const provided = new ProvidedApis();
  // Without a path, `steps` holds only the target, which cannot be compared with the installed version.
  let previous = resolved.path.steps.length > 0 || before?.version === steps[0]?.version ? before : undefined;
  const upgradesChart = installed !== undefined && steps[0]?.packageVersion.kind === 'chart';
  let chart = upgradesChart
    ? (await collectProblems([], () => loadVersion(context, resolved, installed)))?.packageVersion
    : undefined;
  for (const step of steps) {
    if (kubernetes) problems.push(...checkKubernetesVersion(resolved.pkg, step.version, kubernetes));
    provided.add([...step.objects, ...step.hooks]);
    // A required app may still add the API, so that check is left to the step's own validation.
    const requiresApps = Object.keys(step.rules.requires.apps).length > 0;
    problems.push(...(await checkServedApis(requiresApps ? undefined : objects, step, provided)));
    if (previous) problems.push(...(await checkImmutableFields(context, resolved, previous, step)));
    problems.push(...(await checkRemovedValues(resolved, chart, step)));
    [previous, chart] = [step, step.packageVersion];
  }
  return problems;
}

async function checkImmutableFields(
  { redactor }: PlanContext,
  resolved: ResolvedTarget,
  previous: Step,
  step: Step,
): Promise<Problem[]> {
  const earlier = new Map(previous.objects.map((desired) => [desired.key, desired]));
  const checks = step.objects.flatMap((desired) => {
    const before = earlier.get(desired.key);
    const changes =
      before && before.digest !== desired.digest ? findImmutableChanges(before.object, desired.object) : [];
    return changes.length > 0 ? checkImmutableChanges(redactor, resolved, step, desired, changes) : [];
  });
  return (await Promise.all(checks)).filter((problem) => problem !== undefined);
}

/** A patch may apply to only some steps. One that matches none is a typo, or belongs to an earlier version. */
function checkUnmatchedPatches({ app }: ResolvedTarget, steps: readonly Step[]): Problem[] {
  return app.patches.flatMap((patch, index) => {
    if (!steps.every(({ rendered }) => rendered.unmatchedPatches.includes(index))) return [];
    return {
      code: 'InvalidFile',
      at: app.locate('patches', index),
      message: `The patch's target ${patch.target} is not in ${steps.map(({ version }) => describeVersion(version)).join(' or ')}.`,
      fix: 'Correct the target, or remove the patch. `rungs render` lists the objects.',
      // The target of a `remove` patch is already absent, which is the desired state.
      warning: 'remove' in patch,
    };
  });
}

/** The length of the longest prefix of `path` in the chart's `values`. An empty map accepts any key. */
function getKnownDepth(values: JsonMap, path: readonly string[]): number {
  const depth = path.findIndex((_, index) => getNestedField(values, ...path.slice(0, index + 1)) === undefined);
  const parent = getNestedField(values, ...path.slice(0, depth));
  return depth < 0 || (depth > 0 && (!isMap(parent) || Object.keys(parent).length === 0)) ? path.length : depth;
}

async function checkRemovedValues(
  { app }: ResolvedTarget,
  previous: PackageVersion | undefined,
  step: Step,
): Promise<Problem[]> {
  const paths = listLeafPaths(app.parameters);
  if (paths.length === 0) return [];
  const [before, after] = [await previous?.readChartValues?.(), await step.packageVersion.readChartValues?.()];
  if (before === undefined || after === undefined) return [];
  return paths
    .filter((path) => getKnownDepth(after, path) < getKnownDepth(before, path))
    .map((path) => ({
      code: 'RemovedValue',
      at: app.locate('parameters', ...path),
      message: `${path.join('.')} is set, and leaves the chart's values.yaml in ${step.version}.`,
      fix: "See the chart's release notes for its replacement.",
      warning: true,
    }));
}
