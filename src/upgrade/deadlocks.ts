import { getCoreVersion, getMinVersion, isAboveRange, isNewer, satisfies } from '../api/version.ts';
import { findDependencyCycles } from './cycles.ts';

/** `requires` maps app names to the version ranges that `version` needs. */
interface VersionRequirements {
  readonly version: string;
  readonly requires: Readonly<Record<string, string>>;
}

export interface AppUpgrade {
  readonly name: string;
  readonly installed?: VersionRequirements;
  /** The remaining steps. */
  readonly steps: readonly VersionRequirements[];
}

export interface BlockReason {
  /** The app that must change version first. */
  readonly app: string;
  readonly message: string;
}

/** Longer cycles are truncated, because every app in the cycle gets the message. */
const MAX_LISTED_APPS = 10;

/** Returns why the next step of `upgrade` cannot start yet. `dependents` are the apps that require it. */
export function findBlockReason(
  upgrade: AppUpgrade,
  findUpgrade: (name: string) => AppUpgrade | undefined,
  dependents: readonly AppUpgrade[],
): BlockReason | undefined {
  const [next] = upgrade.steps;
  if (next === undefined) return undefined;
  for (const [app, range] of Object.entries(next.requires)) {
    const other = findUpgrade(app);
    const version = other?.installed?.version;
    if (version !== undefined && satisfies(version, range)) continue;
    const found = version === undefined ? `${app} is not installed` : `${app} is at ${version}`;
    const reason = other === undefined ? `there is no app named ${app}` : found;
    return { app, message: `${upgrade.name} ${next.version} requires ${app} ${range}, and ${reason}.` };
  }
  // A first install cannot break a dependent's requirement.
  const current = upgrade.installed?.version;
  if (current === undefined) return undefined;
  for (const dependent of dependents) {
    for (const { version, requires } of listVersions(dependent)) {
      const range = Object.hasOwn(requires, upgrade.name) ? requires[upgrade.name] : undefined;
      if (range === undefined || !overshoots(current, next.version, range)) continue;
      const message = `${upgrade.name} cannot go to ${next.version} while ${dependent.name} ${version} requires ${upgrade.name} ${range}.`;
      return { app: dependent.name, message };
    }
  }
  return undefined;
}

function listVersions({ installed, steps }: AppUpgrade): readonly VersionRequirements[] {
  return installed ? [installed, ...steps] : steps;
}

/** Whether the step crosses the far bound of `range`, in the step's direction. */
function overshoots(from: string, to: string, range: string): boolean {
  if (satisfies(to, range)) return false;
  const isBelowRange = (version: string): boolean => isNewer(getMinVersion(range) ?? version, getCoreVersion(version));
  return isNewer(from, to)
    ? isBelowRange(to) && !isBelowRange(from)
    : isAboveRange(to, range) && !isAboveRange(from, range);
}

/** Simulates all upgrades together, and returns the reason for each app whose upgrade can never finish. */
export function findDeadlocks(upgrades: readonly AppUpgrade[]): Map<string, string> {
  const state = new Map(upgrades.map((upgrade) => [upgrade.name, upgrade]));
  const required = new Map<string, Set<string>>();
  const dependents = new Map(upgrades.map(({ name }) => [name, [] as string[]]));
  for (const upgrade of upgrades) {
    const names = new Set(listVersions(upgrade).flatMap(({ requires }) => Object.keys(requires)));
    required.set(upgrade.name, names);
    for (const name of names) dependents.get(name)?.push(upgrade.name);
  }

  const blockReasons = new Map<string, BlockReason>();
  const queue = new Set(state.keys());
  for (const name of queue) {
    queue.delete(name);
    const upgrade = state.get(name);
    const [next, ...steps] = upgrade?.steps ?? [];
    if (upgrade === undefined || next === undefined) continue;
    const dependentNames = dependents.get(name) ?? [];
    const dependentUpgrades = dependentNames.flatMap((other) => state.get(other) ?? []);
    const blockReason = findBlockReason(upgrade, (other) => state.get(other), dependentUpgrades);
    if (blockReason) {
      blockReasons.set(name, blockReason);
      continue;
    }
    blockReasons.delete(name);
    state.set(name, { name, installed: next, steps });
    for (const other of [name, ...dependentNames, ...(required.get(name) ?? [])]) queue.add(other);
  }
  return explainDeadlocks(blockReasons, state);
}

function explainDeadlocks(
  blockReasons: ReadonlyMap<string, BlockReason>,
  upgrades: ReadonlyMap<string, AppUpgrade>,
): Map<string, string> {
  const cycles = new Map<string, string>();
  for (const cycle of findDependencyCycles([...blockReasons].map(([name, { app }]) => ({ name, dependsOn: [app] })))) {
    const shown = cycle.length > MAX_LISTED_APPS ? [...cycle.slice(0, MAX_LISTED_APPS), '…'] : cycle;
    for (const name of cycle) cycles.set(name, ` These apps wait for each other: ${[...shown, cycle[0]].join(' → ')}.`);
  }
  function describeBlocker(app: string): string {
    if (blockReasons.has(app)) return ` ${app} is also blocked: ${blockReasons.get(app)?.message}`;
    return upgrades.has(app) ? ` No further step of ${app} is planned.` : '';
  }
  return new Map(
    [...blockReasons].map(([name, { app, message }]) => [name, message + (cycles.get(name) ?? describeBlocker(app))]),
  );
}
