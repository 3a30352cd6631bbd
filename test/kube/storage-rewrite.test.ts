// A fake client gives the responses that a real API server gives only after minutes, or in a race.
import { expect, test } from 'vitest';
import { ApiError } from '../../src/kube/api-error.ts';
import { convertManagedFields, listCustomResourcePage, rewriteObject } from '../../src/kube/storage-rewrite.ts';
import { buildWidgetCrd } from '../support/manifests.ts';

const RESOURCE = { apiVersion: 'example.com/v2', kind: 'Widget', plural: 'widgets', namespaced: true };
const OPTIONS = { dryRun: false, retainedApiVersions: [RESOURCE.apiVersion] };

function buildEntry(manager, version, field) {
  return {
    manager,
    operation: 'Update',
    apiVersion: `example.com/${version}`,
    fieldsV1: { 'f:spec': { [field]: {} } },
  };
}

const WIDGET = {
  metadata: {
    namespace: 'a',
    name: 'b',
    resourceVersion: '1',
    managedFields: [buildEntry('operator', 'v1', 'f:size')],
  },
};

function createFakeClient(respond) {
  const requests = [];
  const request = async (sent) => {
    requests.push(sent);
    return respond(sent);
  };
  return { requests, request };
}

function throwStatus(code, body = {}) {
  throw new ApiError(code, JSON.stringify(body));
}

test.each([
  ['the token in the response', { metadata: { continue: 'fresh' } }, 'fresh'],
  ['the start, if the response has no token', {}, undefined],
])('a list whose continue token has expired goes on from %s', async (_name, body, expectedToken) => {
  const client = createFakeClient(({ query }) =>
    query.continue === 'expired' ? throwStatus(410, body) : { items: [WIDGET], metadata: {} },
  );
  const request = { limit: 1, continueToken: 'expired', metadataOnly: true };
  expect((await listCustomResourcePage(client, buildWidgetCrd('example.com'), request)).items).toEqual([WIDGET]);
  expect(client.requests.map(({ query }) => query.continue)).toEqual(['expired', expectedToken]);
});

test('an object that is written continuously is rewritten with no precondition', async () => {
  const client = createFakeClient(({ body }) => (body?.metadata ? throwStatus(409) : WIDGET));
  await rewriteObject(client, RESOURCE, WIDGET, OPTIONS);
  expect(client.requests[0].body.metadata.resourceVersion).toBe('1');
  expect(client.requests.at(-1).body).toEqual({});
});

test('a 404 counts as a deletion only if the object cannot be read either', async () => {
  const deleted = createFakeClient(() => throwStatus(404));
  await expect(rewriteObject(deleted, RESOURCE, WIDGET, OPTIONS)).resolves.toBeUndefined();
  const orphaned = createFakeClient(({ method }) => (method === 'GET' ? WIDGET : throwStatus(404)));
  await expect(rewriteObject(orphaned, RESOURCE, WIDGET, OPTIONS)).rejects.toMatchObject({ status: 404 });
});

test('a manager keeps the fields of its entries in both versions', () => {
  const entries = [
    buildEntry('operator', 'v1', 'f:size'),
    buildEntry('user', 'v2', 'f:name'),
    buildEntry('operator', 'v2', 'f:color'),
  ];
  expect(convertManagedFields(entries, OPTIONS.retainedApiVersions, RESOURCE.apiVersion)).toEqual([
    { ...entries[2], fieldsV1: { 'f:spec': { 'f:size': {}, 'f:color': {} } } },
    entries[1],
  ]);
  expect(convertManagedFields(entries.slice(1), OPTIONS.retainedApiVersions, RESOURCE.apiVersion)).toBeUndefined();
});
