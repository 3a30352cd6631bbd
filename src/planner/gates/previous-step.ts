// The gates between one version and the next: its soak, and the evidence that it took effect.

import { ValidationError } from '../../api/problem.ts';
import { getMinor, isNewer } from '../../api/version.ts';
import type { InstalledRevision } from '../../installation/index.ts';
import { formatDuration } from '../../lib/duration.ts';
import { HealthChecker } from '../live/health-checker.ts';
import { buildUnreadableStatusProblem, findMissingEvidence } from '../live/progress-evidence.ts';
import type { Gate, GateRequest } from './gate.ts';

/** The installed version, if `next` changes it and no attempt or uninstall has touched it. */
function getPreviousRevision({ record, next }: GateRequest): InstalledRevision | undefined {
  const { installed, attempt, removal } = record;
  return installed && !attempt && !removal && installed.version !== next.version ? installed : undefined;
}

/** An unhealthy version may never recover, so a commit that could fix it does not wait for it. */
function mayBeFix({ resolved, next }: GateRequest, installed: InstalledRevision): boolean {
  const isPatchOrDowngrade =
    !isNewer(next.version, installed.version) || getMinor(next.version) === getMinor(installed.version);
  return installed.inputs !== resolved.inputs && (isPatchOrDowngrade || resolved.pkg.upgrade.step === 'direct');
}

export const soakGate: Gate = {
  async check(request) {
    const { context, resolved, record, next } = request;
    const { upgrade, health } = resolved.pkg;
    const installed = getPreviousRevision(request);
    if (installed === undefined || installed.adopted || upgrade.soakMs === 0) return undefined;
    const reason = { kind: 'soak', installed: installed.version, next: next.version } as const;
    const report =
      context.cluster &&
      (await new HealthChecker(context.cluster.objects, record.inventory, health).check({ watch: true }));
    if (report?.unhealthy.length) return mayBeFix(request, installed) ? undefined : reason;
    const until = (installed.healthySince ? Date.parse(installed.healthySince) : Date.now()) + upgrade.soakMs;
    return until > Date.now() ? { ...reason, until } : undefined;
  },
  forecast({ resolved: { pkg }, record, steps }) {
    const versions = new Set([record.installed?.version ?? [], steps.map(({ version }) => version)].flat());
    const applies = pkg.upgrade.soakMs > 0 && versions.size > 1;
    return applies
      ? [`Each version has to stay healthy for ${formatDuration(pkg.upgrade.soakMs)} before the next.`]
      : [];
  },
};

/** Follows `soakGate`, so a package's soak is complete by the time that this is checked. */
export const evidenceGate: Gate = {
  async check(request) {
    const { context, resolved, record, next } = request;
    const { upgrade, health } = resolved.pkg;
    const installed = getPreviousRevision(request);
    if (context.cluster === undefined || installed === undefined || isNewer(installed.version, next.version))
      return undefined;
    const report = await findMissingEvidence(context.cluster.objects, record, health, upgrade.soakMs > 0);
    const missing = report.missing.filter(({ kind }) => kind !== 'unhealthy' || !mayBeFix(request, installed));
    const unreadable = missing.filter(({ kind }) => kind === 'unreadableStatus');
    if (unreadable.length > 0)
      throw new ValidationError(
        ...unreadable.map(({ entry }) => buildUnreadableStatusProblem(resolved, entry, installed.version)),
      );
    return missing.length > 0
      ? { kind: 'evidence', installed: installed.version, next: next.version, missing }
      : undefined;
  },
};
