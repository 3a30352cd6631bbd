import { collectProblems, selectErrors } from '../api/problem.ts';
import { resolveVersionRules } from '../api/version-rules.ts';
import type { AppAction } from './classify-apps.ts';
import { selectAccount } from './context/app-access.ts';
import { restrictContext } from './context/plan-context.ts';
import type { Decision, PlanRequest } from './decision.ts';
import { checkDataLoss } from './deletion/data-loss.ts';
import { checkApiUsers } from './gates/other-apps.ts';
import { omitForeignCrds } from './ownership/chart-crds.ts';
import { checkRecordWritable } from './ownership/identity.ts';
import { planErrors, planStep } from './plan-step.ts';
import { planUninstall } from './plan-uninstall.ts';
import { resolveState } from './resolve-state.ts';
import { planRollback } from './rollback/plan-rollback.ts';

function restrictRequest(request: PlanRequest): PlanRequest {
  const { context, action, record } = request;
  const account = selectAccount(context, record, action.kind === 'valid' ? action.app : undefined);
  return { ...request, context: restrictContext(context, account) };
}

/** Decides what to do with one app. It reads and dry-runs, and writes nothing. */
export async function planApp(request: PlanRequest): Promise<Decision> {
  const { coordinator, snapshot, action, record } = request;
  const findings = { record, steps: [], remaining: [], problems: [] };
  const file = action.kind === 'removed' ? record.file : action.app.file;
  const unwritable = checkRecordWritable(
    record,
    snapshot.origin,
    file,
    request.takeOver === true && action.kind === 'valid',
  );
  if (unwritable) {
    coordinator.publish({});
    return { ...findings, kind: 'blocked', problems: [unwritable], isReadOnly: true };
  }
  // A rollback that has begun ends before anything else is planned, whatever git says by now.
  const isSuspended = record.suspendedByFile || record.requests.suspend !== undefined;
  if (record.rollback?.state === 'started' && request.validation === 'whenOpen' && !isSuspended) {
    coordinator.publish({ unrendered: true });
    const app = action.kind === 'valid' ? action.app : undefined;
    const source = { context: restrictRequest(request).context, record, tree: snapshot.tree, app };
    return { ...findings, kind: 'rollback', outcome: await planRollback(source, coordinator.ownership) };
  }
  if (action.kind === 'removed') return planUninstall(restrictRequest(request), action.removal);
  if (action.kind === 'valid') return planValidApp(restrictRequest(request), action);
  coordinator.publish({ unrendered: true });
  return {
    ...findings,
    kind: record.requests.suspend === undefined ? 'blocked' : 'suspended',
    problems: action.app.problems,
  };
}

/** Decides on the step after the one that `previous` decided on, from the steps that were rendered then. */
export async function planNextStep(
  request: PlanRequest,
  previous: Decision & { readonly kind: 'upgrade' },
): Promise<Decision> {
  const { coordinator, record } = request;
  const { resolved, prevalidated } = previous;
  const steps = previous.steps.slice(1);
  // A chart that calls `lookup` has to see what the previous step left in the cluster.
  if (steps[0]?.rendered.live) {
    // Each of the later steps is then rendered again in its own turn.
    const laterSteps = steps.every(({ rendered }) => rendered.live) ? steps.slice(1) : undefined;
    return planApp({ ...request, laterSteps });
  }
  const findings = { record, resolved, steps, remaining: steps.map(({ version }) => version), problems: [] };
  if (steps.length === 0) {
    coordinator.publish({ dependsOn: resolved.app.dependsOn });
    return { ...findings, kind: 'upToDate' };
  }
  coordinator.publishProgress(steps, resolved.app.dependsOn);
  return planStep(restrictRequest(request), findings, [], prevalidated);
}

async function planValidApp(request: PlanRequest, action: AppAction & { readonly kind: 'valid' }): Promise<Decision> {
  const { context, coordinator } = request;
  const { ownership, dependencies } = coordinator;
  const { app } = action;
  const predecessors = action.predecessors.filter((name) => {
    const record = context.cluster?.records.get(name);
    return context.cluster === undefined || (record !== undefined && record.removal?.state !== 'done');
  });
  const problems = action.problems.filter(({ code }) => code !== 'Identity' || predecessors.length > 0);
  const awaitedDependency = dependencies.findUnready(app);
  const {
    resolved,
    record = request.record,
    adoption,
    path,
    rollback,
  } = (await collectProblems(problems, () => resolveState(request, app))) ?? {};
  problems.push(...(path?.problems ?? []));
  let steps = path && !path.unchanged ? path.steps : [];
  const hasErrors = selectErrors(problems).length > 0;
  // Objects that hold placeholders would conflict with another app's real ones.
  const published = resolved?.secretProblems.length ? [] : steps;
  // A newer catalog and the members of a lockstep change requirements without changing the record's inputs.
  const isDerived = resolved?.pkg.catalog !== undefined || resolved?.pkg.upgrade.lockstep !== undefined;
  const { version: installedVersion, appVersion } = record.installed ?? {};
  coordinator.publish({
    record,
    installed:
      isDerived && installedVersion !== undefined
        ? {
            version: installedVersion,
            requires: resolveVersionRules(resolved.pkg, installedVersion, appVersion).requires.apps,
          }
        : undefined,
    steps: published.length > 0 ? published : undefined,
    dependsOn: hasErrors || rollback ? undefined : app.dependsOn,
    unrendered:
      rollback !== undefined ||
      (hasErrors &&
        !path?.unchanged &&
        (published.length === 0 || published.at(-1)?.version !== resolved?.path.target)),
  });

  const remaining =
    resolved?.path.steps.length || hasErrors ? (resolved?.path.steps ?? []) : steps.map(({ version }) => version);
  const findings = { record, resolved, adoption, steps, remaining, problems };
  if (app.suspend || record.requests.suspend !== undefined) return { ...findings, kind: 'suspended' };
  if (rollback && !hasErrors) return { ...findings, kind: 'rolledBack', rollback };
  if (resolved && !hasErrors && steps.length === 0)
    return { ...findings, kind: 'upToDate', revisedStep: path?.steps[0] };
  if (request.validation === 'render') {
    return resolved && !hasErrors
      ? { ...findings, resolved, kind: 'upgrade', changeSet: undefined }
      : { ...findings, kind: 'blocked' };
  }

  await coordinator.waitForPlans(
    'conflicts',
    steps.flatMap(({ objects }) => objects.map(({ ref }) => ref)),
  );
  // What was rendered while a dependency was not ready knows nothing of the APIs and Secrets that it has brought.
  if (context.cluster && awaitedDependency && !dependencies.findUnready(app) && request.validation === 'whenOpen')
    return planValidApp(request, action);
  // Another app may have published one of the chart's CRDs in the meantime.
  steps = await Promise.all(steps.map((step) => omitForeignCrds(context, ownership, app, record, step)));
  const apiUsers = checkApiUsers(ownership, app, record, steps);
  problems.push(
    ...new Map(
      steps.flatMap(({ omittedCrds = [] }) => omittedCrds.map(({ crd, warning }) => [crd.key, warning] as const)),
    ).values(),
    ...ownership.findConflicts(app.name, steps),
    ...dependencies.findUnsatisfiable(app),
    ...apiUsers.values(),
  );
  const blockedBy = [...predecessors, ...apiUsers.keys()];
  if (resolved === undefined) return planErrors(request, app, findings, blockedBy);
  if (resolved.secretProblems.length === 0)
    problems.push(...(await checkDataLoss(context, resolved, record, steps, request.applied)));
  return planStep(request, { ...findings, resolved, steps }, blockedBy);
}
