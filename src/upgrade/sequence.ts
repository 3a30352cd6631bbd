// Orders app and Kubernetes upgrades so that no app leaves its tested range. Kubernetes versions are minors: 34 is 1.34.
import type { ObstacleReason } from '../api/scan.ts';
import { compareVersions, getMinor } from '../api/version.ts';

export interface SequenceRelease {
  readonly version: string;
  isTested(kubernetes: number): boolean;
  /** `requires.kubernetes`, which also holds for an app that is out of its tested range. */
  isAllowed(kubernetes: number): boolean;
}

export interface SequenceApp {
  /** The installed release, then the newer ones, oldest first. */
  readonly releases: readonly SequenceRelease[];
  /** Apps with one `group` take each minor together, in ascending `index`. */
  readonly lockstep?: { readonly group: string; readonly index: number };
  /** The arguments are indexes into `releases`. */
  allowsStep(from: number, to: number): boolean;
}

export type Move<App> = { readonly app: App; readonly version: string } | { readonly kubernetes: number };

export interface SequenceResult<App> {
  /** The newest minor, up to the target, that has a sequence. Undefined if not even the current one has. */
  readonly reached?: number;
  /** The sequence to `reached`. */
  readonly moves: Move<App>[];
  /** For each app that cannot reach the target, the first minor that it cannot reach. */
  readonly obstacles: { readonly app: App; readonly kubernetes: number; readonly reason: ObstacleReason }[];
}

/** How many minors above the cluster's are examined for the range of a release that is too new for it. */
const MAX_MINORS_AHEAD = 12;
/** A step to an untested release is taken only where no number of tested steps would do. */
const UNTESTED_STEP_COST = 1000;

/** One app, or the apps of a lockstep group. A stage has a release index for each member, and the first is installed. */
interface Unit<App> {
  readonly members: readonly App[];
  readonly stages: readonly (readonly number[])[];
}

interface Route {
  readonly cost: number;
  /** The steps between stages, in order, each with the minor that it is taken on. */
  readonly steps: readonly { readonly from: number; readonly to: number; readonly kubernetes: number }[];
}

function isInRange(release: SequenceRelease, kubernetes: number): boolean {
  return release.isTested(kubernetes) && release.isAllowed(kubernetes);
}

/** A stage for each minor that every member has, or is already past. */
function listLockstepStages(members: readonly SequenceApp[]): number[][] {
  const minors = new Set(members.flatMap(({ releases }) => releases.map(({ version }) => getMinor(version))));
  const findIndex = ({ releases }: SequenceApp, minor: string): number =>
    compareVersions(getMinor(releases[0]?.version ?? minor), minor) > 0
      ? 0
      : releases.findLastIndex(({ version }) => getMinor(version) === minor);
  const stages = [...minors]
    .sort(compareVersions)
    .map((minor) => members.map((member) => findIndex(member, minor)))
    .filter((stage) => !stage.includes(-1) && stage.some((index) => index > 0));
  return [members.map(() => 0), ...stages];
}

function buildUnits<App extends SequenceApp>(apps: readonly App[]): Unit<App>[] {
  return [...Map.groupBy(apps, (app) => app.lockstep?.group ?? app).values()].map((group) => {
    const members = group.toSorted((left, right) => (left.lockstep?.index ?? 0) - (right.lockstep?.index ?? 0));
    const [only, other] = members;
    return { members, stages: only && !other ? only.releases.map((_, index) => [index]) : listLockstepStages(members) };
  });
}

function listReleases({ members, stages }: Unit<SequenceApp>, stage: number): SequenceRelease[] {
  return members.flatMap(({ releases }, member) => releases[stages[stage]?.[member] ?? 0] ?? []);
}

function isStageInRange(unit: Unit<SequenceApp>, stage: number, kubernetes: number): boolean {
  return listReleases(unit, stage).every((release) => isInRange(release, kubernetes));
}

/** The members that a step between two stages changes, with their release indexes. */
function listChanges<App>({ members, stages }: Unit<App>, from: number, to: number): [App, number, number][] {
  return members
    .map((app, member): [App, number, number] => [app, stages[from]?.[member] ?? 0, stages[to]?.[member] ?? 0])
    .filter(([, before, after]) => before !== after);
}

