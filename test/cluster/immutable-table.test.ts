import { afterAll, beforeAll, describe, expect, it, vi } from 'vitest';
import type { KubeObject } from '../../src/api/object.ts';
import { type ApiClient, createApiClient, hasStatus } from '../../src/kube/index.ts';
import { getNestedField, isList } from '../../src/lib/json.ts';
import { findDifferences, findImmutableChanges } from '../../src/upgrade/index.ts';
import { getSharedSandbox } from '../support/sandbox.ts';
import { CASES, edited } from '../upgrade/immutable-cases.ts';

const NAMESPACE = 'immutable-table';

let client: ApiClient;

function getObjectPath({ apiVersion, kind, metadata }: KubeObject): string {
  const plural = `${kind.toLowerCase().replace(/s$/, 'se').replace(/y$/, 'ie')}s`;
  const scope = metadata.namespace ? `/namespaces/${metadata.namespace}` : '';
  return `/${apiVersion === 'v1' ? 'api' : 'apis'}/${apiVersion}${scope}/${plural}/${metadata.name}`;
}

function applyObject(object: KubeObject, dryRun?: 'All'): Promise<KubeObject> {
  const query = { fieldManager: 'test', force: true, dryRun };
  return client.request({
    method: 'PATCH',
    path: getObjectPath(object),
    query,
    contentType: 'application/apply-patch+yaml',
    body: object,
  });
}

function readObject(object: KubeObject): Promise<KubeObject> {
  return client.request({ method: 'GET', path: getObjectPath(object) });
}

function isEstablished(crd: KubeObject): boolean {
  const conditions = getNestedField(crd, 'status', 'conditions');
  return (
    isList(conditions) &&
    conditions.some((one) => getNestedField(one, 'type') === 'Established' && getNestedField(one, 'status') === 'True')
  );
}

/** The API server's message if a dry run of `object` returns 422. */
async function getRejectionMessage(object: KubeObject): Promise<string | undefined> {
  try {
    await applyObject(object, 'All');
    return undefined;
  } catch (error) {
    if (hasStatus(error, 422)) return error.message;
    throw error;
  }
}

beforeAll(async () => {
  client = await createApiClient({ kubeconfig: getSharedSandbox().kubeconfig });
  await applyObject({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: NAMESPACE } });
  await applyObject({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'default', namespace: NAMESPACE } });
});

afterAll(async () => {
  await client.request({ method: 'DELETE', path: `/api/v1/namespaces/${NAMESPACE}` });
  await client.close();
});

describe.each(CASES.map((one, index) => ({ ...one, index })))('$kind', (kindCase) => {
  const { apiVersion, kind, body, clusterScoped, index, name = `${NAMESPACE}-${index}` } = kindCase;
  const before = { apiVersion, kind, metadata: { name, namespace: clusterScoped ? undefined : NAMESPACE }, ...body };
  let live: KubeObject;

  beforeAll(async () => {
    await applyObject(before);
    // A CRD's names and scope are fixed only once it is established.
    if (kind === 'CustomResourceDefinition')
      await vi.waitUntil(async () => isEstablished(await readObject(before)), 30_000);
    live = await readObject(before);
  });

  afterAll(() => client.request({ method: 'DELETE', path: getObjectPath(before) }));

  it('has no differences from its live object', () => {
    expect(findDifferences(before, live)).toEqual([]);
  });

  it.each(kindCase.refused.map((edit) => [edit]))(
    'is flagged by Rungs and rejected by the server for %o',
    async (edit) => {
      const after = edited(before, edit);
      expect(await getRejectionMessage(after)).toMatch(
        /immutable|forbidden|may not change|cannot change|may not be changed|can not be less|in tandem/i,
      );
      expect(findImmutableChanges(before, after)).not.toEqual([]);
      expect(findImmutableChanges(live, after, { live: true })).not.toEqual([]);
    },
  );

  it.each(kindCase.accepted.map((edit) => [edit]))('is accepted by Rungs and by the server for %o', async (edit) => {
    const after = edited(before, edit);
    expect(await getRejectionMessage(after)).toBeUndefined();
    expect(findImmutableChanges(before, after)).toEqual([]);
    expect(findImmutableChanges(live, after, { live: true })).toEqual([]);
  });
});
