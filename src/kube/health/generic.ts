import type { KubeObject } from '../../api/object.ts';
import { getNestedField, isMap, type Json } from '../../lib/json.ts';
import { failed, HEALTHY, type Health, progressing, unknown } from './result.ts';
import {
  type Condition,
  findSummaryCondition,
  formatDetail,
  getAttachmentConditions,
  getConditions,
  getString,
  isOlderGeneration,
  SUMMARY_CONDITIONS,
} from './status.ts';

// These patterns match the output of `splitWords`.

/** Condition types that, when true, mean that the controller has stopped retrying. */
const TERMINAL_CONDITION = /^(stalled|failed|(ack )?terminal)$/;
/** Condition types and phases that name a fault. */
const FAULT =
  /\b(fail(ed|ure|ing)?|error(s|ed)?|degraded|invalid|unhealthy|unavailable|denied|rejected|conflict(ed)?|non compliant|not (ready|available|healthy))\b/;
/** A name that denies the fault after it, such as NoErrors. */
const NEGATED_FAULT = /\b(no|not|without) (fail|error|degraded|conflict)/;
/** Condition types that are true while a change is rolled out or held back. */
const TRANSITION_CONDITION =
  /^(reconciling|pending|paused|suspended)$|\b(creating|provisioning|initializing|installing|deploying|updating|upgrading|deleting|terminating|in progress)$/;
/** Reasons with which Progressing stays true after a rollout, as on a Deployment. */
const FINISHED_REASON = /\b(available|completed?|succeeded|successful(ly)?)\b/;
/** Condition types that show success when true. They decide only if there is no summary condition. */
const SUCCESS_CONDITION =
  /\b(ready|available|healthy|succeeded|success(ful)?|completed?|synced|synchronized|reconciled|accepted|admitted|established|valid|resolved refs)$|^(applied|deployed|installed|active)$/;
/** Condition types that contradict a true summary condition when false. */
const REQUIRED_CONDITION = /^(synced|healthy|reconciled|accepted)$/;

/** Status fields that hold the phase of the whole object. */
const PHASE_FIELD = /^((current|overall|cluster|health|sync|update) )?(phase|state|status|health|compliant)$/;
const HEALTHY_PHASE =
  /^(ready|running|healthy|available|active|online|ok|green|bound|succeeded|success(ful)?|completed?|done|deployed|installed|provisioned|created|applied|synced|reconciled|established|accepted|connected|operational|valid|exists|compliant)$/;
const FAILED_PHASE = /\b(failed|failure|error|errored|invalid)\b/;
const TRANSITION_PHASE =
  /^(?!(runn|serv|listen|watch|monitor|stream)ing$)\w+ing\b|\b(pending|progress|waiting|new|unknown|paused|suspended|stopped|offline|inactive|red|yellow)\b/;
/** Boolean status fields that summarize the whole object. */
const FLAG_FIELDS: readonly string[] = ['ready', 'healthy'];
/** Kinds that run to completion, for which the phase Running is not success. */
const ONE_SHOT_KIND = /(?<!Cron|Scheduled)(Backup|Restore|Snapshot|Job|Run|Migration|Workflow)$/;

interface Phase {
  readonly field: string;
  readonly value: string;
  readonly words: string;
}

/** "UpdateFailed", "UPDATE_FAILED" and "example.com/update-failed" all give "update failed". */
function splitWords(name: string): string {
  return name
    .slice(name.lastIndexOf('/') + 1)
    .replace(/(?<=[a-z\d])(?=[A-Z])|[\W_]+/g, ' ')
    .trim()
    .toLowerCase();
}

function isFault(words: string): boolean {
  return FAULT.test(words) && !NEGATED_FAULT.test(words);
}

/** The words of `name` without a prefix that repeats the last word of `kind`: `certificateStatus`, `ClusterRunning`. */
function stripKindPrefix(name: string, kind: string): string {
  const words = splitWords(name);
  const prefix = `${splitWords(kind).split(' ').at(-1)} `;
  return words.startsWith(prefix) ? words.slice(prefix.length) : words;
}

function getPhases({ kind, status }: KubeObject): Phase[] {
  const fields: [string, Json | undefined][] = isMap(status) ? Object.entries(status) : [['status', status]];
  return fields.flatMap(([field, value]) =>
    typeof value === 'string' && value !== '' && PHASE_FIELD.test(stripKindPrefix(field, kind))
      ? { field, value, words: stripKindPrefix(value, kind) }
      : [],
  );
}

function describePhase(object: KubeObject, { field, value }: Phase): string {
  const [reason, message] = ['reason', 'message'].map((key) => getString(object, 'status', key));
  return `has ${field} ${JSON.stringify(value)}${formatDetail({ reason, message })}`;
}

