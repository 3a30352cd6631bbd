// The JSON types of the dashboard API, shared by the server and the browser code.
// In every text, backticks enclose code and times are RFC 3339, which the page converts to local time.
import type { Backup } from './backup.ts';
import type { CheckStatus } from './check.ts';
import type { CompletedStep, NewestRelease, Phase } from './status.ts';
import { PHASES } from './status.ts';

/** The phases, and `Removed` for an app of which only kept objects are left. Most urgent first. */
export const APP_STATES = [...PHASES, 'Removed'] as const;

export type AppState = (typeof APP_STATES)[number];

export const NOT_INSTALLED = 'not installed';

/** What the dashboard and `rungs status` both derive from an app's status. */
export interface AppSummary {
  readonly state: AppState;
  readonly installed?: string;
  /** The installed version is unhealthy, whatever the phase. */
  readonly isDegraded?: true;
  /** Why the app needs a person, as a clause. */
  readonly attention?: string;
  /** The gate that holds the next step, such as `Halted by staging`. */
  readonly hold?: string;
}

/** One version on an app's upgrade path. `current` is the step in progress, or the next one if the app is held. */
export interface StepView {
  readonly version: string;
  readonly state: 'done' | 'current' | 'remaining';
}

export interface LabelledStep extends StepView {
  /** Such as `installed, degraded`. */
  readonly label: string;
  /** Selects the colour. Undefined for a version that has not been applied. */
  readonly tone?: AppState;
}

export interface NextAction {
  readonly text: string;
  /** Quoted for a POSIX shell. */
  readonly command?: string;
}

/** A row of the app table. */
export interface AppRow extends AppSummary {
  readonly key: string;
  readonly cluster: string;
  readonly app: string;
  readonly phase: Phase;
  readonly package?: string;
  readonly namespace?: string;
  readonly newest?: NewestRelease;
  readonly ladder: readonly LabelledStep[];
  /** A prefix of the status message. */
  readonly summary: string;
}

/** The response of `GET /api/app`. */
export interface AppDetail extends AppRow {
  readonly message: string;
  readonly actions: readonly NextAction[];
  readonly facts: readonly (readonly [name: string, text: string])[];
  readonly commit?: string;
  /** `GET /api/objects` can list the app's objects. */
  readonly hasObjects: boolean;
  readonly unhealthy: readonly string[];
  readonly unverified: readonly string[];
  readonly kept: readonly string[];
  readonly checks: readonly CheckStatus[];
  readonly backups: readonly Backup[];
  readonly migrations: readonly string[];
  readonly pinned: readonly string[];
  /** Newest first. */
  readonly history: readonly (Pick<
    CompletedStep,
    'from' | 'version' | 'commit' | 'finished' | 'rollback' | 'approvedBy'
  > & {
    readonly took: string;
  })[];
}

/** Most urgent first. `Applied` is for a kind that has no health. */
export const OBJECT_STATES = [
  'Failed',
  'Missing',
  'Not ready',
  'Unreadable',
  'Unknown',
  'To be deleted',
  'Kept',
  'Healthy',
  'Completed',
  'Applied',
] as const;

export interface ObjectView {
  /** `Kind/name` */
  readonly name: string;
  readonly namespace: string;
  readonly state: (typeof OBJECT_STATES)[number];
}

/** The response of `GET /api/objects`. */
export interface ObjectList {
  readonly objects: readonly ObjectView[];
  readonly omittedCount: number;
  /** Why the objects are not listed. */
  readonly error?: string;
}

/** The response of `GET /api/updates`: the changes since its `cursor` parameter, or else a full snapshot (`whole`). */
export interface FleetUpdate {
  readonly cursor: string;
  readonly whole: boolean;
  readonly rows: readonly AppRow[];
  readonly removed: readonly string[];
  readonly source?: string;
  readonly troubles: readonly string[];
  /** By cluster, the time of its last commit to the status branch. The local cluster has none, since it is live. */
  readonly reportTimes: Readonly<Record<string, string>>;
  /** Under `rungs run`, its cluster. The others are updated only while polls have the parameter `clusters=all`. */
  readonly localCluster?: string;
}

/** Orders the apps that need attention first, and then by state. */
export function compareUrgency(left: AppSummary, right: AppSummary): number {
  return (
    Number(left.attention === undefined) - Number(right.attention === undefined) ||
    APP_STATES.indexOf(left.state) - APP_STATES.indexOf(right.state)
  );
}

/** Such as `2 of 12 apps need attention`. */
export function formatHeadline(apps: readonly AppSummary[]): string {
  const attentionCount = apps.filter(({ attention }) => attention).length;
  const total = `${apps.length.toLocaleString('en')} app${apps.length === 1 ? '' : 's'}`;
  if (attentionCount === 0) return apps.length === 0 ? 'No apps yet' : `${total}, no problems`;
  return `${attentionCount.toLocaleString('en')} of ${total} need${attentionCount === 1 ? 's' : ''} attention`;
}
