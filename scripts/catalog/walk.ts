// Verifies the recent edges of catalog entries, and records in each entry what was done. See docs/reference/catalog.md.
import { mkdtempDisposableSync, readFileSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { parse } from 'yaml';
import { CATALOG_DIRECTORY } from '../../config/catalog-files.ts';
import type { VerifiedEdge } from '../../src/api/catalog.ts';
import { collectProblems, FatalError, formatProblems, type Problem, ValidationError } from '../../src/api/problem.ts';
import { getMinor } from '../../src/api/version.ts';
import { buildWriteSettings } from '../../src/cli/settings.ts';
import { loadCatalogEntry } from '../../src/config/index.ts';
import { createApiClient } from '../../src/kube/index.ts';
import { createServices, type LeaderSession, runAsLeader, type Settings } from '../../src/manager/index.ts';
import { startSandbox } from '../../src/sandbox/index.ts';
import { SandboxRenderer } from '../../src/workflows/rehearse/sandbox-adapters.ts';
import { EntryWalker } from './entry-walker.ts';
import { replaceEdges } from './record-edges.ts';

const USAGE =
  'Usage: npm run catalog:walk -- ENTRY... [--releases DIRECTORY]... [--parameters ENTRY=FILE]... [--edges COUNT] [--render-only] [--dry-run]';

const { values: flags, positionals: names } = parseArgs({
  allowPositionals: true,
  options: {
    releases: { type: 'string', multiple: true, default: [] },
    parameters: { type: 'string', multiple: true, default: [] },
    edges: { type: 'string', default: '3' },
    'render-only': { type: 'boolean' },
    'dry-run': { type: 'boolean' },
  },
});

function reportFailure(subject: string, cause: string): void {
  console.error(`${subject}: ${cause}`);
  process.exitCode = 1;
}

/** `names` and the entries that they depend on, each after its dependencies. */
function listWithDependencies(entryNames: readonly string[], seen = new Set<string>()): string[] {
  return entryNames.flatMap((name) => {
    if (seen.has(name)) return [];
    return [...listWithDependencies(loadCatalogEntry(name).install.dependsOn, seen.add(name)), name];
  });
}

/** Installs the first version of `path` and takes each step, until one fails. Returns the steps that the record shows. */
async function walkPath(
  walker: EntryWalker,
  session: LeaderSession,
  settings: Settings,
  path: readonly string[],
): Promise<VerifiedEdge[]> {
  const kubernetes = getMinor(await session.cluster.objects.discovery.getServerVersion());
  const edges: VerifiedEdge[] = [];
  for (const version of path) {
    const status = await walker.applyVersion(session, settings, version);
    if (status?.phase !== 'Synced' || status.installed !== version) {
      reportFailure(`${walker.entry.name} ${version} was not applied`, `${status?.phase}: ${status?.message}`);
      break;
    }
    const from = status.steps.findLast((step) => step.version === version)?.from;
    if (from !== undefined) edges.push({ from, to: version, how: 'walked', kubernetes });
  }
  return edges;
}

/** The edges of `path`, apart from `walked`, whose two versions both render. */
async function renderPath(
  walker: EntryWalker,
  path: readonly string[],
  walked: readonly VerifiedEdge[],
): Promise<VerifiedEdge[]> {
  const remaining = path.slice(Math.max(0, path.indexOf(walked.at(-1)?.to ?? '')));
  const edges: VerifiedEdge[] = [];
  let from: string | undefined;
  for (const version of remaining.length > 1 ? remaining : []) {
    const problems = await walker.renderVersion(version);
    if (problems.length > 0) reportFailure(`${walker.entry.name} ${version} does not render`, formatProblems(problems));
    else if (from !== undefined) edges.push({ from, to: version, how: 'rendered' });
    from = problems.length > 0 ? undefined : version;
  }
  return edges;
}

function recordEdges({ entry }: EntryWalker, path: readonly string[], edges: readonly VerifiedEdge[]): void {
  for (const { from, to, how } of edges) console.log(`${entry.name}: ${from} → ${to} ${how}`);
  if (flags['dry-run']) return;
  const isRepeated = ({ from, to }: VerifiedEdge): boolean =>
    path.includes(from) && path[path.indexOf(from) + 1] === to;
  // A render says nothing about an earlier walk. A walk replaces the earlier result, also when it fails.
  const isKept = (edge: VerifiedEdge): boolean =>
    !isRepeated(edge) || (flags['render-only'] === true && edge.how === 'walked');
  const file = new URL(`${entry.name}.yaml`, CATALOG_DIRECTORY);
  writeFileSync(file, replaceEdges(readFileSync(file, 'utf8'), [...edges, ...entry.edges.filter(isKept)]));
}

async function verifyEntries(settings: Settings, session?: LeaderSession): Promise<void> {
  using workspace = mkdtempDisposableSync(join(tmpdir(), 'rungs-catalog-'));
  const context = createServices(settings);
  try {
    for (const name of session ? listWithDependencies(names) : names) {
      const parametersFile = flags.parameters.find((flag) => flag.startsWith(`${name}=`))?.slice(name.length + 1);
      const problems: Problem[] = [];
      await collectProblems(problems, async () => {
        const walker = await EntryWalker.create(context, loadCatalogEntry(name), {
          directory: join(workspace.path, name),
          releaseDirectories: flags.releases,
          parameters: parametersFile && parse(readFileSync(parametersFile, 'utf8')),
        });
        const path = await walker.planRecentPath(Number(flags.edges));
        // A dependency that was not named is only installed.
        if (session && !names.includes(name)) return void (await walkPath(walker, session, settings, path.slice(-1)));
        if (path.length < 2) return reportFailure(name, 'The source has fewer than two usable releases.');
        const walked = session ? await walkPath(walker, session, settings, path) : [];
        recordEdges(walker, path, [...walked, ...(await renderPath(walker, path, walked))]);
      });
      if (problems.length > 0) reportFailure(name, formatProblems(problems));
    }
  } finally {
    await context.sources.close();
  }
}

async function verifyEntriesInSandbox(baseSettings: Settings): Promise<void> {
  const { kubeconfig, crashed, stop } = await startSandbox({ env: process.env, onProgress: console.error });
  const settings = { ...baseSettings, kubeconfig, signal: AbortSignal.any([baseSettings.signal, crashed]) };
  const context = { ...createServices(settings), renderer: new SandboxRenderer(settings) };
  const client = await createApiClient(settings);
  try {
    await runAsLeader(client, context, settings, (session) => verifyEntries(settings, session));
  } finally {
    await Promise.all([client.close(), context.sources.close()]);
    await stop();
  }
}

try {
  if (names.length === 0 || !/^[1-9]\d*$/.test(flags.edges)) throw new FatalError(USAGE);
  listWithDependencies(names);
  const settings = await buildWriteSettings({
    systemNamespace: 'rungs-system',
    logLevel: 'error',
    logFormat: 'text',
    output: 'text',
  });
  await (flags['render-only'] ? verifyEntries : verifyEntriesInSandbox)(settings);
} catch (error) {
  if (!(error instanceof FatalError || error instanceof ValidationError)) throw error;
  console.error(error.message);
  process.exitCode = 2;
}
