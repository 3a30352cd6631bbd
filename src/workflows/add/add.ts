import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join, posix } from 'node:path';
import type { App } from '../../api/app.ts';
import type { CatalogEntry } from '../../api/catalog.ts';
import { appName, namespaceName } from '../../api/files/fields.ts';
import { collectProblems, FatalError, type Problem, selectErrors, ValidationError } from '../../api/problem.ts';
import { getMinor, getSeries, isExactVersion, isNewer } from '../../api/version.ts';
import { createMemoryTree, openWorkingTree } from '../../clients/git/index.ts';
import { ConfigReader, loadCatalogEntry } from '../../config/index.ts';
import type { ClusterReader } from '../../installation/index.ts';
import { ignoreStatusCodes, type ResourceClient } from '../../kube/index.ts';
import { writeYaml } from '../../lib/yaml/write.ts';
import type { PlanContext, ResolvedTarget } from '../../planner/index.ts';
import {
  createClusterView,
  findHelmRelease,
  findRunningVersion,
  loadVersion,
  resolveAppTarget,
} from '../../planner/index.ts';
import type { HelmRelease } from '../../render/index.ts';
import { bindReleases, isSkipped } from '../../upgrade/index.ts';
import { findKnownVersion, findTestedMinor } from './catalog-defaults.ts';
import { draftPackage, type PackageDraft, type PackageRequest } from './draft-package.ts';
import { describeAmbiguousValues, type ImportedValues, importValues } from './import-values.ts';

interface AddRequest extends PackageRequest {
  /** The repository's root on disk. */
  readonly dir: string;
  /** The directory of app files, relative to `dir`. */
  readonly path: string;
  readonly namespace?: string;
  /** Without `version`, and unless the app is running, the version is the newest in this range. */
  readonly preferredRange?: string;
}

export interface AddResult {
  readonly app: string;
  readonly version: string;
  readonly namespace: string;
  /** The version detected in the cluster. */
  readonly running?: string;
  readonly files: readonly string[];
  /** A shell command to run before the first sync. */
  readonly create?: string;
  readonly notes: readonly string[];
}

type ExistingInstall = Partial<ImportedValues> & { readonly version?: string; readonly notes: readonly string[] };

interface AppDraft extends Omit<AddResult, 'files'> {
  readonly files: ReadonlyMap<string, Uint8Array>;
}

/** Implements `rungs add`. Writes files only after all of them are validated, and never writes to the cluster. */
export async function addApp(context: PlanContext, request: AddRequest): Promise<AddResult> {
  const { files, ...result } = await draftApp(context, request, new Set());
  for (const [filePath, bytes] of files) {
    await mkdir(dirname(join(request.dir, filePath)), { recursive: true });
    await writeFile(join(request.dir, filePath), bytes, { flag: 'wx' });
  }
  return { ...result, files: [...files.keys()] };
}

/** `drafted` holds the names of the dependencies that have a draft. */
async function draftApp(context: PlanContext, request: AddRequest, drafted: Set<string>): Promise<AppDraft> {
  const { dir, path, name } = request;
  const { cluster } = context;
  checkNames(request);
  const repository = openWorkingTree(dir);
  const file = posix.join(path, `${name}.yaml`);
  const { apps, broken } = await context.reader.readApps(repository, path);
  const existingFile =
    [...apps, ...broken].find((app) => app.name === name)?.file ?? ((await repository.id(file)) && file);
  if (existingFile) {
    const fix = 'Edit that file, or choose another name.';
    throw new ValidationError({
      code: 'Conflict',
      at: { file: existingFile },
      message: `The app ${name} exists, and is not overwritten.`,
      fix,
    });
  }

  const draft = await draftPackage(context, repository, request);
  const entry = draft.pkg.catalog && loadCatalogEntry(draft.pkg.catalog.name);
  const releaseNamespace = request.namespace ?? (cluster && (await findReleaseNamespace(cluster.objects, name)));
  const namespace = releaseNamespace ?? entry?.install.namespace ?? name;
  const formatAppFile = (version: string, parameters = entry?.install.parameters, dependsOn: string[] = []): string =>
    writeYaml({
      version,
      namespace,
      dependsOn: dependsOn.length > 0 ? dependsOn : undefined,
      parameters: Object.keys(parameters ?? {}).length > 0 ? parameters : undefined,
    });
  const resolve = (version: string): Promise<ResolvedTarget> =>
    resolveDraft(context, draft, file, formatAppFile(version));
  const { version, running } = await selectVersion(context, request, { entry, namespace, resolve });

  const dependencies = await draftDependencies(context, { ...request, version }, entry, apps, drafted);
  const text = formatAppFile(version, running.parameters, dependencies.names);
  await readApp(file, text);
  const { drafts } = dependencies;
  const files = new Map([...drafts.flatMap((other) => [...other.files]), ...draft.files, [file, Buffer.from(text)]]);
  const notes = [
    ...drafts.flatMap((other) => [`${name} needs ${other.app}, which is added at ${other.version}.`, ...other.notes]),
    ...running.notes,
    ...(entry?.install.notes && running.version === undefined ? [entry.install.notes.trim()] : []),
  ];
  const create = [...drafts, running].flatMap((other) => other.create ?? []).join('\n') || undefined;
  return { app: name, version, namespace, running: running.version, files, create, notes: [...new Set(notes)] };
}

