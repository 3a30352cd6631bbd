import { type Handler, type Routes, sendText } from './server.ts';
import { verifyWebhook } from './webhook.ts';

/** The liveness and readiness probes, and the push webhook if `webhookSecret` is set. */
export function createControllerRoutes(
  controller: { readonly ready: boolean; poll(): void },
  webhookSecret?: string,
): Routes {
  const probes: Routes = {
    'GET /healthz': (_, response) => sendText(response, 200, 'ok'),
    'GET /readyz': (_, response) =>
      controller.ready
        ? sendText(response, 200, 'ok')
        : sendText(response, 503, 'git or the cluster has not responded yet'),
  };
  if (!webhookSecret) return probes;
  const webhook: Handler = async (request, response) => {
    const status = await verifyWebhook(request, webhookSecret);
    if (status === 202) controller.poll();
    sendText(response, status);
  };
  return { ...probes, 'POST /webhook': webhook };
}
