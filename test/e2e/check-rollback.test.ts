import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { createTestEnvironment } from '../support/environment.ts';
import { serializeManifests } from '../support/manifests.ts';
import { startPrometheus } from '../support/prometheus.ts';
import { commitAndSync } from '../support/sync.ts';
import { BUSYBOX_IMAGE, sendRequest } from './pods.ts';

const CGI_SCRIPTS = {
  work: String.raw`echo "$STATUS" >>/tmp/requests; printf 'HTTP/1.0 %s Result\r\n\r\n%s %s\n' "$STATUS" "$VERSION" "$STATUS"`,
  metrics: String.raw`printf 'Content-Type: text/plain; version=0.0.4\r\n\r\n'
for code in 200 500; do echo "requests_total{version=\"$VERSION\",code=\"$code\"} $(grep -c $code /tmp/requests)"; done`,
};
const START_SCRIPT = String.raw`mkdir -p /tmp/cgi-bin && cd /tmp && touch requests index.html
printf '#!/bin/sh\n%s\n' "$0" >cgi-bin/work && printf '#!/bin/sh\n%s\n' "$1" >cgi-bin/metrics && chmod +x cgi-bin/*
exec httpd -f -p 8080 -h /tmp`;

const PACKAGE_FILE = `
upgrade: {soak: 5s}
checks:
  - name: error-ratio
    when: after
    prometheus:
      query: |
        sum(rate(requests_total{version="\${{ version }}", code="500"}[30s]))
          / sum(rate(requests_total{version="\${{ version }}"}[30s]))
    expression: value < 0.01
    gracePeriod: 3m
`;

/** A server that is always ready, answers /cgi-bin/work with `status`, and counts those answers for Prometheus. */
function buildVersionFiles(version, status) {
  const labels = { app: 'web' };
  const container = {
    name: 'web',
    image: BUSYBOX_IMAGE,
    command: ['sh', '-c', START_SCRIPT, CGI_SCRIPTS.work, CGI_SCRIPTS.metrics],
    env: Object.entries({ VERSION: version, STATUS: status }).map(([name, value]) => ({ name, value })),
    readinessProbe: { httpGet: { port: 8080 }, periodSeconds: 1, timeoutSeconds: 5 },
  };
  const template = { metadata: { labels }, spec: { terminationGracePeriodSeconds: 4, containers: [container] } };
  const metadata = { name: 'web' };
  return {
    [`packages/web/${version}/all.yaml`]: serializeManifests(
      {
        apiVersion: 'apps/v1',
        kind: 'Deployment',
        metadata,
        spec: { replicas: 2, selector: { matchLabels: labels }, template },
      },
      { apiVersion: 'v1', kind: 'Service', metadata, spec: { selector: labels, ports: [{ port: 8080 }] } },
    ),
  };
}

test('a Prometheus check passes a good release and rolls back a bad one, after which no request fails', async () => {
  const env = await createTestEnvironment();
  const prometheus = await startPrometheus(async () =>
    (await env.kube.list('Pod')).flatMap(({ status: { podIP } }) =>
      podIP ? new URL(`http://${podIP}:8080/cgi-bin/metrics`) : [],
    ),
  );
  onTestFinished(() => prometheus.remove());
  env.processEnv.RUNGS_PROMETHEUS_URL = prometheus.urlWithCredentials;
  await commitAndSync(env, {
    'packages/web/package.yaml': PACKAGE_FILE,
    ...buildVersionFiles('1.0.0', '200'),
    ...buildVersionFiles('1.1.0', '200'),
    ...buildVersionFiles('1.2.0', '500'),
    ...buildVersionFiles('1.3.0', '200'),
    ...env.buildAppFile('web', '1.0.0'),
  });
  const { clusterIP } = (await env.kube.get('Service', 'web')).spec;
  const callService = () => sendRequest(clusterIP, '/cgi-bin/work');
  await expect.poll(callService).toBe('1.0.0 200');

  const requests = [];
  let isSending = true;
  const client = (async () => {
    for (; isSending; await sleep(20)) requests.push({ sentAt: Date.now(), response: await callService() });
  })();
  const countResponses = (selected) =>
    Object.fromEntries(
      Map.groupBy(selected, ({ response }) => response)
        .entries()
        .map(([response, { length }]) => [response, length]),
    );
  try {
    const { apps } = await commitAndSync(env, env.buildAppFile('web', '1.3.0', 'onFailure: rollback'), 1);
    const { rollback } = apps.web;
    expect(apps.web).toMatchObject({ phase: 'Failed', installed: '1.1.0' });
    expect(rollback).toMatchObject({ state: 'done', from: '1.2.0', to: '1.1.0' });
    expect(rollback.cause).toContain('Check "error-ratio" failed');

    const listLaterRequests = () => requests.filter(({ sentAt }) => sentAt >= Date.parse(rollback.finished));
    await expect.poll(async () => (await env.kube.list('Pod')).length).toBe(2);
    await expect.poll(() => listLaterRequests().length).toBeGreaterThan(200);
    const [total, later] = [countResponses(requests), countResponses(listLaterRequests())];
    console.log('Responses:', total, 'After the rollback:', later);
    expect(Object.keys(total)).toContain('1.2.0 500');
    expect(Object.keys(total)).not.toContain('1.3.0 200');
    expect(Object.keys(later)).toEqual(['1.1.0 200']);
  } finally {
    isSending = false;
    await client;
  }
});
