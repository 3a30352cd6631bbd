import { setTimeout as sleep } from 'node:timers/promises';
import { formatKindName, getObjectRef, type KubeObject } from '../../api/object.ts';
import { FatalError, ValidationError } from '../../api/problem.ts';
import {
  type ApiClient,
  evaluateHealth,
  formatLabelSelector,
  getPodFailureReason,
  ignoreStatusCodes,
  listWorkloadPods,
  type ResourceClient,
} from '../../kube/index.ts';
import { getNestedField, getNestedList, getNestedMap, isJsonEqual, type Json, setNestedField } from '../../lib/json.ts';

const CRD_TIMEOUT_MS = 30_000;
const POLL_INTERVAL_MS = 250;
const HASH_LABEL = 'pod-template-hash';
const LOG_LINES = 5;
const LOG_TIMEOUT_MS = 5000;

/** Container waiting reasons that are unlikely to resolve without intervention. */
const STUCK_REASONS = [
  'CrashLoopBackOff',
  'ImagePullBackOff',
  'ErrImageNeverPull',
  'InvalidImageName',
  'CreateContainerConfigError',
];

export interface WaitOptions {
  readonly timeoutMs: number;
  readonly signal: AbortSignal;
  onProgress(text: string): void;
}

export async function waitForCrdEstablished(
  objects: ResourceClient,
  crd: KubeObject,
  signal: AbortSignal,
): Promise<void> {
  const ref = getObjectRef(crd);
  for (const deadline = Date.now() + CRD_TIMEOUT_MS; ; await sleep(POLL_INTERVAL_MS / 5)) {
    signal.throwIfAborted();
    const health = evaluateHealth((await objects.read(crd.apiVersion, ref)) ?? crd);
    if (health.state === 'Healthy') return;
    if (health.state === 'Failed' || Date.now() > deadline)
      throw new FatalError(
        `${formatKindName(ref)} ${health.reason}. Inspect its status, then run \`rungs init\` again.`,
      );
  }
}

/** The template hash of the ReplicaSet that has the Deployment's template. Undefined until its controller creates one. */
async function findCurrentTemplateHash(objects: ResourceClient, deployment: KubeObject): Promise<string | undefined> {
  const { namespace } = getObjectRef(deployment);
  const replicaSets = await ignoreStatusCodes(
    objects.list('apps/v1', 'ReplicaSet', namespace, formatLabelSelector(deployment)),
    403,
  );
  const isCurrent = (replicaSet: KubeObject): boolean =>
    isJsonEqual(
      setNestedField(getNestedMap(replicaSet, 'spec', 'template'), ['metadata', 'labels', HASH_LABEL], undefined),
      getNestedField(deployment, 'spec', 'template'),
    );
  return replicaSets?.find(isCurrent)?.metadata.labels?.[HASH_LABEL];
}

function findUnreadyContainer(pod: KubeObject): Json | undefined {
  const statuses = [
    ...getNestedList(pod, 'status', 'initContainerStatuses'),
    ...getNestedList(pod, 'status', 'containerStatuses'),
  ];
  return statuses.find((status) => getNestedField(status, 'ready') !== true);
}

function isStuck(pod: KubeObject): boolean {
  return STUCK_REASONS.includes(String(getNestedField(findUnreadyContainer(pod), 'state', 'waiting', 'reason')));
}

function parseLogMessage(line: string): string {
  try {
    return JSON.parse(line).msg ?? line;
  } catch {
    return line.trim();
  }
}

/** Returns the unready container's termination message or last log lines, which Rungs has already redacted. */
async function readLogTail(client: ApiClient, pod: KubeObject): Promise<string[]> {
  const container = findUnreadyContainer(pod);
  const terminationMessage =
    getNestedField(container, 'state', 'terminated', 'message') ??
    getNestedField(container, 'lastState', 'terminated', 'message');
  if (terminationMessage === undefined && getNestedField(container, 'containerID') === undefined) return [];
  const path = `/api/v1/namespaces/${pod.metadata.namespace}/pods/${pod.metadata.name}/log`;
  const query = { container: String(getNestedField(container, 'name')), tailLines: LOG_LINES };
  const log =
    terminationMessage ??
    (await client
      .stream({ method: 'GET', path, query, signal: AbortSignal.timeout(LOG_TIMEOUT_MS) })
      .then((body) => body.text())
      .catch(() => ''));
  return [...new Set(String(log).trim().split('\n').slice(-LOG_LINES).map(parseLogMessage))].filter(Boolean);
}

/** Waits until every replica is updated and ready. Throws with the Pod's failure reason otherwise. */
export async function waitForRollout(objects: ResourceClient, namespace: string, options: WaitOptions): Promise<void> {
  const { client } = objects;
  const ref = { group: 'apps', kind: 'Deployment', namespace, name: 'rungs' };
  let lastState = '';
  for (const deadline = Date.now() + options.timeoutMs; ; await sleep(POLL_INTERVAL_MS)) {
    options.signal.throwIfAborted();
    const deployment = await objects.read('apps/v1', ref);
    if (deployment === undefined) throw new FatalError(`${formatKindName(ref)} was deleted. Run \`rungs init\` again.`);
    const health = evaluateHealth(deployment);
    if (health.state === 'Healthy') return;
    const state = `${formatKindName(ref)} ${health.reason}`;
    if (state !== lastState) options.onProgress(state);
    lastState = state;

    const pods = (await listWorkloadPods(client, deployment)).filter(({ metadata }) => !metadata.deletionTimestamp);
    const hash = await findCurrentTemplateHash(objects, deployment);
    const current = pods.filter(({ metadata }) => hash !== undefined && metadata.labels?.[HASH_LABEL] === hash);
    const stuck = current.find(isStuck);
    // The Pods decide, because `ProgressDeadlineExceeded` may be from the rollout that this one corrects.
    if (stuck === undefined && Date.now() < deadline) continue;

    const pod = stuck ?? current.find(findUnreadyContainer);
    const reason = await getPodFailureReason(client, pod ?? deployment);
    const lines = [reason ? `${state} (${reason}).` : `${state}.`, ...(pod ? await readLogTail(client, pod) : [])];
    const serving = pods.some((other) => !current.includes(other) && evaluateHealth(other).state === 'Healthy');
    throw new ValidationError({
      code: 'Rejected',
      message: lines.join('\n  > '),
      fix: `${serving ? 'The previous Pod keeps running. ' : ''}Correct the cause, and run \`rungs init\` again.`,
    });
  }
}
