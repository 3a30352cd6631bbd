import type { CheckStatus } from '../../api/check.ts';
import type { AppStatus, AwaitedLeader, PendingStep } from '../../api/status.ts';
import type { Installation } from '../../installation/index.ts';
import type { Json } from '../../lib/json.ts';
import type { ScheduleBlock } from '../../upgrade/index.ts';
import type { PlanContext } from '../context/plan-context.ts';
import type { Coordinator, DependencyBlock, ObjectOwner } from '../desired/coordinator.ts';
import type { Step } from '../desired/step.ts';
import type { ResolvedTarget } from '../desired/target.ts';
import type { MissingEvidence } from '../live/progress-evidence.ts';
export type PromotionCause =
  | { readonly kind: 'noStatus' }
  | { readonly kind: 'unknownCluster'; readonly suggestion?: string }
  | { readonly kind: 'unreachable' }
  /** `clusters` begins and ends with this one. */
  | { readonly kind: 'cycle'; readonly clusters: readonly string[] }
  | { readonly kind: 'otherVersion' | 'failedAtTarget' | 'notHealthy' | 'otherContent'; readonly leader: AppStatus }
  | { readonly kind: 'secretMatch' | 'emptyMatch'; readonly name: string }
  | { readonly kind: 'otherValues'; readonly theirs: Json; readonly ours: Json }
  | { readonly kind: 'soaking'; readonly until: number };

/** Why an app takes no step now. Times are in milliseconds since the epoch. */
export type WaitReason =
  /** `awaits` lists every leader that has not passed, and `cause` is about `cluster`. */
  | {
      readonly kind: 'promotion';
      readonly cluster: string;
      readonly version: string;
      readonly cause: PromotionCause;
      readonly awaits: readonly AwaitedLeader[];
    }
  /** A leader is no longer healthy at the target of an upgrade that has begun. */
  | { readonly kind: 'halt'; readonly cluster: string; readonly version: string; readonly cause: PromotionCause }
  | { readonly kind: 'approval'; readonly app: string; readonly step: PendingStep }
  /** Without `until`, the installed version is unhealthy, so its soak has not started. */
  | { readonly kind: 'soak'; readonly installed: string; readonly next: string; readonly until?: number }
  | {
      readonly kind: 'evidence';
      readonly installed: string;
      readonly next: string;
      readonly missing: readonly MissingEvidence[];
    }
  | { readonly kind: 'dependency'; readonly block: DependencyBlock }
  | { readonly kind: 'apiInUse'; readonly user: ObjectOwner; readonly next: string }
  | ScheduleBlock
  | { readonly kind: 'check'; readonly next: string; readonly checks: readonly CheckStatus[] }
  | { readonly kind: 'confirmation'; readonly app: string; readonly file: string; readonly cause: string };

export interface GateRequest {
  readonly context: PlanContext;
  readonly coordinator: Coordinator;
  readonly resolved: ResolvedTarget;
  readonly record: Installation;
  /** The remaining steps. */
  readonly steps: readonly Step[];
  readonly next: Step;
}

/** A condition that must hold before a step starts. */
export interface Gate {
  /** Undefined when the gate is open. Throws a ValidationError if it can open only after a change to the files. */
  check(request: GateRequest): Promise<WaitReason | undefined>;
  /** For a plan: what the steps will wait for at this gate, now or later, each as a sentence. */
  forecast?(request: GateRequest, reason: WaitReason | undefined): string[];
}
