import { setMaxListeners } from 'node:events';
import { waitForGracePeriod } from '../lib/abort.ts';
import { hasStatus } from './api-error.ts';
import type { ApiClient } from './client.ts';

/** A token bucket for Normal Events. The excess is dropped, so that Events do not slow down a large install. */
const NORMAL_EVENT_BURST = 60;
const NORMAL_EVENTS_PER_SECOND = 2;
const MAX_QUEUE_LENGTH = 500;
const MAX_MESSAGE_LENGTH = 1000;
const FLUSH_TIMEOUT_MS = 2000;

export interface ObjectReference {
  readonly apiVersion: string;
  readonly kind: string;
  readonly namespace: string;
  readonly name: string;
  readonly uid?: string;
}

export interface EventSpec {
  readonly type: 'Normal' | 'Warning';
  readonly reason: string;
  readonly message: string;
}

interface EventObject extends EventSpec {
  readonly involvedObject: ObjectReference;
  readonly [field: string]: unknown;
}

/** Writes Kubernetes Events sequentially, warnings first. Failed writes are dropped; a 403 stops the writer. */
export class EventWriter {
  readonly #client: ApiClient;
  readonly #onForbidden: (error: Error) => void;
  readonly #queues = { Warning: [] as EventObject[], Normal: [] as EventObject[] };
  readonly #abortController = new AbortController();
  #tokenCount = NORMAL_EVENT_BURST;
  #refilledAt = performance.now();
  #draining?: Promise<void>;

  constructor(client: ApiClient, onForbidden: (error: Error) => void) {
    this.#client = client;
    this.#onForbidden = onForbidden;
    setMaxListeners(0, this.#abortController.signal);
  }

  add(involvedObject: ObjectReference, spec: EventSpec): void {
    const queue = this.#queues[spec.type];
    if (this.#abortController.signal.aborted || queue.length >= MAX_QUEUE_LENGTH) return;
    if (spec.type === 'Normal' && !this.#takeToken()) return;
    queue.push(buildEvent(involvedObject, spec));
    this.#draining ??= this.#drain();
  }

  /** Writes the queued Events concurrently, and waits for at most FLUSH_TIMEOUT_MS. */
  async close(): Promise<void> {
    const queued = [...this.#queues.Warning.splice(0), ...this.#queues.Normal.splice(0)];
    const writes = Promise.all([this.#draining, ...queued.map((event) => this.#write(event))]);
    await waitForGracePeriod(writes, FLUSH_TIMEOUT_MS);
    this.#abortController.abort();
  }

  #takeToken(): boolean {
    const now = performance.now();
    const refill = ((now - this.#refilledAt) / 1000) * NORMAL_EVENTS_PER_SECOND;
    this.#tokenCount = Math.min(NORMAL_EVENT_BURST, this.#tokenCount + refill);
    this.#refilledAt = now;
    if (this.#tokenCount < 1) return false;
    this.#tokenCount--;
    return true;
  }

  async #drain(): Promise<void> {
    const dequeue = (): EventObject | undefined => this.#queues.Warning.shift() ?? this.#queues.Normal.shift();
    for (let event = dequeue(); event; event = dequeue()) await this.#write(event);
    this.#draining = undefined;
  }

  async #write(body: EventObject): Promise<void> {
    const { signal } = this.#abortController;
    if (signal.aborted) return;
    const path = `/api/v1/namespaces/${body.involvedObject.namespace}/events`;
    await this.#client.request({ method: 'POST', path, body, signal }).catch((error) => {
      if (signal.aborted || !hasStatus(error, 403)) return;
      this.#abortController.abort();
      this.#onForbidden(error);
    });
  }
}

function buildEvent(involvedObject: ObjectReference, { type, reason, message }: EventSpec): EventObject {
  const now = new Date().toISOString();
  const microseconds = Math.round((performance.timeOrigin + performance.now()) * 1000);
  return {
    // Timestamps are truncated to seconds and kubectl lists by name, so the suffix orders the Events of one second.
    metadata: { name: `${involvedObject.name}.${microseconds.toString(16)}` },
    involvedObject,
    type,
    reason,
    message: message.slice(0, MAX_MESSAGE_LENGTH),
    source: { component: 'rungs' },
    reportingComponent: 'rungs',
    firstTimestamp: now,
    lastTimestamp: now,
    count: 1,
  };
}
