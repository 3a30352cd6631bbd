// Times the commands that need no repository of app files: `catalog`, `health`, `import` and `scan`.
import pMap from 'p-map';
import { listCatalogNames } from '../../config/catalog-files.ts';
import { buildReleaseStorage } from '../../test/support/helm-records.ts';
import { type ProcessOptions, RUNGS, runCommand } from '../shell.ts';
import { type BenchEnvironment, waitUntilCpuIdle, withEnvironment } from './environment.ts';
import { createOutputTimer } from './output-timer.ts';
import { findPeerProgram } from './peers.ts';
import type { Results } from './results.ts';
import { buildAppNames, buildManifests, VERSIONS, writeFiles } from './workload.ts';

type Files = Iterable<readonly [string, string]>;

const [VERSION] = VERSIONS;
const OBJECTS_PER_APP = 6;
/** Each release's manifest is this many apps' objects, about 50 kB. */
const APPS_PER_RELEASE = 50;

function bindCli(processOptions: ProcessOptions, ...args: string[]): () => Promise<string> {
  return async () => (await runCommand(processOptions, [...RUNGS, ...args])).stdout;
}

/** Every second Kustomization sets `targetNamespace`, so that `import` also builds an overlay to compare with. */
function* buildFluxKustomizations(names: readonly string[]): Files {
  for (const [index, name] of names.entries()) {
    const manifests = buildManifests(name, VERSION).split('---\n');
    yield [`deploy/${name}/kustomization.yaml`, 'resources: [all.yaml]\n'];
    yield [`deploy/${name}/all.yaml`, manifests.filter((text) => !text.includes('kind: Secret')).join('---\n')];
    yield [
      `flux/${name}.yaml`,
      `apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: ${name}, namespace: flux-system}
spec:
  interval: 10m
  prune: true
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./deploy/${name}
${index % 2 === 1 ? `  targetNamespace: ${name}\n` : ''}`,
    ];
  }
}

function* buildArgoApplications(names: readonly string[]): Files {
  for (const name of names) {
    yield [
      `argocd/${name}.yaml`,
      `apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: ${name}, namespace: argocd}
spec:
  project: default
  destination: {server: 'https://kubernetes.default.svc', namespace: ${name}}
  source: {repoURL: 'https://charts.example.com', chart: web, targetRevision: ${VERSION}, helm: {valuesObject: {replicas: 2}}}
  syncPolicy: {automated: {prune: true}}
`,
    ];
  }
}

async function timeCatalog(results: Results, environment: BenchEnvironment): Promise<void> {
  const processOptions = await environment.createDirectory('catalog');
  const { length } = listCatalogNames();
  const showEntry = bindCli(processOptions, 'catalog', 'cert-manager');
  await createOutputTimer(results, '1 entry')('`catalog NAME`', showEntry, /^Releases +\d/gm, 1);
  const listEntries = bindCli(processOptions, 'catalog');
  await createOutputTimer(results, `${length} entries`)('`catalog`', listEntries, /^\S+ +\d+\.\d/gm, length);
}

async function timeHealth(results: Results, environment: BenchEnvironment, appCount: number): Promise<void> {
  const processOptions = await environment.createDirectory(`health-${appCount}`);
  const manifests = buildAppNames('app', appCount).map((name) => buildManifests(name, VERSION));
  await writeFiles(processOptions.cwd, [['all.yaml', manifests.join('---\n')]]);
  const objectCount = appCount * OBJECTS_PER_APP;
  const timeOutput = createOutputTimer(results, `${objectCount.toLocaleString('en')} objects`);
  await timeOutput('`health`', bindCli(processOptions, 'health', 'all.yaml'), / Healthy$/gm, objectCount);
}

async function timeImports(results: Results, environment: BenchEnvironment, appCount: number): Promise<void> {
  const processOptions = await environment.createDirectory(`import-${appCount}`);
  processOptions.env.RUNGS_KUSTOMIZE = await findPeerProgram('kustomize');
  const names = buildAppNames('app', appCount);
  for (const [tool, kinds, files] of [
    ['flux', 'Kustomizations', buildFluxKustomizations(names)],
    ['argocd', 'Applications of a chart', buildArgoApplications(names)],
  ] as const) {
    await writeFiles(`${processOptions.cwd}/${tool}`, files);
    const importApps = bindCli(processOptions, 'import', tool, tool, '--dir', `${tool}-output`);
    await createOutputTimer(results, `${appCount} ${kinds}`)(`\`import ${tool}\``, importApps, / written$/gm, appCount);
  }
}

/** Each count of releases has its own namespace, which is the only one scanned. */
async function timeScan(results: Results, environment: BenchEnvironment, releaseCount: number): Promise<void> {
  const namespace = `scan-${releaseCount}`;
  const create = (path: string, body: object): Promise<unknown> =>
    environment.client.request({ method: 'POST', path: `/api/v1/${path}`, body });
  await create('namespaces', { metadata: { name: namespace } });
  const createRelease = (name: string): Promise<unknown> => {
    const manifests = buildAppNames(name, APPS_PER_RELEASE).map((app) => buildManifests(app, VERSION));
    const release = buildReleaseStorage(name, 'cert-manager', 'v1.16.5', { manifest: manifests.join('---\n') });
    return create(`namespaces/${namespace}/secrets`, release);
  };
  await pMap(buildAppNames('release', releaseCount), createRelease, { concurrency: 16 });
  await waitUntilCpuIdle();
  const processOptions = await environment.createDirectory(namespace);
  const timeOutput = createOutputTimer(results, `${releaseCount} Helm releases`);
  for (const flags of [['--offline'], ['--offline', '--kube-version', '1.36']]) {
    const scan = bindCli(processOptions, 'scan', '--namespace', namespace, ...flags);
    await timeOutput(`\`scan ${flags.join(' ')}\``, scan, / helm +1\.16\.5 /g, releaseCount);
  }
}

export function benchmarkOnboarding(results: Results): Promise<void> {
  return withEnvironment(0, async (environment) => {
    await waitUntilCpuIdle();
    await timeCatalog(results, environment);
    for (const appCount of [1, 1000]) await timeHealth(results, environment, appCount);
    for (const appCount of [10, 500]) await timeImports(results, environment, appCount);
    for (const releaseCount of [10, 500]) await timeScan(results, environment, releaseCount);
  });
}
