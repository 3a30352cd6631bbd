import { realpath } from 'node:fs/promises';
import { posix } from 'node:path';
import { FatalError, formatProblem, type Problem } from '../../api/problem.ts';
import type { Tree } from '../../api/tree.ts';
import { listFilesRecursively } from '../../api/tree-listing.ts';
import { isExactVersion } from '../../api/version.ts';
import { openWorkingTree } from '../../clients/git/index.ts';
import { ignoreStatusCodes, type ResourceClient } from '../../kube/index.ts';
import { createServices, type ServiceSettings } from '../../manager/index.ts';
import { readArgoCluster, readArgoRepository } from './argocd.ts';
import type { ImportContext } from './context.ts';
import type { ImportedOwners } from './detach-plan.ts';
import { readFluxCluster, readFluxRepository } from './flux.ts';
import { GitSources, openLocalRepository } from './git-sources.ts';
import { type PlannedApp, planLayout } from './layout.ts';
import { listManagedObjects } from './managed-objects.ts';
import { SecretTokens } from './secret-tokens.ts';
import { readFiles, YAML_FILE } from './trees.ts';
import type { AppDraft, Owner, Tool } from './types.ts';
import { createOutputDirectory, type WriteResult, writeApps } from './write-files.ts';

export interface ImportRequest {
  readonly tool: Tool;
  /** The directory to read or, without one, the cluster's client. */
  readonly input: string | ResourceClient;
  readonly outputDirectory: string;
  /** The directory of app files, for an import of one cluster. */
  readonly path?: string;
  /** Selects one of a repository's clusters, or names the only one. */
  readonly cluster?: string;
  /** Whether `--detach` follows, which can act on one cluster only. */
  readonly willDetach: boolean;
}

/** Holds no secret value. `source` is `Kind/namespace/name`, or a file. */
export interface ImportReport {
  readonly apps: readonly {
    readonly app: string;
    readonly cluster?: string;
    readonly source: string;
    readonly file: string;
    readonly result: WriteResult;
    readonly suspended: boolean;
  }[];
  /** The files that this run wrote. */
  readonly files: readonly string[];
  readonly untranslated: readonly Finding[];
  readonly notes: readonly Finding[];
  /** The Secrets that the app files refer to in place of possible credentials. */
  readonly secrets: readonly { readonly namespace: string; readonly name: string; readonly keys: readonly string[] }[];
}

export interface Finding {
  readonly cluster?: string;
  readonly source: string;
  readonly message: string;
}

const KIND_NAMES = { flux: 'HelmRelease or Flux Kustomization', argocd: 'Application or ApplicationSet' };
const CHART_LABELS = ['helm.sh/chart', 'chart'];

async function readOwners(
  context: ImportContext,
  { tool, input }: ImportRequest,
): Promise<{ owners: Owner[]; problems: readonly Problem[] }> {
  const { local } = context.git;
  if (local) return (tool === 'flux' ? readFluxRepository : readArgoRepository)(context, local);
  return {
    owners: await (tool === 'flux' ? readFluxCluster : readArgoCluster)(context, input as ResourceClient),
    problems: [],
  };
}

function selectCluster(owners: readonly Owner[], { cluster, path, willDetach }: ImportRequest): Owner[] {
  const names = [...new Set(owners.flatMap((owner) => owner.cluster ?? []))];
  const hasUnnamed = owners.some((owner) => owner.cluster === undefined);
  if (cluster !== undefined && names.includes(cluster)) return owners.filter((owner) => owner.cluster === cluster);
  if (cluster !== undefined && !hasUnnamed)
    throw new FatalError(`There is no cluster ${cluster}. Choose one of ${names.join(', ')}.`);
  const hasSeveral = names.length + Number(hasUnnamed) > 1;
  if (hasSeveral && (path !== undefined || (willDetach && !hasUnnamed)))
    throw new FatalError(
      `${path === undefined ? '--detach' : '--path'} is for one cluster. Choose it with --cluster: ${names.join(', ')}.`,
    );
  for (const owner of owners) owner.cluster ??= cluster ?? (hasSeveral ? 'default' : undefined);
  return [...owners];
}

/** Flux and Rungs would each fail on the other's files, so app files stay out of a directory that holds manifests. */
async function findAppDirectories(
  tree: Tree,
  owners: readonly Owner[],
  path?: string,
): Promise<(cluster?: string) => string> {
  const getDefault = (cluster?: string): string => path ?? (cluster === undefined ? 'apps' : `clusters/${cluster}`);
  for (const directory of new Set(owners.map(({ cluster }) => getDefault(cluster)))) {
    const files = await readFiles(
      tree,
      (await listFilesRecursively(tree, directory)).filter((file) => YAML_FILE.test(file)),
    );
    if (!files.values().some((bytes) => /^apiVersion:/m.test(Buffer.from(bytes).toString()))) continue;
    if (path !== undefined)
      throw new FatalError(`--path ${path} holds Kubernetes manifests. Choose another directory.`);
    return (cluster) => posix.join('rungs', getDefault(cluster));
  }
  return getDefault;
}

