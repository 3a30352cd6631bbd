import semver from 'semver';
import manifest from '../../../package.json' with { type: 'json' };
import type { KubeObject } from '../../api/object.ts';
import { FatalError } from '../../api/problem.ts';
import { getNestedField, getNestedList, type Json } from '../../lib/json.ts';
import { type Credentials, parseRemote, type Remote, SECRET_MOUNT_PATH } from './credentials.ts';
import { parseVersionTag } from './record-formats.ts';

/** Flags of `rungs run` by name. */
export type RunSettings = Readonly<Record<string, string | boolean>>;

/** The options of one `rungs init`. An omitted option keeps its installed value. */
export interface InstallRequest {
  readonly namespace: string;
  readonly settings: RunSettings;
  readonly credentials: Credentials;
  /** The settings and Secret keys to remove. */
  readonly unset: readonly string[];
  readonly image?: string;
  readonly version?: string;
  readonly replicas?: number;
  readonly memory?: string;
  readonly secret?: string;
  readonly imagePullSecret?: string;
}

/** An InstallRequest merged with the existing Deployment and the defaults. */
export interface InstallSpec {
  readonly namespace: string;
  readonly settings: RunSettings;
  readonly remote: Remote;
  /** The installed repository's host, if it differs from `remote.host`. */
  readonly previousHost?: string;
  readonly image: string;
  /** The Rungs version in `image`, if known. */
  readonly version?: string;
  readonly replicas: number;
  readonly memory: string;
  readonly secret: string;
  readonly imagePullSecret?: string;
}

/** Rungs publishes no image. A localhost name resolves only on the node, so no third party can supply it. */
export const LOCAL_IMAGE = 'localhost/rungs';
const IMAGE = /^(?<name>[\w.\-:[\]/]+?)(?::(?<tag>\w[\w.-]{0,127}))?(?<digest>@\w+:[\da-f]{32,})?$/;

function findByName(parent: Json | undefined, list: string, name: string): Json | undefined {
  return getNestedList(parent, list).find((item) => getNestedField(item, 'name') === name);
}

function getNestedString(parent: Json | undefined, ...keys: readonly string[]): string | undefined {
  return getNestedField(parent, ...keys)?.toString();
}

/** Escapes $ as $$, because the kubelet expands $(NAME) in arguments. */
export function formatRunArguments(settings: RunSettings): string[] {
  const flags = Object.entries(settings).flatMap(([name, value]) => {
    if (typeof value === 'string') return `--${name}=${value.split('$').join('$$')}`;
    return value ? `--${name}` : [];
  });
  return ['run', ...flags.sort()];
}

/** Omits flags that point into the Secret mount, since they are derived from the Secret's keys. */
function parseRunArguments(args: readonly Json[]): RunSettings {
  const flags = args.flatMap((argument, index) => {
    const [, name, inline] = /^--([\w-]+)(?:=(.*))?$/s.exec(String(argument)) ?? [];
    const next = args[index + 1]?.toString();
    const value = inline ?? (next?.startsWith('-') ? undefined : next);
    return name === undefined || value?.startsWith(SECRET_MOUNT_PATH)
      ? []
      : [[name, value?.split('$$').join('$') ?? true]];
  });
  return Object.fromEntries(flags);
}

function chooseImage(
  { image, version }: InstallRequest,
  installed: string | undefined,
): Pick<InstallSpec, 'image' | 'version'> {
  const base = image ?? installed ?? `${LOCAL_IMAGE}:${manifest.version}`;
  const { name, tag, digest } = IMAGE.exec(base)?.groups ?? {};
  if (name === undefined || name.includes('//'))
    throw new FatalError('--image is not a valid image name. Write one like registry.example.com/rungs:1.2.3.');
  if (version === undefined) return { image: base, version: parseVersionTag(tag) };
  if (!semver.valid(version)) throw new FatalError(`--version is ${version}. Give a full version, such as 1.2.3.`);
  return { image: image && (tag || digest) ? image : `${name}:${version}`, version };
}

function chooseSettings({ settings, unset }: InstallRequest, installed: RunSettings): RunSettings {
  const pollFlags = 'interval' in settings || 'schedule' in settings ? ['interval', 'schedule'] : [];
  const kept = Object.entries(installed).filter(([name]) => !unset.includes(name) && !pollFlags.includes(name));
  return { ...Object.fromEntries(kept), ...settings };
}

export function resolveInstallSpec(request: InstallRequest, deployment: KubeObject | undefined): InstallSpec {
  const pod = getNestedField(deployment, 'spec', 'template', 'spec');
  const container = findByName(pod, 'containers', 'rungs');
  const installed = parseRunArguments(getNestedList(container, 'args'));
  const settings = chooseSettings(request, installed);
  if (typeof settings.repo !== 'string')
    throw new FatalError('--repo is missing. Give the HTTPS or SSH URL of the repository to sync from.');
  const remote = parseRemote(settings.repo);
  const previousHost = typeof installed.repo === 'string' ? parseRemote(installed.repo).host : undefined;
  const replicas = request.replicas ?? Number(getNestedField(deployment, 'spec', 'replicas') ?? 1);
  const shards = Number(settings.shards);
  const pullSecret = getNestedString(getNestedList(pod, 'imagePullSecrets')[0], 'name');
  return {
    namespace: request.namespace,
    settings: { ...settings, repo: remote.url },
    remote,
    previousHost: previousHost === remote.host ? undefined : previousHost,
    ...chooseImage(request, getNestedString(container, 'image')),
    replicas: shards > 1 ? Math.max(replicas, shards) : replicas,
    memory: request.memory ?? getNestedString(container, 'resources', 'limits', 'memory') ?? '2Gi',
    secret:
      request.secret ??
      getNestedString(findByName(pod, 'volumes', 'credentials'), 'secret', 'secretName') ??
      'rungs-credentials',
    imagePullSecret: request.imagePullSecret ?? (request.unset.includes('image-pull-secret') ? undefined : pullSecret),
  };
}
