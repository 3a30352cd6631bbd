import pMap from 'p-map';
import type { App } from '../../api/app.ts';
import type { AppPlan, ClusterPlan } from '../../api/plan.ts';
import { collectProblems, FatalError } from '../../api/problem.ts';
import type { AppStatus } from '../../api/status.ts';
import type { Tree } from '../../api/tree.ts';
import type { Installation } from '../../installation/index.ts';
import { buildAppStatus } from '../../installation/index.ts';
import { isJsonEqual } from '../../lib/json.ts';
import type { PlanContext, SourceSnapshot } from '../../planner/index.ts';
import {
  isSameOrigin,
  renderRevision,
  resolveApp,
  resolveAppTarget,
  resolveSecrets,
  scopeToApp,
} from '../../planner/index.ts';
import type { DiffSide } from '../masking/app-mask.ts';
import type { Baseline, InstalledApp, RenderedApp } from './baseline.ts';
import {
  APP_CONCURRENCY,
  findInstalledApps,
  inferStatuses,
  inferUninstalledRecords,
  renderInstalledApp,
} from './baseline.ts';
import { checkAppDirectory } from './ignored-input.ts';
import {
  describeBasis,
  describeOfflineLimits,
  describePendingApps,
  describeUnrenderedApps,
  UNCHECKED_OFFLINE,
} from './notes.ts';
import type { PreviewOptions } from './preview.ts';
import { previewApps } from './preview.ts';
import { createOwnerFilter, getUnchangedRecord } from './unchanged-apps.ts';

type DiffDetail = Pick<PreviewOptions, 'fullDiffs'>;

interface BaselineStatuses {
  readonly basis: ClusterPlan['basis'];
  readonly statuses: readonly AppStatus[];
  readonly statusAt?: string;
}

/** Plans for one cluster. Caches the baseline, since `bump --pr` plans many changes against it. */
export class ClusterPlanner {
  readonly context: PlanContext;
  readonly #baseline: Baseline;
  #statuses?: Promise<BaselineStatuses>;
  #installed?: Promise<Map<string, InstalledApp>>;
  readonly #rendered = new Map<InstalledApp, Promise<RenderedApp>>();

  /** If `context` has a cluster, its Installations are used instead of the status branch. */
  constructor(context: PlanContext, baseline: Baseline) {
    this.context = context;
    this.#baseline = baseline;
  }

