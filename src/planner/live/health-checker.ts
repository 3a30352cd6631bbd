import { formatKindName, getApiGroup, getObjectRef } from '../../api/object.ts';
import type { HealthRule } from '../../api/package.ts';
import type { InventoryEntry } from '../../installation/index.ts';
import { getEntryKey, getEntryRef } from '../../installation/index.ts';
import type { Health, LiveObject, Resource, ResourceClient } from '../../kube/index.ts';
import {
  evaluateHealth,
  evaluateHealthByRule,
  evaluatePendingPvc,
  getGroupKind,
  getPendingStorageClass,
  getPodFailureReason,
  hasHealthRule,
  hasReportedStatus,
  hasStatus,
  ignoreStatusCodes,
  isHealthChecked,
  progressing,
  STALE,
} from '../../kube/index.ts';
import type { EarlierStatuses } from './earlier-statuses.ts';
import { loadKinds } from './existing-objects.ts';

/** Listing the Pods of more workloads than this adds nothing to a message. */
const MAX_EXPLAINED_OBJECTS = 3;
/** How long a new custom resource whose kind has a rule gets to receive its first status. */
const FIRST_STATUS_TIMEOUT_MS = 30_000;
/** Allows for the difference between this process's clock and the API server's. */
const CLOCK_SKEW_MS = 5000;

export interface UnhealthyObject {
  readonly text: string;
  readonly failed: boolean;
  /** Its controller has yet to see the last write, so `text` quotes nothing from the cluster. */
  readonly isStale?: boolean;
  readonly object?: LiveObject;
}

export interface HealthReport {
  /** Failed objects first. */
  readonly unhealthy: readonly UnhealthyObject[];
  /** The objects whose health is Unknown. They delay nothing. */
  readonly unknown: readonly UnhealthyObject[];
}

/** The step that is being waited for. Only the objects that it creates are given time to receive a status. */
export interface StepTiming {
  readonly startedAt: number;
  readonly timeoutMs: number;
}

interface WaitContext {
  readonly step?: StepTiming;
  /** A failure that is recorded here is given time to clear. */
  readonly earlierStatuses?: EarlierStatuses;
}

interface Evaluation {
  readonly name: string;
  readonly health: Health;
  readonly object?: LiveObject;
  readonly rule?: HealthRule;
}

/** Evaluates an app's objects from the informer cache. */
export class HealthChecker {
  /** The informer topics whose changes can affect the report. */
  readonly topics: readonly string[];
  /** The kinds of the `all: true` rules. A kind that is named without its group is added by `check`. */
  readonly watchedKinds: string[];
  readonly #objects: ResourceClient;
  readonly #entries: readonly InventoryEntry[];
  /** By `Kind.group`, or by a bare kind that the app has no object of. */
  readonly #rules: readonly (readonly [kind: string, rule: HealthRule])[];
  readonly #step?: StepTiming;
  readonly #earlierStatuses?: EarlierStatuses;
  /** The rules whose objects the app's account is known to be allowed to read. */
  readonly #authorizedRules = new Set<HealthRule>();
  readonly #createdAt = Date.now();
  /** When an object, which may be the operator that clears a failure, was last seen Progressing. */
  #progressingAt = this.#createdAt;

