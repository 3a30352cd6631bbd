import { existsSync, realpathSync } from 'node:fs';
import { basename, dirname, join, posix, relative, resolve, sep } from 'node:path';
import type { App } from '../../api/app.ts';
import type { KubeObject } from '../../api/object.ts';
import { FatalError, type Problem, selectErrors, ValidationError } from '../../api/problem.ts';
import type { Tree } from '../../api/tree.ts';
import { openWorkingTree } from '../../clients/git/index.ts';
import { formatSuggestion } from '../../lib/suggest.ts';
import type { PlanContext } from '../../planner/index.ts';
import { renderUpgradePath, resolveAppTarget } from '../../planner/index.ts';
import { maskStepObjects } from '../masking/app-mask.ts';
import { withClusterName } from './check-apps.ts';
import { type AppDirectory, listAppDirectories, toAppDirectory } from './checkout.ts';
import { parseVersionRange } from './list-parameters.ts';

export interface RenderOptions {
  readonly dir?: string;
  readonly path?: string;
  readonly version?: string;
}

interface AppMatch {
  readonly tree: Tree;
  readonly directory: AppDirectory;
  readonly app: App;
}

function findRepositoryRoot(directory: string): string | undefined {
  if (existsSync(join(directory, 'packages'))) return directory;
  return dirname(directory) === directory ? undefined : findRepositoryRoot(dirname(directory));
}

/** Returns the root of the repository that contains an app file, and the file's path relative to it. */
function locateFile(argument: string, dir: string | undefined): { root: string; file: string } {
  const path = [resolve(dir ?? '.', argument), resolve(argument)].find(existsSync);
  if (path === undefined) throw new FatalError(`There is no file ${argument}. Give an app's name, or its app file.`);
  const directory = realpathSync(dirname(path));
  const root = dir !== undefined && existsSync(dir) ? realpathSync(dir) : (dir ?? findRepositoryRoot(directory) ?? '.');
  const file = relative(root, join(directory, basename(path))).replaceAll(sep, '/');
  if (file.startsWith('../')) throw new FatalError(`${argument} is outside ${root}. Give its repository with --dir.`);
  return { root, file };
}

function locateRequestedFile(requested: string, dir: string | undefined): ReturnType<typeof locateFile> | undefined {
  return /[/\\.]/.test(requested) ? locateFile(requested, dir) : undefined;
}

/** The root of the repository that holds `requested`, an app name or file. */
export function findRenderRoot(requested: string, dir: string | undefined): string {
  return locateRequestedFile(requested, dir)?.root ?? dir ?? '.';
}

async function findApp({ reader }: PlanContext, requested: string, { dir, path }: RenderOptions): Promise<AppMatch> {
  const located = locateRequestedFile(requested, dir);
  const tree = openWorkingTree(findRenderRoot(requested, dir));
  const directories = located ? [toAppDirectory(posix.dirname(located.file))] : await listAppDirectories(tree, path);
  const read = await Promise.all(
    directories.map(async (directory) => {
      const { apps, broken, versionless } = await reader.readApps(tree, directory.path);
      return [...apps, ...broken].map((app) => ({ directory, app, isBase: versionless?.includes(app.file) }));
    }),
  );
  const named = read.flat().filter(({ app }) => (located ? app.file === located.file : app.name === requested));
  const [found, ...others] = named.every(({ isBase }) => isBase) ? named : named.filter(({ isBase }) => !isBase);
  if (found === undefined) {
    const names = read.flat().map(({ app }) => app.name);
    const hint = formatSuggestion(requested, names, 'Choose the repository with --dir, and the directory with --path.');
    throw new FatalError(`There is no app ${located ? 'in' : 'named'} ${requested}. ${hint}`);
  }
  if (others.some(({ directory }) => directory !== found.directory)) {
    const files = [found, ...others].map(({ app }) => app.file).join(', ');
    throw new FatalError(`There are several apps named ${requested}: ${files}. Give one of the files, or --path.`);
  }
  if ('problems' in found.app) throw new ValidationError(...found.app.problems);
  return { tree, directory: found.directory, app: found.app };
}

/** Renders an app's first install: objects, then hooks, with secrets masked. `requested` is an app name or file. */
export async function renderApp(
  baseServices: PlanContext,
  requested: string,
  options: RenderOptions & { readonly cluster?: string },
): Promise<{ objects: KubeObject[]; warnings: readonly Problem[] }> {
  const { tree, directory, app } = await findApp(baseServices, requested, options);
  const services = options.cluster === undefined ? withClusterName(baseServices, directory) : baseServices;
  const version = options.version === undefined ? app.version : parseVersionRange(options.version);
  const resolved = await resolveAppTarget(services, tree, { ...app, version });
  const {
    steps: [step],
    problems,
  } = await renderUpgradePath(services, resolved);
  // A patch that matches nothing is only a warning here, since the user needs the objects to fix it.
  const found = problems.map((problem) =>
    step && problem.code === 'InvalidFile' ? { ...problem, warning: true } : problem,
  );
  if (step === undefined || selectErrors(found).length > 0) throw new ValidationError(...problems);
  return { objects: await maskStepObjects(services, resolved, step), warnings: found };
}
