// The properties of a commit that suggest that an app's file was deleted by mistake.
import { posix } from 'node:path';
import { distance } from 'fastest-levenshtein';
import type { App } from '../../api/app.ts';
import { decodeBytes } from '../../api/files/text.ts';
import type { Problem } from '../../api/problem.ts';
import { collectProblems } from '../../api/problem.ts';
import type { Tree } from '../../api/tree.ts';
import type { Installation, Origin } from '../../installation/index.ts';
import { isDeployed } from '../../installation/index.ts';
import type { Services, SourceSnapshot } from '../context/plan-context.ts';
import type { RemovalGuard } from './app-guards.ts';

/** More removals in one commit suggest a moved directory or a bad merge. */
const MAX_REMOVALS = 3;
const MAX_LISTED_DEPENDENTS = 3;

/** Whether git's history no longer contains the commit that a record was made from. */
export type HistoryCheck = (record: Installation) => Promise<boolean>;

/** An app that has a file and is not deployed. */
export interface AddedApp {
  readonly app: App;
  readonly packageId?: string;
}

/** A new file with an error, which may be a removed app under another name. */
export interface RenameCandidate {
  readonly file: string;
  /** Set when the file itself is valid, and its package is missing. */
  readonly app?: App;
}

/** The commit as a whole, as it bears on the apps that it removes. */
export interface RemovalContext {
  readonly removedCount: number;
  readonly remainingCount: number;
  readonly renameCandidates: readonly RenameCandidate[];
  /** The deployed apps that still have a file. */
  readonly deployedApps: readonly App[];
  readonly isHistoryRewritten?: HistoryCheck;
}

export interface RemovalCheck {
  readonly guard?: RemovalGuard;
  /** The file of a `RenameCandidate` that is related to this app. */
  readonly renamedFile?: string;
  readonly problems: readonly Problem[];
}

/** The added apps that would replace a deployed one: from its file, or of its package, even in a renamed directory. */
export async function findSuccessors(
  services: Services,
  { tree }: SourceSnapshot,
  record: Installation,
  added: readonly AddedApp[],
): Promise<App[]> {
  const directory = `packages/${record.package}`;
  const commit = record.observed?.commit;
  const isPackageGone =
    added.length > 0 && commit !== undefined && !(await collectProblems([], () => tree.id(directory)));
  const previousTree = isPackageGone ? await services.readCommitTree?.(commit).catch(() => undefined) : undefined;
  const previousId = await collectProblems([], () => previousTree?.id(directory));
  return added
    .filter(
      ({ app, packageId }) =>
        app.package === record.package ||
        app.file === record.file ||
        (previousId !== undefined && packageId === previousId),
    )
    .map(({ app }) => app);
}

export function buildRenameProblem(removed: Installation, app: App): Problem {
  const relation = app.file === removed.file ? 'in the same file' : `both of the package ${removed.package}`;
  return {
    code: 'Identity',
    at: app.locate('name'),
    message: `${removed.name} is removed and ${app.name} is added, ${relation}: that would uninstall one and install the other.`,
    fix: `To keep the app, keep its name: set \`name: ${removed.name}\` in ${app.file}. If they are two apps, run \`rungs remove ${removed.name}\`.`,
  };
}

export async function checkRemoval(
  { tree, origin }: SourceSnapshot,
  record: Installation,
  successors: readonly App[],
  context: RemovalContext,
): Promise<RemovalCheck> {
  if (!isDeployed(record)) return { problems: [] };
  const problems = successors.map((app) => buildRenameProblem(record, app));
  if (problems.length === 0 && (await collectProblems(problems, () => tree.id(record.file))))
    problems.push(buildUndefinedAppProblem(record));
  const guard = await findCommitGuard(record, origin, context);
  if (guard || record.removal?.reason || problems.length > 0) return { guard, problems };
  problems.push(...(await checkMisspelledFiles(tree, record)), ...checkDependents(record, context.deployedApps));
  for (const candidate of context.renameCandidates) {
    if (await mayBeRenamed(tree, record, candidate)) return { renamedFile: candidate.file, problems };
  }
  return { problems };
}

