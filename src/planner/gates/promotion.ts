import type { Promotion } from '../../api/app.ts';
import { ValidationError } from '../../api/problem.ts';
import type { AppStatus, Phase } from '../../api/status.ts';
import { isNewer } from '../../api/version.ts';
import type { Revision } from '../../installation/index.ts';
import { getLatestRevision, omitCredentials } from '../../installation/index.ts';
import { isWithinPath } from '../../lib/dotted-path.ts';
import { formatDuration } from '../../lib/duration.ts';
import type { Json, JsonMap } from '../../lib/json.ts';
import { canonicalJson, getNestedField, isJsonEqual } from '../../lib/json.ts';
import { findClosestName } from '../../lib/suggest.ts';
import type { PlanContext } from '../context/plan-context.ts';
import type { LeaderStatuses } from '../desired/target.ts';
import type { Gate, GateRequest, PromotionCause, WaitReason } from './gate.ts';

/** Drift is not corrected in a suspended app, so it may be healthy only because it was rolled back by hand. */
const UNPROVEN_PHASES: readonly Phase[] = ['Failed', 'Degraded', 'Suspended'];

export interface PromotionTarget {
  readonly version: string;
  readonly content: string;
  readonly values: Pick<Revision, 'parameters' | 'chartValues'>;
}

/** The values at or below a dotted name. */
function selectValues(values: JsonMap, name: string): Json {
  const entries = Object.entries(values).flatMap(([key, value]) => {
    if (isWithinPath(key, name)) return [[key, value]];
    return isWithinPath(name, key) ? [[name, getNestedField(value, ...name.slice(key.length + 1).split('.'))]] : [];
  });
  return Object.fromEntries(entries);
}

/** In milliseconds since the epoch. Undefined unless `leader` is evidence that its installed version is healthy. */
export function getHealthySince(leader: AppStatus): number | undefined {
  const healthySince = Date.parse(leader.healthySince ?? '');
  const isUnproven = leader.attempted !== undefined || UNPROVEN_PHASES.includes(leader.phase);
  return isUnproven || Number.isNaN(healthySince) ? undefined : healthySince;
}

/** Both times are from the leader's clock. */
export function isSoakConfirmed({ healthySince = '', soakConfirmedAt = '' }: AppStatus, soakMs: number): boolean {
  return soakMs === 0 || Date.parse(soakConfirmedAt) - Date.parse(healthySince) >= soakMs;
}

/** A leader that has rolled back has no attempt, and only its `target` shows which version failed. */
function hasFailedAt({ phase, attempted, installed, target }: AppStatus, version: string): boolean {
  return (phase === 'Failed' || phase === 'Degraded') && [attempted ?? installed, target].includes(version);
}

/** Why the leading cluster's status stops an upgrade to `version` that has begun. */
export function findHaltCause(leader: AppStatus | undefined, version: string): PromotionCause | undefined {
  if (leader === undefined) return { kind: 'noStatus' };
  const { installed, attempted, healthySince } = leader;
  if (installed === undefined || isNewer(version, installed))
    return { kind: hasFailedAt(leader, version) ? 'failedAtTarget' : 'otherVersion', leader };
  // A retry or a suspension changes the phase, and is no evidence of recovery.
  const isUnproven = attempted === undefined ? installed === version && !healthySince : !isNewer(attempted, version);
  return isUnproven || hasFailedAt(leader, version) ? { kind: 'notHealthy', leader } : undefined;
}

/** Why the leading cluster's status does not allow `target` yet. */
export function findPromotionCause(
  { soakMs, match }: Promotion,
  leader: AppStatus | undefined,
  { version, content, values }: PromotionTarget,
): PromotionCause | undefined {
  if (leader === undefined) return { kind: 'noStatus' };
  if (leader.installed !== version)
    return {
      kind: leader.phase === 'Failed' && hasFailedAt(leader, version) ? 'failedAtTarget' : 'otherVersion',
      leader,
    };
  const healthySince = getHealthySince(leader);
  if (healthySince === undefined) return { kind: 'notHealthy', leader };
  if (leader.content !== content) return { kind: 'otherContent', leader };
  for (const name of match) {
    if (values.parameters.secret.some((secret) => isWithinPath(secret, name))) return { kind: 'secretMatch', name };
    // A leader that runs an earlier release still publishes values that look like credentials.
    const theirs = selectValues(omitCredentials({ ...leader.parameters, ...leader.pinned }), name);
    const ours = selectValues({ ...values.chartValues, ...values.parameters.values }, name);
    if (!isJsonEqual(theirs, ours)) return { kind: 'otherValues', theirs, ours };
    if (isJsonEqual(ours, {})) return { kind: 'emptyMatch', name };
  }
  return isSoakConfirmed(leader, soakMs) ? undefined : { kind: 'soaking', until: healthySince + soakMs };
}

export function formatPromotionCause(cluster: string, version: string, cause: PromotionCause): string {
  const subject = `cluster "${cluster}"`;
  switch (cause.kind) {
    case 'noStatus':
      return `the status branch does not show this app in ${subject}`;
    case 'unknownCluster':
      return `the status branch has no ${subject} (${cause.suggestion ? `did you mean ${cause.suggestion}?` : 'check `after.cluster`, or sync that cluster'})`;
    case 'unreachable':
      return `the current status of ${subject} cannot be fetched from git`;
    case 'cycle':
      return `the clusters wait for each other (${cause.clusters.join(' → ')}), so remove \`after\` in the one that goes first`;
    case 'failedAtTarget':
      return `${subject} has ${cause.leader.installed ?? 'no version'} installed, not ${version}, and is ${cause.leader.phase} on its way there`;
    case 'otherVersion':
      return `${subject} has ${cause.leader.installed ?? 'no version'} installed, not ${version}, and is ${cause.leader.phase}`;
    case 'notHealthy':
      return `${subject} has ${version} installed, and is ${cause.leader.phase}`;
    case 'otherContent':
      return `${subject} runs ${version} from other package files`;
    case 'secretMatch':
      return `${cause.name} is secret, so \`match\` cannot compare it`;
    case 'emptyMatch':
      return `\`match\` names ${cause.name}, which has no value that can be compared`;
    case 'otherValues':
      return `${subject} runs with ${canonicalJson(cause.theirs)}, not ${canonicalJson(cause.ours)}`;
    case 'soaking':
      return `${version} soaks in ${subject} until ${new Date(cause.until).toISOString()}, and then Rungs has to run there to confirm it`;
  }
}

