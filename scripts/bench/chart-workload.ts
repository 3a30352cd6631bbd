import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { copyFile, mkdtempDisposable, readdir, readFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { compareVersions } from '../../src/api/version.ts';
import { runCommand } from '../shell.ts';

/** An install and three steps. */
export const VERSION_COUNT = 4;

export interface Chart {
  readonly name: string;
  /** Oldest first. */
  readonly releases: readonly { readonly version: string; readonly archive: string }[];
  readonly valuesFile?: string;
}

export interface ChartWorkload extends AsyncDisposable {
  readonly charts: readonly Chart[];
  /** A chart repository on loopback. */
  readonly url: string;
}

/** `directory` holds `NAME-VERSION.tgz` for at least four versions of each chart, and optionally `NAME.yaml` with its values. */
export async function readCharts(directory: string): Promise<Chart[]> {
  const releases = (await readdir(directory)).flatMap((file) => {
    const [, name, version] = /^(.+?)-(v?\d+\.\d+\.\d+.*)\.tgz$/.exec(file) ?? [];
    return name && version ? { name, version, archive: join(directory, file) } : [];
  });
  if (releases.length === 0) throw new Error(`${directory} has no chart archive named NAME-VERSION.tgz.`);
  return [...Map.groupBy(releases, ({ name }) => name)].map(([name, all]) => {
    if (all.length < VERSION_COUNT)
      throw new Error(`${directory} has fewer than ${VERSION_COUNT} versions of ${name}.`);
    const sorted = all.toSorted((left, right) => compareVersions(left.version, right.version));
    const valuesFile = join(directory, `${name}.yaml`);
    return {
      name,
      releases: sorted.slice(-VERSION_COUNT),
      valuesFile: existsSync(valuesFile) ? valuesFile : undefined,
    };
  });
}

export async function serveCharts(directory: string, helm: string): Promise<ChartWorkload> {
  const charts = await readCharts(directory);
  const root = await mkdtempDisposable(join(tmpdir(), 'rungs-bench-charts-'));
  for (const { archive } of charts.flatMap(({ releases }) => releases))
    await copyFile(archive, join(root.path, basename(archive)));
  await runCommand({ cwd: root.path, env: { HOME: root.path } }, [helm, 'repo', 'index', '.']);
  const server = createServer(({ url = '' }, response) => {
    readFile(join(root.path, basename(url))).then(
      (bytes) => response.end(bytes),
      () => response.writeHead(404).end(),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    charts,
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    async [Symbol.asyncDispose]() {
      server.closeAllConnections();
      server.close();
      await root.remove();
    },
  };
}

export async function buildChartPackages({ charts, url }: ChartWorkload): Promise<[string, string][]> {
  const files: [string, string][] = [];
  for (const { name, valuesFile } of charts) {
    files.push([
      `packages/${name}/package.yaml`,
      `source: {helm: {repo: "${url}", chart: ${name}}}\nupgrade: {step: every}\n`,
    ]);
    if (valuesFile) files.push([`values/${name}.yaml`, await readFile(valuesFile, 'utf8')]);
  }
  return files;
}

export function buildChartApps({ charts }: ChartWorkload, index: number): [string, string][] {
  return charts.map(({ name, releases, valuesFile }) => [
    `apps/${name}.yaml`,
    `version: ${releases[index]?.version}\nnamespace: ${name}\n${valuesFile ? `valuesFiles: [../values/${name}.yaml]\n` : ''}`,
  ]);
}
