import { execFile } from 'node:child_process';
import { statSync } from 'node:fs';
import { dirname } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { type Sandbox, startSandbox } from '../../src/sandbox/index.ts';
import { requireProgram } from '../support/programs.ts';
import { readAuditLog } from '../support/sandbox.ts';

// A sandbox of its own, because it is started with `fail` and its API server is restarted.
let sandbox: Sandbox;
beforeAll(async () => {
  await requireProgram('kubectl');
  sandbox = await startSandbox({ env: process.env, audit: true, fail: ['failing'] });
});
afterAll(() => sandbox?.stop());

async function kubectl(words: string, input?: object): Promise<string> {
  const args = ['--kubeconfig', sandbox.kubeconfig, ...words.split(' ')];
  // HOME, so that its discovery cache is deleted with the sandbox.
  const call = promisify(execFile)(await requireProgram('kubectl'), args, {
    env: { HOME: dirname(sandbox.kubeconfig) },
  });
  call.child.stdin?.end(input && JSON.stringify(input));
  return (await call).stdout;
}

const create = (object: object): Promise<string> => kubectl('create -f -', object);
const waitUntil = (object: string, state: string): Promise<string> =>
  kubectl(`wait ${object} --for=${state} --timeout=50s`);
const read = async (object: string) => JSON.parse(await kubectl(`get ${object} -o json`));

function template(name: string, annotations = {}, spec = {}) {
  return {
    metadata: { name, labels: { app: name }, annotations },
    spec: { containers: [{ name: 'main', image: 'example/app:1' }], ...spec },
  };
}

function pod(name: string, annotations = {}, spec = {}): object {
  return { apiVersion: 'v1', kind: 'Pod', ...template(name, annotations, spec) };
}

function workload(kind: string, name: string, spec = {}): object {
  const common = { selector: { matchLabels: { app: name } }, template: template(name) };
  return { apiVersion: 'apps/v1', kind, metadata: { name }, spec: { ...common, ...spec } };
}

function job(name: string, annotations = {}): object {
  const spec = { backoffLimit: 0, template: template(name, annotations, { restartPolicy: 'Never' }) };
  return { apiVersion: 'batch/v1', kind: 'Job', metadata: { name }, spec };
}

