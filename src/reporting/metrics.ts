import { LRUCache } from 'lru-cache';
import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from 'prom-client';
import type { Event } from '../api/event.ts';
import { type AppStatus, PHASES } from '../api/status.ts';
import { getStepDurationMs } from './duration.ts';
import type { Fleet } from './fleet.ts';

const SHORT_BUCKETS = [0.25, 1, 2.5, 5, 15, 30, 60, 120, 300, 600, 1800, 3600];
const LONG_BUCKETS = [6, 24, 7 * 24].map((hours) => hours * 3600);
/** An upgrade that starts later than this after the fetch has another cause, such as a new release in a range. */
const FETCH_TIME_TTL_MS = 10 * 60_000;

/** Prometheus metrics. Series with an `app` label are removed with the app. */
export class Metrics {
  readonly registry = new Registry();
  readonly #stepSeconds = this.#createHistogram(
    'step_duration_seconds',
    "Time from a step's first attempt until it is healthy.",
    SHORT_BUCKETS,
  );
  readonly #commitToHealthySeconds = this.#createHistogram(
    'commit_to_healthy_seconds',
    'Time from fetching a commit until an app that it changed is healthy at its target.',
    [...SHORT_BUCKETS, ...LONG_BUCKETS],
  );
  readonly #repairs = this.#createCounter('drift_repairs_total', 'Objects reapplied to correct drift.', ['app']);
  readonly #rollbacks = this.#createCounter('rollbacks_total', 'Rollbacks that have ended.', ['result']);
  readonly #requests = this.#createCounter('api_requests_total', 'Responses from the API server.', ['method', 'code']);
  readonly #gitFailures = this.#createCounter('git_failures_total', 'Failed git fetches and status pushes.', [
    'operation',
  ]);
  readonly #clusterFailures = this.#createCounter(
    'cluster_failures_total',
    'Operations requeued because of an API server error.',
    [],
  );
  readonly #notifications = this.#createCounter('notifications_total', 'Notifications delivered or dropped.', [
    'result',
  ]);
  readonly #leader = this.#createGauge('leader', '1 while this process holds the Lease.', []);
  readonly #fetchedAt = new LRUCache<string, number>({ max: 100, ttl: FETCH_TIME_TTL_MS });
  /** When each pending upgrade was requested. No entry for an upgrade that another process started. */
  readonly #requestedAt = new Map<string, number>();
  readonly #shards = new Set<number>();

  /** With `getShard`, per-app series are exported only for the shards that this process leads. */
  constructor(fleet: Fleet, getShard?: (app: string) => number) {
    collectDefaultMetrics({ register: this.registry, eventLoopMonitoringPrecision: 1000 });
    for (const operation of ['fetch', 'push']) this.#gitFailures.inc({ operation }, 0);
    for (const result of ['done', 'failed']) this.#rollbacks.inc({ result }, 0);
    for (const result of ['sent', 'lost']) this.#notifications.inc({ result }, 0);
    const listStatuses = (): AppStatus[] =>
      fleet.listLocal().flatMap(({ status }) => (!getShard || this.#shards.has(getShard(status.app)) ? [status] : []));
    if (getShard) {
      this.#createGauge('shard', '1 for each shard that this process serves.', ['shard'], (gauge) => {
        for (const shard of this.#shards) gauge.set({ shard }, 1);
      });
    }
    this.#createGauge('apps', 'Apps in each phase.', ['phase'], (gauge) => {
      for (const phase of PHASES) gauge.set({ phase }, 0);
      for (const { status } of fleet.listLocal()) gauge.inc({ phase: status.phase });
    });
    this.#createGauge('app_phase', '1 for the phase that an app is in.', ['app', 'phase'], (gauge) => {
      for (const { app, phase } of listStatuses()) gauge.set({ app, phase }, 1);
    });
    this.#createGauge('app_steps_behind', "Remaining steps on an app's upgrade path.", ['app'], (gauge) => {
      for (const { app, remaining } of listStatuses()) gauge.set({ app }, remaining.length);
    });
    this.#createGauge(
      'app_versions_behind',
      'Releases that are newer than the installed version.',
      ['app'],
      (gauge) => {
        for (const { app, newest } of listStatuses()) if (newest) gauge.set({ app }, newest.behind);
      },
    );
  }

  countResponse(method: string, code: number): void {
    this.#requests.inc({ method, code });
  }

  countNotifications(result: 'sent' | 'lost', count: number): void {
    this.#notifications.inc({ result }, count);
  }

  record(event: Event): void {
    switch (event.type) {
      case 'commit':
        this.#fetchedAt.set(event.commit, performance.now());
        break;
      case 'status':
        this.#recordRequestTime(event.status, event.before);
        break;
      case 'transition':
        this.#observeDurations(event);
        if (event.transition.kind === 'rolled-back') this.#rollbacks.inc({ result: 'done' });
        if (event.transition.kind === 'rollback-failed') this.#rollbacks.inc({ result: 'failed' });
        break;
      case 'repaired':
        this.#repairs.inc({ app: event.app }, event.objects.length);
        break;
      case 'removed':
        this.#repairs.remove({ app: event.app });
        this.#requestedAt.delete(event.app);
        break;
      case 'lease':
        this.#leader.set(event.state === 'held' ? 1 : 0);
        this.#repairs.reset();
        this.#requestedAt.clear();
        break;
      case 'shard':
        if (event.state === 'held') this.#shards.add(event.index);
        else this.#shards.delete(event.index);
        this.#leader.set(Math.min(this.#shards.size, 1));
        this.#repairs.reset();
        break;
      case 'error':
        if (event.source === 'cluster') this.#clusterFailures.inc();
        else this.#gitFailures.inc({ operation: event.source === 'git' ? 'fetch' : 'push' });
    }
  }

  #recordRequestTime({ app, commit, remaining }: AppStatus, before: AppStatus | undefined): void {
    if (remaining.length === 0 || (before?.remaining.length && before.commit === commit)) return;
    const fetched = before?.commit === commit ? undefined : this.#fetchedAt.get(commit ?? '');
    this.#requestedAt.set(app, fetched ?? performance.now());
  }

  #observeDurations({ app, transition }: Event & { type: 'transition' }): void {
    if (transition.kind === 'step-finished') this.#stepSeconds.observe(getStepDurationMs(transition.step) / 1000 || 0);
    const requestedAt = this.#requestedAt.get(app);
    if (transition.kind !== 'finished' || requestedAt === undefined) return;
    this.#requestedAt.delete(app);
    this.#commitToHealthySeconds.observe((performance.now() - requestedAt) / 1000);
  }

  #createHistogram(name: string, help: string, buckets: number[]): Histogram {
    return new Histogram({ name: `rungs_${name}`, help, buckets, registers: [this.registry] });
  }

  #createCounter(name: string, help: string, labelNames: readonly string[]): Counter {
    return new Counter({ name: `rungs_${name}`, help, labelNames, registers: [this.registry] });
  }

  /** With `populate`, the series are recomputed on each scrape. */
  #createGauge(name: string, help: string, labelNames: readonly string[], populate?: (gauge: Gauge) => void): Gauge {
    function collect(this: Gauge): void {
      if (populate) this.reset();
      populate?.(this);
    }
    return new Gauge({ name: `rungs_${name}`, help, labelNames, collect, registers: [this.registry] });
  }
}
