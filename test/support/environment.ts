import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { onTestFinished, vi } from 'vitest';
import { parse } from 'yaml';
import { ClusterContext } from '../../src/installation/index.ts';
import { fetchAggregatedResources } from '../../src/kube/aggregated-discovery.ts';
import { buildResourcePath } from '../../src/kube/discovery.ts';
import { createApiClient, ignoreStatusCodes } from '../../src/kube/index.ts';
import { createRepo } from './git.ts';
import { getSharedSandbox, readAuditLog } from './sandbox.ts';

const API_VERSIONS = {
  Deployment: 'apps/v1',
  StatefulSet: 'apps/v1',
  DaemonSet: 'apps/v1',
  ReplicaSet: 'apps/v1',
  Job: 'batch/v1',
  Role: 'rbac.authorization.k8s.io/v1',
  RoleBinding: 'rbac.authorization.k8s.io/v1',
  ClusterRole: 'rbac.authorization.k8s.io/v1',
  CustomResourceDefinition: 'apiextensions.k8s.io/v1',
  Installation: 'rungs.dev/v1',
  Lease: 'coordination.k8s.io/v1',
};

/** A new CRD reaches discovery some time after its creation. Until then Rungs reports its kind as not served. */
async function waitUntilServed(client, { group, versions, names }) {
  const apiVersion = `${group}/${versions.find(({ served }) => served).name}`;
  const isServed = async () =>
    (await fetchAggregatedResources(client)).get(apiVersion)?.some(({ kind }) => kind === names.kind);
  await vi.waitUntil(isServed, { timeout: 90_000, interval: 50 });
}

/**
 * Isolates one test with its own git remote, system namespace and ServiceAccount, by which the audit log attributes
 * requests to it. `id` is unique, for use as a namespace or as part of a name.
 */
