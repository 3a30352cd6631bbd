import type { Registry } from 'prom-client';
import type { Routes } from './server.ts';

export function createMetricsRoutes(registry: Registry): Routes {
  return {
    'GET /metrics': async (_, response) => {
      const text = await registry.metrics();
      response.writeHead(200, { 'content-type': registry.contentType }).end(text);
    },
  };
}
