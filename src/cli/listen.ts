import { FatalError } from '../api/problem.ts';
import {
  type Address,
  createDashboardRoutes,
  type DashboardSource,
  type Routes,
  restrictAccess,
  type Server,
  startServer,
} from '../server/index.ts';

const DEFAULT_PORT = 8080;

export interface ListenFlags {
  readonly listen?: string;
  readonly page?: 'local' | 'anywhere' | 'off';
  readonly allowHost?: readonly string[];
}

function parseListenAddress(listen: string): Address {
  const [, host, port] = /^\[?([^\][]*)\]?:(\d{1,5})$/.exec(listen) ?? [];
  if (host === undefined || Number(port) > 65_535)
    throw new FatalError(`--listen is ${listen}. Give HOST:PORT, such as 127.0.0.1:8080.`);
  return { host, port: Number(port) };
}

/** Serves the dashboard and `extraRoutes`. Without `--listen`, uses an ephemeral port if DEFAULT_PORT is in use. */
export async function listen(flags: ListenFlags, source: DashboardSource, extraRoutes: Routes = {}): Promise<Server> {
  const { page: from = 'local', allowHost: hosts = [] } = flags;
  // The build writes the dashboard's assets to page/, next to the bundle.
  const dashboardRoutes =
    from === 'off'
      ? {}
      : restrictAccess(createDashboardRoutes(source, new URL('page/', import.meta.url)), { from, hosts });
  const routes = { ...dashboardRoutes, ...extraRoutes };
  if (flags.listen !== undefined) return startServer(parseListenAddress(flags.listen), routes);
  if (process.env.KUBERNETES_SERVICE_HOST) return startServer({ host: '', port: DEFAULT_PORT }, routes);
  const host = '127.0.0.1';
  return startServer({ host, port: DEFAULT_PORT }, routes).catch(() => startServer({ host, port: 0 }, routes));
}
