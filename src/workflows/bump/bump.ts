import { existsSync, realpathSync } from 'node:fs';
import { join, relative, sep } from 'node:path';
import pMap from 'p-map';
import type { App } from '../../api/app.ts';
import { decodeBytes } from '../../api/files/text.ts';
import type { Problem } from '../../api/problem.ts';
import { collectProblems, FatalError, ValidationError } from '../../api/problem.ts';
import type { Tree } from '../../api/tree.ts';
import type { ClusterSelection } from '../../config/cluster-targets.ts';
import { findClusterTargets, listDefaultAppDirectories } from '../../config/cluster-targets.ts';
import { formatSuggestion } from '../../lib/suggest.ts';
import type { ServiceSettings } from '../../manager/index.ts';
import { createServices } from '../../manager/index.ts';
import type { PlanContext } from '../../planner/index.ts';
import { resolveApp } from '../../planner/index.ts';
import { APP_CONCURRENCY } from '../plan/index.ts';
import { editVersion } from './edit-version.ts';
import type { BumpLimit } from './next-version.ts';
import { findNextVersion } from './next-version.ts';

export interface BumpRequest extends ClusterSelection {
  /** Default: every app. */
  readonly app?: string;
  readonly limit: BumpLimit;
}

/** One edit to entry file. */
export interface Bump {
  /** The first by name, where several apps take their version from the file. */
  readonly app: string;
  readonly file: string;
  readonly from: string;
  readonly to: string;
  readonly text: string;
  /** Equal for the bumps that belong in one pull request: those of one app, or of the apps of a lockstep. */
  readonly groupKey: string;
}

export interface Bumps {
  readonly bumps: readonly Bump[];
  readonly notes: readonly string[];
  readonly problems: readonly Problem[];
}

/** The file that defines an app's version, after `extends` and symlinks. `root` must be a real path. */
function findVersionFile(root: string, app: App): string {
  const { file } = app.locate('version');
  const path = join(root, file);
  const inside = existsSync(path) && relative(root, realpathSync.native(path)).replaceAll(sep, '/');
  return inside && !inside.startsWith('../') ? inside : file;
}

function createSharedVersionError(file: string, apps: readonly App[], cause: string): ValidationError {
  return new ValidationError({
    code: 'Conflict',
    at: { file },
    message: `This version is also that of ${apps.map((app) => app.file).join(', ')}, ${cause}.`,
    fix: 'Give the app a `version` in its own file, or edit this entry by hand.',
  });
}

async function bumpFile(
  context: PlanContext,
  tree: Tree,
  { file, users, chosen }: { file: string; users: readonly App[]; chosen: ReadonlySet<App> },
  limit: BumpLimit,
  notes: Set<string>,
): Promise<Bump | undefined> {
  const selected = users.filter((app) => chosen.has(app)).sort((left, right) => (left.name < right.name ? -1 : 1));
  const nextVersions = await pMap(selected, async (app) => {
    const { version, note } = await findNextVersion(await resolveApp(context, tree, app), limit);
    if (note) notes.add(`${app.name}: ${note}`);
    return version;
  });
  const [first] = selected;
  const to = nextVersions.find((version) => version !== undefined);
  if (first === undefined || to === undefined) return undefined;
  const others = users.filter((app) => !chosen.has(app));
  if (others.length > 0) throw createSharedVersionError(file, others, 'which you did not ask to raise');
  const differing = selected.filter((_, index) => nextVersions[index] !== to);
  if (differing.length > 0) throw createSharedVersionError(file, differing, `which cannot go to ${to}`);
  const text = editVersion(decodeBytes((await tree.read(file)) ?? new Uint8Array(), { ignoreBOM: true }), file, to);
  const { lockstep = [] } = (await context.reader.readPackage(tree, first.package)).upgrade;
  const groupKey = lockstep.length > 0 ? JSON.stringify(lockstep) : first.name;
  return { app: first.name, file, from: first.version, to, text, groupKey };
}

/** Computes the edits that raise versions in `tree`, the files of the checkout at `dir`. Writes nothing. */
export async function findBumps(
  dir: string,
  tree: Tree,
  request: BumpRequest,
  settings: ServiceSettings,
): Promise<Bumps> {
  const context = createServices({ ...settings, placeholders: true, cachesRenders: true });
  try {
    const directories = await listDefaultAppDirectories(tree);
    const paths = new Set(findClusterTargets(directories, [], request).map(({ path }) => path));
    const root = realpathSync.native(dir);
    const problems: Problem[] = [];
    const names: string[] = [];
    const chosen = new Set<App>();
    /** Apps by the file that defines their version, then by their own file. */
    const users = new Map<string, Map<string, App>>();
    const isSelected = ({ name }: { name: string }): boolean => (request.app ?? name) === name;
    // Unselected directories are read too, because their apps may take their versions from the same files.
    for (const path of new Set([...paths, ...directories])) {
      const { found, apps, broken } = await context.reader.readApps(tree, path);
      if (!found) throw new FatalError(`There is no directory ${path}. Choose the directory of app files with --path.`);
      for (const app of apps) {
        const file = findVersionFile(root, app);
        const known = users.get(file) ?? new Map<string, App>();
        if (!known.has(app.file)) users.set(file, known.set(app.file, app));
        if (paths.has(path) && isSelected(app)) chosen.add(app);
      }
      if (!paths.has(path)) continue;
      names.push(...[...apps, ...broken].map(({ name }) => name));
      problems.push(...broken.filter(isSelected).flatMap((entry) => entry.problems));
    }
    if (request.app !== undefined && !names.includes(request.app)) {
      const hint = formatSuggestion(request.app, names, 'Choose another directory with --path.');
      throw new FatalError(`There is no app ${request.app} in ${[...paths].join(', ')}. ${hint}`);
    }
    const notes = new Set<string>();
    const bumps = await pMap(
      users,
      ([file, apps]) =>
        collectProblems(problems, () =>
          bumpFile(context, tree, { file, users: [...apps.values()], chosen }, request.limit, notes),
        ),
      { concurrency: APP_CONCURRENCY },
    );
    return { bumps: bumps.filter((bump) => bump !== undefined), notes: [...notes].sort(), problems };
  } finally {
    await context.sources.close();
  }
}