/** `adopt.version` turns off the comparison with what runs, so it is written only where detection would fail. */
async function findAdoptVersions(client: ResourceClient, owners: readonly Owner[]): Promise<Map<AppDraft, string>> {
  const isCandidate = ({ source, runningVersion = '' }: AppDraft): boolean =>
    source.kind === 'helm' && isExactVersion(runningVersion);
  const candidates = owners.filter(({ apps, cluster }) => cluster === undefined && apps.some(isCandidate));
  const versions = new Map<AppDraft, string>();
  for (const [owner, objects] of (await ignoreStatusCodes(listManagedObjects(client, candidates), 403)) ?? []) {
    if (objects.length === 0) continue;
    const hasChartLabel = objects.some(({ metadata }) => CHART_LABELS.some((label) => metadata.labels?.[label]));
    for (const app of owner.apps.filter(isCandidate)) {
      if (hasChartLabel && !app.hasAlteredVersion) continue;
      versions.set(
        app,
        app.hasAlteredVersion ? String(app.runningVersion).replace(/\+.*/, '') : String(app.runningVersion),
      );
      if (app.hasAlteredVersion)
        owner.notes.push(
          "Flux adds a digest to an OCI chart's version. Pods that have the version in a label restart once.",
        );
    }
  }
  return versions;
}

function noteCopies({ apps, notes }: Owner): void {
  for (const { source } of apps) {
    const isCopied = source.kind === 'overlay' || (source.kind === 'directory' && !source.source.release);
    if (isCopied && source.source.isFetched)
      notes.push(`Its files are a copy. Later commits to ${source.source.name} are not followed.`);
  }
}

function buildReport(
  { services: { redactor }, tokens }: ImportContext,
  owners: readonly Owner[],
  problems: readonly Problem[],
  { results, files }: { readonly results: ReadonlyMap<PlannedApp, WriteResult>; readonly files: readonly string[] },
): ImportReport {
  const redact = (text: string): string => redactor.redact(tokens.replace(text, ({ label }) => `\${${label}}`));
  const listFindings = (key: 'problems' | 'notes'): Finding[] =>
    owners.flatMap((owner) =>
      [...new Set(owner[key])].map((message) => ({
        cluster: owner.cluster,
        source: redact(owner.id),
        message: redact(message),
      })),
    );
  const unread = problems.map((problem) => ({
    source: problem.at?.file ?? '.',
    message: redact(formatProblem({ ...problem, at: undefined }).replace('\n  ', ' ')),
  }));
  const planned = [...results].sort(([left], [right]) => (left.file < right.file ? -1 : 1));
  return {
    apps: planned.map(([{ name, owner, file, settings }, result]) => ({
      ...{ app: name, cluster: owner.cluster, source: redact(owner.id), file, result },
      suspended: settings.suspend === true,
    })),
    files,
    untranslated: [...unread, ...listFindings('problems')],
    notes: listFindings('notes'),
    secrets: planned.flatMap(([{ secret }]) =>
      secret ? { namespace: secret.namespace, name: secret.name, keys: [...secret.data.keys()] } : [],
    ),
  };
}

/** Implements `rungs import` without `--detach`: writes files, and only reads the cluster. */
export async function importApps(
  settings: ServiceSettings,
  request: ImportRequest,
): Promise<{ report: ImportReport; imported: ImportedOwners }> {
  const { tool, input, outputDirectory } = request;
  const [local, client] = typeof input === 'string' ? [await openLocalRepository(input)] : [undefined, input];
  const services = createServices({ ...settings, placeholders: true });
  const tokens = new SecretTokens();
  const context = { services, tokens, git: new GitSources(settings.sources, settings.redactor, local) };
  const { owners: all, problems } = await readOwners(context, request).finally(() => services.sources.close());
  if (all.length + problems.length === 0)
    throw new FatalError(`${local ? input : 'The cluster'} has no ${KIND_NAMES[tool]}.`);
  const adoptVersions = client ? await findAdoptVersions(client, all) : new Map();
  const owners = selectCluster(all, request);
  for (const owner of owners) noteCopies(owner);

  await createOutputDirectory(outputDirectory);
  const tree = openWorkingTree(outputDirectory);
  const secrets = client && (await ignoreStatusCodes(client.list('v1', 'Secret', '', 'owner!=helm'), 403));
  const apps = planLayout({
    owners,
    tokens,
    adoptVersions,
    isInPlace: local?.directory === (await realpath(outputDirectory)),
    secretsByNamespace: Map.groupBy(secrets ?? [], ({ metadata }) => metadata.namespace),
    getAppDirectory: await findAppDirectories(tree, owners, request.path),
  });
  const outcome = await writeApps({ reader: services.reader, tokens }, { directory: outputDirectory, tree }, apps);
  const appsByOwner = Map.groupBy(apps, ({ owner }) => owner);
  const imported = owners.map((owner) => {
    const ownSecrets = (appsByOwner.get(owner) ?? []).flatMap(({ secret }) => secret ?? []);
    return [owner.id, { isComplete: owner.problems.length === 0, secrets: ownSecrets }] as const;
  });
  return { report: buildReport(context, owners, problems, outcome), imported: new Map(imported) };
}
