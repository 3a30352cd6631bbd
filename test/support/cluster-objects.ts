import { expect } from 'vitest';
import { ignoreStatusCodes } from '../../src/kube/index.ts';

/** The sorted names of the objects of `kind` in the namespace `env.id`, without kube-root-ca.crt. */
export async function listNames(env, kind) {
  const all = (await env.kube.list(kind)).map(({ metadata }) => metadata.name);
  return all.filter((name) => name !== 'kube-root-ca.crt').sort();
}

/** Grants `verbsByResource` to the ServiceAccount `account` in the namespace `env.id`. */
export async function grantPermissions({ id, kube }, account, verbsByResource) {
  const [apiGroup, metadata] = ['rbac.authorization.k8s.io', { name: account }];
  const apiVersion = `${apiGroup}/v1`;
  const rules = Object.entries(verbsByResource).map(([resource, verbs]) => ({
    apiGroups: ['*'],
    resources: [resource],
    verbs,
  }));
  await ignoreStatusCodes(kube.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: id } }), 409);
  await kube.create({ apiVersion, kind: 'Role', metadata, rules });
  await kube.create({
    apiVersion,
    kind: 'RoleBinding',
    metadata,
    roleRef: { apiGroup, kind: 'Role', name: account },
    subjects: [{ kind: 'ServiceAccount', name: account, namespace: id }],
  });
}

/** Makes the Pods of `app` crash-loop, or recover if `failing` is false. */
export async function setPodsFailing({ kube }, app, failing = true) {
  const annotations = { 'sandbox.rungs.dev/fail': failing ? 'CrashLoopBackOff' : null };
  for (const { metadata } of await kube.list('Pod')) {
    if (metadata.labels.app === app)
      await ignoreStatusCodes(kube.patch('Pod', metadata.name, { metadata: { annotations } }), 404);
  }
}

export async function getUid(env, kind, name, namespace = undefined) {
  return (await env.kube.get(kind, name, namespace))?.metadata.uid;
}

export function createNamespace(env, name = env.id) {
  return env.kube.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } });
}

export async function getSecretValue(env, name, key, namespace = env.id) {
  const value = (await env.kube.get('Secret', name, namespace))?.data?.[key];
  return value && Buffer.from(value, 'base64').toString();
}

/** Waits until the status of the app's Installation matches `status`. */
export function waitForStatus(env, app, status) {
  return expect.poll(async () => (await env.getInstallation(app))?.status).toMatchObject(status);
}

/** Backdates the installed version's health, so that a long `soak` holds only the next version. */
export function completeSoak({ kube, systemNamespace }, app) {
  const spec = { installed: { healthySince: new Date(0).toISOString() } };
  return kube.patch('Installation', app, { spec }, { namespace: systemNamespace });
}