  constructor(
    objects: ResourceClient,
    entries: readonly InventoryEntry[],
    rules: readonly HealthRule[] = [],
    { step, earlierStatuses }: WaitContext = {},
  ) {
    this.#objects = objects;
    this.#step = step;
    this.#earlierStatuses = earlierStatuses;
    this.#rules = rules.map((rule) => [
      getGroupKind(entries.find(({ kind }) => kind === rule.kind) ?? { apiVersion: '', kind: rule.kind }),
      rule,
    ]);
    this.#entries = entries.filter(
      (entry) => entry.role === 'applied' && (isHealthChecked(getGroupKind(entry)) || this.#hasRule(entry)),
    );
    this.watchedKinds = this.#rules.filter(([, { all }]) => all).map(([kind]) => kind);
    this.topics = [...this.#entries.map(getEntryKey), ...this.watchedKinds];
  }

  async check({ watch }: { readonly watch: boolean }): Promise<HealthReport> {
    const listErrors = await loadKinds(this.#objects, this.#entries, watch);
    const evaluations = this.#entries.flatMap((entry): Evaluation[] => {
      const name = formatKindName(entry);
      const listError = listErrors.get(getGroupKind(entry));
      if (listError) return [{ name, health: progressing(`cannot be read: ${listError}`) }];
      const cached = this.#objects.informers.get(getEntryKey(entry));
      if (cached === undefined || (entry.uid !== undefined && cached.uid !== entry.uid))
        return [{ name, health: progressing('is missing') }];
      return cached.object && !this.#hasRule(entry)
        ? [this.#buildEvaluation(cached.object, evaluateHealth(cached.object))]
        : [];
    });
    for (const [index, evaluation] of evaluations.entries()) {
      const { object, health } = evaluation;
      const className = object && health.state === 'Healthy' && getPendingStorageClass(object);
      if (className)
        evaluations[index] = { ...evaluation, health: evaluatePendingPvc(await this.#readStorageClass(className)) };
    }
    for (const [kind, rule] of this.#rules.filter(([kind]) => !listErrors.has(kind))) {
      const results = await this.#evaluateRule(kind, rule).catch((error) => {
        if (!hasStatus(error, 403, 404, 429, 500, 503)) throw error;
        return [{ name: kind, health: progressing(`cannot be read: ${error.message}`) }];
      });
      evaluations.push(...results);
    }
    if (evaluations.some(({ health }) => health.state === 'Progressing')) this.#progressingAt = Date.now();
    const recovering = await this.#findRecovering(evaluations);
    const select = (state: Health['state']): UnhealthyObject[] =>
      evaluations.flatMap(({ name, health, object }) =>
        health.state === state && 'reason' in health
          ? {
              text: `${name} ${health.reason}`,
              failed: state === 'Failed' && !recovering.has(object),
              isStale: health === STALE,
              object,
            }
          : [],
      );
    return { unhealthy: [...select('Failed'), ...select('Progressing')], unknown: select('Unknown') };
  }

  async #findRecovering(evaluations: readonly Evaluation[]): Promise<ReadonlySet<LiveObject | undefined>> {
    const recovering = new Set<LiveObject>();
    for (const { object, rule } of evaluations.filter(({ health }) => health.state === 'Failed')) {
      if (object && (await this.#earlierStatuses?.mayRecover(object, rule, this.#progressingAt)))
        recovering.add(object);
    }
    return recovering;
  }

  #readStorageClass(name: string): Promise<LiveObject | undefined> {
    const ref = { group: 'storage.k8s.io', kind: 'StorageClass', namespace: '', name };
    return ignoreStatusCodes(this.#objects.read('storage.k8s.io/v1', ref), 403);
  }

  #hasRule(entry: InventoryEntry): boolean {
    return this.#rules.some(([kind]) => kind === getGroupKind(entry));
  }

  #buildEvaluation(object: LiveObject, health: Health, rule?: HealthRule): Evaluation {
    const name = formatKindName(getObjectRef(object));
    const isPending = health.state === 'Unknown' && this.#awaitsFirstStatus(object, rule);
    return {
      name,
      object,
      rule,
      health: isPending ? progressing(rule ? `does not meet \`${rule.ready}\`` : health.reason) : health,
    };
  }

  #awaitsFirstStatus(object: LiveObject, rule: HealthRule | undefined): boolean {
    if (this.#step === undefined || hasReportedStatus(object)) return false;
    if (Date.parse(object.metadata.creationTimestamp ?? '') < this.#step.startedAt - CLOCK_SKEW_MS) return false;
    if (rule === undefined && !hasHealthRule(getApiGroup(object.apiVersion), object.kind)) return false;
    // The user did not ask for a library rule, so waiting for it must not use up the step's timeout.
    const timeoutMs = rule ? FIRST_STATUS_TIMEOUT_MS : Math.min(FIRST_STATUS_TIMEOUT_MS, this.#step.timeoutMs / 2);
    return Date.now() < this.#createdAt + timeoutMs;
  }

  async #findResource(groupKind: string, own: InventoryEntry | undefined): Promise<Resource | undefined> {
    const { discovery } = this.#objects;
    return own ? discovery.findWithVersionFallback(own.apiVersion, own.kind) : discovery.findByGroupKind(groupKind);
  }

  async #evaluateRule(groupKind: string, rule: HealthRule): Promise<Evaluation[]> {
    const { informers } = this.#objects;
    const own = this.#entries.filter((entry) => getGroupKind(entry) === groupKind);
    const resource = own.length > 0 || rule.all ? await this.#findResource(groupKind, own[0]) : undefined;
    if (resource === undefined) return [];
    if (rule.all && !this.watchedKinds.includes(getGroupKind(resource))) this.watchedKinds.push(getGroupKind(resource));
    const ownKeys = new Set(own.map(getEntryKey));
    // A rule is an expression from the package, and its result reveals the fields that it tests.
    if (!this.#authorizedRules.has(rule)) {
      if (rule.all) await this.#objects.authorizeList(resource);
      else for (const entry of own) await this.#objects.authorizeRead(entry.apiVersion, getEntryRef(entry));
    }
    this.#authorizedRules.add(rule);
    const listed = await this.#objects.listVisible(resource);
    const versions = new Map(listed.map(({ key, version }) => [key, version]));
    // The unfiltered informer has its own watch, which may not have delivered the latest write yet.
    const lagging = own.filter(
      (entry) => (versions.get(getEntryKey(entry)) ?? 0) < (informers.get(getEntryKey(entry))?.version ?? 0),
    );
    const objects = listed.flatMap(({ key, object }) => (object && (rule.all || ownKeys.has(key)) ? [object] : []));
    const results = await evaluateHealthByRule(objects, rule);
    return [
      ...lagging.map((entry) => ({ name: formatKindName(entry), health: progressing('has just changed') })),
      ...objects.map((object, index) => this.#buildEvaluation(object, results[index] as Health, rule)),
    ];
  }
}

/** One line for each object. The first few include the failure reason of a Pod. */
export function explainUnhealthy(
  { readClient }: ResourceClient,
  unhealthy: readonly UnhealthyObject[],
): Promise<string[]> {
  return Promise.all(
    unhealthy.map(async ({ text, object, isStale }, index) => {
      // Until the controller has seen the write, its Pods say nothing about it.
      const reason =
        object && !isStale && index < MAX_EXPLAINED_OBJECTS ? await getPodFailureReason(readClient, object) : undefined;
      return reason ? `${text} (${reason})` : text;
    }),
  );
}

export function summarizeLines(lines: readonly string[]): string {
  return lines.length > 1 ? `${lines[0]}; and ${lines.length - 1} more` : (lines[0] ?? '');
}
