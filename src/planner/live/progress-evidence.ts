// The Progress invariant: a step counts as finished only on evidence that is newer than its writes.

import pMap from 'p-map';
import type { ObjectRef } from '../../api/object.ts';
import { formatKindName } from '../../api/object.ts';
import type { HealthRule } from '../../api/package.ts';
import type { Problem } from '../../api/problem.ts';
import type { Installation, InventoryEntry, StatusBaseline } from '../../installation/index.ts';
import { computeDigest, getEntryKey, getEntryRef } from '../../installation/index.ts';
import type { LiveObject, ResourceClient } from '../../kube/index.ts';
import {
  evaluateHealth,
  evaluateObjectHealth,
  findPackageRule,
  getGroupKind,
  getObservedGeneration,
  hasReportedStatus,
  isBuiltIn,
  listWorkloadPods,
} from '../../kube/index.ts';
import { canonicalJson, getNestedField, getNestedList } from '../../lib/json.ts';
import { summarizeNames } from '../../lib/summarize-names.ts';
import { OBJECT_CONCURRENCY } from '../desired/apply-stages.ts';
import type { ResolvedApp } from '../desired/target.ts';
import { loadKinds } from './existing-objects.ts';

const MAX_LISTED_PODS = 5;

export type MissingEvidence = { readonly entry: InventoryEntry } & (
  | { readonly kind: 'staleStatus' | 'unreadableStatus' }
  | { readonly kind: 'unhealthy'; readonly reason: string }
  | { readonly kind: 'outdatedPods'; readonly pods: readonly string[]; readonly partition: number }
);

export interface EvidenceReport {
  readonly missing: readonly MissingEvidence[];
  /** The keys of the status baselines that are no longer needed. */
  readonly verifiedKeys: readonly string[];
}

/** Includes the time of each status write, so that Ready, Updating, Ready counts as an update even if nobody watched. */
export function computeStatusDigest(live: LiveObject): string {
  const writes = (live.metadata.managedFields ?? []).filter(({ fieldsV1 }) => getNestedField(fieldsV1, 'f:status'));
  return computeDigest(canonicalJson([live.status, writes.map((write) => getNestedField(write, 'time'))]));
}

/** A package's rule reads any status as Healthy, Failed or Progressing, so it need not be evaluated here. */
export function hasUnreadableStatus(live: LiveObject, rules: readonly HealthRule[]): boolean {
  return hasReportedStatus(live) && !findPackageRule(rules, live) && evaluateHealth(live).state === 'Unknown';
}

/** Whether a controller reports on this custom resource in a way that does not say which generation it describes. */
export function needsStatusBaseline(live: LiveObject, rules: readonly HealthRule[]): boolean {
  if (isBuiltIn(getGroupKind(live)) || !hasReportedStatus(live)) return false;
  return getObservedGeneration(live) === undefined || hasUnreadableStatus(live, rules);
}

async function checkBaseline(
  objects: ResourceClient,
  entry: InventoryEntry,
  baseline: StatusBaseline,
  rules: readonly HealthRule[],
): Promise<MissingEvidence | undefined> {
  const live = await objects.read(entry.apiVersion, getEntryRef(entry));
  if (live === undefined || Number(live.metadata.generation) <= baseline.generation) return undefined;
  const health = await evaluateObjectHealth(live, findPackageRule(rules, live));
  if (health.state === 'Unknown') return { kind: 'unreadableStatus', entry };
  if (getObservedGeneration(live) === undefined && computeStatusDigest(live) === baseline.status)
    return { kind: 'staleStatus', entry };
  return health.state === 'Healthy' ? undefined : { kind: 'unhealthy', entry, reason: health.reason };
}

/** The Pods that `OnDelete` or a partition leaves on an older template. The workload's kind must be loaded. */
async function checkPodTemplates(objects: ResourceClient, entry: InventoryEntry): Promise<MissingEvidence | undefined> {
  const workload = objects.informers.get(getEntryKey(entry))?.object;
  const strategy = getNestedField(workload, 'spec', 'updateStrategy');
  const partition = Number(getNestedField(strategy, 'rollingUpdate', 'partition') ?? 0);
  if (workload === undefined || (getNestedField(strategy, 'type') !== 'OnDelete' && partition === 0)) return undefined;
  const [label, current] =
    entry.kind === 'StatefulSet'
      ? ['controller-revision-hash', getNestedField(workload, 'status', 'updateRevision')]
      : ['pod-template-generation', workload.metadata.annotations?.['deprecated.daemonset.template.generation']];
  const pods = (await listWorkloadPods(objects.client, workload))
    .filter(({ metadata }) =>
      getNestedList(metadata, 'ownerReferences').some(
        (owner) => getNestedField(owner, 'uid') === workload.metadata.uid,
      ),
    )
    .filter(({ metadata }) => metadata.labels?.[label] !== current)
    .map(({ metadata }) => String(metadata.name));
  return pods.length > 0 ? { kind: 'outdatedPods', entry, pods, partition } : undefined;
}

/** `isSoaked`: a completed soak replaces the status update of a controller that reports no generation. */
export async function findMissingEvidence(
  objects: ResourceClient,
  { inventory, statusBaselines = {} }: Installation,
  rules: readonly HealthRule[],
  isSoaked: boolean,
): Promise<EvidenceReport> {
  const applied = inventory.filter(({ role }) => role === 'applied');
  const baselineKeys = Object.keys(statusBaselines);
  const isWorkload = ({ apiVersion, kind }: InventoryEntry): boolean =>
    apiVersion === 'apps/v1' && (kind === 'StatefulSet' || kind === 'DaemonSet');
  const candidates = applied.filter(
    (entry) => isWorkload(entry) || (baselineKeys.length > 0 && !isSoaked && getEntryKey(entry) in statusBaselines),
  );
  await loadKinds(objects, candidates, false);
  const check = (entry: InventoryEntry): Promise<MissingEvidence | undefined> => {
    const baseline = statusBaselines[getEntryKey(entry)];
    return baseline ? checkBaseline(objects, entry, baseline, rules) : checkPodTemplates(objects, entry);
  };
  const missing = (await pMap(candidates, check, { concurrency: OBJECT_CONCURRENCY })).filter(
    (result) => result !== undefined,
  );
  const missingKeys = new Set(missing.map(({ entry }) => getEntryKey(entry)));
  return { missing, verifiedKeys: baselineKeys.filter((key) => !missingKeys.has(key)) };
}

export function formatMissingEvidence(missing: MissingEvidence): string {
  const name = formatKindName(missing.entry);
  switch (missing.kind) {
    case 'staleStatus':
      return `${name} has had no status update since it was changed`;
    case 'unreadableStatus':
      return `${name} has a status that no health rule can read`;
    case 'unhealthy':
      return `${name} ${missing.reason}`;
    case 'outdatedPods':
      return `${name} has Pods on an older template: ${summarizeNames(missing.pods, MAX_LISTED_PODS)}`;
  }
}

export function buildUnreadableStatusProblem(
  { pkg }: ResolvedApp,
  ref: Pick<ObjectRef, 'kind' | 'name'>,
  version: string,
): Problem {
  return {
    code: 'Requirement',
    at: pkg.locate('health'),
    message: `${formatKindName(ref)} changes in ${version}, and its status cannot be read, so nothing shows when the next step may start.`,
    fix: `Add \`upgrade: {soak: 5m}\`, or a \`health\` rule for ${ref.kind}, to packages/${pkg.name}/package.yaml.`,
  };
}
