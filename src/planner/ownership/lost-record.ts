// What must hold before an app whose Installation was deleted counts as finished.

import { getHookNamePrefix } from '../../api/hook.ts';
import { formatKindName, formatObjectKey, getObjectRef } from '../../api/object.ts';
import type { Problem } from '../../api/problem.ts';
import { compareVersions, isAboveRange } from '../../api/version.ts';
import type { Installation } from '../../installation/index.ts';
import type { LiveObject } from '../../kube/index.ts';
import { MANAGED_LABEL } from '../../kube/index.ts';
import { getRunState, getRunToken } from '../desired/hook-runs.ts';
import type { Step } from '../desired/step.ts';
import type { ResolvedTarget } from '../desired/target.ts';
import type { LiveMatch } from '../live/existing-objects.ts';
import { needsStatusBaseline } from '../live/progress-evidence.ts';
import type { AdoptionRequest } from './existing-resources.ts';

/** Whether `adopt.version` was in the file when the record was lost, and names an older version than the status did. */
export function isAdoptLineStale(named: string, record: Installation | undefined): boolean {
  const latest = record?.lostVersions?.attempted ?? record?.lostVersions?.installed;
  return latest !== undefined && named === record?.usedAdopt && isAboveRange(latest, named);
}

function buildProblem({ app }: ResolvedTarget, record: Installation | undefined, cause: string, fix: string): Problem {
  const staleLine = record?.usedAdopt
    ? ` The \`adopt\` line for ${record.usedAdopt} predates the loss: to name that version again, first commit without it.`
    : '';
  return {
    code: 'Adoption',
    at: app.locate('version'),
    message: `${app.name} has no record in the cluster, and ${cause}.`,
    fix: fix + staleLine,
  };
}

function formatChoice(finished: string | undefined, unfinished: string): string {
  const repeat = finished ? `\`adopt: {version: ${finished}}\` to repeat the step with its hooks, or ` : '';
  return `Restore its Installation, or add ${repeat}\`adopt: {version: ${unfinished}}\` to count ${unfinished} as finished.`;
}

export function checkSurvivingPvcs({ resolved, record }: AdoptionRequest, pvc: LiveObject): Problem {
  const version = record?.lostVersions?.installed ?? '<the version that wrote the data>';
  const cause = `PersistentVolumeClaim/${pvc.metadata.name} already exists, so installing ${resolved.path.target} could skip migrations of its data`;
  return buildProblem(
    resolved,
    record,
    cause,
    `Add \`adopt: {version: ${version}}\` to upgrade from that version, or delete the PVC.`,
  );
}

/** Compares the version that runs, if it is known, with what the status branch last showed. */
export function checkLostVersions({ resolved, record }: AdoptionRequest, running: string | undefined): Problem[] {
  const { installed, attempted } = record?.lostVersions ?? {};
  if (attempted !== undefined) {
    return [
      buildProblem(
        resolved,
        record,
        `the status branch shows that its step to ${attempted} did not finish`,
        formatChoice(installed, attempted),
      ),
    ];
  }
  if (installed === undefined || running === undefined || running === installed) return [];
  const [older = running, newer = installed] = [installed, running].sort(compareVersions);
  return [
    buildProblem(
      resolved,
      record,
      `its objects are at ${running} while the status branch shows ${installed}`,
      formatChoice(older, newer),
    ),
  ];
}

/** The record held the baseline of each status update that was still awaited, so only the user can confirm those. */
export function checkUnverifiedObjects(
  { resolved, record }: AdoptionRequest,
  version: string,
  existing: readonly LiveMatch[],
): Problem[] {
  return existing.flatMap(({ desired, live }) => {
    const name = formatKindName(desired.ref);
    const wasUnverified = record?.lostVersions?.unverified?.some((line) => line.startsWith(`${name} `));
    if (!wasUnverified || !needsStatusBaseline(live, resolved.pkg.health)) return [];
    const cause = `the status branch shows no evidence that ${version} has taken effect in ${name}`;
    return buildProblem(resolved, record, cause, formatChoice(undefined, version));
  });
}

/** A hook Job that no record lists, and that is running or is a failed hook of `step`, belongs to an unfinished step. */
export async function checkUnfinishedHooks(
  { cluster, resolved, record, isAccounted }: AdoptionRequest,
  step: Step,
): Promise<Problem[]> {
  const isHookOfStep = ({ metadata: { name } }: LiveObject): boolean =>
    step.hooks.some((hook) => name === hook.object.metadata.name || name.startsWith(getHookNamePrefix(hook) ?? '/'));
  const unfinished = (await cluster.objects.list('batch/v1', 'Job', resolved.app.namespace, MANAGED_LABEL)).find(
    (job) => {
      if (getRunToken(job) === undefined || isAccounted(formatObjectKey(getObjectRef(job)))) return false;
      return getRunState(job) === 'running' || (getRunState(job) === 'failed' && isHookOfStep(job));
    },
  );
  if (unfinished === undefined) return [];
  const fix = `Restore its Installation, or add \`adopt: {version: ...}\` with the last version whose hooks all succeeded.`;
  return [buildProblem(resolved, record, `the hook Job/${unfinished.metadata.name} has not succeeded`, fix)];
}
