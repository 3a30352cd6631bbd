import type { Problem } from '../../api/problem.ts';
import { hasUninstallStarted, type Installation } from '../../installation/index.ts';
import { buildCheckStatus, evaluateChecks } from '../checks/evaluate.ts';
import { selectChecks } from '../checks/select.ts';
import type { PlanContext } from '../context/plan-context.ts';
import type { Step } from '../desired/step.ts';
import type { ResolvedApp } from '../desired/target.ts';
import type { Gate } from './gate.ts';

/** Holds a version step until its `before` checks pass. */
export const checkGate: Gate = {
  async check({ context, resolved, record, next: { version } }) {
    if (context.cluster === undefined || hasUninstallStarted(record)) return undefined;
    const checks = selectChecks(resolved, record.installed?.version, version, 'before');
    const results = await evaluateChecks(context, resolved.app, checks);
    if (results.every(({ state }) => state === 'passed')) return undefined;
    return { kind: 'check', next: version, checks: results.map((result) => buildCheckStatus(result, version)) };
  },
};

/** Without a Prometheus, an `after` check over a metric is known to fail its step before the first write. */
export function checkPrometheusConfigured(
  context: PlanContext,
  resolved: ResolvedApp,
  record: Installation,
  steps: readonly Step[],
): Problem[] {
  if (context.prometheus) return [];
  const names = steps
    .flatMap(({ version }, index) =>
      selectChecks(resolved, (steps[index - 1] ?? record.installed)?.version, version, 'after'),
    )
    .flatMap(({ name, prometheus }) => (prometheus ? name : []));
  return [...new Set(names)].map((name) => {
    const { app } = resolved;
    const index = app.checks?.findIndex((check) => check.name === name) ?? -1;
    return {
      code: 'Requirement',
      at: index === -1 ? app.locate('version') : app.locate('checks', index),
      message: `Check "${name}" queries Prometheus after a step, and --prometheus-url is not set.`,
      fix: `Set --prometheus-url, or ${index === -1 ? `add \`skipChecks: [${name}]\` to ${app.file}` : 'remove the check'}.`,
    };
  });
}
