/** Live objects of one kind. */
export interface ObjectQuery {
  /** `Volume.longhorn.io`, or a bare kind. */
  readonly kind: string;
  /** Absent for all namespaces. */
  readonly namespace?: string;
  readonly labelSelector?: string;
}

/** One entry of `checks`, in package.yaml or an app file. */
export type Check = {
  readonly name: string;
  readonly when: 'before' | 'after';
  /** CEL over `objects` or `value`. */
  readonly expression: string;
  readonly message?: string;
  /** How long an `after` check may have no result. */
  readonly gracePeriodMs?: number;
} & (
  | { readonly objects: ObjectQuery; readonly prometheus?: undefined }
  | { readonly prometheus: { readonly query: string }; readonly objects?: undefined }
);

/** The result of a check for the step to `version`. It quotes no field of an object and no metric value. */
export interface CheckStatus {
  readonly name: string;
  readonly when: Check['when'];
  readonly version: string;
  /** `unknown`: it cannot be evaluated, so it does not pass. */
  readonly state: 'passed' | 'failed' | 'unknown';
  /** Why it does not pass, followed by the check's own `message`. */
  readonly message?: string;
}

/** A check of a planned step. A live plan adds its result at the time of the plan. */
export type PlannedCheck = Check & {
  readonly result?: Pick<CheckStatus, 'state' | 'message'> & { readonly value?: number };
};
