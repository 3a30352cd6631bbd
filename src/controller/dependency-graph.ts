import type { App, Dependency } from '../api/app.ts';
import type { Problem } from '../api/problem.ts';
import type { Phase } from '../api/status.ts';
import { satisfies } from '../api/version.ts';
import type { Installation } from '../installation/index.ts';
import { hasUninstallStarted } from '../installation/index.ts';
import { isJsonEqual } from '../lib/json.ts';
import type { DependencyBlock, DependencyReader, Step } from '../planner/index.ts';
import type { AppUpgrade } from '../upgrade/index.ts';
import { findBlockReason, findDeadlocks } from '../upgrade/index.ts';

interface AppNode extends AppUpgrade {
  /** Undefined from when new inputs arrive, or a step starts, until the reconcile has ended. */
  readonly phase?: Phase;
  /** The phase of the last reconcile that ended. It outlasts a retry, so dependents keep their message. */
  readonly lastPhase?: Phase;
  /** See `Report.blockedBy`. */
  readonly blockedBy?: readonly string[];
  /** Installed and healthy, with no step in progress. */
  readonly isServing: boolean;
  /** Undefined while `steps` may not be all that git requests, as when the app is Blocked. */
  readonly dependsOn?: readonly string[];
  /** Its inputs have changed, and it has not published a plan for them. */
  readonly isPlanPending?: boolean;
  /** Its uninstall is decided, so it counts as not installed even before its record says so. */
  readonly isUninstalling?: boolean;
}

/** Apps that requirements connect, and those among them that can never finish. */
interface Component {
  readonly names: ReadonlySet<string>;
  deadlocks?: ReadonlyMap<string, string>;
}

const STALLED_PHASES: readonly (Phase | undefined)[] = ['Blocked', 'Failed', 'Degraded', 'Suspended'];

export type PlannedVersion = Pick<Step, 'version' | 'rules'>;

function listRequiredApps({ installed, steps }: AppUpgrade): string[] {
  return [installed ?? [], steps].flat().flatMap(({ requires }) => Object.keys(requires));
}

/** The next step also needs `dependsOn` to be installed, which can close a cycle of requirements. */
function includeDependsOn(node: AppNode, component: ReadonlySet<string>): AppUpgrade {
  const [next, ...rest] = node.steps;
  const anyVersion = (node.dependsOn ?? []).filter((name) => component.has(name)).map((name) => [name, '*']);
  return next
    ? { ...node, steps: [{ ...next, requires: { ...Object.fromEntries(anyVersion), ...next.requires } }, ...rest] }
    : node;
}

/** The state of every app, for the apps that depend on it. */
export class DependencyGraph implements DependencyReader {
  readonly #nodes = new Map<string, AppNode>();
  readonly #requiredBy = new Map<string, Set<string>>();
  /** Cached, because thousands of apps may require one, and each would otherwise simulate every upgrade. */
  readonly #components = new Map<string, Component>();
  readonly #overrides = new Map<string, AppUpgrade['installed']>();
  readonly #onChange: (name: string) => void;

  constructor(onChange: (name: string) => void = () => undefined) {
    this.#onChange = onChange;
  }

  /** From the next `setRecord`, `installed` replaces the record's requirements while that version is installed. */
  overrideRequirements(name: string, installed: AppUpgrade['installed']): void {
    this.#overrides.set(name, installed);
  }

