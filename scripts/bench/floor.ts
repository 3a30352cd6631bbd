import { mkdtempDisposable } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pMap from 'p-map';
import { readManifests } from '../../src/api/files/manifests.ts';
import { formatObjectKey, getObjectRef, type KubeObject } from '../../src/api/object.ts';
import type { InventoryEntry } from '../../src/installation/index.ts';
import { ClusterContext, createInstallation, getEntryKey } from '../../src/installation/index.ts';
import { CRD, getGroupKind, hashManagedFields, listCrdResources } from '../../src/kube/index.ts';
import { isJsonEqual } from '../../src/lib/json.ts';
import { runCommand } from '../shell.ts';
import { type Chart, readCharts } from './chart-workload.ts';
import { timeWork, withEnvironment } from './environment.ts';
import { findPeerProgram } from './peers.ts';
import type { Results } from './results.ts';
import { buildAppNames, buildManifests, VERSIONS } from './workload.ts';

const APP_CONCURRENCY = 8;

const LEVELS = {
  bare: { dryRun: false, recorded: false, title: 'applies alone' },
  checked: { dryRun: true, recorded: false, title: 'applies with their dry runs' },
  recorded: { dryRun: true, recorded: true, title: 'applies, dry runs and records' },
} as const;

type Level = keyof typeof LEVELS;

/** The batches of each step. */
type Steps = readonly (readonly (readonly KubeObject[])[])[];

interface AppRequests {
  readonly name: string;
  readonly install: Steps;
  readonly walk: Steps;
}

function parseObjects(yaml: string, file: string): KubeObject[] {
  return readManifests(Buffer.from(yaml), file).map(({ object }) => object);
}

/** Each version applies the objects that differ from the previous one's: Namespaces and CRDs, then the rest. */
function buildRequests(name: string, versions: readonly (readonly KubeObject[])[]): AppRequests {
  const isDefinition = ({ kind }: KubeObject): boolean => kind === 'Namespace' || kind === 'CustomResourceDefinition';
  const steps = versions.map((objects, index) => {
    const changed = objects.filter((object) => !versions[index - 1]?.some((other) => isJsonEqual(object, other)));
    return [changed.filter(isDefinition), changed.filter((object) => !isDefinition(object))];
  });
  return { name, install: steps.slice(0, 1), walk: steps.slice(1) };
}

/** Writes a record before each step and after the last: the fewest with which a crash skips no version. */
async function sendRequests(
  { objects, records }: ClusterContext,
  name: string,
  steps: Steps,
  level: Level,
): Promise<void> {
  const { dryRun, recorded } = LEVELS[level];
  const origin = { repository: 'bench', path: 'apps' };
  let record = records.get(name) ?? createInstallation(name, `apps/${name}.yaml`, origin);
  const entries = new Map<string, InventoryEntry>(record.inventory.map((entry) => [getEntryKey(entry), entry]));
  const saveRecord = async (message: string): Promise<void> => {
    const next = { ...record, inventory: [...entries.values()], report: { ...record.report, message } };
    if (recorded) record = await records.save(record, next);
  };
  for (const [index, batches] of steps.entries()) {
    await saveRecord(`Step ${index}`);
    for (const batch of batches) {
      if (dryRun) await Promise.all(batch.map((object) => objects.apply(object, { dryRun })));
      for (const live of await Promise.all(batch.map((object) => objects.apply(object)))) {
        const { apiVersion, metadata } = live;
        entries.set(formatObjectKey(getObjectRef(live)), {
          ...getObjectRef(live),
          role: 'applied',
          apiVersion,
          uid: metadata.uid,
          fields: hashManagedFields(live),
        });
      }
      const resources = batch.flatMap((object) => (getGroupKind(object) === CRD ? listCrdResources(object) : []));
      await objects.discovery.waitUntilListed(resources, new AbortController().signal);
    }
  }
  await saveRecord('Done');
}

/** Times an install's and a walk's requests alone: no start-up, git or rendering, and no wait but that for CRDs. */
async function timeRequests(results: Results, label: string, apps: readonly AppRequests[]): Promise<void> {
  for (const level of Object.keys(LEVELS) as Level[]) {
    await withEnvironment(0, async ({ client }) => {
      const cluster = new ClusterContext(client, 'default');
      for (const job of ['install', 'walk'] as const) {
        const send = (app: AppRequests): Promise<void> => sendRequests(cluster, app.name, app[job], level);
        const seconds = await timeWork(() => pMap(apps, send, { concurrency: APP_CONCURRENCY }));
        results.record(`Floor of the ${job} of ${label}: ${LEVELS[level].title}`, seconds, 's');
      }
    });
  }
}

export function benchmarkFloor(results: Results, count: number): Promise<void> {
  const apps = buildAppNames('floor', count).map((name) =>
    buildRequests(
      name,
      VERSIONS.map((version) => parseObjects(buildManifests(name, version), name)),
    ),
  );
  return timeRequests(results, `${count} apps`, apps);
}

/** Hooks are left out. */
export async function benchmarkChartFloor(results: Results, directory: string): Promise<void> {
  const helm = await findPeerProgram('helm');
  await using home = await mkdtempDisposable(join(tmpdir(), 'rungs-bench-floor-'));
  const render = async ({ name, releases, valuesFile }: Chart): Promise<AppRequests> => {
    const flags = [
      `--namespace=${name}`,
      '--include-crds',
      '--no-hooks',
      ...(valuesFile ? ['--values', valuesFile] : []),
    ];
    const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name } };
    const versions = await pMap(releases, async ({ archive }) => {
      const command = [helm, 'template', name, archive, ...flags];
      const { stdout } = await runCommand({ cwd: home.path, env: { HOME: home.path } }, command);
      // The API server ignores the namespace of a cluster-scoped object.
      const objects = parseObjects(stdout, name).map((object) => ({
        ...object,
        metadata: { namespace: name, ...object.metadata },
      }));
      return [namespace, ...objects];
    });
    return buildRequests(name, versions);
  };
  const apps = await pMap(await readCharts(directory), render, { concurrency: 1 });
  await timeRequests(results, `${apps.length} charts`, apps);
}

/** The API server lists every IPAddress each time it allocates a cluster IP, so each Service costs more than the last. */
export function benchmarkServiceFloor(results: Results): Promise<void> {
  return withEnvironment(0, async ({ client }) => {
    const createServices = (prefix: string, count: number, clusterIP?: string): Promise<number> => {
      const create = (name: string): Promise<unknown> =>
        client.request({
          method: 'POST',
          path: '/api/v1/namespaces/default/services',
          body: { metadata: { name }, spec: { clusterIP, ports: [{ port: 80 }] } },
        });
      return timeWork(() => pMap(buildAppNames(prefix, count), create, { concurrency: APP_CONCURRENCY }));
    };
    results.record('Services 1 to 1,000', await createServices('first', 1000), 's');
    results.record('Services 1,001 to 9,000', await createServices('middle', 8000), 's');
    results.record('Services 9,001 to 10,000', await createServices('last', 1000), 's');
    results.record('1,000 more Services with no cluster IP', await createServices('headless', 1000, 'None'), 's');
  });
}
