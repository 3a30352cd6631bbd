import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { onTestFinished } from 'vitest';

/** Writes a self-signed certificate for 127.0.0.1 to `NAME.key` and `NAME.crt` in `directory`. */
export async function createCertificate(directory, name) {
  const [keyFile, certFile] = ['key', 'crt'].map((suffix) => join(directory, `${name}.${suffix}`));
  const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=${name} -addext subjectAltName=IP:127.0.0.1`;
  await promisify(execFile)('openssl', [...request.split(' '), '-keyout', keyFile, '-out', certFile]);
  return { key: await readFile(keyFile, 'utf8'), cert: await readFile(certFile, 'utf8') };
}

/** Serves HTTPS on loopback until the test ends, and returns the URL. */
export async function serveTls(options, handle) {
  const server = createServer(options, handle);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return `https://127.0.0.1:${server.address().port}`;
}

/**
 * An admission and conversion webhook. While `serving` is false it drops every call. `getDenialReason` returns
 * the message with which to deny an object, or undefined to admit it.
 */
export async function serveWebhook(env) {
  const tls = await createCertificate(env.repo.root, 'webhook');
  const webhook = { serving: true, droppedCount: 0, getDenialReason: async (_object) => undefined };
  const url = await serveTls(tls, async (request, response) => {
    const { apiVersion, kind, request: review } = await json(request);
    if (!webhook.serving) {
      webhook.droppedCount++;
      return request.socket.destroy();
    }
    const message = review.object && (await webhook.getDenialReason(review.object));
    const result = review.objects
      ? {
          result: { status: 'Success' },
          convertedObjects: review.objects.map((object) => ({ ...object, apiVersion: review.desiredAPIVersion })),
        }
      : { allowed: !message, status: { message } };
    response.setHeader('content-type', 'application/json');
    response.end(JSON.stringify({ apiVersion, kind, response: { uid: review.uid, ...result } }));
  });
  const clientConfig = { url, caBundle: Buffer.from(tls.cert).toString('base64') };

  /** A ValidatingWebhookConfiguration for `resource`, limited to the namespace `env.id`. */
  const buildConfiguration = (group, resource, overrides = {}) => ({
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'ValidatingWebhookConfiguration',
    metadata: { name: env.id },
    webhooks: [
      {
        name: `${env.id}.example.com`,
        clientConfig,
        failurePolicy: 'Fail',
        sideEffects: 'None',
        admissionReviewVersions: ['v1'],
        namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': env.id } },
        rules: [{ apiGroups: [group], apiVersions: ['*'], operations: ['CREATE', 'UPDATE'], resources: [resource] }],
        ...overrides,
      },
    ],
  });
  return Object.assign(webhook, { clientConfig, buildConfiguration });
}