async function findCommitGuard(
  record: Installation,
  { path }: Origin,
  context: RemovalContext,
): Promise<RemovalGuard | undefined> {
  if (record.removal?.reason) return undefined;
  if (context.removedCount > MAX_REMOVALS) return { kind: 'massRemoval', count: context.removedCount };
  if (context.remainingCount === 0) return { kind: 'lastApp', path };
  return (await context.isHistoryRewritten?.(record)) ? { kind: 'historyRewritten' } : undefined;
}

/** An error in a new file delays a removal only if the file mentions the app, or cannot be searched for it. */
async function mayBeRenamed(tree: Tree, record: Installation, { file, app }: RenameCandidate): Promise<boolean> {
  // A file's name is also its default package, so a file that was only renamed names a package that does not exist.
  if (app && app.package === app.name) return true;
  const bytes = await collectProblems([], () => tree.read(file));
  if (bytes === undefined) return true;
  const text = decodeBytes(bytes);
  const toWords = (words: string): string => ` ${words.toLowerCase().replace(/[^a-z\d]+/g, ' ')} `;
  const content = toWords(`${posix.parse(file).name} ${text}`);
  const names = [record.name, record.package ?? record.name, posix.parse(record.file).name];
  // A base file or an encrypted value may hold the name.
  return names.some((name) => content.includes(toWords(name))) || (!app && /\bextends\b|ENC\[/.test(text));
}

/** `.yam` and `.ymal` are typos, whereas `.yaml.bak` and `.off` disable a file on purpose. */
function isMisspelledExtension(extension: string): boolean {
  const lowerCase = extension.toLowerCase();
  const sortLetters = (text: string): string => [...text].sort().join('');
  const isNear = (known: string): boolean =>
    distance(lowerCase, known) === 1 || sortLetters(lowerCase) === sortLetters(known);
  return !/~$|^\.(xml|ya?ml|json)$/.test(lowerCase) && ['.yaml', '.yml', '.json'].some(isNear);
}

async function checkMisspelledFiles(tree: Tree, record: Installation): Promise<Problem[]> {
  const { dir, name: stem } = posix.parse(record.file);
  return ((await collectProblems([], () => tree.list(dir))) ?? [])
    .filter(
      ({ name, kind }) =>
        kind === 'file' && name.startsWith(`${stem}.`) && isMisspelledExtension(name.slice(stem.length)),
    )
    .map(({ name }) => ({
      code: 'Identity',
      at: { file: posix.join(dir, name) },
      message: `Only .yaml, .yml and .json files are read, so ${record.name} has no file and would be uninstalled.`,
      fix: `Rename it to ${record.file}. To uninstall ${record.name}, delete it.`,
    }));
}

function checkDependents({ name, file }: Installation, deployedApps: readonly App[]): Problem[] {
  return deployedApps
    .filter(({ dependsOn }) => dependsOn.some(({ app }) => app === name))
    .slice(0, MAX_LISTED_DEPENDENTS)
    .map((app) => ({
      code: 'Requirement',
      at: app.locate('dependsOn'),
      message: `${file} was deleted, and ${app.name} still depends on ${name}.`,
      fix: `Take ${name} out of \`dependsOn\`, restore its file, or run \`rungs remove ${name}\`.`,
    }));
}

/** For a file that lost its `version` and became a base, or that now names another app. */
function buildUndefinedAppProblem({ name, file }: Installation): Problem {
  return {
    code: 'Identity',
    at: { file },
    message: `The file still exists, and no longer defines the app ${name}.`,
    fix: `Restore its \`version\` and \`name\`. To uninstall ${name}, run \`rungs remove ${name}\`.`,
  };
}
