import { execFile, spawn } from 'node:child_process';
import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { mkdirSync, openSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import type { TestProject } from 'vitest/node';
import { createApiClient } from '../../src/kube/index.ts';
import { BUSYBOX_IMAGE, NODE_ADDRESS } from './pods.ts';

// All three ranges are reserved for documentation.
const POD_RANGE = '198.51.100.0/24';
const SERVICE_RANGE = '203.0.113.0/24';
const SERVER = 'https://localhost:6443';
const NODE = 'e2e';
const STARTUP_TIMEOUT_MS = 120_000;

/** The kubelet would write these to the machine's own kernel, unless it finds them set. */
const KERNEL_SETTINGS = {
  'kernel/keys/root_maxbytes': 25_000_000,
  'kernel/keys/root_maxkeys': 1_000_000,
  'kernel/panic': 10,
  'kernel/panic_on_oops': 1,
  'vm/overcommit_memory': 1,
  'vm/panic_on_oom': 0,
};

const runCommand = (command: string, ...args: string[]): Promise<unknown> => promisify(execFile)(command, args);

/** The node's files and servers. The servers end with the process namespace. */
class NodeHost {
  readonly root = '/run/e2e';

  resolvePath(name: string): string {
    return join(this.root, name);
  }

  writeFile(name: string, content: string | object): string {
    writeFileSync(this.resolvePath(name), typeof content === 'string' ? content : JSON.stringify(content));
    return this.resolvePath(name);
  }

  startServer(program: string, flags: Record<string, string | number | boolean>): void {
    const log = openSync(this.resolvePath(`${program}.log`), 'a');
    const args = Object.entries(flags).map(([name, value]) => `--${name}=${value}`);
    spawn(program, args, { stdio: ['ignore', log, log] }).unref();
  }

  async waitUntilReady(component: string, attempt: () => Promise<unknown>): Promise<void> {
    for (const deadline = Date.now() + STARTUP_TIMEOUT_MS; ; await sleep(250)) {
      try {
        await attempt();
        return;
      } catch (cause) {
        if (Date.now() > deadline) throw new Error(`${component} did not start.\n${this.#readLogTails()}`, { cause });
      }
    }
  }

  #readLogTails(): string {
    const logs = readdirSync(this.root).filter((name) => name.endsWith('.log'));
    return logs.map((name) => `--- ${name}\n${readFileSync(this.resolvePath(name), 'utf8').slice(-1500)}`).join('\n');
  }
}

async function prepareHost(host: NodeHost): Promise<void> {
  await runCommand('ip', 'link', 'add', 'uplink', 'up', 'type', 'bridge');
  await runCommand('ip', 'address', 'add', `${NODE_ADDRESS}/24`, 'dev', 'uplink');
  await runCommand('ip', 'route', 'add', SERVICE_RANGE, 'dev', 'uplink');
  // The runtime and the kubelet write to fixed paths in these directories. In memory, nothing of them outlives the run.
  for (const path of ['/run', '/var/lib', '/var/log']) await runCommand('mount', '-t', 'tmpfs', 'tmpfs', path);
  mkdirSync(host.root);
  await runCommand('mount', '--make-rshared', '/');
  for (const [name, value] of Object.entries(KERNEL_SETTINGS)) {
    await runCommand('mount', '--bind', host.writeFile(name.replaceAll('/', '.'), `${value}\n`), `/proc/sys/${name}`);
  }
}

async function startControlPlane(host: NodeHost): Promise<string> {
  const token = randomUUID();
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const accountKey = host.writeFile('accounts.key', privateKey.export({ type: 'sec1', format: 'pem' }).toString());
  const caFile = host.resolvePath('apiserver.crt');
  const kubeconfig = host.writeFile('kubeconfig', {
    clusters: [{ name: NODE, cluster: { server: SERVER, 'certificate-authority': caFile } }],
    users: [{ name: NODE, user: { token } }],
    contexts: [{ name: NODE, context: { cluster: NODE, user: NODE } }],
    'current-context': NODE,
  });
  host.startServer('etcd', { 'data-dir': host.resolvePath('etcd') });
  host.startServer('kube-apiserver', {
    'advertise-address': NODE_ADDRESS,
    'authorization-mode': 'RBAC',
    'cert-dir': host.root,
    'etcd-servers': 'http://127.0.0.1:2379',
    'kubelet-preferred-address-types': 'InternalIP',
    'service-account-issuer': SERVER,
    'service-account-key-file': accountKey,
    'service-account-signing-key-file': accountKey,
    'service-cluster-ip-range': SERVICE_RANGE,
    'token-auth-file': host.writeFile('tokens.csv', `${token},tester,1,system:masters\n`),
  });
  await host.waitUntilReady('The API server', () =>
    getObject(kubeconfig, '/api/v1/namespaces/default/services/kubernetes'),
  );
  const controllerFlags = { kubeconfig, 'leader-elect': false, 'secure-port': 0 };
  host.startServer('kube-scheduler', controllerFlags);
  host.startServer('kube-controller-manager', {
    ...controllerFlags,
    'root-ca-file': caFile,
    'service-account-private-key-file': accountKey,
  });
  return kubeconfig;
}

