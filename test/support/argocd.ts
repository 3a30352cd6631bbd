// Runs Argo CD's application controller, repo server and Redis as local processes that connect only to loopback.
// The controller's metrics port is the one that listens on all interfaces: Argo CD has no flag for its address.
import { type ChildProcess, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parse } from 'yaml';
import { execText } from '../../src/lib/exec.ts';
import { reservePort } from '../../src/lib/reserve-port.ts';
import { requireProgram } from './programs.ts';

const HOST = '127.0.0.1';
const START_TIMEOUT_MS = 120_000;

export interface ArgoCd extends AsyncDisposable {
  /** By component: `redis`, `repo-server` and `application-controller`. */
  readonly processes: ReadonlyMap<string, ChildProcess>;
  /** The output of all components so far. */
  getLogs(): string;
}

/** A namespaced CRD that accepts any content, for the kinds of Argo CD and Flux. */
export function buildSchemalessCrd(apiVersion: string, kind: string, plural = `${kind.toLowerCase()}s`): object {
  const [group, version] = apiVersion.split('/');
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: 'Namespaced',
      names: { kind, plural },
      versions: [{ name: version, served: true, storage: true, schema }],
    },
  };
}

async function runKubectl(kubeconfig: string, args: readonly string[], items?: readonly object[]): Promise<void> {
  const input = items && JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
  const options = { input, env: { HOME: dirname(kubeconfig), KUBECONFIG: kubeconfig } };
  await execText(await requireProgram('kubectl'), [...args, ...(items ? ['--filename', '-'] : [])], options);
}

/** Applies `crds`, and waits until they are served. */
export async function installCrds(kubeconfig: string, crds: readonly object[]): Promise<void> {
  await runKubectl(kubeconfig, ['apply', '--server-side'], crds);
  await runKubectl(kubeconfig, ['wait', '--for=jsonpath={.status.acceptedNames.kind}', '--timeout=120s'], crds);
  await runKubectl(kubeconfig, ['wait', '--for=condition=Established', '--timeout=120s'], crds);
}

async function installSettings(kubeconfig: string, namespace: string): Promise<void> {
  const apiVersion = 'argoproj.io/v1alpha1';
  const kinds = ['Application', 'ApplicationSet', 'AppProject'];
  await installCrds(
    kubeconfig,
    kinds.map((kind) => buildSchemalessCrd(apiVersion, kind)),
  );
  const buildMetadata = (name: string): object => ({
    name,
    namespace,
    labels: { 'app.kubernetes.io/part-of': 'argocd' },
  });
  const stringData = { 'server.secretkey': randomBytes(16).toString('hex') };
  const spec = {
    sourceRepos: ['*'],
    destinations: [{ server: '*', namespace: '*' }],
    clusterResourceWhitelist: [{ group: '*', kind: '*' }],
  };
  await runKubectl(
    kubeconfig,
    ['apply', '--server-side'],
    [
      { apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } },
      { apiVersion: 'v1', kind: 'ConfigMap', metadata: buildMetadata('argocd-cm') },
      { apiVersion: 'v1', kind: 'Secret', metadata: buildMetadata('argocd-secret'), stringData },
      { apiVersion, kind: 'AppProject', metadata: buildMetadata('default'), spec },
    ],
  );
}

async function isListening(port: number): Promise<boolean> {
  const socket = connect(port, HOST);
  return once(socket, 'connect')
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}

/**
 * Starts Argo CD for the Applications in `namespace`. Their destination `https://kubernetes.default.svc` is the cluster
 * of `kubeconfig`, and their repositories may be `file://` URLs. No ApplicationSet controller runs.
 */
export async function startArgoCd(kubeconfig: string, namespace: string): Promise<ArgoCd> {
  const [argocd, redis] = [await requireProgram('argocd'), await requireProgram('redis-server')];
  const toolDirectories = [dirname(await requireProgram('helm3')), dirname(await requireProgram('kustomize'))];
  await installSettings(kubeconfig, namespace);
  const home = await mkdtemp(join(tmpdir(), 'rungs-argocd-'));
  const config = parse(await readFile(kubeconfig, 'utf8'));
  for (const { context } of config.contexts) context.namespace = namespace;
  await writeFile(join(home, 'kubeconfig'), JSON.stringify(config));

  const processes = new Map<string, ChildProcess>();
  let logs = '';
  const startComponent = async (name: string, file: string, args: readonly unknown[], port = 0): Promise<void> => {
    const env = {
      PATH: [...toolDirectories, process.env.PATH].join(':'),
      HOME: home,
      TMPDIR: home,
      KUBECONFIG: join(home, 'kubeconfig'),
      ARGOCD_BINARY_NAME: `argocd-${name}`,
      ARGOCD_FAKE_IN_CLUSTER: 'true',
      ARGOCD_GPG_ENABLED: 'false',
      ARGOCD_PLUGINSOCKFILEPATH: home,
    };
    const child = spawn(file, args.map(String), { env, cwd: home, stdio: ['ignore', 'pipe', 'pipe'] });
    processes.set(name, child);
    for (const stream of [child.stdout, child.stderr])
      stream.setEncoding('utf8').on('data', (text: string) => {
        logs += text;
      });
    const timeout = AbortSignal.timeout(START_TIMEOUT_MS);
    while (!(await isListening(port))) {
      if (child.exitCode !== null || timeout.aborted) throw new Error(`${name} did not listen on ${port}:\n${logs}`);
      await sleep(100);
    }
  };
  const stopComponents = async (): Promise<void> => {
    await Promise.all(processes.values().map(async (child) => child.kill('SIGKILL') && once(child, 'exit')));
    await rm(home, { recursive: true, force: true, maxRetries: 5 });
  };

  const [redisPort, repoPort, repoMetricsPort, metricsPort, unusedPort] = await Promise.all(
    Array.from({ length: 5 }, () => reservePort()),
  );
  const redisFlag = `--redis=${HOST}:${redisPort}`;
  try {
    await startComponent('redis', redis, ['--bind', HOST, '--port', redisPort, '--save', ''], redisPort);
    const listenFlags = [`--address=${HOST}`, `--port=${repoPort}`];
    const metricsFlags = [`--metrics-address=${HOST}`, `--metrics-port=${repoMetricsPort}`];
    await startComponent('repo-server', argocd, [redisFlag, ...listenFlags, ...metricsFlags], repoPort);
    const serverFlags = [`--repo-server=${HOST}:${repoPort}`, `--commit-server=${HOST}:${unusedPort}`];
    await startComponent(
      'application-controller',
      argocd,
      [redisFlag, ...serverFlags, `--metrics-port=${metricsPort}`],
      metricsPort,
    );
  } catch (error) {
    await stopComponents();
    throw error;
  }
  return { processes, getLogs: () => logs, [Symbol.asyncDispose]: stopComponents };
}
