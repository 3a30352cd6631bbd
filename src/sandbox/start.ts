import { access, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { FatalError, getErrorMessage } from '../api/problem.ts';
import { createApiClient } from '../kube/index.ts';
import { reservePort } from '../lib/reserve-port.ts';
import { SERVER_KEY, writeCredentials, writeKubeconfig } from './credentials.ts';
import { registerFakeNode, runFakeKubelet } from './fake-kubelet.ts';
import { AUDIT_POLICY, AUDIT_POLICY_FILE, buildApiServerFlags, buildControllerFlags, ETCD_FLAGS } from './flags.ts';
import type { InstallOptions } from './install.ts';
import { findProgram, resolveKubernetesRelease } from './programs.ts';
import { createSnapshotClass, createSnapshotCrds } from './snapshots.ts';
import { openWorkspace } from './workspace.ts';

/** `signal` cancels startup. It has no effect on a running sandbox. */
export interface SandboxOptions extends InstallOptions {
  /** Selects the Kubernetes minor, such as `1.33`. */
  readonly kubeVersion?: string;
  /** Writes an audit log that is deleted with the sandbox. */
  readonly audit?: boolean;
  /** Appends the audit log to this file, which is not deleted. */
  readonly auditLog?: string;
  /** Pods whose name or image contains one of these fail. */
  readonly fail?: readonly string[];
  /** The path for the kubeconfig. It must not exist, and is deleted with the sandbox. */
  readonly kubeconfigOut?: string;
  /** False omits the VolumeSnapshot CRDs and class, for apps that install their own. */
  readonly snapshots?: boolean;
}

export interface Sandbox {
  /** The path of an administrator's kubeconfig. */
  readonly kubeconfig: string;
  readonly server: string;
  readonly auditLog?: string;
  /** Aborted, with a FatalError, if one of the servers dies. */
  readonly crashed: AbortSignal;
  /** Kills and restarts the API server, with the same address and data. */
  restartApiServer(): Promise<void>;
  stop(): Promise<void>;
}

const START_TIMEOUT_MS = 120_000;
const POLL_MS = 40;
/** Less frequent garbage collection trades memory for CPU time. */
const GO_ENV = { GOGC: '300' };
/** etcd 3.4 refuses to start on Arm without this. */
const ETCD_ENV = process.arch === 'arm64' ? { ETCD_UNSUPPORTED_ARCH: 'arm64' } : {};

/** Starts a real control plane on loopback. It runs until `stop` is called or this process exits. */
export async function startSandbox(options: SandboxOptions = {}): Promise<Sandbox> {
  const kubernetesRelease = options.kubeVersion ? resolveKubernetesRelease(options.kubeVersion) : undefined;
  const etcd = await findProgram('etcd', options);
  const apiServer = await findProgram('kube-apiserver', { ...options, kubernetesRelease });
  const controllers = await findProgram('kube-controller-manager', { ...options, kubernetesRelease });
  options.onProgress?.('Starting etcd, kube-apiserver and kube-controller-manager');

  const persistentLog = options.auditLog && (await createFile(options.auditLog, 'a'));
  const kubeconfigOut = options.kubeconfigOut && (await createFile(options.kubeconfigOut, 'wx'));
  const { directory, crashed, run, close } = openWorkspace(kubeconfigOut ? [kubeconfigOut] : [], options.env?.PATH);
  const stopping = new AbortController();
  const cleanups: (() => Promise<void>)[] = [];
  const stop = async (): Promise<void> => {
    stopping.abort(new FatalError('The sandbox was stopped.'));
    await Promise.all([close(), ...cleanups.splice(0).map((cleanup) => cleanup())]);
  };

  try {
    const starting = [crashed, ...(options.signal ? [options.signal] : [])];
    const auditLog = persistentLog || (options.audit ? join(directory, 'audit.log') : undefined);
    const port = await reservePort();
    const server = `https://127.0.0.1:${port}`;
    const tokens = await writeCredentials(directory);
    await writeFile(join(directory, AUDIT_POLICY_FILE), JSON.stringify(AUDIT_POLICY));

    run(etcd, ETCD_FLAGS, ETCD_ENV);
    const runApiServer = (): (() => Promise<void>) => run(apiServer, buildApiServerFlags(port, auditLog), GO_ENV);
    let stopApiServer = runApiServer();
    await waitUntilReady('certificate', starting, () => access(join(directory, SERVER_KEY)));
    const writeRoleKubeconfig = (
      role: keyof typeof tokens,
      file = join(directory, `${role}.kubeconfig`),
    ): Promise<string> => writeKubeconfig(file, directory, server, tokens[role]);

    const client = await createApiClient({ kubeconfig: await writeRoleKubeconfig('fakeKubelet'), env: {} });
    cleanups.push(() => client.close());
    // The timeout stops the client from retrying against an API server that has crashed.
    const createProbe = (path: string) => async (): Promise<void> => {
      await (await client.stream({ method: 'GET', path, signal: AbortSignal.timeout(1000) })).dump();
    };
    await waitUntilReady('API server', starting, createProbe('/readyz'));
    if (options.snapshots !== false) await createSnapshotCrds(client);
    run(controllers, buildControllerFlags(await writeRoleKubeconfig('controllers')), GO_ENV);
    await registerFakeNode(client, kubernetesRelease);
    if (options.snapshots !== false) await waitUntilReady('snapshot API', starting, () => createSnapshotClass(client));
    const fakeKubelet = runFakeKubelet(client, options.fail ?? [], stopping.signal);
    cleanups.push(() => fakeKubelet);
    // Admission rejects Pods until the controller manager has created the default ServiceAccount.
    await waitUntilReady('controllers', starting, createProbe('/api/v1/namespaces/default/serviceaccounts/default'));

    const restartApiServer = async (): Promise<void> => {
      await stopApiServer();
      stopping.signal.throwIfAborted();
      stopApiServer = runApiServer();
      await waitUntilReady('API server', [crashed, stopping.signal], createProbe('/readyz'));
    };
    const kubeconfig = await writeRoleKubeconfig('admin', kubeconfigOut || undefined);
    return { kubeconfig, server, auditLog, crashed, restartApiServer, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

async function createFile(file: string, flag: 'a' | 'wx'): Promise<string> {
  try {
    await writeFile(file, '', { flag, mode: 0o600 });
    return resolve(file);
  } catch (error) {
    const exists = (error as NodeJS.ErrnoException).code === 'EEXIST';
    const cause = exists ? 'it already exists' : getErrorMessage(error);
    throw new FatalError(`Cannot write ${file}: ${cause}. Name another file.`);
  }
}

async function waitUntilReady(
  component: string,
  signals: readonly AbortSignal[],
  check: () => Promise<unknown>,
): Promise<void> {
  const deadline = Date.now() + START_TIMEOUT_MS;
  for (;;) {
    for (const signal of signals) signal.throwIfAborted();
    try {
      await check();
      return;
    } catch (error) {
      if (Date.now() > deadline)
        throw new FatalError(
          `Timed out after ${START_TIMEOUT_MS / 1000} s waiting for the sandbox's ${component}: ${getErrorMessage(error)}`,
        );
    }
    await sleep(POLL_MS);
  }
}
