import type { Problem } from '../api/problem.ts';
import type { Installation, Rollback } from '../installation/index.ts';
import type { ChangeSet, Prevalidation } from './change-set.ts';
import type { AppAction } from './classify-apps.ts';
import type { PlanContext, SourceSnapshot } from './context/plan-context.ts';
import type { Coordinator } from './desired/coordinator.ts';
import type { Step } from './desired/step.ts';
import type { ResolvedTarget } from './desired/target.ts';
import type { WaitReason } from './gates/gate.ts';
import type { Adoption } from './ownership/adoption.ts';
import type { RollbackOutcome } from './rollback/plan-rollback.ts';
export interface PlanRequest {
  readonly context: PlanContext;
  readonly coordinator: Coordinator;
  readonly snapshot: SourceSnapshot;
  readonly action: AppAction;
  readonly record: Installation;
  /**
   * How much is asked of the API server. `render` only publishes what the app desires. `whenOpen` dry-runs a step
   * that may start now, and `always` also one that has to wait.
   */
  readonly validation: 'render' | 'whenOpen' | 'always';
  readonly takeOver?: boolean;
  /** The installed version that the status branch last showed. */
  readonly publishedVersion?: string;
  /** Render even if the inputs are those of the installed revision. */
  readonly forceRender?: boolean;
  /** See `RenderOptions`. */
  readonly laterSteps?: readonly Step[];
  /** Keep the dry-run responses in the change set, so that a diff needs no second request. */
  readonly keepDryRuns?: boolean;
  /** The installed version as rendered, for when there is no cluster. */
  readonly applied?: Step;
}

/** What the planner found out about an app, whatever it decided. */
export interface Findings {
  /** The record with what was learned about the running version. It has not been written. */
  readonly record: Installation;
  readonly resolved?: ResolvedTarget;
  readonly adoption?: Adoption;
  /** The remaining steps, as far as they could be rendered. */
  readonly steps: readonly Step[];
  /** The remaining versions. Empty when there is no path to the target. */
  readonly remaining: readonly string[];
  /** Only warnings, unless the decision is `blocked` or `suspended`. */
  readonly problems: readonly Problem[];
  /** What the first of `steps` would change, if it was validated. */
  readonly changeSet?: ChangeSet;
  /** The existing objects that first appear in a later step, if those steps were validated. */
  readonly laterOwnership?: Pick<ChangeSet, 'adoptedKeys' | 'existingKeys'>;
  /** Why the uninstall needs `rungs remove`. It is recorded, because a later commit may no longer show it. */
  readonly removalReason?: string;
}

/** The one outcome of planning an app. The controller executes it, `rungs plan` prints it, and other shards read it. */
export type Decision = Findings &
  /** `revisedStep` is set when new inputs render the objects that are already applied. */
  (
    | { readonly kind: 'upToDate'; readonly revisedStep?: Step }
    | {
        readonly kind: 'upgrade';
        readonly resolved: ResolvedTarget;
        readonly changeSet: ChangeSet | undefined;
        readonly prevalidated?: Prevalidation;
      }
    | { readonly kind: 'wait'; readonly reason: WaitReason }
    /** `isReadOnly`: the record belongs to another origin or cannot be decoded, and must not be written. */
    | { readonly kind: 'blocked'; readonly blockedBy?: readonly string[]; readonly isReadOnly?: boolean }
    | { readonly kind: 'rollback'; readonly outcome: RollbackOutcome }
    /** The step for these inputs failed and was rolled back, so it is not taken again. */
    | { readonly kind: 'rolledBack'; readonly rollback: Rollback }
    | { readonly kind: 'suspended' }
    | { readonly kind: 'uninstall' }
  );
