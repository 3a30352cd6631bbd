import { formatObjectKey, getApiGroup, getObjectRef } from '../api/object.ts';
import type { ApiClient } from './client.ts';
import { type Discovery, getGroupKind } from './discovery.ts';
import { isHealthChecked } from './health/index.ts';
import { type CachedObject, Informer } from './informer.ts';
import type { LiveObject } from './live-object.ts';
import type { Resource } from './resource.ts';

/** A fallback for a watch that had to be restarted. Changes wake a waiter immediately. */
const RECHECK_INTERVAL_MS = 1000;

type ChangeListener = (key: string) => void;

/** The `Kind.group` part of an object key. */
export function parseGroupKind(key: string): string {
  return key.slice(0, key.indexOf('/'));
}

/** Shared informers, by `Kind.group`, so that reading a kind costs one list instead of a request per object. */
export class InformerCache {
  readonly #client: ApiClient;
  readonly #discovery: Discovery;
  readonly #informers = new Map<string, Informer>();
  /** Informers of full objects with no label selector. */
  readonly #unfilteredInformers = new Map<string, Informer>();
  readonly #listeners = new Map<string, Set<ChangeListener>>();
  #watchesAllKinds = false;

  constructor(client: ApiClient, discovery: Discovery) {
    this.#client = client;
    this.#discovery = discovery;
  }

  /** Makes every later `load` start a watch, as continuous drift correction requires. */
  watchAllKinds(): void {
    this.#watchesAllKinds = true;
  }

  load(resource: Resource, { watch = false } = {}): Promise<void> {
    return this.#getInformer(this.#informers, resource).load(watch || this.#watchesAllKinds);
  }

  /** Every object of a kind, including those without MANAGED_LABEL. Starts a watch. */
  async listUnfiltered(resource: Resource): Promise<readonly CachedObject[]> {
    const informer = this.#getInformer(this.#unfilteredInformers, resource);
    await informer.load(true);
    return [...informer.objects.values()];
  }

  get(key: string): CachedObject | undefined {
    return this.#informers.get(parseGroupKind(key))?.objects.get(key);
  }

  /** Caches the response to a read or write without waiting for its watch event. */
  observe(resource: Resource, object: LiveObject): void {
    this.#getInformer(this.#informers, resource).observe(object);
    this.#unfilteredInformers.get(getGroupKind(resource))?.observe(object);
  }

  evict(object: LiveObject): void {
    const key = formatObjectKey(getObjectRef(object));
    if (this.get(key)?.uid === object.metadata.uid) this.#informers.get(parseGroupKind(key))?.remove(key);
  }

  /** A topic is an object key, a `Kind.group`, or '' for every change. Returns the function that unsubscribes. */
  subscribe(topics: readonly string[], listener: ChangeListener): () => void {
    for (const topic of topics) this.#listeners.getOrInsertComputed(topic, () => new Set()).add(listener);
    return () => {
      for (const topic of topics) {
        const listeners = this.#listeners.get(topic);
        listeners?.delete(listener);
        if (listeners?.size === 0) this.#listeners.delete(topic);
      }
    };
  }

  /**
   * Calls `check` after each change to one of `topics` until it returns a value. Resolves to undefined if a call that
   * began at or after `deadline` (epoch milliseconds) returns none, and rejects when `signal` aborts.
   */
  async waitUntil<T>(
    topics: readonly string[],
    check: () => Promise<T | undefined>,
    { deadline, signal }: { readonly deadline: number; readonly signal: AbortSignal },
  ): Promise<T | undefined> {
    let isDirty = false;
    let wake: (() => void) | undefined;
    const markDirty = (): void => {
      isDirty = true;
      wake?.();
    };
    const unsubscribe = this.subscribe(topics, markDirty);
    signal.addEventListener('abort', markDirty);
    try {
      for (;;) {
        isDirty = false;
        // A slow `check` that ends after `deadline` reports a state from before it.
        const isLastCheck = Date.now() >= deadline;
        const result = await check();
        if (result !== undefined || isLastCheck) return result;
        signal.throwIfAborted();
        await new Promise<void>((resolve) => {
          const remainingMs = Math.max(0, deadline - Date.now());
          const timer = setTimeout(resolve, isDirty ? 0 : Math.min(RECHECK_INTERVAL_MS, remainingMs));
          wake = () => {
            clearTimeout(timer);
            // Coalesces a burst of events into one check.
            setImmediate(resolve);
          };
        });
        wake = undefined;
      }
    } finally {
      unsubscribe();
      signal.removeEventListener('abort', markDirty);
    }
  }

  close(): void {
    for (const informer of [...this.#informers.values(), ...this.#unfilteredInformers.values()]) informer.close();
  }

  #getInformer(informers: Map<string, Informer>, resource: Resource): Informer {
    return informers.getOrInsertComputed(getGroupKind(resource), (groupKind) => {
      const isUnfiltered = informers === this.#unfilteredInformers;
      const informer: Informer = new Informer(this.#client, resource, {
        metadataOnly: !isUnfiltered && !isHealthChecked(groupKind),
        // Caching every Namespace saves a read for each object in a new one.
        managedOnly: !isUnfiltered && groupKind !== 'Namespace',
        onChange: (key) => this.#notify(key),
        onUnserved: () => {
          informer.close();
          if (informers.get(groupKind) === informer) informers.delete(groupKind);
          this.#discovery.invalidateGroup(getApiGroup(resource.apiVersion));
          for (const key of informer.objects.keys()) this.#notify(key);
        },
      });
      return informer;
    });
  }

  #notify(key: string): void {
    for (const topic of [key, parseGroupKind(key), '']) {
      for (const listener of this.#listeners.get(topic) ?? []) listener(key);
    }
  }
}