function describeCondition(condition: Condition): string {
  const { type, status } = condition;
  const detail = formatDetail(condition);
  if (/^(Ready|Available|Healthy|Synced|Stalled|Reconciling|Degraded)$/.test(type)) {
    return `is ${status ? '' : 'not '}${type.toLowerCase()}${detail}`;
  }
  return `has the condition ${type}=${status === undefined ? 'Unknown' : status ? 'True' : 'False'}${detail}`;
}

function isInTransition({ type, status, reason }: Condition): boolean {
  if (type === 'Progressing') return status !== false && !FINISHED_REASON.test(splitWords(reason));
  return status === true && TRANSITION_CONDITION.test(splitWords(type));
}

function isTerminal({ type, status, reason }: Condition): boolean {
  if (type === 'Progressing') return status === false && reason === 'ProgressDeadlineExceeded';
  return status === true && TERMINAL_CONDITION.test(splitWords(type));
}

function isSuccessType({ type }: Condition): boolean {
  const words = splitWords(type);
  return SUCCESS_CONDITION.test(words) && !/\b(no|not)\b|\b(upgrade|update)s? available/.test(words);
}

/** The last word decides where a type has both: FailureDomainsReady reports success. */
function isFaultType(condition: Condition): boolean {
  return isFault(splitWords(condition.type)) && !isSuccessType(condition);
}

/** Crossplane's Synced says only that the request reached the provider: Ready follows once the resource exists. */
function isPositiveEvidence(condition: Condition): boolean {
  const { type, status, reason } = condition;
  if (!status || (type === 'Synced' && reason === 'ReconcileSuccess')) return false;
  return SUMMARY_CONDITIONS.includes(type) || isSuccessType(condition);
}

/** The condition that shows that the object is not healthy yet, if any. */
function findBlockingCondition(conditions: readonly Condition[]): Condition | undefined {
  const summary = findSummaryCondition(conditions);
  const isRequired = (condition: Condition): boolean =>
    summary ? REQUIRED_CONDITION.test(splitWords(condition.type)) : isSuccessType(condition);
  return (
    (summary?.status ? undefined : summary) ??
    conditions.find((condition) => condition.status && isFaultType(condition)) ??
    conditions.find(isInTransition) ??
    conditions.find((condition) => !condition.status && isRequired(condition))
  );
}

function checkReplicas(object: KubeObject): Health | undefined {
  const desired = getNestedField(object, 'spec', 'replicas') ?? getNestedField(object, 'status', 'replicas');
  if (typeof desired !== 'number') return undefined;
  for (const state of ['ready', 'available', 'updated']) {
    const actual = getNestedField(object, 'status', `${state}Replicas`);
    if (typeof actual === 'number' && actual < desired) {
      return progressing(`has ${actual} of ${desired} replicas ${state}`);
    }
  }
  return undefined;
}

/**
 * Reads a custom resource's status by the conventions that most controllers follow. Healthy needs one positive signal
 * and no negative one. A status with neither is Unknown.
 */
export function evaluateGenericHealth(object: KubeObject): Health {
  const conditions = [...getConditions(object), ...getAttachmentConditions(object)];
  const phases = getPhases(object);

  const terminal = conditions.find(
    (condition) => isTerminal(condition) && !isOlderGeneration(object, condition.observedGeneration),
  );
  if (terminal) return failed(describeCondition(terminal));
  const failedPhase = phases.find(({ words }) => FAILED_PHASE.test(words) && isFault(words));
  if (failedPhase) return failed(describePhase(object, failedPhase));

  const blocking = findBlockingCondition(conditions);
  if (blocking) return progressing(describeCondition(blocking));
  const isUnfinished = (words: string): boolean =>
    ONE_SHOT_KIND.test(object.kind) && /^(running|active|created|accepted)$/.test(words);
  const blockingPhase = phases.find(
    ({ words }) => isFault(words) || TRANSITION_PHASE.test(words) || isUnfinished(words),
  );
  if (blockingPhase) return progressing(describePhase(object, blockingPhase));
  const falseFlag = FLAG_FIELDS.find((field) => getNestedField(object, 'status', field) === false);
  if (falseFlag) return progressing(`is not ${falseFlag}`);
  const replicas = checkReplicas(object);
  if (replicas) return replicas;

  const hasEvidence =
    FLAG_FIELDS.some((field) => getNestedField(object, 'status', field) === true) ||
    phases.some(({ words }) => HEALTHY_PHASE.test(words)) ||
    conditions.some(isPositiveEvidence);
  if (hasEvidence) return HEALTHY;
  const [phase] = phases;
  return unknown(`${phase ? describePhase(object, phase) : 'has a status'} that no health rule covers`);
}
