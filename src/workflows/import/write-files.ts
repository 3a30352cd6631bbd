// Writes planned apps to disk. No existing file is changed.
import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join, posix } from 'node:path';
import { parseConfigFile } from '../../api/files/config-node.ts';
import { collectProblems, FatalError, getErrorMessage, type Problem, ValidationError } from '../../api/problem.ts';
import type { Tree } from '../../api/tree.ts';
import { toApp } from '../../config/app-file.ts';
import type { ConfigReader } from '../../config/index.ts';
import { parsePackage } from '../../config/package-file.ts';
import { isJsonEqual } from '../../lib/json.ts';
import type { PlannedApp } from './layout.ts';
import { recordFailure } from './owner.ts';
import type { SecretTokens } from './secret-tokens.ts';
import { encodeYaml } from './trees.ts';

/**
 * `kept`: the app has a file with other content. `conflict`: another file that the app needs has other content.
 * `invalid`: the translation is no valid app file.
 */
export type WriteResult = 'written' | 'unchanged' | 'kept' | 'conflict' | 'invalid';

export interface WriteOutcome {
  readonly results: ReadonlyMap<PlannedApp, WriteResult>;
  readonly files: readonly string[];
}

/** Throws a FatalError if `directory` or one of its parents is a file, or may not be written. */
export async function createOutputDirectory(directory: string): Promise<void> {
  try {
    await mkdir(directory, { recursive: true });
  } catch (error) {
    throw new FatalError(`Cannot create the directory ${directory}: ${getErrorMessage(error)}. Choose another --dir.`);
  }
}

function isPackageFile(path: string): boolean {
  return /^packages\/[^/]+\/package\.yaml$/.test(path);
}

function validateApp(tokens: SecretTokens, { file, settings, inputs }: PlannedApp, bytes: Uint8Array): true {
  const problems: Problem[] = [];
  const root = parseConfigFile(Buffer.from(bytes).toString(), file, problems);
  const app = root && toApp(file, root, () => ({ file }), problems);
  if (app && 'problems' in app) problems.push(...app.problems);
  if (tokens.isContainedIn(settings)) {
    const message = 'A secret variable is used outside a value, where no `secretRef` can replace it.';
    problems.push({ code: 'Unsupported', message, fix: 'Write this app by hand.' });
  }
  if (problems.length > 0) throw new ValidationError(...problems.map((problem) => ({ ...problem, at: undefined })));
  for (const [path, content] of inputs) if (isPackageFile(path)) parsePackage(Buffer.from(content).toString(), path);
  return true;
}

/** An existing package may have its own rules, if it has the same source. */
async function isCompatible(reader: ConfigReader, tree: Tree, path: string, bytes: Uint8Array): Promise<boolean> {
  const existing = await tree.read(path);
  if (existing && Buffer.compare(existing, bytes) === 0) return true;
  if (!isPackageFile(path)) return (await tree.id(path)) === undefined;
  if (!(await tree.list(posix.dirname(path)))) return true;
  const { source, path: buildPath, crds } = parsePackage(Buffer.from(bytes).toString(), path);
  const own = await collectProblems([], () => reader.readPackage(tree, posix.basename(posix.dirname(path))));
  return own !== undefined && isJsonEqual([own.source, own.path, own.crds], [source, buildPath, crds]);
}

/** `tree` holds the files of `directory`. An app's own file is written last, so that it never lacks an input. */
export async function writeApps(
  { reader, tokens }: { readonly reader: ConfigReader; readonly tokens: SecretTokens },
  { directory, tree }: { readonly directory: string; readonly tree: Tree },
  apps: readonly PlannedApp[],
): Promise<WriteOutcome> {
  const existingFiles = new Map<string, string>();
  for (const appDirectory of new Set(apps.map(({ file }) => posix.dirname(file)))) {
    const { apps: valid, broken } = await reader.readApps(tree, appDirectory);
    for (const { name, file } of [...valid, ...broken]) existingFiles.set(`${appDirectory}/${name}.yaml`, file);
  }
  const written = new Set<string>();
  const compatibility = new Map<string, Promise<boolean>>();
  const writeApp = async (app: PlannedApp): Promise<WriteResult> => {
    const { owner, file, settings, inputs } = app;
    const bytes = encodeYaml(settings);
    if (!(await recordFailure(owner, () => validateApp(tokens, app, bytes)))) return 'invalid';
    const existing = await tree.read(existingFiles.get(file) ?? file);
    if (existing && Buffer.compare(existing, bytes) !== 0) return 'kept';
    for (const [path, content] of inputs) {
      if (await compatibility.getOrInsertComputed(path, () => isCompatible(reader, tree, path, content))) continue;
      if (existing) return 'kept';
      owner.problems.push(
        `${path} exists with other content, so ${file} was not written. Move it, or choose another --dir.`,
      );
      return 'conflict';
    }
    for (const [path, content] of existing ? inputs : [...inputs, [file, bytes] as const]) {
      if (written.has(path) || (await tree.id(isPackageFile(path) ? posix.dirname(path) : path))) continue;
      await createOutputDirectory(dirname(join(directory, path)));
      await writeFile(join(directory, path), content, { flag: 'wx' });
      written.add(path);
    }
    return existing ? 'unchanged' : 'written';
  };
  const results = new Map<PlannedApp, WriteResult>();
  for (const app of apps) results.set(app, await writeApp(app));
  return { results, files: [...written].sort() };
}