/** The fewest steps from the installed stage, taken as late as possible and to the newest releases. */
function findRoute(unit: Unit<SequenceApp>, current: number, target: number): Route | undefined {
  const routes = new Map<string, Route | undefined>();
  // Only Kubernetes can move toward the range of a release that is too new for the cluster.
  const isAhead = (stage: number, kubernetes: number): boolean =>
    stage === 0 &&
    !isStageInRange(unit, 0, kubernetes) &&
    Array.from({ length: MAX_MINORS_AHEAD }).some((_, offset) => isStageInRange(unit, 0, kubernetes + offset + 1));
  const getRoute = (stage: number, kubernetes: number): Route | undefined =>
    routes.getOrInsertComputed(`${stage}/${kubernetes}`, () => computeRoute(stage, kubernetes));

  function computeRoute(from: number, kubernetes: number): Route | undefined {
    const startsInRange = isStageInRange(unit, from, kubernetes);
    let best: Route | undefined;
    if (kubernetes === target) {
      if (startsInRange || isAhead(from, kubernetes)) return { cost: 0, steps: [] };
    } else if (startsInRange ? isStageInRange(unit, from, kubernetes + 1) : isAhead(from, kubernetes)) {
      best = getRoute(from, kubernetes + 1);
    }
    for (let to = unit.stages.length - 1; to > from; to--) {
      const endsInRange = isStageInRange(unit, to, kubernetes);
      if (startsInRange && !endsInRange) continue;
      const isAllowed = listChanges(unit, from, to).every(
        ([app, before, after]) => app.allowsStep(before, after) && app.releases[after]?.isAllowed(kubernetes),
      );
      const rest = isAllowed ? getRoute(to, kubernetes) : undefined;
      const cost = (rest?.cost ?? Number.POSITIVE_INFINITY) + (endsInRange ? 1 : UNTESTED_STEP_COST);
      if (rest && cost < (best?.cost ?? Number.POSITIVE_INFINITY))
        best = { cost, steps: [{ from, to, kubernetes }, ...rest.steps] };
    }
    return best;
  }
  return getRoute(0, current);
}

function explainObstacle({ releases }: SequenceApp, kubernetes: number, current: number): ObstacleReason {
  const tested = releases.filter((release) => isInRange(release, kubernetes));
  if (tested.length === 0) return 'noTestedRelease';
  return kubernetes === current || tested.some((release) => isInRange(release, kubernetes - 1))
    ? 'noPath'
    : 'noOverlap';
}

function listMoves<App extends SequenceApp>(units: readonly Unit<App>[], current: number, target: number): Move<App>[] {
  const steps = units.flatMap((unit) =>
    (findRoute(unit, current, target)?.steps ?? []).map(({ from, to, kubernetes }) => ({
      kubernetes,
      startsInRange: isStageInRange(unit, from, kubernetes),
      moves: listChanges(unit, from, to).map(([app, , index]) => ({
        app,
        version: (app.releases[index] as SequenceRelease).version,
      })),
    })),
  );
  steps.sort((left, right) => Number(left.startsInRange) - Number(right.startsInRange));
  const moves: Move<App>[] = [];
  for (let kubernetes = current; kubernetes <= target; kubernetes++) {
    if (kubernetes > current) moves.push({ kubernetes });
    moves.push(...steps.filter((step) => step.kubernetes === kubernetes).flatMap((step) => step.moves));
  }
  return moves;
}

/**
 * An app that is in its range stays in it, on both sides of each Kubernetes upgrade. One that is behind its range moves
 * into it before anything else does. Given the order of the Kubernetes minors, units are independent of each other.
 */
export function planSequence<App extends SequenceApp>(
  apps: readonly App[],
  current: number,
  target: number,
): SequenceResult<App> {
  const units = buildUnits(apps);
  const obstacles = units.flatMap((unit) => {
    if (findRoute(unit, current, target)) return [];
    let kubernetes = current;
    while (findRoute(unit, current, kubernetes)) kubernetes++;
    const all = unit.members.map((app) => ({ app, kubernetes, reason: explainObstacle(app, kubernetes, current) }));
    // A member whose own releases are the cause holds the others of its group.
    const causes = all.filter(({ reason }) => reason !== 'noPath');
    return causes.length > 0 ? causes : all;
  });
  const reached = obstacles.reduce((lowest, { kubernetes }) => Math.min(lowest, kubernetes - 1), target);
  return reached < current
    ? { moves: [], obstacles }
    : { reached, moves: listMoves(units, current, reached), obstacles };
}
