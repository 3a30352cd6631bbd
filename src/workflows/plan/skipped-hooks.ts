// Finds the migrations that an upgrade path never runs, because only a version that it steps over has them.
import pMap from 'p-map';
import { formatKindName } from '../../api/object.ts';
import type { Package } from '../../api/package.ts';
import type { Problem } from '../../api/problem.ts';
import { compareVersions, getMinor, getSeries, isNewer } from '../../api/version.ts';
import { getGroupKind, isBuiltIn } from '../../kube/index.ts';
import type { Findings, PlanContext, Step } from '../../planner/index.ts';
import { isJobOrPod, isRemote, renderUpgradePath, selectHooks } from '../../planner/index.ts';
import { isSkipped } from '../../upgrade/index.ts';

const RENDER_CONCURRENCY = 4;
/** Each is a download and a render. */
const MAX_REMOTE_VERSIONS = 10;

type Hook = Step['hooks'][number];

/** The hooks that do work. The other built-in kinds, such as a ServiceAccount, only support them. */
function listMigrations(step: Step | undefined): Hook[] {
  return selectHooks(step?.hooks ?? [], ['pre-upgrade', 'post-upgrade', 'post-version']).filter(
    ({ object }) => isJobOrPod(object) || !isBuiltIn(getGroupKind(object)),
  );
}

/** Two hooks are the same if they share one of these: the name apart from the version, or a chart's template. */
function listHookIds({ object, at }: Hook, { version, packageVersion }: Step): string[] {
  const versionPattern = new RegExp(version.split(/\W/).join('\\W?'), 'g');
  const name = (object.metadata.name ?? object.metadata.generateName ?? '').replace(versionPattern, '*');
  const template = packageVersion.kind === 'chart' ? [at.file.slice(packageVersion.at.file.length)] : [];
  return [name, ...template].map((id) => `${object.kind} ${id}`);
}

/** The releases between the first and the last of `path` that are not on it, and not listed in `upgrade.skip`. */
function listOmittedVersions(pkg: Package, versions: readonly string[], path: readonly string[]): string[] {
  const [first, last] = [path[0], path.at(-1)];
  if (first === undefined || last === undefined) return [];
  return versions.filter(
    (version) =>
      isNewer(version, first) &&
      isNewer(last, version) &&
      getSeries(version) === getSeries(last) &&
      !path.includes(version) &&
      !isSkipped(pkg, version),
  );
}

/** `path` starts with the installed version. A version that `rendered` lacks gets no verdict. */
export function checkSkippedHooks(pkg: Package, path: readonly string[], rendered: readonly Step[]): Problem[] {
  const steps = new Map(rendered.map((step) => [step.version, step]));
  const reported = new Set<string>();
  return listOmittedVersions(pkg, [...steps.keys()].sort(compareVersions), path).flatMap((version) => {
    const omitted = steps.get(version) as Step;
    const index = path.findIndex((other) => isNewer(other, version));
    const [before, after] = path.slice(index - 1).map((other) => steps.get(other));
    if (before === undefined || after === undefined) return [];
    const ranIds = new Set(
      [before, after].flatMap((step) => listMigrations(step).flatMap((hook) => listHookIds(hook, step))),
    );
    return listMigrations(omitted).flatMap((hook): Problem[] => {
      const ids = listHookIds(hook, omitted);
      if (ids.some((id) => ranIds.has(id)) || reported.has(`${index} ${ids[0]}`)) return [];
      reported.add(`${index} ${ids[0]}`);
      const name = formatKindName({
        kind: hook.object.kind,
        name: hook.object.metadata.name ?? hook.object.metadata.generateName ?? '',
      });
      return [
        {
          code: 'InvalidPackage',
          at: hook.at,
          message: `The hook ${name} of ${version} does not run: the upgrade goes from ${before.version} to ${after.version}, which lacks it.`,
          fix: `Add ${version} to \`upgrade.stops\` in package.yaml to run it, or to \`upgrade.skip\` if it is not needed.`,
          warning: true,
        },
      ];
    });
  });
}

/** Renders the versions that an app's path steps over: of a remote package, only the first release of each minor. */
export async function findSkippedHooks(
  context: PlanContext,
  { resolved, record, steps }: Findings,
): Promise<Problem[]> {
  const installed = record.installed?.version;
  if (resolved === undefined || resolved.versions === 'any' || installed === undefined) return [];
  const { pkg, versions } = resolved;
  const path = [installed, ...resolved.path.steps];
  const startsMinor = (version: string): boolean =>
    !versions.some(
      (other) =>
        getMinor(other) === getMinor(version) && isNewer(version, other) && getSeries(other) === getSeries(version),
    );
  const omitted = listOmittedVersions(pkg, versions, path);
  const selected = isRemote(pkg) ? omitted.filter(startsMinor).slice(-MAX_REMOTE_VERSIONS) : omitted;
  if (selected.length === 0 || steps.length === 0) return [];
  const renderVersions = async (list: readonly string[]): Promise<Step[]> => {
    const render = async (target: string): Promise<readonly Step[]> =>
      (await renderUpgradePath(context, { ...resolved, path: { target, steps: [target], problems: [] } }, { record }))
        .steps;
    return (await pMap(list, render, { concurrency: RENDER_CONCURRENCY })).flat();
  };
  const others = await renderVersions(selected);
  if (others.every((step) => listMigrations(step).length === 0)) return [];
  return checkSkippedHooks(pkg, path, [...(await renderVersions([installed])), ...others, ...steps]);
}