describe.concurrent('the fake kubelet', () => {
  test.for(['Deployment', 'StatefulSet', 'DaemonSet'])('a %s rolls out, and on to a new image', async (kind) => {
    const name = kind.toLowerCase();
    await create(workload(kind, name));
    await kubectl(`rollout status ${kind}/${name}`);
    await kubectl(`set image ${kind}/${name} main=example/app:2`);
    await kubectl(`rollout status ${kind}/${name}`);
    await expect
      .poll(async () => (await read(`pods -l app=${name}`)).items)
      .toMatchObject([
        {
          spec: { nodeName: 'sandbox' },
          status: { phase: 'Running', containerStatuses: [{ image: 'example/app:2', ready: true }] },
        },
      ]);
  });

  test('a PVC is bound, and its volume is deleted with it', async ({ expect }) => {
    const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
    await create({ apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata: { name: 'data' }, spec });
    await waitUntil('pvc/data', 'jsonpath={.status.phase}=Bound');
    const { volumeName } = (await read('pvc/data')).spec;
    await kubectl('delete pvc/data');
    await expect.poll(() => kubectl('get pv -o name')).not.toContain(volumeName);
  });

  test('a load balancer gets an address', async () => {
    await kubectl('create service loadbalancer front --tcp=80');
    await waitUntil('service/front', 'jsonpath={.status.loadBalancer.ingress}');
    expect((await read('service/front')).status.loadBalancer.ingress).toEqual([
      { hostname: 'front.default.sandbox.invalid' },
    ]);
  });

  test.for([
    ['migrate', {}, 'Complete', 'Succeeded', 0],
    ['told', { 'sandbox.rungs.dev/fail': 'OOMKilled' }, 'Failed', 'Failed', 1],
    ['failing-job', {}, 'Failed', 'Failed', 1],
  ] as const)('the Job %s with %o ends %s', async ([name, annotations, condition, phase, exitCode]) => {
    await create(job(name, annotations));
    await waitUntil(`job/${name}`, `condition=${condition}`);
    expect((await read(`pods -l app=${name}`)).items).toMatchObject([
      { status: { phase, containerStatuses: [{ state: { terminated: { exitCode } } }] } },
    ]);
  });

  test.for([
    ['ImagePullBackOff', 'Pending', pod('pull', { 'sandbox.rungs.dev/fail': 'ImagePullBackOff' })],
    ['CrashLoopBackOff', 'Running', pod('crash', {}, { containers: [{ name: 'main', image: 'failing:1' }] })],
  ] as const)('a failing Pod waits with %s in phase %s', async ([reason, phase, object]) => {
    const [name = ''] = (await create(object)).split(' ');
    await waitUntil(name, 'condition=Ready=False');
    expect((await read(name)).status).toMatchObject({
      phase,
      containerStatuses: [{ ready: false, state: { waiting: { reason, message: expect.stringContaining('main') } } }],
    });
  });

  test('an unschedulable Pod gets no node', async () => {
    await create(pod('nowhere', { 'sandbox.rungs.dev/fail': 'Unschedulable' }));
    await waitUntil('pod/nowhere', 'condition=PodScheduled=False');
    expect((await read('pod/nowhere')).spec.nodeName).toBeUndefined();
  });

  test('a held Pod runs until the annotation is removed', async () => {
    await create(pod('held', { 'sandbox.rungs.dev/hold': 'true' }, { restartPolicy: 'OnFailure' }));
    await waitUntil('pod/held', 'jsonpath={.status.phase}=Running');
    await kubectl('annotate pod/held sandbox.rungs.dev/hold-');
    await waitUntil('pod/held', 'jsonpath={.status.phase}=Succeeded');
    expect(Object.keys((await read('pod/held')).status.containerStatuses[0].state)).toEqual(['terminated']);
  });

  test('the Pod of a held Job is deleted when the Job is deleted', async ({ expect }) => {
    await create(job('stuck', { 'sandbox.rungs.dev/hold': 'true' }));
    await expect.poll(() => kubectl('get pods -l app=stuck')).toContain('Running');
    await kubectl('delete job/stuck --cascade=foreground');
    expect((await read('pods -l app=stuck')).items).toEqual([]);
  });

  test('a delayed Pod is unready until its delay is over', async () => {
    await create(pod('slow', { 'sandbox.rungs.dev/delay': '86400' }));
    await waitUntil('pod/slow', 'condition=Ready=False');
    await create(pod('late', { 'sandbox.rungs.dev/delay': '0.5' }));
    await waitUntil('pod/late', 'condition=Ready');
    expect((await read('pod/slow')).status.containerStatuses).toMatchObject([{ ready: false }]);
  });
});

describe('the control plane', () => {
  test('keeps its credentials and the etcd socket in a private directory', () => {
    const directory = dirname(sandbox.kubeconfig);
    expect(statSync(directory).mode & 0o077).toBe(0);
    expect(statSync(`${directory}/etcd:0`).isSocket()).toBe(true);
  });

  test('accepts the token of a service account, and enforces RBAC for it', async () => {
    const token = (await kubectl('create token default')).trim();
    await expect(kubectl(`get secrets --token=${token}`)).rejects.toThrow(
      'User "system:serviceaccount:default:default" cannot list',
    );
  });

  test("logs its users' requests and not its own", async () => {
    await kubectl('create configmap trial --dry-run=server --as=someone --as-group=system:masters');
    const requests = await readAuditLog(sandbox.auditLog ?? '');
    expect(requests.filter(({ objectRef }) => objectRef?.name === 'trial')).toMatchObject([
      { verb: 'create', user: 'admin', impersonatedUser: 'someone', dryRun: true, write: false, status: 201 },
    ]);
    expect(new Set(requests.filter(({ write }) => write).map(({ user }) => user))).toEqual(new Set(['admin']));
  });

  test('keeps its data and keeps working after the API server restarts', async () => {
    await create(workload('Deployment', 'survivor'));
    await sandbox.restartApiServer();
    await kubectl('scale deployment/survivor --replicas=2');
    await kubectl('rollout status deployment/survivor');
    expect((await read('deployment/survivor')).status.readyReplicas).toBe(2);
  });
});
