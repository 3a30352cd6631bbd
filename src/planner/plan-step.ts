import type { App } from '../api/app.ts';
import type { Problem, ProblemCode } from '../api/problem.ts';
import { collectProblems, selectErrors } from '../api/problem.ts';
import { getLatestRevision } from '../installation/index.ts';
import type { ChangeSet, Prevalidation } from './change-set.ts';
import { checkLaterOwnership, computeChangeSet } from './change-set.ts';
import { getAppClient } from './context/app-access.ts';
import type { Decision, Findings, PlanRequest } from './decision.ts';
import type { DependencyBlock } from './desired/coordinator.ts';
import type { ResolvedTarget } from './desired/target.ts';
import { checkPrometheusConfigured } from './gates/checks.ts';
import { findWaitReason } from './gates/gates.ts';
import { checkLaterMigrations } from './preparation/storage-migrations.ts';
import { checkCrdSchemas } from './validation/crd-schemas.ts';
import { validateLaterSteps } from './validation/later-steps.ts';
import { checkReadableStatus } from './validation/readable-status.ts';

/** How long the dry run of a later step stays valid. */
const PREVALIDATION_TTL_MS = 60_000;

/** Errors that leave the rendered objects accurate, so that dry-running them finds further real problems. */
const CODES_WITH_ACCURATE_RENDER: readonly ProblemCode[] = [
  'ImmutableField',
  'ImmutableParameter',
  'UnservedApi',
  'Requirement',
  'Conflict',
  'DataLoss',
];

export type StepFindings = Findings & { readonly resolved: ResolvedTarget };

interface Validation {
  readonly changeSet?: ChangeSet;
  readonly laterOwnership?: Findings['laterOwnership'];
  readonly prevalidated?: Prevalidation;
  readonly problems: readonly Problem[];
}

/** Later steps are validated once, before the first step of these inputs begins. */
async function validateSteps(
  request: PlanRequest,
  { resolved, record, steps }: StepFindings,
  prevalidated?: Prevalidation,
): Promise<Validation> {
  const { context, coordinator } = request;
  const { cluster } = context;
  const schemaRequest = {
    objects: cluster && getAppClient(cluster, resolved.app).withImpersonatedReads(),
    resolved,
    record,
    applied: request.applied,
  };
  if (cluster === undefined || steps[0] === undefined) return { problems: await checkCrdSchemas(schemaRequest, steps) };
  await cluster.objects.client.waitForCapacity(prevalidated ? 'resuming' : 'starting');
  const ownershipRequest = { context, cluster, ownership: coordinator.ownership, resolved, record };
  const changeSet = await computeChangeSet(ownershipRequest, steps[0], {
    prevalidated,
    keepDryRuns: request.keepDryRuns,
  });
  const { replacedKeys } = changeSet.validation;
  const skipsLaterSteps = steps.length === 1 || getLatestRevision(record)?.inputs === resolved.inputs;
  const problems = [
    ...changeSet.validation.problems,
    ...(changeSet.validation.warnings ?? []),
    ...(await checkCrdSchemas(schemaRequest, skipsLaterSteps ? steps.slice(0, 1) : steps)),
  ];
  if (skipsLaterSteps) return { changeSet, prevalidated, problems };
  const [later, laterOwnership, statusProblems, migrationProblems] = await Promise.all([
    validateLaterSteps(getAppClient(cluster, resolved.app), steps, record),
    checkLaterOwnership(ownershipRequest, steps),
    checkReadableStatus(cluster.objects, resolved, record, steps),
    checkLaterMigrations(getAppClient(cluster, resolved.app), record, steps),
  ]);
  return {
    changeSet,
    laterOwnership,
    prevalidated: {
      keys: later.acceptedKeys.difference(new Set(replacedKeys)),
      expiresAt: Date.now() + PREVALIDATION_TTL_MS,
    },
    problems: [...problems, ...later.problems, ...laterOwnership.problems, ...statusProblems, ...migrationProblems],
  };
}

/** A missing prerequisite is no error while a dependency, or another app that is about to create it, is not ready. */
function findAwaitedApp(
  { coordinator: { dependencies, ownership } }: PlanRequest,
  app: App,
  errors: readonly Problem[],
): DependencyBlock | undefined {
  if (errors.some(({ prerequisite }) => prerequisite === undefined)) return undefined;
  const block = dependencies.findBlock(app);
  if (block) return block;
  const providers = errors.map(({ prerequisite = '' }) => ownership.findNextOwner(app.name, prerequisite));
  const [provider] = providers;
  return provider && providers.every((name) => name && dependencies.isReconciling(name))
    ? { kind: 'notReady', app: provider }
    : undefined;
}

/** Decides for an app whose `findings` include errors. */
export function planErrors(
  request: PlanRequest,
  app: App,
  findings: Findings,
  blockedBy: readonly string[] = [],
): Decision {
  const { dependencies, ownership } = request.coordinator;
  const errors = selectErrors(findings.problems);
  const block = findAwaitedApp(request, app, errors);
  if (block) {
    const problems = findings.problems.map((problem) => ({ ...problem, warning: true }));
    return { ...findings, kind: 'wait', reason: { kind: 'dependency', block }, problems };
  }
  const providers = errors.flatMap(
    ({ prerequisite }) => (prerequisite && ownership.findNextOwner(app.name, prerequisite)) || [],
  );
  return {
    ...findings,
    kind: 'blocked',
    blockedBy: [...blockedBy, ...providers, ...dependencies.listAdjacentApps(app)],
  };
}

/** Decides on the first of the findings' steps: its gates, and then its validation. */
export async function planStep(
  request: PlanRequest,
  findings: StepFindings,
  blockedBy?: readonly string[],
  prevalidated?: Prevalidation,
): Promise<Decision> {
  const { context, coordinator } = request;
  const { resolved, record, steps } = findings;
  const problems = [...findings.problems];
  // A plan may run without the flags of the process that will take the steps.
  if (request.validation === 'whenOpen') problems.push(...checkPrometheusConfigured(context, resolved, record, steps));
  const [next] = steps;
  const hasErrors = (): boolean => selectErrors(problems).length > 0;
  const reason =
    next && !hasErrors()
      ? await collectProblems(problems, () => findWaitReason({ context, coordinator, resolved, record, steps, next }))
      : undefined;
  const errors = selectErrors(problems);
  const isWaiting =
    reason !== undefined || (errors.length > 0 && findAwaitedApp(request, resolved.app, errors) !== undefined);
  const mayValidate =
    errors.every(({ code }) => CODES_WITH_ACCURATE_RENDER.includes(code)) &&
    (!isWaiting || request.validation === 'always');
  const validation = mayValidate ? await validateSteps(request, findings, prevalidated) : { problems: [] };
  problems.push(...validation.problems);
  const validated = {
    ...findings,
    problems,
    changeSet: validation.changeSet,
    laterOwnership: validation.laterOwnership,
  };
  if (hasErrors()) return planErrors(request, resolved.app, validated, blockedBy);
  return reason
    ? { ...validated, kind: 'wait', reason }
    : { ...validated, kind: 'upgrade', prevalidated: validation.prevalidated };
}