  setRecord(name: string, record: Installation | undefined): void {
    const isUninstalled = hasUninstallStarted(record) || this.#nodes.get(name)?.isUninstalling;
    const installed = isUninstalled ? undefined : record?.installed;
    const override = this.#overrides.get(name);
    const { requires = {} } = (override?.version === installed?.version ? override : installed) ?? {};
    this.#update(name, {
      installed: installed && { version: installed.version, requires },
      isServing: installed?.healthySince !== undefined && record?.attempt === undefined,
    });
  }

  /** With false, the next `setRecord` restores the installed version. */
  setUninstalling(name: string, isUninstalling: boolean): void {
    this.#update(name, isUninstalling ? { isUninstalling, installed: undefined } : { isUninstalling: undefined });
  }

  markPlanPending(name: string): void {
    this.#update(name, { phase: undefined, isPlanPending: true });
  }

  /** See `PublishedPlan.dependsOn`. */
  setPlan(name: string, steps: readonly PlannedVersion[], dependsOn: readonly Dependency[] | undefined): void {
    this.#update(name, {
      steps: steps.map(({ version, rules }) => ({ version, requires: rules.requires.apps })),
      dependsOn: dependsOn?.map(({ app }) => app),
      isPlanPending: undefined,
    });
  }

  setPhase(name: string, phase: Phase | undefined, blockedBy?: readonly string[]): void {
    this.#update(name, phase ? { phase, lastPhase: phase, blockedBy } : { phase });
  }

  delete(name: string): void {
    this.#update(name, { installed: undefined, steps: [] });
    this.#nodes.delete(name);
    this.#overrides.delete(name);
    this.#components.clear();
    this.#onChange(name);
  }

  isReconciling(name: string): boolean {
    return this.#nodes.has(name) && this.#nodes.get(name)?.phase === undefined;
  }

  findBlock(app: App): DependencyBlock | undefined {
    const node = this.#nodes.get(app.name);
    const dependents = [...(this.#requiredBy.get(app.name) ?? [])].flatMap((name) => this.#nodes.get(name) ?? []);
    const reason = node && findBlockReason(node, (name) => this.#nodes.get(name), dependents);
    if (reason) return { kind: 'requirement', ...reason };
    const required = Object.entries(node?.steps[0]?.requires ?? {}).map(([name, version]) => ({ app: name, version }));
    return this.findUnready({ name: app.name, dependsOn: [...required, ...app.dependsOn] });
  }

  findUnready({ name, dependsOn }: Pick<App, 'name' | 'dependsOn'>): DependencyBlock | undefined {
    const unready = dependsOn.find((dependency) => !this.#isReady(dependency, name));
    const phase = unready && this.#nodes.get(unready.app)?.lastPhase;
    return (
      unready && {
        kind: 'notReady',
        app: unready.app,
        range: unready.version,
        phase: STALLED_PHASES.includes(phase) ? phase : undefined,
      }
    );
  }

  findUnsatisfiable(app: App): Problem[] {
    const problems = app.dependsOn.flatMap((dependency, index): Problem[] => {
      const unreachable = this.#explainUnreachable(dependency);
      if (unreachable === undefined) return [];
      const message = `${app.name} depends on ${[dependency.app, dependency.version ?? []].flat().join(' ')}, and ${unreachable.cause}.`;
      return [{ code: 'Requirement', at: app.locate('dependsOn', index), message, fix: unreachable.fix }];
    });
    const message = this.#isUnconstrained(app.name) ? undefined : this.#findDeadlock(app.name);
    const fix = "Change these apps' versions together, so that each step's requirements can be met.";
    return message ? [...problems, { code: 'Requirement', at: app.locate('version'), message, fix }] : problems;
  }

  listAdjacentApps(app: App): string[] {
    const names = [...this.#listNeighbors(app.name), ...app.dependsOn.map((dependency) => dependency.app)];
    return [...new Set(names)].filter((name) => name !== app.name);
  }

  /** No app requires this one, and all that it requires is installed, so no upgrade has to be simulated. */
  #isUnconstrained(name: string): boolean {
    const isMet = ([other, range]: [string, string]): boolean => {
      const version = this.#nodes.get(other)?.installed?.version;
      return version !== undefined && satisfies(version, range);
    };
    const steps = this.#nodes.get(name)?.steps ?? [];
    return !this.#requiredBy.get(name)?.size && steps.every(({ requires }) => Object.entries(requires).every(isMet));
  }

  #findDeadlock(name: string): string | undefined {
    const component = this.#getComponent(name);
    if (component.deadlocks === undefined) {
      const nodes = [...component.names].flatMap((member) => this.#nodes.get(member) ?? []);
      const isKnown = nodes.every(({ isPlanPending }) => !isPlanPending);
      component.deadlocks = isKnown
        ? findDeadlocks(nodes.map((node) => includeDependsOn(node, component.names)))
        : new Map();
    }
    return component.deadlocks.get(name);
  }

  #explainUnreachable({ app: name, version: range }: Dependency): { cause: string; fix: string } | undefined {
    const node = this.#nodes.get(name);
    if (node && (node.dependsOn === undefined || node.isPlanPending)) return undefined;
    const versions = [node?.installed ?? [], node?.steps ?? []].flat().map(({ version }) => version);
    if (versions.length === 0)
      return { cause: 'there is no app of that name', fix: 'Add that app, or correct the name.' };
    if (range === undefined || versions.some((version) => satisfies(version, range))) return undefined;
    return { cause: `${name}'s target is ${versions.at(-1)}`, fix: `Change the version of ${name}, or this range.` };
  }

  /**
   * With a range, the dependency may be partway through its own upgrade. Without one it must be at its target, unless
   * it is waiting for the dependent, or may be because requirements connect the two.
   */
  #isReady({ app: name, version: range }: Dependency, dependent: string): boolean {
    const node = this.#nodes.get(name);
    if (node?.installed === undefined || !node.isServing || node.phase === undefined) return false;
    if (range !== undefined) return satisfies(node.installed.version, range);
    if (node.phase === 'Synced') return true;
    if (node.phase !== 'Waiting' && node.phase !== 'Suspended') return false;
    const isAtTarget = node.dependsOn !== undefined && node.steps.length === 0;
    return isAtTarget || !!node.blockedBy?.includes(dependent) || this.#getComponent(dependent).names.has(name);
  }

  #listNeighbors(name: string): string[] {
    const node = this.#nodes.get(name);
    return [...(node ? listRequiredApps(node) : []), ...(this.#requiredBy.get(name) ?? [])];
  }

  #getComponent(name: string): Component {
    const cached = this.#components.get(name);
    if (cached) return cached;
    const component = { names: new Set([name]) };
    for (const member of component.names) {
      this.#components.set(member, component);
      for (const neighbor of this.#listNeighbors(member)) component.names.add(neighbor);
    }
    return component;
  }

  #update(name: string, changes: Partial<AppNode>): void {
    const before = this.#nodes.get(name);
    const after: AppNode = { name, steps: [], isServing: false, ...before, ...changes };
    if (isJsonEqual(before, after)) return;
    if (before === undefined || !('phase' in changes) || 'isPlanPending' in changes) this.#components.clear();
    for (const other of before ? listRequiredApps(before) : []) this.#requiredBy.get(other)?.delete(name);
    for (const other of listRequiredApps(after)) this.#requiredBy.getOrInsert(other, new Set()).add(name);
    this.#nodes.set(name, after);
    this.#onChange(name);
  }
}
