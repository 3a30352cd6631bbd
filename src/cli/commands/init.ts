import { Option } from 'commander';
import { FatalError } from '../../api/problem.ts';
import { ClusterContext } from '../../installation/index.ts';
import { ApiError, createApiClient } from '../../kube/index.ts';
import { writeYaml } from '../../lib/yaml/write.ts';
import { parseNotificationKinds, parseReceiverUrls } from '../../reporting/notifications/notifier.ts';
import { checkClusterName, checkStatusBranch } from '../../reporting/status-branch/index.ts';
import { parseAllowedKeys } from '../../secrets/sops/keys.ts';
import {
  type Change,
  CREDENTIAL_KEYS,
  type CredentialKey,
  checkRecords,
  type InstallRequest,
  type InstallResult,
  installCrd,
  installRungs,
  LOCAL_IMAGE,
  loadCrdManifests,
  previewInstall,
  waitForRollout,
} from '../../workflows/init/index.ts';
import { buildClusterSettings } from '../cluster-settings.ts';
import {
  normalizeAppsPath,
  parseAuthorFlag,
  parseDurationFlag,
  parseIntervalFlag,
  parseShardCount,
} from '../flag-values.ts';
import { FORWARDED_FLAGS, type GlobalFlags } from '../flags.ts';
import { checkGithubAppIds, type GithubAppFlags } from '../github-app.ts';
import { createStopSignal, print, printError } from '../output.ts';
import { parsePrometheusUrl } from '../prometheus.ts';
import { readSecret } from '../read-secret.ts';
import { checkSchedule, type PollFlags } from '../schedule.ts';
import { parseTenants } from '../tenants.ts';

interface InitFlags extends GlobalFlags, PollFlags, GithubAppFlags {
  readonly path?: string;
  readonly tenants?: string;
  readonly image?: string;
  readonly version?: string;
  readonly replicas?: string;
  readonly memory?: string;
  readonly secret?: string;
  readonly imagePullSecret?: string;
  readonly unset?: readonly string[];
  readonly dryRun?: boolean;
  readonly crdOnly?: boolean;
  readonly check?: boolean;
  readonly wait?: boolean;
  readonly timeout: string;
}

function getFlagValue(flags: InitFlags, name: string): string | boolean | undefined {
  return Reflect.get(flags, new Option(`--${name}`).attributeName());
}

function hasCredentials({ username, password }: URL): boolean {
  return username !== '' || password !== '';
}

/** Validates the forwarded flags here, where an invalid value would otherwise surface as a crashing Pod. */
function readSettings(flags: InitFlags): InstallRequest['settings'] {
  const entries = FORWARDED_FLAGS.flatMap((name) => {
    const value = getFlagValue(flags, name);
    // An invalid value would otherwise fail only when the Pod starts.
    if (name === 'git-author' && value) parseAuthorFlag(String(value));
    return value === undefined ? [] : [[name, value] as const];
  });
  for (const [name, value] of entries) {
    if (name.endsWith('interval'))
      (name === 'source-interval' ? parseDurationFlag : parseIntervalFlag)(name, String(value));
    if (name === 'forge-url' && String(value).includes('@'))
      throw new FatalError('--forge-url contains credentials. Remove them, and set RUNGS_FORGE_TOKEN.');
    if (name === 'prometheus-url' && hasCredentials(parsePrometheusUrl(String(value))))
      throw new FatalError(
        '--prometheus-url contains credentials. Use --prometheus-token-file, or put the URL in the Secret rungs-environment as RUNGS_PROMETHEUS_URL.',
      );
    if (name === 'shards') parseShardCount(String(value));
    if (name === 'sops-keys') parseAllowedKeys(String(value));
    if (name === 'notify-on') parseNotificationKinds(String(value).split(','));
    if (name === 'path') normalizeAppsPath(String(value));
    if (name === 'cluster') checkClusterName(String(value));
    if (name === 'status-branch') checkStatusBranch(String(value), getFlagValue(flags, 'branch')?.toString());
  }
  checkSchedule(flags);
  checkGithubAppIds(flags);
  const settings = Object.fromEntries(entries);
  return flags.tenants === undefined ? settings : { ...settings, tenants: JSON.stringify(parseTenants(flags)) };
}

function readCredential(flags: InitFlags, key: CredentialKey): string | undefined {
  const urls: unknown = getFlagValue(flags, key);
  if (Array.isArray(urls)) {
    // The Pod reads the list from a variable, where commas separate the URLs.
    return parseReceiverUrls(key, urls)
      .map(({ href }) => href.replaceAll(',', '%2C'))
      .join(',');
  }
  const file = getFlagValue(flags, `${key}-file`)?.toString();
  const text = readSecret(key, getFlagValue(flags, key)?.toString(), file);
  // ssh rejects a key with CRLF line endings or without a trailing newline.
  return file && !key.endsWith('-token') ? `${text?.replaceAll('\r\n', '\n')}\n` : text;
}