export async function createTestEnvironment(sandbox = getSharedSandbox()) {
  const id = `t${randomBytes(4).toString('hex')}`;
  const systemNamespace = `${id}-rungs`;
  const repo = await createRepo();
  const client = await createApiClient({ kubeconfig: sandbox.kubeconfig });
  const cluster = new ClusterContext(client, systemNamespace);
  const children = new Set();
  onTestFinished(async () => {
    await Promise.all([...children].map((child) => child.kill('SIGKILL') && once(child, 'close')));
    await client.close();
    await repo.remove();
  });

  /** `kind` is `Deployment`, or `Widget@example.com/v1`. The namespace is ignored at cluster scope. */
  async function resolvePath(kind, name = undefined, namespace = id) {
    const [bareKind, apiVersion = API_VERSIONS[bareKind] ?? 'v1'] = kind.split('@');
    const resource = await cluster.objects.discovery.find(apiVersion, bareKind);
    // Otherwise a misspelt kind would read as an absent object.
    if (!resource && apiVersion === 'v1') throw new Error(`Kind ${kind} is not in v1. Write it as Kind@group/version.`);
    return resource && buildResourcePath(resource, { namespace, name });
  }

  const kube = {
    client,
    async get(kind, name, namespace = id) {
      const path = await resolvePath(kind, name, namespace);
      return path && ignoreStatusCodes(client.request({ method: 'GET', path }), 404);
    },
    async list(kind, namespace = id) {
      return (await client.request({ method: 'GET', path: await resolvePath(kind, undefined, namespace) })).items;
    },
    async create(object, namespace = id) {
      const path = await resolvePath(`${object.kind}@${object.apiVersion}`, undefined, namespace);
      const created = await client.request({
        method: 'POST',
        path,
        query: { fieldManager: 'kubectl-create' },
        body: object,
      });
      if (object.kind === 'CustomResourceDefinition') await waitUntilServed(client, object.spec);
      return created;
    },
    async patch(kind, name, body, { namespace = id, manager = 'kubectl-patch', subresource = '' } = {}) {
      const path = `${await resolvePath(kind, name, namespace)}${subresource && `/${subresource}`}`;
      const contentType = Array.isArray(body) ? 'application/json-patch+json' : 'application/merge-patch+json';
      return client.request({ method: 'PATCH', path, query: { fieldManager: manager }, contentType, body });
    },
    async delete(kind, name, namespace = id) {
      return client.request({
        method: 'DELETE',
        path: await resolvePath(kind, name, namespace),
        body: { propagationPolicy: 'Background' },
      });
    },
  };

  await kube.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: systemNamespace } });
  await kube.create({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'rungs' } }, systemNamespace);
  await kube.create({
    apiVersion: 'rbac.authorization.k8s.io/v1',
    kind: 'ClusterRoleBinding',
    metadata: { name: systemNamespace },
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'cluster-admin' },
    subjects: [{ kind: 'ServiceAccount', name: 'rungs', namespace: systemNamespace }],
  });
  const { status } = await client.request({
    method: 'POST',
    path: `${await resolvePath('ServiceAccount', 'rungs', systemNamespace)}/token`,
    body: { spec: {} },
  });
  const config = parse(await readFile(sandbox.kubeconfig, 'utf8'));
  config.users[0].user = { token: status.token };
  const kubeconfig = join(repo.root, 'kubeconfig');
  await writeFile(kubeconfig, JSON.stringify(config));
  const processEnv: NodeJS.ProcessEnv = {
    PATH: process.env.PATH,
    HOME: repo.root,
    KUBECONFIG: kubeconfig,
    RUNGS_SYSTEM_NAMESPACE: systemNamespace,
  };

  /** The commands of the build at `cli`, run with this environment's ServiceAccount and repository. */
  function bindCli(cli) {
    /**
     * `done` resolves with the exit code and output; `stdout` and `stderr` grow while the process runs.
     * With `input: null`, stdin stays open.
     */
    function startCli(args, { env = {}, input = '' } = {}) {
      const child = spawn(process.execPath, [cli, ...args], { env: { ...processEnv, ...env }, cwd: repo.root });
      const done = once(child, 'close').then(([code, signal]) => {
        children.delete(child);
        return { code, signal, stdout: running.stdout, stderr: running.stderr };
      });
      const running = { child, stdout: '', stderr: '', done };
      children.add(child);
      child.stdin.on('error', () => undefined);
      if (input !== null) child.stdin.end(input);
      for (const stream of ['stdout', 'stderr']) {
        child[stream].setEncoding('utf8').on('data', (text) => {
          running[stream] += text;
        });
      }
      return running;
    }

    const startControllerFrom = (url, ...args) =>
      startCli(['run', '--repo', url, '--interval', '200ms', '--listen', '127.0.0.1:0', ...args]);

    return {
      startCli,
      runCli: (...args) => startCli(args).done,
      /** Runs `rungs sync`. `apps` maps each app's name to its status. */
      async sync(...args) {
        const result = await startCli(['sync', '--repo', repo.url, '-o', 'json', ...args]).done;
        const apps = result.stdout ? JSON.parse(result.stdout).apps : [];
        return { ...result, apps: Object.fromEntries(apps.map((app) => [app.app, app])) };
      },
      startController: (...args) => startControllerFrom(repo.url, ...args),
      startControllerFrom,
    };
  }

  const listRequests = () =>
    readAuditLog(sandbox.auditLog, ({ user }) => user === `system:serviceaccount:${systemNamespace}:rungs`);

  return {
    id,
    systemNamespace,
    repo,
    kube,
    kubeconfig,
    /** Environment variables of every command started here. Changes apply to commands started afterwards. */
    processEnv,
    ...bindCli(sandbox.cli),
    bindCli,
    /** An app file whose `namespace` is `id`. `extraYaml` is appended to it. */
    buildAppFile: (name, version, extraYaml = '') => ({
      [`apps/${name}.yaml`]: `version: ${version}\nnamespace: ${id}\n${extraYaml}`,
    }),
    /** The app's file on the status branch. */
    readStatusFile: async (app, clusterName = 'default') =>
      parse((await repo.show('rungs-status', `${clusterName}/${app}.yaml`)) ?? '') ?? undefined,
    getInstallation: (app) => kube.get('Installation', app, systemNamespace),
    listRequests,
    /** The write requests that Rungs sent while `action` ran, except those to Leases, as `verb resource/name`. */
    async captureWrites(action) {
      const offset = (await listRequests()).length;
      await action();
      const writes = (await listRequests())
        .slice(offset)
        .filter(({ write, objectRef }) => write && objectRef.resource !== 'leases');
      return writes.map(({ verb, objectRef }) => `${verb} ${objectRef.resource}/${objectRef.name}`);
    },
  };
}
