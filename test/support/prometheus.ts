import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { vi } from 'vitest';
import { findOptionalProgram } from './programs.ts';

const program = findOptionalProgram('prometheus');

/** Whether Debian's prometheus is installed. Use it with `describe.skipIf`. */
export const hasPrometheus: boolean = program !== undefined;

/** The one account of every Prometheus that is started here. */
export const PROMETHEUS_LOGIN = { username: 'reader', password: 'metrics-p@ssword' } as const;
const PASSWORD_BCRYPT = '$2y$04$abcdefghijklmnopqrstuu.WqnYFkVOjfZ2JCcFU4HQ/ux9CyYvYO';
export const PROMETHEUS_AUTHORIZATION = `Basic ${btoa(`${PROMETHEUS_LOGIN.username}:${PROMETHEUS_LOGIN.password}`)}`;

export interface Prometheus {
  /** With a path prefix, and without credentials. */
  readonly url: string;
  readonly urlWithCredentials: string;
  /** Exports `series`, such as `errors{app="web"}`, and resolves once a query returns `value`. */
  setSample(series: string, value: number): Promise<void>;
  /** The number of instant queries that it has answered, other than those of this helper. */
  countQueries(): Promise<number>;
  /** While it is frozen, requests hang. */
  setFrozen(isFrozen: boolean): void;
  /** Stops it and deletes its files. */
  remove(): Promise<void>;
}

/** A real Prometheus on loopback, behind basic authentication, which scrapes an exporter in this process and `listUrls()`. */
export async function startPrometheus(listUrls: () => Promise<readonly URL[]> = async () => []): Promise<Prometheus> {
  const samples = new Map<string, number>();
  const exporter = createServer(async (request, response) => {
    if (request.url === '/targets') {
      const urls = await listUrls().catch(() => []);
      const groups = urls.map(({ host, pathname }) => ({ targets: [host], labels: { __metrics_path__: pathname } }));
      response.setHeader('content-type', 'application/json').end(JSON.stringify(groups));
      return;
    }
    response.setHeader('content-type', 'text/plain; version=0.0.4');
    // A sample with its own timestamp is not marked stale when a later scrape times out, as on a loaded machine.
    response.end([...samples].map((sample) => `${sample.join(' ')} ${Date.now()}\n`).join(''));
  });
  await once(exporter.listen(0, '127.0.0.1'), 'listening');
  const address = `127.0.0.1:${(exporter.address() as AddressInfo).port}`;
  const discovery = { url: `http://${address}/targets`, refresh_interval: '1s' };
  const directory = await mkdtemp(join(tmpdir(), 'rungs-prometheus-'));
  const config = {
    global: { scrape_interval: '1s' },
    scrape_configs: [{ job_name: 'test', static_configs: [{ targets: [address] }], http_sd_configs: [discovery] }],
  };
  await writeFile(join(directory, 'config.yaml'), JSON.stringify(config));
  const users = { [PROMETHEUS_LOGIN.username]: PASSWORD_BCRYPT };
  await writeFile(join(directory, 'web.yaml'), JSON.stringify({ basic_auth_users: users }));

  const args = ['--config.file=config.yaml', '--web.config.file=web.yaml', '--storage.tsdb.path=data'];
  const listen = ['--web.listen-address=127.0.0.1:0', '--web.route-prefix=/metrics-server'];
  const server = spawn(program ?? 'prometheus', [...args, ...listen], {
    cwd: directory,
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  const exited = once(server, 'exit');
  const host = await new Promise<string>((resolve, reject) => {
    let log = '';
    server.stderr.on('data', (chunk) => {
      log += chunk;
      const listening = /"Listening on".* address=(127\.0\.0\.1:\d+)\s/.exec(log)?.[1];
      if (listening && log.includes('Server is ready')) resolve(listening);
    });
    exited.then(() => reject(new Error(`prometheus did not start:\n${log}`)), reject);
  });

  const url = `http://${host}/metrics-server`;
  const get = (path: string): Promise<Response> =>
    fetch(`${url}${path}`, { headers: { authorization: PROMETHEUS_AUTHORIZATION } });
  let ownQueryCount = 0;
  return {
    url,
    urlWithCredentials: url.replace(
      '//',
      `//${PROMETHEUS_LOGIN.username}:${encodeURIComponent(PROMETHEUS_LOGIN.password)}@`,
    ),
    async setSample(series, value) {
      samples.set(series, value);
      const isScraped = async (): Promise<boolean> => {
        const { data } = await (await get(`/api/v1/query?${new URLSearchParams({ query: series })}`)).json();
        ownQueryCount++;
        return data.result[0]?.value[1] === String(value);
      };
      await vi.waitUntil(isScraped, { timeout: 90_000, interval: 100 });
    },
    async countQueries() {
      const metrics = await (await get('/metrics')).text();
      const count = /^prometheus_http_requests_total\{code="200",handler="[^"]*\/api\/v1\/query"\} (\d+)/m.exec(
        metrics,
      );
      return Number(count?.[1] ?? 0) - ownQueryCount;
    },
    setFrozen: (isFrozen) => void server.kill(isFrozen ? 'SIGSTOP' : 'SIGCONT'),
    async remove() {
      server.kill('SIGKILL');
      exporter.close().closeAllConnections();
      await exited;
      await rm(directory, { recursive: true, force: true });
    },
  };
}
