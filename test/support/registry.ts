import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type ChartFiles, packageChart, runHelm } from './chart-repository.ts';
import { findOptionalProgram } from './programs.ts';

/** Whether Debian's docker-registry is installed. Use it with `describe.skipIf`. */
export const hasRegistry: boolean = findOptionalProgram('docker-registry') !== undefined;

/** The one account of a registry started with `{private: true}`. */
export const REGISTRY_LOGIN = { username: 'reader', password: 'registry-password' } as const;
const PASSWORD_BCRYPT = '$2y$04$abcdefghijklmnopqrstuuvMfIFKvu0UMo4ROgipiW53f9qa5YK3q';

export interface Registry {
  /** For `source: {helm: {repo: registry.url, chart: name}}`. */
  readonly url: string;
  readonly host: string;
  /** The registry's storage. */
  readonly directory: string;
  /** Packages a chart and runs `helm push`. Publishing a version again replaces it. */
  publish(name: string, version: string, files?: ChartFiles): Promise<void>;
  /** Stops the registry and deletes its files. */
  remove(): Promise<void>;
}

/** A real OCI registry on loopback, over plain HTTP. */
export async function startRegistry(options: { readonly private?: boolean } = {}): Promise<Registry> {
  const directory = await mkdtemp(join(tmpdir(), 'rungs-registry-'));
  const [config, htpasswd] = [join(directory, 'config.yaml'), join(directory, 'htpasswd')];
  const { username, password } = REGISTRY_LOGIN;
  await writeFile(htpasswd, `${username}:${PASSWORD_BCRYPT}\n`);
  const settings = {
    version: '0.1',
    log: { level: 'info', accesslog: { disabled: true } },
    storage: { filesystem: { rootdirectory: directory } },
    http: { addr: '127.0.0.1:0' },
    auth: options.private ? { htpasswd: { realm: 'test', path: htpasswd } } : undefined,
  };
  await writeFile(config, JSON.stringify(settings));

  const server = spawn('docker-registry', ['serve', config], { stdio: ['ignore', 'ignore', 'pipe'] });
  const exited = once(server, 'exit');
  const host = await new Promise<string>((resolve, reject) => {
    let log = '';
    server.stderr.on('data', (chunk) => {
      log += chunk;
      const address = /listening on (127\.0\.0\.1:\d+)\D/.exec(log)?.[1];
      if (address) resolve(address);
    });
    exited.then(() => reject(new Error(`docker-registry did not start:\n${log}`)), reject);
  });

  const url = `oci://${host}/charts`;
  const login = options.private ? ['--username', username, '--password', password] : [];
  return {
    url,
    host,
    directory,
    async publish(name, version, files) {
      await runHelm(
        directory,
        'push',
        await packageChart(directory, name, version, files),
        url,
        '--plain-http',
        ...login,
      );
    },
    async remove() {
      server.kill();
      await exited;
      await rm(directory, { recursive: true, force: true });
    },
  };
}
