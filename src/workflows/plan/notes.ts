import type { AppPlan, ClusterPlan } from '../../api/plan.ts';
import type { AppStatus } from '../../api/status.ts';
import { describeVersion } from '../../api/version.ts';
import { summarizeNames } from '../../lib/summarize-names.ts';
import type { ResolvedSecrets } from '../../planner/index.ts';
import type { Baseline, RenderedApp } from './baseline.ts';

const MAX_LISTED_NAMES = 10;

export const UNCHECKED_OFFLINE =
  "Not checked without the cluster: the server's validation and admission, whether it serves each object's API, stored CRD versions, Secrets that parameters name, drift, and apps that run without a record.";

function formatNames(names: readonly string[]): string {
  return summarizeNames(names, MAX_LISTED_NAMES);
}

export function describeBasis(basis: ClusterPlan['basis'], { baseName, history }: Baseline): string[] {
  if (basis === 'none') return ['There is no status for this cluster, so every app is shown as a first install.'];
  if (basis !== 'base') return [];
  const assumed = `taken to run what ${baseName} asks for`;
  return history.failure
    ? [`The cluster is ${assumed}. If it runs other versions or has other pins, its steps and problems will differ.`]
    : [`There is no status for this cluster, so it is ${assumed}.`];
}

/** Lists the apps that are not Synced although the change does not affect them. */
export function describePendingApps(statuses: readonly AppStatus[]): string[] {
  const pending = statuses.filter(({ phase }) => phase !== 'Synced').map(({ app, phase }) => `${app} (${phase})`);
  return pending.length > 0 ? [`Not touched by this change, and not Synced: ${formatNames(pending)}.`] : [];
}

export function describeUnrenderedApps(restored: readonly RenderedApp[]): string[] {
  const names = restored.filter(({ step, record }) => !step && !record.removal).map(({ record }) => record.name);
  if (names.length === 0) return [];
  return [
    `The installed version could not be rendered for ${formatNames(names)}, so objects shared with them were not checked.`,
  ];
}

/** What an offline plan could not check for one app. */
export function describeOfflineLimits(
  { baseName }: Pick<Baseline, 'baseName'>,
  { action }: AppPlan,
  restored: RenderedApp | undefined,
  current: ResolvedSecrets | undefined,
): string[] {
  const { status, step, record, version } = restored ?? {};
  const { pinned = [], secret = [] } = step?.publicValues.parameters ?? {};
  const secretPins = pinned.filter((name) => secret.includes(name));
  const hasError = status && ['Blocked', 'Failed', 'Degraded'].includes(status.phase);
  const advice =
    baseName === undefined
      ? 'Fetch the whole history, or name the files with --base.'
      : `Check that ${baseName} has files that render ${describeVersion(version)}, or plan with --live.`;
  const notes = [
    hasError && `It is ${status.phase} now: ${status.message.split('\n')[0]}`,
    restored &&
      !step &&
      !record?.removal &&
      `The files that ${describeVersion(version)} was applied from were not found or did not render, so nothing is compared with them: the first step is shown in full, without its removals. ${advice}`,
    current?.unknown.length &&
      `Placeholders replace these secret values, so changes to them are not shown: ${formatNames([...new Set(current.unknown)])}.`,
    action !== 'none' &&
      secretPins.length > 0 &&
      `Secret pins are not on the status branch, and were not compared: ${formatNames(secretPins)}.`,
  ];
  return notes.filter((note) => typeof note === 'string');
}
