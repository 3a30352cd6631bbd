import type { Problem } from '../api/problem.ts';
import { collectProblems } from '../api/problem.ts';
import type { Installation } from '../installation/index.ts';
import { computeDigest, computeHooksDigest, getEntryKey, isDesired } from '../installation/index.ts';
import { canonicalJson, isJsonEqual } from '../lib/json.ts';
import type { StepParameters } from '../upgrade/index.ts';
import type { PlanContext } from './context/plan-context.ts';
import { resolveStepParameters } from './desired/parameters.ts';
import type { DesiredObject, Step } from './desired/step.ts';
import { renderStep } from './desired/step.ts';
import type { ResolvedTarget } from './desired/target.ts';
import { loadVersion } from './desired/target.ts';
import { checkBlankManifests, checkBlankPackageFile } from './validation/blank-files.ts';
import { checkPath } from './validation/path-checks.ts';
/** The path to the target, rendered and checked. */
export interface RenderedPath {
  /** With problems, the steps that could be rendered. They still show what the app desires. */
  readonly steps: readonly Step[];
  /** The only step renders what is already applied, so only the record changes. */
  readonly unchanged: boolean;
  readonly problems: readonly Problem[];
}

export interface RenderOptions {
  readonly record?: Installation;
  /** The installed version as rendered, for when there is no cluster to compare the first step with. */
  readonly applied?: Step;
  /** Earlier renders that may stand in for any step but the first. */
  readonly laterSteps?: readonly Step[];
  /** Removes the objects that belong to another owner from each step. */
  filterStep?(step: Step): Promise<Step>;
}

/** It rises with each change of version. Other steps keep it, so that they restart only what their inputs change. */
function getReleaseRevision(record: Installation | undefined, version: string | undefined): number | undefined {
  const revisions = [record?.attempt, record?.installed].filter((revision) => revision !== undefined);
  const current = revisions.find((revision) => revision.version === version);
  if (current || revisions.length === 0) return current?.releaseRevision;
  return Math.max(...revisions.map(({ releaseRevision = 1 }) => releaseRevision)) + 1;
}

export async function renderUpgradePath(
  context: PlanContext,
  resolved: ResolvedTarget,
  options: RenderOptions = {},
): Promise<RenderedPath> {
  const { record, applied, filterStep = async (step) => step } = options;
  const problems = [...resolved.problems];
  // Settings that are already applied are not blocked, although package.yaml is empty.
  if (record?.installed?.settings !== resolved.settings || resolved.path.target !== record.installed.version)
    problems.unshift(...checkBlankPackageFile(resolved.pkg));
  const { target, steps: path } = resolved.path;
  if (target === undefined) return { steps: [], unchanged: false, problems };
  // With no path to it, the target is still rendered: its problems are listed too, and its objects are not pruned.
  const versions = path.length > 0 ? path : [target];
  // If the target cannot be loaded, `resolved.problems` says why.
  const loadable = versions.filter((version) => version !== target || resolved.content !== undefined);
  const results = await Promise.all(
    loadable.map((version) => collectProblems(problems, () => loadVersion(context, resolved, version))),
  );
  const loaded = results.filter((version) => version !== undefined);
  const parameters =
    loaded.length === versions.length
      ? await collectProblems(problems, () => resolveStepParameters(context, resolved, loaded, record, problems))
      : undefined;
  if (parameters === undefined) return { steps: [], unchanged: false, problems };

  const firstRevision = getReleaseRevision(record, versions[0]);
  const renderSteps = async (firstIsUpgrade: boolean): Promise<Step[]> => {
    const steps: Step[] = [];
    for (const [index, version] of loaded.entries()) {
      const request = {
        ...version,
        parameters: parameters[index] as StepParameters,
        upgrade: index > 0 || firstIsUpgrade,
        releaseRevision: index === 0 ? firstRevision : (firstRevision ?? 1) + index,
        previous: steps.at(-1) ?? applied,
      };
      const isSameVersion = ({ packageVersion }: Step): boolean => packageVersion.id === version.packageVersion.id;
      const reused = index > 0 ? options.laterSteps?.find(isSameVersion) : undefined;
      const step = reused ?? (await collectProblems(problems, () => renderStep(context, resolved, request)));
      if (step) steps.push(await filterStep(step));
      // Each later version would probably spend a whole budget too.
      else if (problems.at(-1)?.code === 'LimitExceeded') break;
    }
    return steps;
  };
  const installed = record?.installed;
  const isAtTarget = record !== undefined && !record.attempt && installed?.version === target;
  // A chart renders differently for an install, so the applied objects are compared with a render of the same type.
  let steps = await renderSteps(isAtTarget ? installed.upgrade : installed !== undefined);
  const unchanged = isAtTarget && steps[0] !== undefined && isApplied(context, steps[0], record);
  if (isAtTarget && !unchanged && !installed.upgrade && !installed.adopted && steps.length > 0)
    steps = await renderSteps(true);
  for (const { packageVersion } of unchanged ? [] : loaded)
    problems.push(...(await checkBlankManifests(resolved.pkg, packageVersion)));
  if (steps.length === loaded.length) {
    problems.push(
      ...(await checkPath(context, resolved, steps, { installed: installed?.version, applied, unchanged })),
    );
  }
  return { steps, unchanged, problems: [...problems, ...steps.flatMap(({ rendered }) => rendered.warnings)] };
}

/**
 * After the digest key was lost, keyed digests cannot be compared. If the package files and the parameters are the
 * same, they count as equal, and drift correction applies those objects again without running a hook.
 */
function isApplied(
  { digests }: PlanContext,
  step: Step,
  { installed, inventory, removal, digestKeyId }: Installation,
): boolean {
  if (installed === undefined || installed.adopted || removal?.state === 'started') return false;
  const hasOtherKey = digestKeyId !== undefined && digestKeyId !== digests.keyId;
  const ignoresKeyed =
    hasOtherKey &&
    installed.content === step.packageVersion.id &&
    isJsonEqual(installed.parameters, step.publicValues.parameters);
  const isIgnored = ({ object, digest }: DesiredObject): boolean =>
    ignoresKeyed && digest !== computeDigest(canonicalJson(object));
  if (installed.hooks !== computeHooksDigest(step.hooks) && !step.hooks.some(isIgnored)) return false;
  const applied = new Map(inventory.filter(isDesired).map((entry) => [getEntryKey(entry), entry.digest]));
  const matches = (desired: DesiredObject): boolean =>
    applied.get(desired.key) === desired.digest || (applied.has(desired.key) && isIgnored(desired));
  return applied.size === step.objects.length && step.objects.every(matches);
}
