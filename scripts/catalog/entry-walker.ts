import { existsSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { App } from '../../src/api/app.ts';
import type { CatalogEntry } from '../../src/api/catalog.ts';
import { collectProblems, type Problem, selectErrors, ValidationError } from '../../src/api/problem.ts';
import type { AppStatus } from '../../src/api/status.ts';
import type { Tree } from '../../src/api/tree.ts';
import { openWorkingTree } from '../../src/clients/git/index.ts';
import { deepMerge } from '../../src/lib/deep-merge.ts';
import type { JsonMap } from '../../src/lib/json.ts';
import { writeYaml } from '../../src/lib/yaml/write.ts';
import { type LeaderSession, reconcileUntilIdle, type Settings } from '../../src/manager/index.ts';
import type { PlanContext } from '../../src/planner/index.ts';
import { loadReleaseMetadata, renderUpgradePath, resolveApp, resolveAppTarget } from '../../src/planner/index.ts';
import { isSkipped, planPath } from '../../src/upgrade/index.ts';
import { SandboxConfigReader } from '../../src/workflows/rehearse/sandbox-adapters.ts';
import { copyReleases } from './local-releases.ts';

/** The sandbox starts no container, so a step that exceeds this will never finish. */
const STEP_TIMEOUT = '3m';

export interface WalkerOptions {
  /** An empty directory for the entry's repository. */
  readonly directory: string;
  /** Directories of local releases. Empty to use the entry's source. */
  readonly releaseDirectories: readonly string[];
  /** Merged over `install.parameters`. */
  readonly parameters?: JsonMap;
}

/** One catalog entry as an app in a repository of its own. */
export class EntryWalker {
  readonly entry: CatalogEntry;
  readonly #context: PlanContext;
  readonly #tree: Tree;
  readonly #app: App;

  private constructor(entry: CatalogEntry, context: PlanContext, tree: Tree, app: App) {
    this.entry = entry;
    this.#context = context;
    this.#tree = tree;
    this.#app = app;
  }

  static async create(context: PlanContext, entry: CatalogEntry, options: WalkerOptions): Promise<EntryWalker> {
    const { directory, releaseDirectories } = options;
    const { name, install, pkg } = entry;
    const packageDirectory = join(directory, 'packages', name);
    for (const path of [packageDirectory, join(directory, 'apps')]) await mkdir(path, { recursive: true });
    const releases = await copyReleases(entry, releaseDirectories, packageDirectory);
    const path = releases.some((release) => existsSync(join(release, pkg.path))) ? pkg.path : '';
    const local = releaseDirectories.length > 0 && { source: {}, path };
    await writeFile(
      join(packageDirectory, 'package.yaml'),
      writeYaml({ catalog: name, upgrade: { minAge: '0s' }, ...local }),
    );
    const parameters = deepMerge(install.parameters, options.parameters ?? {});
    const appKeys = { version: '*', namespace: install.namespace, timeout: STEP_TIMEOUT, parameters };
    await writeFile(join(directory, 'apps', `${name}.yaml`), writeYaml(appKeys));
    const tree = openWorkingTree(directory);
    const { apps, broken } = await context.reader.readApps(tree, 'apps');
    if (apps[0] === undefined) throw new ValidationError(...broken.flatMap(({ problems }) => problems));
    return new EntryWalker(entry, context, tree, apps[0]);
  }

  /** The path to the newest release, from the oldest of the `edgeCount` releases before it that has one. */
  async planRecentPath(edgeCount: number): Promise<string[]> {
    const resolved = await resolveApp(this.#context, this.#tree, this.#app);
    const listed = await resolved.source.listVersions();
    const versions = listed === 'any' ? [] : listed;
    const known = this.entry.releases.map(({ version }) => version).filter((version) => versions.includes(version));
    const starts = (resolved.pkg.source.kind === 'directory' ? versions : known).slice(-edgeCount - 1);
    const applied = starts.map((version) => ({ version }));
    const pkg = await loadReleaseMetadata({ ...resolved, versions, requested: '*', applied });
    const errors: Problem[] = [];
    for (const installed of starts.filter((version) => !isSkipped(pkg, version))) {
      const { steps, problems } = planPath({ app: this.#app, pkg, versions, installed });
      errors.push(...selectErrors(problems));
      if (steps.length > 0 && selectErrors(problems).length === 0) return [installed, ...steps];
    }
    if (errors.length > 0) throw new ValidationError(...errors);
    return starts.slice(-1);
  }

  /** The errors of rendering `version` without a cluster. */
  async renderVersion(version: string): Promise<Problem[]> {
    const problems: Problem[] = [];
    await collectProblems(problems, async () => {
      const resolved = await resolveAppTarget(this.#context, this.#tree, { ...this.#app, version });
      problems.push(...(await renderUpgradePath(this.#context, resolved)).problems);
    });
    return selectErrors(problems);
  }

  /** Reconciles the app at `version`. Its own origin keeps the other entries' apps from being seen as deleted. */
  async applyVersion(session: LeaderSession, settings: Settings, version: string): Promise<AppStatus | undefined> {
    const reader = new SandboxConfigReader([{ ...this.#app, version }], { isSetup: true });
    const snapshot = { tree: this.#tree, origin: { repository: `catalog/${this.entry.name}`, path: 'apps' } };
    const statuses = await reconcileUntilIdle(
      { ...session, planContext: { ...session.planContext, reader } },
      settings,
      {
        snapshot,
        accepts: (_, action) => action.kind === 'valid',
      },
    );
    return statuses.find(({ app }) => app === this.entry.name);
  }
}