/** The requested version, else the running one, else the newest that suits the cluster. */
async function selectVersion(
  context: PlanContext,
  request: AddRequest,
  options: { entry?: CatalogEntry; namespace: string; resolve(version: string): Promise<ResolvedTarget> },
): Promise<{ version: string; running: ExistingInstall }> {
  const { entry, namespace, resolve } = options;
  const { cluster } = context;
  const kubernetes = await cluster?.objects.discovery.getServerVersion();
  const range = request.version ?? request.preferredRange ?? '*';
  const problems: Problem[] = [];
  const resolved = await collectProblems(problems, () => resolve(range));
  if (resolved === undefined) {
    const known = entry && (isExactVersion(range) ? range : findKnownVersion(entry, range, kubernetes));
    const isOutage = request.source === undefined && problems.every(({ code }) => code === 'SourceUnreachable');
    // A release's values cannot be imported without its chart, which tells the secret ones apart.
    const release =
      cluster && (await findHelmRelease(cluster.objects, context.redactor, { name: request.name, namespace }));
    if (!known || !isOutage || release) throw new ValidationError(...problems);
    if (isSkipped(bindReleases(entry, entry.releases), known))
      throw new FatalError(
        `The catalog avoids ${known}. Choose another --version; \`rungs catalog ${entry.name}\` gives the reason.`,
      );
    const origin = request.version === undefined ? 'is from the catalog' : 'was not checked';
    const note = `The source could not be read, so the version ${origin} and nothing was rendered. ${problems[0]?.message}`;
    return { version: request.version ?? known, running: { notes: [note] } };
  }
  const running: ExistingInstall = cluster ? await detectExistingInstall(context, cluster, resolved) : { notes: [] };
  const given = request.version ?? findAvailableVersion(resolved, running.version);
  const minor = given || request.preferredRange ? undefined : entry && findTestedMinor(entry, resolved, kubernetes);
  if (minor === undefined) return { version: given ?? String(resolved.path.target), running };
  const note = `${resolved.path.target} is newer, and is not tested on Kubernetes ${kubernetes}.`;
  return {
    version: String((await resolve(minor)).path.target),
    running: { ...running, notes: [...running.notes, note] },
  };
}

/** The app of each entry that `entry` depends on, and a draft for each that the repository lacks. */
async function draftDependencies(
  context: PlanContext,
  request: AddRequest & { readonly version: string },
  entry: CatalogEntry | undefined,
  apps: readonly App[],
  drafted: Set<string>,
): Promise<{ names: string[]; drafts: AppDraft[] }> {
  const { dir, path, source } = request;
  const repository = openWorkingTree(dir);
  const findApp = async (name: string): Promise<string | undefined> => {
    for (const app of apps) {
      const pkg = await collectProblems([], () => context.reader.readPackage(repository, app.package));
      if (app.name === name || pkg?.catalog?.name === name) return app.name;
    }
    return drafted.has(name) ? name : undefined;
  };
  const [names, drafts]: [string[], AppDraft[]] = [[], []];
  for (const name of entry?.install.dependsOn ?? []) {
    const existing = await findApp(name);
    names.push(existing ?? name);
    if (existing) continue;
    drafted.add(name);
    const [own, other] = [entry?.pkg.source, loadCatalogEntry(name).pkg.source];
    // A mirror of one chart of a repository is taken to have the others.
    const isSameRepository = own?.kind === 'helm' && other.kind === 'helm' && own.repo === other.repo;
    const mirror =
      source && 'helm' in source && isSameRepository ? { helm: { ...source.helm, chart: other.chart } } : undefined;
    const preferredRange = entry?.pkg.upgrade.lockstep?.includes(name) ? getMinor(request.version) : undefined;
    drafts.push(await draftApp(context, { dir, path, name, source: mirror, preferredRange }, drafted));
  }
  return { names, drafts };
}