export function readRequest(flags: InitFlags): InstallRequest {
  const { image, version, replicas, memory, secret, imagePullSecret, unset = [] } = flags;
  if (replicas !== undefined && !/^\d{1,2}$/.test(replicas))
    throw new FatalError(`--replicas is ${replicas}. Give 1, or 2 to have a standby.`);
  const removable = [...FORWARDED_FLAGS.filter((name) => name !== 'repo'), 'image-pull-secret', ...CREDENTIAL_KEYS];
  const unknown = unset.find((name) => !removable.includes(name));
  if (unknown !== undefined)
    throw new FatalError(`--unset ${unknown} is not a removable setting. Use one of ${removable.join(', ')}.`);
  const credentials = CREDENTIAL_KEYS.map((key) => [key, readCredential(flags, key)]).filter(([, text]) => text);
  return {
    namespace: flags.systemNamespace,
    settings: readSettings(flags),
    credentials: Object.fromEntries(credentials),
    replicas: replicas === undefined ? undefined : Number(replicas),
    ...{ image, version, memory, secret, imagePullSecret, unset },
  };
}

function printResult(flags: InitFlags, value: object, lines: readonly string[]): void {
  print(flags, value, () => (flags.output === 'yaml' ? writeYaml(value).trimEnd() : lines.join('\n')));
}

function formatChanges(changes: readonly Change[]): string[] {
  return changes.map(({ object, action }) => `${object} ${action}`);
}

function formatResult({ changes, image, namespace, settings, secret }: InstallResult): string[] {
  const flags = Object.entries(settings).flatMap(([name, value]) =>
    value === false ? [] : `--${name}${value === true ? '' : ` ${value}`}`,
  );
  return [
    ...formatChanges(changes),
    '',
    `Image:       ${image}, in ${namespace}`,
    `Settings:    ${flags.join(' ')}`,
    `Credentials: ${secret.keys.length > 0 ? `${secret.keys.join(', ')} from Secret/${secret.name}` : 'none'}`,
  ];
}

function printImageHint(): void {
  printError(
    `Rungs publishes no image. Load ${LOCAL_IMAGE}, built from its Dockerfile, onto the nodes, or name your own with --image.`,
  );
}

function printDryRun(flags: InitFlags): void {
  const { objects, secret } = flags.crdOnly ? { objects: loadCrdManifests() } : previewInstall(readRequest(flags));
  print(flags, { apiVersion: 'v1', kind: 'List', items: objects }, () =>
    flags.output === 'yaml'
      ? objects.map(writeYaml).join('---\n').trimEnd()
      : objects.map(({ kind, metadata }) => `${kind}/${metadata.name} (dry run)`).join('\n'),
  );
  if (!flags.crdOnly && flags.image === undefined) printImageHint();
  if (secret?.keys.length)
    printError(
      `Secret/${secret.name} is not shown. Create it in ${flags.systemNamespace} with: ${secret.keys.join(', ')}.`,
    );
}

async function runInit(flags: InitFlags, cluster: ClusterContext): Promise<void> {
  const signal = createStopSignal();
  if (flags.check) {
    const records = await checkRecords(cluster);
    return printResult(flags, { records }, [`This Rungs can read all ${records} records in ${flags.systemNamespace}.`]);
  }
  if (flags.crdOnly) {
    const changes = await installCrd(cluster, signal);
    return printResult(flags, { changes }, formatChanges(changes));
  }
  const timeoutMs = parseDurationFlag('timeout', flags.timeout);
  const result = await installRungs(cluster, readRequest(flags), signal);
  printResult(flags, result, formatResult(result));
  if (flags.image === undefined && result.image.startsWith(`${LOCAL_IMAGE}:`)) printImageHint();
  if (!flags.wait) return;
  await waitForRollout(cluster.objects, result.namespace, { timeoutMs, signal, onProgress: printError });
  printError('Rungs is ready.');
}

export async function runInitCommand(flags: InitFlags): Promise<number> {
  if (flags.dryRun) {
    printDryRun(flags);
    return 0;
  }
  const client = await createApiClient(buildClusterSettings(flags));
  const cluster = new ClusterContext(client, flags.systemNamespace);
  try {
    await runInit(flags, cluster);
    return 0;
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    const fix = error.status === 403 ? 'Use an account that is cluster-admin' : 'Correct the cause';
    throw new FatalError(`The API server rejected a request: ${error.message}. ${fix}, and run \`rungs init\` again.`);
  } finally {
    cluster.close();
    await client.close();
  }
}
