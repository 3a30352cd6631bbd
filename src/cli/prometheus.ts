import { unescape as unescapeQuery } from 'node:querystring';
import { FatalError } from '../api/problem.ts';
import type { PrometheusOptions } from '../clients/prometheus.ts';
import { encodeBasicAuth } from '../lib/http-headers.ts';
import type { RenderFlags } from './flags.ts';
import { redactor } from './output.ts';
import { readSecret } from './read-secret.ts';

/** The error quotes nothing of `text`, which may hold a password. */
export function parsePrometheusUrl(text: string): URL {
  const url = URL.parse(text);
  if (url?.protocol === 'http:' || url?.protocol === 'https:') return url;
  throw new FatalError('--prometheus-url is not an HTTP or HTTPS URL. Write it as http://prometheus.monitoring:9090.');
}

/** Credentials in the URL are sent as basic authentication, unless there is a token. */
export function buildPrometheusOptions(flags: RenderFlags): PrometheusOptions | undefined {
  if (!flags.prometheusUrl) return undefined;
  const url = parsePrometheusUrl(flags.prometheusUrl);
  const [username, password] = [unescapeQuery(url.username), unescapeQuery(url.password)];
  const basic = username || password ? encodeBasicAuth(username, password) : undefined;
  if (basic) redactor.add([password || username, basic.slice('Basic '.length)]);
  Object.assign(url, { username: '', password: '' });
  const getAuthorization = (): string | undefined => {
    const token = readSecret('prometheus-token', undefined, flags.prometheusTokenFile);
    return token ? `Bearer ${token}` : basic;
  };
  // An unreadable token file stops the command at its start.
  getAuthorization();
  return { url: url.href, getAuthorization, caFile: flags.caFile, env: process.env };
}