async function startRuntime(host: NodeHost, images: string): Promise<void> {
  mkdirSync(host.resolvePath('cni'));
  const ipam = { type: 'host-local', subnet: POD_RANGE, routes: [{ dst: '0.0.0.0/0' }] };
  host.writeFile('cni/pods.conflist', { cniVersion: '1.0.0', name: 'pods', plugins: [{ type: 'ptp', ipam }] });
  const config = [
    'version = 2',
    '[plugins."io.containerd.grpc.v1.cri"]',
    `sandbox_image = "${BUSYBOX_IMAGE}"`,
    `cni = {bin_dir = "/usr/lib/cni", conf_dir = "${host.resolvePath('cni')}"}`,
    ...['disable_apparmor', 'disable_hugetlb_controller', 'restrict_oom_score_adj'].map((name) => `${name} = true`),
  ];
  host.startServer('containerd', { config: host.writeFile('containerd.toml', config.join('\n')) });
  for (const archive of readdirSync(images)) {
    await host.waitUntilReady('containerd', () =>
      runCommand('ctr', '--namespace=k8s.io', 'images', 'import', join(images, archive)),
    );
  }
}

async function joinNode(host: NodeHost, kubeconfig: string): Promise<void> {
  const config = host.writeFile('kubelet.json', {
    apiVersion: 'kubelet.config.k8s.io/v1beta1',
    kind: 'KubeletConfiguration',
    authentication: { anonymous: { enabled: true }, webhook: { enabled: false } },
    authorization: { mode: 'AlwaysAllow' },
    cgroupsPerQOS: false,
    enforceNodeAllocatable: [],
    evictionHard: { 'memory.available': '1Mi' },
    failSwapOn: false,
    resolvConf: '',
  });
  const nodeFlags = { kubeconfig, 'hostname-override': NODE };
  host.startServer('kubelet', { ...nodeFlags, config, 'node-ip': NODE_ADDRESS });
  // The connection tracker's limits belong to the whole machine.
  const conntrackSettings = ['max-per-core', 'tcp-timeout-established', 'tcp-timeout-close-wait'];
  host.startServer('kube-proxy', {
    ...nodeFlags,
    ...Object.fromEntries(conntrackSettings.map((name) => [`conntrack-${name}`, 0])),
    'oom-score-adj': 0,
  });
  await host.waitUntilReady('The node', async () => {
    const { spec } = await getObject(kubeconfig, `/api/v1/nodes/${NODE}`);
    if (spec.taints) throw new Error(JSON.stringify(spec.taints));
  });
}

async function getObject(kubeconfig: string, path: string): Promise<{ spec: { taints?: unknown } }> {
  const client = await createApiClient({ kubeconfig });
  return client.request<never>({ method: 'GET', path }).finally(() => client.close());
}

/** A one-node cluster whose Pods are real containers, and whose Services carry traffic. It has no DNS. */
export default async function setup(project: TestProject): Promise<void> {
  const images = process.env.E2E_IMAGES;
  if (images === undefined || Object.keys(networkInterfaces()).some((name) => name !== 'lo')) {
    throw new Error('These tests change mounts and routes, so they need namespaces of their own: npm run test:e2e');
  }
  const host = new NodeHost();
  await prepareHost(host);
  const [kubeconfig] = await Promise.all([
    startControlPlane(host),
    startRuntime(host, images),
    runCommand(process.execPath, join(project.config.root, 'scripts/build.ts'), host.resolvePath('cli')),
  ]);
  await joinNode(host, kubeconfig);
  project.provide('sandbox', { kubeconfig, server: SERVER, auditLog: '', cli: host.resolvePath('cli/rungs.js') });
}
