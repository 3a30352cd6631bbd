// The demo's Prometheus. No container runs in a sandbox, so an exporter here reports errors for the search's Pods.
import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { createApiClient, listAllPages } from '../src/kube/index.ts';
import { getNestedField } from '../src/lib/json.ts';
import { reservePort } from '../src/lib/reserve-port.ts';
import { findOnPath, installCondaProgram } from '../src/sandbox/install.ts';
import { installRelease } from '../src/sandbox/releases.ts';
import { openWorkspace } from '../src/sandbox/workspace.ts';

/** conda-forge has no newer Prometheus. */
const CONDA_PROMETHEUS = { name: 'prometheus', version: '2.34.0' };
const PROMETHEUS_RELEASE = '3.5.0';
const ERROR_RATIOS: Readonly<Record<string, number>> = { '2.4.0': 0.001, '2.5.0': 0.31 };

/** From PATH, conda-forge or its project's release, as the sandbox's own programs. */
async function findPrometheus(): Promise<string> {
  const options = { env: process.env, onProgress: console.error };
  const entry = `prometheus-${PROMETHEUS_RELEASE}.${process.platform}-${process.arch === 'x64' ? 'amd64' : process.arch}`;
  const base = `https://github.com/prometheus/prometheus/releases/download/v${PROMETHEUS_RELEASE}`;
  const urls = { url: `${base}/${entry}.tar.gz`, checksumUrl: `${base}/sha256sums.txt` };
  return (
    findOnPath('prometheus', options) ??
    (await installCondaProgram('prometheus', CONDA_PROMETHEUS, options).catch(() => undefined)) ??
    installRelease({ program: 'prometheus', entry, archiveDirectory: entry, ...urls }, options)
  );
}

async function formatMetrics(kubeconfig: string): Promise<string> {
  const client = await createApiClient({ kubeconfig, env: {} });
  const { items } = await listAllPages(client, { path: '/api/v1/namespaces/search/pods' }).finally(() =>
    client.close(),
  );
  const versions = items.map((pod) => String(getNestedField(pod, 'metadata', 'labels', 'version')));
  return [...new Set(versions)]
    .map((version) => `search_error_ratio{version="${version}"} ${ERROR_RATIOS[version] ?? 0}\n`)
    .join('');
}

/** Starts Prometheus and the exporter on loopback. Both end with this process at the latest. */
export async function startMetrics(kubeconfig: string): Promise<AsyncDisposable & { readonly url: string }> {
  const program = await findPrometheus();
  await using cleanup = new AsyncDisposableStack();
  const exporter = createServer((_, response) => {
    response.setHeader('content-type', 'text/plain; version=0.0.4');
    formatMetrics(kubeconfig).then(
      (text) => response.end(text),
      () => response.writeHead(503).end(),
    );
  });
  await once(exporter.listen(0, '127.0.0.1'), 'listening');
  cleanup.defer(() => exporter.close().closeAllConnections());

  const workspace = openWorkspace([], process.env.PATH);
  cleanup.defer(workspace.close);
  const targets = [`127.0.0.1:${(exporter.address() as AddressInfo).port}`];
  const config = { scrape_configs: [{ job_name: 'search', scrape_interval: '1s', static_configs: [{ targets }] }] };
  await writeFile(join(workspace.directory, 'config.yaml'), JSON.stringify(config));
  const address = `127.0.0.1:${await reservePort()}`;
  workspace.run(program, ['--config.file=config.yaml', '--storage.tsdb.path=data', `--web.listen-address=${address}`]);
  const url = `http://${address}`;
  while (!(await fetch(`${url}/-/ready`).catch(() => undefined))?.ok) {
    workspace.crashed.throwIfAborted();
    await sleep(100);
  }
  return Object.assign(cleanup.move(), { url });
}
