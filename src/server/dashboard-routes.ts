import { readFile } from 'node:fs/promises';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import { LRUCache } from 'lru-cache';
import pLimit from 'p-limit';
import type { AppDetail, ObjectList } from '../api/dashboard.ts';
import type { CommandTarget, Fleet, FleetEntry } from '../reporting/index.ts';
import { buildAppDetail } from './dashboard-views.ts';
import { type Handler, type Routes, sendText } from './server.ts';
import { UpdateLog } from './update-log.ts';

const MIN_COMPRESSED_LENGTH = 64 * 1024;
/** However many tabs show an app, its objects are read from the cluster at most this often, or when its status changes. */
const OBJECTS_TTL_MS = 5000;

const HEADERS = {
  'content-security-policy': [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
  ].join('; '),
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'no-referrer',
  'cache-control': 'no-store',
};

export interface DashboardSource {
  readonly fleet: Fleet;
  readonly commandTarget?: CommandTarget;
  /** Undefined without cluster access. */
  readonly readObjects?: (app: string) => Promise<ObjectList>;
  /** Updates the fleet's remote clusters. It never rejects, and limits its own rate. */
  readonly refreshRemote?: () => Promise<void>;
}

function writeHeaders(response: ServerResponse, type: string): ServerResponse {
  return response.writeHead(200, { ...HEADERS, 'content-type': `${type}; charset=utf-8` });
}

async function sendJson(response: ServerResponse, value: unknown): Promise<void> {
  const text = JSON.stringify(value);
  const compresses = text.length >= MIN_COMPRESSED_LENGTH && response.req.headers['accept-encoding']?.includes('gzip');
  if (compresses) response.setHeader('content-encoding', 'gzip');
  const body = compresses ? await promisify(gzip)(text, { level: 1 }) : text;
  writeHeaders(response, 'application/json').end(body);
}

function getQueryParameter({ url = '' }: IncomingMessage, name: string): string {
  return new URLSearchParams(url.split('?')[1]).get(name) ?? '';
}

/** Reads one app at a time, so that the dashboard cannot load the API server. */
function cacheObjectReads(
  readObjects: (app: string) => Promise<ObjectList>,
): (entry: FleetEntry) => Promise<ObjectList> {
  const cache = new LRUCache<FleetEntry, Promise<ObjectList>>({ max: 20, ttl: OBJECTS_TTL_MS });
  const serialize = pLimit(1);
  return (entry) => {
    const objects = cache.get(entry) ?? serialize(readObjects, entry.status.app);
    if (!cache.has(entry)) cache.set(entry, objects);
    return objects;
  };
}

/** Serves the dashboard's static assets from `directory`, and its read-only API. */
export function createDashboardRoutes(source: DashboardSource, directory: URL): Routes {
  const { fleet, commandTarget, readObjects, refreshRemote } = source;
  const log = new UpdateLog(fleet);
  const serveFile =
    (name: string, type: string): Handler =>
    async (_, response) => {
      const bytes = await readFile(new URL(name, directory));
      writeHeaders(response, type).end(bytes);
    };
  const serveApp =
    (buildBody: (entry: FleetEntry) => AppDetail | Promise<ObjectList> | undefined): Handler =>
    async (request, response) => {
      const entry = fleet.get(getQueryParameter(request, 'key'));
      const body = entry && (await buildBody(entry));
      if (body) await sendJson(response, body);
      else sendText(response, 404);
    };
  const readCached = readObjects && cacheObjectReads(readObjects);
  return {
    'GET /': serveFile('index.html', 'text/html'),
    'GET /main.js': serveFile('main.js', 'text/javascript'),
    'GET /style.css': serveFile('style.css', 'text/css'),
    'GET /icon.svg': serveFile('icon.svg', 'image/svg+xml'),
    'GET /api/updates': (request, response) => {
      if (getQueryParameter(request, 'clusters') === 'all') void refreshRemote?.();
      return sendJson(response, log.readUpdate(getQueryParameter(request, 'cursor')));
    },
    // The command flags and the objects are the local cluster's, and must not be shown for a remote app of the same name.
    'GET /api/app': serveApp((entry) => ({
      ...buildAppDetail(entry, fleet.isRemote(entry) ? undefined : commandTarget),
      hasObjects: readObjects !== undefined && !fleet.isRemote(entry),
    })),
    ...(readCached && {
      'GET /api/objects': serveApp((entry) => (fleet.isRemote(entry) ? undefined : readCached(entry))),
    }),
  };
}
