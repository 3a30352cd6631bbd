import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Agent } from 'undici';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import type { Credentials } from '../../src/source/credentials.ts';
import { computeContentDigest } from '../../src/source/digest.ts';
import { HttpClient } from '../../src/source/http.ts';
import { OciRepository } from '../../src/source/oci-client.ts';

const LAYER = `sha256:${'a'.repeat(64)}`;
const buildManifest = (digest: string, mediaType = 'application/vnd.cncf.helm.chart.content.v1.tar+gzip'): string =>
  JSON.stringify({ layers: [{ mediaType, digest }] });
const computeDigest = (text: string): string => computeContentDigest(Buffer.from(text));

/** Serves `manifests` by reference. Only the most recent token is valid; any other gets `rejectionStatus`. */
async function startMockRegistry(manifests: Record<string, string>, rejectionStatus = 401) {
  const state = { tokenCount: 0, validToken: '', rejectionCount: 0, isForbidden: false, methods: [] as string[] };
  const server = createServer(({ url = '', method = '', headers }, response) => {
    if (url.startsWith('/token')) {
      state.validToken = `token-${++state.tokenCount}`;
      return response.end(JSON.stringify({ token: state.validToken, expires_in: 300 }));
    }
    if (!headers.authorization)
      return response.writeHead(401, { 'www-authenticate': `Bearer realm="http://${headers.host}/token"` }).end();
    if (state.isForbidden || headers.authorization !== `Bearer ${state.validToken}`) {
      state.rejectionCount++;
      return response.writeHead(rejectionStatus).end();
    }
    state.methods.push(method);
    const body = manifests[url.split('/').at(-1) ?? ''] ?? '';
    return response.writeHead(200, { 'docker-content-digest': computeDigest(body) }).end(body);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const http = new HttpClient(new Agent(), 10_000);
  onTestFinished(async () => {
    await http.close();
    server.close();
  });
  const address = new URL(`oci://127.0.0.1:${(server.address() as AddressInfo).port}/web`);
  const credentials = { findForRegistry: async () => undefined } as unknown as Credentials;
  return { state, repository: new OciRepository(address, http, credentials) };
}

describe('OciRepository', () => {
  it.each([400, 403])('renews a token that is rejected with status %i', async (status) => {
    const { state, repository } = await startMockRegistry({ v1: buildManifest(LAYER) }, status);
    await repository.manifest('v1');
    state.validToken = '';
    expect((await repository.manifest('v1')).layer).toBe(LAYER);
    expect(state).toMatchObject({ tokenCount: 2, rejectionCount: 1 });
  });

  it('reports a persistent 403 after one renewal', async () => {
    const { state, repository } = await startMockRegistry({ v1: buildManifest(LAYER) }, 403);
    await repository.manifest('v1');
    state.isForbidden = true;
    await expect(repository.manifest('v1')).rejects.toThrow('status 403');
    expect(state.tokenCount).toBe(2);
  });

  it('reuses a token until expires_in has elapsed', async () => {
    const { state, repository } = await startMockRegistry({ v1: buildManifest(LAYER) });
    await repository.manifest('v1');
    await repository.manifest('v1');
    expect(state.tokenCount).toBe(1);
    const clock = vi.spyOn(Date, 'now').mockReturnValue(Date.now() + 301_000);
    onTestFinished(() => clock.mockRestore());
    await repository.manifest('v1');
    expect(state).toMatchObject({ tokenCount: 2, rejectionCount: 0 });
  });

  it('polls with HEAD, and sends GET only when the digest changes', async () => {
    const manifests = { v1: buildManifest(LAYER) };
    const { state, repository } = await startMockRegistry(manifests);
    const last = await repository.manifest('v1');
    expect(await repository.manifest('v1', last)).toBe(last);
    const newLayer = computeDigest('changed');
    manifests.v1 = buildManifest(newLayer);
    expect((await repository.manifest('v1', last)).layer).toBe(newLayer);
    expect(state.methods).toEqual(['GET', 'HEAD', 'HEAD', 'GET']);
  });

  it('follows an image index to its chart, and verifies the digest of each entry', async () => {
    const chart = buildManifest(LAYER);
    const entries = [buildManifest(computeDigest('attestation'), 'application/vnd.in-toto+json'), chart];
    const manifests: Record<string, string> = Object.fromEntries(entries.map((text) => [computeDigest(text), text]));
    manifests.v1 = JSON.stringify({ manifests: entries.map((text) => ({ digest: computeDigest(text) })) });
    const { repository } = await startMockRegistry(manifests);
    expect(await repository.manifest('v1')).toMatchObject({ layer: LAYER, digest: computeDigest(manifests.v1) });
    manifests[computeDigest(chart)] = buildManifest(computeDigest('changed'));
    await expect(repository.manifest('v1')).rejects.toThrow(`@${computeDigest(chart)}`);
  });
});

it('sends a host no request until its Retry-After has elapsed', async () => {
  let requestCount = 0;
  const server = createServer((_, response) => {
    response.writeHead(++requestCount === 1 ? 429 : 200, { 'retry-after': '600' }).end();
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const http = new HttpClient(new Agent(), 10_000);
  onTestFinished(async () => {
    await http.close();
    server.close();
  });
  const url = new URL(`http://127.0.0.1:${(server.address() as AddressInfo).port}/`);
  const getStatus = async () => (await http.get(url, { authorization: async () => undefined })).status;
  expect([await getStatus(), await getStatus(), requestCount]).toEqual([429, 429, 1]);
  const clock = vi.spyOn(Date, 'now').mockReturnValue(Date.now() + 601_000);
  onTestFinished(() => clock.mockRestore());
  expect(await getStatus()).toBe(200);
});
