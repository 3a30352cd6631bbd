// After a rollback, the failed step is held until its inputs change. The installed version still follows its Secrets.
import type { Problem } from '../../api/problem.ts';
import { collectProblems, selectErrors } from '../../api/problem.ts';
import { describeRevert } from '../../api/rollback.ts';
import { describeVersion } from '../../api/version.ts';
import type { Installation, Rollback, StepInputs } from '../../installation/index.ts';
import { computeInputsDigest } from '../../installation/index.ts';
import type { PlanContext } from '../context/plan-context.ts';
import { readCommittedApp } from '../desired/render-applied.ts';
import type { ResolvedSecrets, ValueSource } from '../desired/secret-refs.ts';
import type { ResolvedTarget } from '../desired/target.ts';
import { resolveAppTarget } from '../desired/target.ts';

export interface Hold {
  readonly rollback: Rollback;
  /** Set when the installed version has yet to get the current values of its references. */
  readonly rotation?: ResolvedTarget;
  /** Set when no new value of a reference can reach the installed version. */
  readonly warning?: Problem;
}

/** Why the files that the installed version was applied from cannot be used. */
type UnavailableReason =
  | { readonly kind: 'noCommit' }
  | { readonly kind: 'unreadableCommit'; readonly commit: string }
  | { readonly kind: 'unresolved'; readonly errors: readonly Problem[] };

function formatUnavailableReason(reason: UnavailableReason): string {
  switch (reason.kind) {
    case 'noCommit':
      return 'it was adopted, or applied from a working tree.';
    case 'unreadableCommit':
      return `it was applied from commit ${reason.commit.slice(0, 7)}, which cannot be read from the repository, as after a force-push.`;
    case 'unresolved':
      return `the files that it was applied from no longer resolve: ${reason.errors[0]?.message}`;
  }
}

function buildRotationWarning({ from, to }: Rollback, reason: UnavailableReason): Problem {
  return {
    code: 'RotationBlocked',
    message: `New values of referenced Secrets and ConfigMaps do not reach ${describeVersion(to, 'the previous revision')}, because ${formatUnavailableReason(reason)}`,
    fix: `To apply them, ${describeRevert(to, from)}, or commit a fix for the step.`,
    warning: true,
  };
}

/** The references whose values could be read. */
function listReadSources({ secretSources, configMapSources = [] }: ResolvedSecrets): ValueSource[] {
  return [...secretSources, ...configMapSources].filter(({ value }) => value !== undefined);
}

function digestSource({ digests }: PlanContext, { key, entry, value = '' }: ValueSource): string {
  return digests.digestReference(key, entry, value);
}

export function identifyStepInputs(context: PlanContext, resolved: ResolvedTarget): StepInputs {
  const { declaredApp, pkg, path, content } = resolved;
  const settings = context.digests.digestStepSettings(declaredApp, pkg, context.clusterName);
  const references = new Set(listReadSources(resolved).map((source) => digestSource(context, source)));
  return {
    files: computeInputsDigest(settings, path.target, content),
    references: references.size > 0 ? [...references].sort() : undefined,
  };
}

/**
 * The installed version, from the files that it was applied from and the current values of their references.
 * Undefined if there is no cluster, or if it can have no references.
 */
async function resolveInstalledTarget(
  context: PlanContext,
  record: Installation,
  requested: ResolvedTarget,
): Promise<{ target?: ResolvedTarget; reason?: UnavailableReason } | undefined> {
  const { version = '', commit, settings: appliedSettings, hasSecrets } = record.installed ?? {};
  if (context.cluster === undefined || (!hasSecrets && listReadSources(requested).length === 0)) return undefined;
  if (commit === undefined || appliedSettings === undefined) return { reason: { kind: 'noCommit' } };
  const committed = await readCommittedApp(context, record, commit);
  if (committed === undefined) return { reason: { kind: 'unreadableCommit', commit } };
  const { tree, app } = committed;
  // The file may name a range, or the end of a path on which the installed version was only a step.
  const pinned = { ...app, version, after: undefined };
  const problems: Problem[] = [];
  const resolved = await collectProblems(problems, () => resolveAppTarget(committed.context, tree, pinned, record));
  const errors = selectErrors(resolved?.problems ?? problems);
  if (resolved === undefined || errors.length > 0) return { reason: { kind: 'unresolved', errors } };
  const unpinned = { ...resolved.app, version: app.version, after: app.after };
  const settings = context.digests.digestSettings(unpinned, resolved.pkg, context.clusterName);
  // When a step may run, and as which account, is for the current file to say.
  const { window, freeze, serviceAccount, tenant, onFailure } = requested.app;
  const target = {
    ...resolved,
    app: { ...resolved.app, window, freeze, serviceAccount, tenant, onFailure },
    settings,
    inputs: computeInputsDigest(settings, version, resolved.content),
    held: { commit, requested },
  };
  return { target };
}

/** Undefined if no step was rolled back, or if `requested` may be a fix for it. */
export async function findHold(
  context: PlanContext,
  record: Installation,
  requested: ResolvedTarget,
): Promise<Hold | undefined> {
  const { rollback, installed, attempt } = record;
  if (rollback === undefined) return undefined;
  const { stepInputs } = rollback;
  const isIdentical = rollback.inputs === requested.inputs;
  if (!isIdentical && stepInputs?.files !== identifyStepInputs(context, requested).files) return undefined;

  const { target, reason } =
    (rollback.state === 'done' && (await resolveInstalledTarget(context, record, requested))) || {};
  const rotatedSources = requested.path.target === installed?.version ? [] : (target?.secretSources ?? []);
  // A new value is no fix for a version step if the installed version reads it too: that is a rotation.
  const knownDigests = new Set([
    ...(stepInputs?.references ?? []),
    ...rotatedSources.map((source) => digestSource(context, source)),
  ]);
  const hasNewValue = listReadSources(requested).some((source) => !knownDigests.has(digestSource(context, source)));
  if (!isIdentical && hasNewValue) return undefined;

  if (reason && listReadSources(requested).length > 0)
    return { rollback, warning: buildRotationWarning(rollback, reason) };
  if (target === undefined || listReadSources(target).length === 0) return { rollback };
  // `rollback.inputs` are those of a rotation if that was rolled back too.
  const isPending =
    attempt !== undefined || (target.settings !== installed?.settings && target.inputs !== rollback.inputs);
  return { rollback, rotation: isPending ? target : undefined };
}