  createSnapshot(tree: Tree): SourceSnapshot {
    return { tree, origin: this.#baseline.origin };
  }

  /** Renders each installed app from the files that it was applied from. */
  async renderInstalledApps(): Promise<ReadonlyMap<string, RenderedApp>> {
    const all = await this.#renderApps((await this.#loadInstalledApps()).values());
    return new Map(all.map((entry) => [entry.record.name, entry]));
  }

  async plan(tree: Tree, detail: DiffDetail = {}): Promise<ClusterPlan> {
    const { history, base, origin } = this.#baseline;
    const { basis, statusAt, statuses } = await this.#loadStatuses();
    const live = this.context.cluster?.records.list();
    const only = live && !base ? undefined : await this.#findChangedApps(tree);
    const idle = only?.size === 0;
    const offline = only && !live && !idle ? await this.#planOffline(tree, only, detail) : undefined;
    const apps = live && !idle ? await this.#planLive(tree, live, only, detail) : (offline?.plans ?? []);
    const warnings = await checkAppDirectory(
      this.context,
      tree,
      origin.path,
      apps.flatMap(({ problems }) => problems),
    );
    const notes = [
      ...warnings.map(({ at, message, fix }) => `${at?.file}: ${message} ${fix}`),
      ...(history.caveat && !live ? [history.caveat] : []),
      ...describeBasis(basis, this.#baseline),
      ...describePendingApps(only ? statuses.filter(({ app }) => !only.has(app)) : []),
      ...(offline?.plans.length ? [...describeUnrenderedApps(offline.rendered), UNCHECKED_OFFLINE] : []),
    ];
    const redactAll = (texts: readonly string[]): string[] => texts.map((text) => this.context.redactor.redact(text));
    return {
      cluster: this.context.clusterName,
      path: origin.path,
      basis,
      statusAt,
      notes: redactAll(notes),
      apps: apps.map((plan) => ({ ...plan, waits: redactAll(plan.waits), notes: redactAll(plan.notes) })),
    };
  }

  #loadStatuses(): Promise<BaselineStatuses> {
    const { history, base, previousApps, origin } = this.#baseline;
    const { cluster, clusterName } = this.context;
    const find = async (): Promise<BaselineStatuses> => {
      const own = cluster?.records.list().filter(({ source }) => isSameOrigin(source, origin));
      if (own) return { basis: 'live', statuses: own.map(buildAppStatus) };
      const statuses = [...((await history.status?.read(clusterName))?.values() ?? [])];
      if (statuses.length > 0)
        return { basis: 'status', statuses, statusAt: await history.status?.readUpdateTime(clusterName) };
      return base ? { basis: 'base', statuses: await inferStatuses(previousApps, base) } : { basis: 'none', statuses };
    };
    this.#statuses ??= find();
    return this.#statuses;
  }

  #loadInstalledApps(): Promise<Map<string, InstalledApp>> {
    this.#installed ??= this.#loadStatuses().then(
      async ({ statuses }) =>
        new Map((await findInstalledApps(this.#baseline, statuses)).map((entry) => [entry.record.name, entry])),
    );
    return this.#installed;
  }

  /** The apps whose inputs differ from `--base` or, without it, every app that `sync` may change. */
  async #findChangedApps(tree: Tree): Promise<Set<string>> {
    const { base, previousApps, origin } = this.#baseline;
    const { context: services } = previousApps;
    const [running, before] = [await this.#loadInstalledApps(), base && (await previousApps.readAll(base))];
    const { found, apps, broken } = await services.reader.readApps(tree, origin.path);
    if (!found && running.size === 0 && !(await base?.list(origin.path))) {
      throw new FatalError(`There is no directory ${origin.path}. Choose the directory of app files with --path.`);
    }
    const differs = async (app: App): Promise<boolean> => {
      const { previous: old, record, status, resolved } = running.get(app.name) ?? {};
      const [oldTree, oldApp] = base ? [base, before?.get(app.name)] : [old?.tree, old?.app];
      if (!oldTree || !oldApp || !isJsonEqual(app, oldApp)) return true;
      // Without the key, all encrypted values have the same placeholder, so compare the files' ids.
      if (app.placeholders && (await tree.id(app.file)) !== (await oldTree.id(oldApp.file))) return true;
      const current = await collectProblems([], () =>
        resolveAppTarget(scopeToApp(services, app.name), tree, app, record),
      );
      const previous =
        resolved ??
        (await collectProblems([], () => resolveAppTarget(scopeToApp(services, app.name), oldTree, oldApp, record)));
      if (current?.inputs !== previous?.inputs) return true;
      return (
        !base &&
        (status?.phase !== 'Synced' ||
          !record?.installed ||
          current?.path.target !== status.installed ||
          !!record.removal)
      );
    };
    const changed = await pMap(apps, async (app) => ((await differs(app)) ? [app.name] : []), {
      concurrency: APP_CONCURRENCY,
    });
    const present = new Set(apps.map(({ name }) => name));
    const deleted = [...running.keys()].filter((name) => !present.has(name) && (before?.has(name) ?? true));
    return new Set([...changed.flat(), ...deleted, ...broken.flatMap(({ name, file }) => [name, file])]);
  }

  #renderApps(apps: Iterable<InstalledApp>): Promise<RenderedApp[]> {
    const renderCached = (entry: InstalledApp): Promise<RenderedApp> => {
      const restored = this.#rendered.get(entry) ?? renderInstalledApp(this.#baseline.previousApps, entry);
      this.#rendered.set(entry, restored);
      return restored;
    };
    return pMap(apps, renderCached, { concurrency: APP_CONCURRENCY });
  }

  /** An unchanged, Synced app is rendered only if it may share an object with a changed app. */
  async #planOffline(
    tree: Tree,
    only: ReadonlySet<string>,
    detail: DiffDetail,
  ): Promise<{ plans: AppPlan[]; rendered: RenderedApp[] }> {
    const { previousApps } = this.#baseline;
    const installedApps = [...(await this.#loadInstalledApps()).values()];
    const unchangedRecords = new Map<InstalledApp, Installation>();
    for (const entry of installedApps) {
      const record = only.has(entry.record.name) ? undefined : getUnchangedRecord(entry);
      if (record) unchangedRecords.set(entry, record);
    }
    const changing = await this.#renderApps(installedApps.filter((entry) => !unchangedRecords.has(entry)));
    const restored = new Map(changing.map((entry) => [entry.record.name, entry]));
    let sharing: RenderedApp[] = [];
    const options: PreviewOptions = {
      ...detail,
      diffs: true,
      only,
      applied: new Map(changing.map(({ record, step }) => [record.name, step])),
      loadPrevious: async ({ name }) => {
        const { resolved, step } = restored.get(name) ?? {};
        return resolved && { app: resolved, steps: step ? [step] : [] };
      },
      unchanged: {
        names: new Set([...unchangedRecords.values()].map(({ name }) => name)),
        loadOwners: async (refs) => {
          const mayOwn = createOwnerFilter(previousApps.context, refs);
          const pick = async (entry: InstalledApp): Promise<InstalledApp[]> => ((await mayOwn(entry)) ? [entry] : []);
          sharing = await this.#renderApps(
            (await pMap(unchangedRecords.keys(), pick, { concurrency: APP_CONCURRENCY })).flat(),
          );
          return sharing.map(({ record }) => record);
        },
      },
    };
    const apps = await previousApps.readAll(tree);
    const records = [
      ...changing.map(({ record }) => record),
      ...unchangedRecords.values(),
      ...(await inferUninstalledRecords(this.#baseline, installedApps, apps)),
    ];
    const plans = await pMap(
      await previewApps(this.context, this.createSnapshot(tree), records, options),
      async (plan) => {
        const app = apps.get(plan.app);
        const current = app && (await resolveSecrets(scopeToApp(this.context, app.name), app));
        return {
          ...plan,
          notes: [...plan.notes, ...describeOfflineLimits(this.#baseline, plan, restored.get(plan.app), current)],
        };
      },
    );
    return { plans, rendered: [...changing, ...sharing] };
  }

  async #planLive(
    tree: Tree,
    records: readonly Installation[],
    only: ReadonlySet<string> | undefined,
    detail: DiffDetail,
  ): Promise<AppPlan[]> {
    const { history, previousApps } = this.#baseline;
    const loadPrevious = async ({ name, file, attempt, installed }: Installation): Promise<DiffSide | undefined> => {
      const revision = attempt ?? installed;
      const commit = revision?.commit;
      const old = await previousApps.find(
        commit === undefined ? undefined : await history.readCommitTree(commit),
        name,
        file,
      );
      if (old === undefined || revision === undefined) return undefined;
      const context = scopeToApp(this.context, name);
      const step = await renderRevision(context, old.tree, old.app, revision);
      const app = await collectProblems([], () =>
        step ? resolveApp(context, old.tree, old.app) : resolveSecrets(context, old.app),
      );
      return app && { app, steps: step ? [step] : [] };
    };
    const statuses = await history.status?.read(this.context.clusterName);
    const context = { ...this.context, readCommitTree: history.readCommitTree };
    return previewApps(context, this.createSnapshot(tree), records, {
      ...detail,
      diffs: true,
      statuses,
      only,
      loadPrevious,
    });
  }
}