type LeaderWait = WaitReason & { readonly kind: 'promotion' | 'halt' };

export function formatHalt({ cluster, version, cause }: LeaderWait): string {
  return `The upgrade is halted: ${formatPromotionCause(cluster, version, cause)}. It resumes once that cluster is healthy at ${version}.`;
}

/** Promotion applies to an upgrade as a whole. Once its first step has begun, only a leader's failure stops it. */
function checkLeaders({ resolved, record, steps, next }: GateRequest, leaders: LeaderStatuses): LeaderWait | undefined {
  const { after } = resolved.app;
  if (after === undefined) return undefined;
  const { version, packageVersion, publicValues } = steps.at(-1) ?? next;
  const target = { version, content: packageVersion.id, values: publicValues };
  const hasBegun = getLatestRevision(record)?.inputs === resolved.inputs;
  const blocks = [...leaders].flatMap(([cluster, leader]) => {
    const cause = hasBegun ? findHaltCause(leader, version) : findPromotionCause(after, leader, target);
    return cause ? { cluster, version, cause } : [];
  });
  const [first] = blocks;
  if (first === undefined) return undefined;
  if (hasBegun) return { kind: 'halt', ...first };
  const awaits = blocks.map(({ cluster }) => ({ cluster, version, soakMs: after.soakMs }));
  // A leader that only has to finish its soak is the least urgent one to name.
  return { kind: 'promotion', ...(blocks.find(({ cause }) => cause.kind !== 'soaking') ?? first), awaits };
}

/** The shortest chain of waiting clusters that leads from this one back to it. */
async function findCycle(context: PlanContext, app: string, leaders: readonly string[]): Promise<string[] | undefined> {
  const paths = new Map(leaders.map((cluster) => [cluster, [context.clusterName, cluster]]));
  for (const [cluster, path] of paths) {
    if (cluster === context.clusterName) return path;
    for (const awaited of (await context.readClusterStatus?.(cluster, app))?.awaits ?? [])
      paths.getOrInsert(awaited.cluster, [...path, awaited.cluster]);
  }
  return undefined;
}

/** Names the mistake in `after`, if waiting cannot end `reason`. */
async function diagnoseWait({ context, record }: GateRequest, reason: LeaderWait): Promise<LeaderWait> {
  if (reason.kind === 'halt') return reason;
  const known = reason.cause.kind === 'noStatus' ? await context.listStatusClusters?.() : undefined;
  if (known && !known.includes(reason.cluster)) {
    const others = known.filter((cluster) => cluster !== context.clusterName);
    return { ...reason, cause: { kind: 'unknownCluster', suggestion: findClosestName(reason.cluster, others) } };
  }
  // A leader that has the version can confirm its soak, whatever it waits for itself.
  const leaders = reason.cause.kind === 'soaking' ? [] : [reason.cluster];
  const clusters = await findCycle(context, record.name, leaders);
  return clusters ? { ...reason, cause: { kind: 'cycle', clusters } } : reason;
}

/** A step or a soak may have taken hours since the last poll, so the leaders are read again before a step starts. */
async function checkCurrentLeaders(request: GateRequest): Promise<LeaderWait | undefined> {
  const { context, resolved, record, steps, next } = request;
  if (context.fetchClusterStatus === undefined) return undefined;
  const leaders = new Map<string, AppStatus | undefined>();
  for (const cluster of resolved.leaders.keys()) {
    try {
      leaders.set(cluster, await context.fetchClusterStatus(cluster, record.name));
    } catch (error) {
      if (error instanceof ValidationError) throw error;
      const { version } = steps.at(-1) ?? next;
      return { kind: 'promotion', cluster, version, cause: { kind: 'unreachable' }, awaits: [] };
    }
  }
  return checkLeaders(request, leaders);
}

export const promotionGate: Gate = {
  async check(request) {
    const { resolved, record, next } = request;
    // Applying the installed revision again promotes nothing.
    if (record.installed?.inputs === resolved.inputs && record.installed.version === next.version) return undefined;
    const reason = checkLeaders(request, resolved.leaders) ?? (await checkCurrentLeaders(request));
    return reason && diagnoseWait(request, reason);
  },
  forecast({ resolved }, reason) {
    if (reason?.kind === 'halt') return [formatHalt(reason)];
    if (reason?.kind !== 'promotion') return [];
    const { cluster, version, cause, awaits } = reason;
    const soakMs = resolved.app.after?.soakMs ?? 0;
    const soak = soakMs > 0 ? ` for ${formatDuration(soakMs)}` : '';
    const subject =
      awaits.length > 1 ? `${awaits.map((leader) => leader.cluster).join(' and ')} have` : `${cluster} has`;
    return [
      `Starts once ${subject} been healthy at ${version}${soak}; ${formatPromotionCause(cluster, version, cause)}.`,
    ];
  },
};
