import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { FatalError } from '../../api/problem.ts';
import { loadCatalogEntry } from '../../config/index.ts';
import { ClusterContext } from '../../installation/index.ts';
import { type ApiClient, ApiError, createApiClient } from '../../kube/index.ts';
import { createServices } from '../../manager/index.ts';
import type { PlanContext } from '../../planner/index.ts';
import { type AddResult, addApp, type NewSource } from '../../workflows/add/index.ts';
import { buildClusterSettings } from '../cluster-settings.ts';
import { normalizeAppsPath } from '../flag-values.ts';
import type { RenderFlags } from '../flags.ts';
import { print, redactor } from '../output.ts';
import { buildRenderSettings } from '../settings.ts';

interface AddFlags extends RenderFlags {
  readonly dir: string;
  readonly path: string;
  readonly catalog?: string;
  readonly helmRepo?: string;
  readonly chart?: string;
  readonly git?: string;
  readonly tag?: string;
  readonly folder?: string;
  readonly packagePath?: string;
  readonly version?: string;
  readonly namespace?: string;
  readonly offline?: boolean;
}

const MAX_LISTED_FILES = 5;
const VERSION_FILE = /^packages\/[^/]+\/[^/]+\//;

/** Maps the positional `source` argument to the equivalent flag. */
function inferSourceFlag(source: string, { chart }: AddFlags): Partial<AddFlags> {
  if (chart) return { helmRepo: source };
  if (source.startsWith('oci://')) return { chart: source };
  return source.includes(':') || /\.git\/?$/.test(source) ? { git: source } : { folder: source };
}

function getEntryChart(catalog: string | undefined): string | undefined {
  const source = catalog === undefined ? undefined : loadCatalogEntry(catalog).pkg.source;
  return source?.kind === 'helm' ? source.chart : undefined;
}

function parseSource(name: string, { catalog, helmRepo, chart, git, tag, folder }: AddFlags): NewSource | undefined {
  if ([helmRepo ?? chart, git, folder].filter(Boolean).length > 1) {
    throw new FatalError('Give one source: a chart, --git or --folder.');
  }
  for (const url of [helmRepo, chart, git].map((address) => URL.parse(address ?? ''))) {
    if (url?.password || (url?.username && url.protocol !== 'ssh:')) {
      throw new FatalError(
        'The URL contains credentials, which would be committed. Put it in --credentials-file instead.',
      );
    }
  }
  if (git) return { git: { url: existsSync(git) ? resolve(git) : git, tag } };
  if (folder) return { directory: folder };
  if (helmRepo) return { helm: { repo: helmRepo, chart: chart ?? getEntryChart(catalog) ?? name } };
  if (chart === undefined) return undefined;
  const [, repo, last] = /^(oci:\/\/.+)\/([^/:@]+)\/?$/.exec(chart) ?? [];
  if (repo && last) return { helm: { repo, chart: last } };
  if (existsSync(chart)) return { directory: chart };
  throw new FatalError(
    `The location of chart ${chart} is unknown. Give --helm-repo URL --chart NAME, or --chart oci://HOST/PATH/NAME with no tag.`,
  );
}

function formatResult({ app, version, running, files, create, notes }: AddResult): string {
  const omitted = files.length > MAX_LISTED_FILES ? files.filter((file) => VERSION_FILE.test(file)) : [];
  return [
    ...(omitted.length > 0 ? [`Wrote ${omitted.length} files of the package's versions`] : []),
    ...new Set(files)
      .difference(new Set(omitted))
      .values()
      .map((file) => `Wrote ${file}`),
    running
      ? `${app} is running at ${running}, and its app file requests ${version}.`
      : `${app} will be installed at ${version}.`,
    ...notes,
    ...(create
      ? [
          `Some secret values are not stored in a Secret that the app can reference. Create one, in bash:\n\n${create}\n`,
        ]
      : []),
    'Check it with `rungs plan --live`, then commit.',
  ].join('\n');
}

export async function runAddCommand(rawFlags: AddFlags, [name = '', source]: string[]): Promise<number> {
  const flags = { ...rawFlags, ...(source && inferSourceFlag(source, rawFlags)) };
  if (!existsSync(flags.dir)) throw new FatalError(`--dir ${flags.dir} does not exist. Give the repository's root.`);
  const request = { ...flags, name, path: normalizeAppsPath(flags.path), source: parseSource(name, flags) };
  const offline = createServices({ ...buildRenderSettings(flags), placeholders: true });
  const notes: string[] = [];
  let client: ApiClient | undefined;
  let cluster: ClusterContext | undefined;
  let context: PlanContext = offline;
  try {
    client = flags.offline ? undefined : await createApiClient(buildClusterSettings(flags));
    cluster = client && new ClusterContext(client, flags.systemNamespace);
    await cluster?.objects.discovery.getServerVersion();
    context = { ...offline, cluster: cluster?.createReader() };
  } catch (error) {
    if (!(error instanceof FatalError) || flags.kubeconfig || flags.context) throw error;
    notes.push(`No cluster was checked for an existing install. ${error.message}`);
  }
  try {
    const added = await addApp(context, request);
    const result = { ...added, notes: [...notes, ...added.notes].map((note) => redactor.redact(note)) };
    print(flags, result, () => formatResult(result));
    return 0;
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    throw new FatalError(
      `Cannot query the cluster for an existing install: ${error.message}. Use an account with read access, or --offline.`,
    );
  } finally {
    await Promise.all([cluster?.close(), client?.close(), offline.sources.close()]);
  }
}
