import { get } from 'node:http';
import { text as readText } from 'node:stream/consumers';

export const RUNGS_IMAGE = 'localhost/rungs:e2e';
export const BUSYBOX_IMAGE = 'localhost/busybox:e2e';

/** Where Pods reach the node, and so a test's own servers. */
export const NODE_ADDRESS = '192.0.2.1';

/** A container that answers HTTP on port 8080 with `text`. It ignores SIGTERM, so it serves out its grace period. */
export function buildWebPodSpec(text: string): object {
  const container = {
    name: 'web',
    image: BUSYBOX_IMAGE,
    command: ['sh', '-c', 'echo "$0" >/tmp/index.html && exec httpd -f -p 8080 -h /tmp', text],
    readinessProbe: { httpGet: { port: 8080 }, periodSeconds: 1, timeoutSeconds: 5 },
  };
  return { terminationGracePeriodSeconds: 4, containers: [container] };
}

/** Each call is a new connection, as only those are routed anew. Returns the response body or the error code. */
export function sendRequest(host, path = '/') {
  return new Promise((resolve, reject) => {
    get({ host, port: 8080, path, agent: false, signal: AbortSignal.timeout(5000) }, resolve).on('error', reject);
  })
    .then(async (response) => (await readText(response)).trim())
    .catch((error) => `failed: ${error.code}`);
}
