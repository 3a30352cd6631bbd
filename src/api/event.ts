import type { AppStatus, CompletedStep } from './status.ts';

/** A state transition of an app. Each is emitted once: a retry, a restart or a second `sync` does not repeat it. */
export type Transition =
  | { readonly kind: 'started' | 'step-started' | 'finished' | 'failed' | 'blocked' | 'degraded' | 'recovered' }
  /** A gate has begun to hold the app: a pending approval, a freeze, or a leading cluster's failure. */
  | { readonly kind: 'approval' | 'frozen' | 'halted' | 'held' }
  | { readonly kind: 'rollback-started' | 'rolled-back' | 'rollback-failed' }
  | { readonly kind: 'step-finished'; readonly step: CompletedStep };

/** What the reconciler emits to its listeners. All text is redacted. `type` and the field names appear in logs. */
export type Event =
  /** An app's status, when first known and at each change. */
  | { readonly type: 'status'; readonly app: string; readonly status: AppStatus; readonly before?: AppStatus }
  /** The statuses in the Installation records when this process became the leader. */
  | { readonly type: 'records'; readonly statuses: readonly AppStatus[] }
  | { readonly type: 'transition'; readonly app: string; readonly status: AppStatus; readonly transition: Transition }
  | { readonly type: 'removed'; readonly app: string }
  | {
      readonly type: 'step-started';
      readonly app: string;
      readonly from?: string;
      readonly version: string;
      /** The steps after this one. */
      readonly later: readonly string[];
    }
  | {
      readonly type: 'step-finished';
      readonly app: string;
      readonly version: string;
      readonly durationMs: number;
      readonly applied: number;
      readonly unchanged: number;
      readonly deleted: number;
      /** The objects that left the render and were not deleted, each with the reason. */
      readonly retained: readonly string[];
    }
  | { readonly type: 'progress'; readonly app: string; readonly message: string }
  | { readonly type: 'repaired'; readonly app: string; readonly objects: readonly string[] }
  | { readonly type: 'warning'; readonly app: string; readonly message: string }
  | { readonly type: 'commit'; readonly branch: string; readonly commit: string }
  | { readonly type: 'lease'; readonly state: 'waiting' | 'held' | 'lost'; readonly holder?: string }
  /** Under `--shards`, this process has acquired or released a shard. */
  | { readonly type: 'shard'; readonly state: 'held' | 'left'; readonly index: number; readonly of: number }
  /** An error that is retried automatically. */
  | { readonly type: 'error'; readonly source: 'git' | 'status' | 'cluster'; readonly message: string };

export type Listener = (event: Event) => void;
