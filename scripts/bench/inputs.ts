// The repositories that the `commands` suite times. Each app is installed at 1.0.0, and its package has later versions.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { pluralize } from '../../src/reporting/index.ts';
import { encodeStatus } from '../../src/reporting/status-branch/codec.ts';
import { initRepository, type ProcessOptions, runCommand } from '../shell.ts';
import {
  buildAppFiles,
  buildAppNames,
  buildHelmfileTree,
  buildManifests,
  buildPackages,
  VERSIONS,
} from './workload.ts';

type Files = Iterable<readonly [string, string]>;

export const [FIRST_VERSION, SECOND_VERSION] = VERSIONS;

export interface Input {
  readonly title: string;
  readonly names: readonly string[];
  readonly versions: readonly string[];
  /** The number of objects in each app. */
  readonly objects: number;
  readonly packages: Files;
  /** The number of commits on each of the two branches. */
  readonly commits?: number;
}

function generateArray<T>(count: number, make: (index: number) => T): T[] {
  return Array.from({ length: count }, (_, index) => make(index));
}

function buildInput(
  title: string,
  count: number,
  versions: readonly string[] = [FIRST_VERSION, SECOND_VERSION],
): Input {
  const names = buildAppNames(title.replace(/\W+/g, '-').toLowerCase(), count);
  return { title, names, versions, objects: 6, packages: buildPackages(names, versions) };
}

/** Replaces the default package of `input`: each version's files, by their paths within it. */
function replacePackages(input: Input, objects: number, buildFiles: (name: string, version: string) => Files): Input {
  const files = input.names.flatMap((name) =>
    input.versions.flatMap((version) =>
      [...buildFiles(name, version)].map(([path, text]) => [`packages/${name}/${version}/${path}`, text] as const),
    ),
  );
  return { ...input, objects, packages: files };
}

/** One ConfigMap in ten changes with the version. */
function buildConfigMap(index: number, version: string): string {
  const data = `data:\n  version: "${index % 10 === 0 ? version : FIRST_VERSION}"\n  level: info\n`;
  return `---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: map-${index}\n${data}`;
}

/** A 400 kB CRD, in which one field in a hundred changes with the version. */
function buildCrd(index: number, version: string): string {
  const buildField = (fieldIndex: number): string => `            field${fieldIndex}:
              description: Sets property ${fieldIndex} of widget ${index}, as of ${fieldIndex % 100 === 0 ? version : FIRST_VERSION}.
              type: object
              properties:
                name: {type: string, maxLength: 63}
`;
  return `---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widget${index}s.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget${index}, plural: widget${index}s}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
${generateArray(2000, buildField).join('')}`;
}

function buildChart(_: string, version: string): Files {
  return [...buildHelmfileTree([])]
    .filter(([path]) => path.startsWith('chart/'))
    .map(([path, text]) => [
      path.slice('chart/'.length),
      text.replace(`version: ${FIRST_VERSION}`, `version: ${version}`),
    ]);
}

export const INPUTS = {
  fleet: (count: number) => buildInput(`${count.toLocaleString('en')} apps`, count),
  charts: (count: number) => replacePackages(buildInput(pluralize(count, 'chart app'), count), 5, buildChart),
  kustomizations: (count: number) =>
    replacePackages(buildInput(pluralize(count, 'kustomize app'), count), 6, (name, version) => [
      ['kustomization.yaml', 'resources: [all.yaml]\ncommonAnnotations: {team: shop}\n'],
      ['all.yaml', buildManifests(name, version)],
    ]),
  objects: () =>
    replacePackages(buildInput('5,000 objects', 1), 5000, (_, version) => [
      ['all.yaml', generateArray(5000, (index) => buildConfigMap(index, version)).join('')],
    ]),
  definitions: () =>
    replacePackages(buildInput('a 4 MB file', 1), 10, (_, version) => [
      ['all.yaml', generateArray(10, (index) => buildCrd(index, version)).join('')],
    ]),
  versions: () =>
    buildInput(
      '500 versions',
      1,
      generateArray(500, (minor) => `1.${minor}.0`),
    ),
  history: (): Input => ({ ...buildInput('20,000 commits', 10), commits: 20_000 }),
};

/** Adds a commit with these files to a branch, and then `extraCommitCount` commits that change only NOTE. */
async function importCommits(
  processOptions: ProcessOptions,
  branch: string,
  files: Files,
  extraCommitCount: number,
): Promise<void> {
  const formatData = (text: string): string => `data ${Buffer.byteLength(text)}\n${text}\n`;
  const formatCommit = (changed: Files): string =>
    `commit refs/heads/${branch}\ncommitter Bench <bench@example.com> 1700000000 +0000\n${formatData('Change files')}` +
    [...changed].map(([path, text]) => `M 100644 inline ${path}\n${formatData(text)}`).join('');
  const stream = join(processOptions.cwd, '.git', 'stream');
  await writeFile(stream, [
    formatCommit(files),
    ...generateArray(extraCommitCount, (index) => formatCommit([['NOTE', `${index}\n`]])),
  ]);
  await runCommand(processOptions, ['sh', '-c', 'git fast-import --quiet < "$0"', stream]);
}

/** Checks the input out in `processOptions.cwd`, and returns its remote. Every app is Synced at the first commit. */
export async function createCheckout(
  processOptions: ProcessOptions,
  { names, packages, commits = 1 }: Input,
): Promise<string> {
  const remote = `${processOptions.cwd}.git`;
  await initRepository(processOptions, remote);
  await importCommits(processOptions, 'main', [...packages, ...buildAppFiles(names, FIRST_VERSION)], commits - 1);
  const commit = (await runCommand(processOptions, ['git', 'rev-parse', `main~${commits - 1}`])).stdout.trim();
  const [started, finished] = ['2024-01-01T00:00:00Z', '2024-01-01T00:00:05Z'];
  const synced = {
    phase: 'Synced',
    installed: FIRST_VERSION,
    target: FIRST_VERSION,
    healthySince: finished,
    commit,
  } as const;
  const rest = {
    remaining: [],
    message: `${FIRST_VERSION} is healthy.`,
    steps: [{ version: FIRST_VERSION, commit, started, finished }],
  };
  const statuses = names.map((app) => {
    const bytes = encodeStatus({ app, package: app, namespace: app, ...synced, ...rest });
    return [`default/${app}.yaml`, Buffer.from(bytes).toString()] as const;
  });
  await importCommits(processOptions, 'rungs-status', statuses, commits - 1);
  await runCommand(processOptions, ['git', 'reset', '--quiet', '--hard']);
  await runCommand(processOptions, ['git', 'push', '--quiet', '--set-upstream', 'origin', 'main', 'rungs-status']);
  return remote;
}
