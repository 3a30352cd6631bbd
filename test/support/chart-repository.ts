import { execFile } from 'node:child_process';
import { mkdir, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { type FileServer, type FileServerOptions, serveFiles } from './file-server.ts';
import { requireProgram } from './programs.ts';

/** A chart's files by path. Chart.yaml and, with no files at all, one ConfigMap holding the version, are filled in. */
export type ChartFiles = Record<string, string>;

export interface ChartRepository extends FileServer {
  /** Packages and indexes a chart with helm. Publishing a version again replaces it. */
  publish(name: string, version: string, files?: ChartFiles): Promise<void>;
  /** Stops the server and deletes its files. */
  remove(): Promise<void>;
}

const CONFIG_MAP = `apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  version: {{ .Chart.Version | quote }}
`;

/** Runs helm with `home` in place of the user's own settings. */
export async function runHelm(home: string, ...args: string[]): Promise<void> {
  await promisify(execFile)(await requireProgram('helm'), args, { env: { HOME: home, PATH: process.env.PATH } });
}

/** Runs `helm package` and returns the archive's path, which is in `directory`. */
export async function packageChart(
  directory: string,
  name: string,
  version: string,
  files?: ChartFiles,
): Promise<string> {
  const home = await mkdtemp(join(tmpdir(), 'rungs-chart-'));
  const all = {
    'Chart.yaml': `apiVersion: v2\nname: ${name}\nversion: "${version}"\n`,
    ...(files ?? { 'templates/config.yaml': CONFIG_MAP }),
  };
  try {
    for (const [path, text] of Object.entries(all)) {
      await mkdir(dirname(join(home, name, path)), { recursive: true });
      await writeFile(join(home, name, path), text);
    }
    await runHelm(home, 'package', join(home, name), '--destination', directory);
  } finally {
    await rm(home, { recursive: true, force: true });
  }
  return join(directory, `${name}-${version}.tgz`);
}

/** A Helm repository on loopback: `source: {helm: {repo: repository.url, chart: name}}`. */
export async function startChartRepository(options?: FileServerOptions): Promise<ChartRepository> {
  const directory = await mkdtemp(join(tmpdir(), 'rungs-charts-'));
  const server = await serveFiles({}, options);
  return {
    ...server,
    async publish(name, version, files) {
      const archive = await packageChart(directory, name, version, files);
      await runHelm(directory, 'repo', 'index', directory);
      const [chart, index] = await Promise.all([readFile(archive), readFile(join(directory, 'index.yaml'))]);
      server.files.set(`/${basename(archive)}`, chart).set('/index.yaml', index);
    },
    async remove() {
      await server.stop();
      await rm(directory, { recursive: true, force: true });
    },
  };
}