function checkNames({ name, namespace }: AddRequest): void {
  if (!appName.safeParse(name).success) {
    throw new FatalError(
      `${JSON.stringify(name)} is not a valid app name. Use up to 53 lower-case letters, digits and hyphens.`,
    );
  }
  if (namespace !== undefined && !namespaceName.safeParse(namespace).success) {
    throw new FatalError(
      `${JSON.stringify(namespace)} is not a valid namespace. Use lower-case letters, digits and hyphens.`,
    );
  }
}

async function readApp(file: string, text: string): Promise<App> {
  const { apps, broken } = await new ConfigReader().readApps(
    createMemoryTree(new Map([[file, Buffer.from(text)]])),
    posix.dirname(file),
  );
  if (apps[0]) return apps[0];
  throw new ValidationError(...broken.flatMap(({ problems }) => problems));
}

async function resolveDraft(
  context: PlanContext,
  { tree }: PackageDraft,
  file: string,
  text: string,
): Promise<ResolvedTarget> {
  const resolved = await resolveAppTarget(context, tree, await readApp(file, text));
  const errors = selectErrors(resolved.problems);
  // Locations are dropped, because the files are not written yet.
  if (errors.length > 0) throw new ValidationError(...errors.map((problem) => ({ ...problem, at: undefined })));
  return resolved;
}

/** Returns `running` or, if the source no longer lists it, the next higher version. */
function findAvailableVersion({ versions }: ResolvedTarget, running: string | undefined): string | undefined {
  if (running === undefined || versions === 'any' || versions.includes(running)) return running;
  return versions.find((version) => getSeries(version) !== undefined && isNewer(version, running));
}

async function findReleaseNamespace(objects: ResourceClient, name: string): Promise<string | undefined> {
  const records = await ignoreStatusCodes(
    objects.list('v1', 'Secret', '', `owner=helm,name=${name},status notin (superseded,uninstalled)`),
    403,
  );
  const namespaces = [...new Set(records?.map(({ metadata }) => metadata.namespace))];
  if (namespaces.length <= 1) return namespaces[0];
  throw new FatalError(
    `Helm has a release named ${name} in each of ${namespaces.join(', ')}. Choose one with --namespace.`,
  );
}

async function detectExistingInstall(
  context: PlanContext,
  cluster: ClusterReader,
  resolved: ResolvedTarget,
): Promise<ExistingInstall> {
  const { app, path } = resolved;
  const release = await findHelmRelease(cluster.objects, context.redactor, app);
  if (release) return importRelease(context, cluster, resolved, release);
  const problems: Problem[] = [];
  const adopter = { context: context, cluster, resolved, isAccounted: () => false };
  const detected = await collectProblems(problems, () => findRunningVersion(adopter, String(path.target)));
  if (detected?.kind === 'known') return { version: detected.version, notes: [] };
  if (detected)
    return {
      notes: [`${app.name} is already running, and ${detected.reason}. Set \`adopt.version\` to the running version.`],
    };
  return { notes: problems.map(({ message }) => `It does not render without parameters: ${message}`) };
}

async function importRelease(
  context: PlanContext,
  { objects }: ClusterReader,
  resolved: ResolvedTarget,
  release: HelmRelease,
): Promise<ExistingInstall> {
  const { app, pkg, path } = resolved;
  const { version, status, values, revision, chart } = release;
  const listed = findAvailableVersion(resolved, version) ?? String(path.target);
  const { packageVersion } = await loadVersion(context, resolved, listed);
  const otherChart = pkg.source.kind === 'helm' && pkg.source.chart !== chart;
  if (packageVersion.kind !== 'chart' || otherChart) {
    throw new ValidationError({
      code: 'Adoption',
      message: `Helm's release ${app.namespace}/${app.name} is of the chart ${chart}, and this source is not.`,
      fix: 'Give the source of that chart, or another name or --namespace.',
    });
  }
  const view = await createClusterView(context, app);
  const { secretValues } = await context.renderer.render({
    packageVersion: packageVersion,
    app,
    params: values,
    cluster: view,
    upgrade: revision > 1,
    releaseRevision: revision,
  });
  const secrets = await objects.list('v1', 'Secret', app.namespace, 'owner!=helm');
  const uncertainty =
    status === 'deployed' ? listed !== version && `at ${version}, which the source does not have` : status;
  return {
    ...importValues({ name: app.name, namespace: app.namespace, values }, secretValues, secrets),
    version,
    notes: [
      ...(uncertainty
        ? [
            `The Helm release is ${uncertainty}, so the app is Blocked until \`adopt.version\` names the running version.`,
          ]
        : []),
      ...describeAmbiguousValues(values),
    ],
  };
}
