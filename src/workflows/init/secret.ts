import { FatalError } from '../../api/problem.ts';
import type { LiveObject, ResourceClient } from '../../kube/index.ts';
import { getNestedField } from '../../lib/json.ts';
import { CREDENTIAL_KEYS, getUrlCredentials, SSH_KEYS } from './credentials.ts';
import type { InstallRequest, InstallSpec } from './install-spec.ts';

export interface SecretPlan {
  /** The credential keys that the Secret will contain. */
  readonly keys: readonly string[];
  /** A merge patch of the Secret's `data`, in base64. Null removes a key. */
  readonly edits: Readonly<Record<string, string | null>>;
}

export function planSecret(request: InstallRequest, { remote }: InstallSpec, live: LiveObject | undefined): SecretPlan {
  const kept = CREDENTIAL_KEYS.filter(
    (key) => getNestedField(live, 'data', key) !== undefined && !request.unset.includes(key),
  );
  const hasToken = 'git-token' in request.credentials || kept.includes('git-token') || request.secret !== undefined;
  const provided = { ...getUrlCredentials(remote, hasToken), ...request.credentials };
  const desired = [
    ...CREDENTIAL_KEYS.filter((key) => request.unset.includes(key) && !(key in provided)).map(
      (key) => [key, null] as const,
    ),
    ...Object.entries(provided).map(([key, text]) => [key, Buffer.from(text).toString('base64')] as const),
  ];
  return {
    keys: CREDENTIAL_KEYS.filter((key) => key in provided || kept.includes(key)),
    edits: Object.fromEntries(desired.filter(([key, value]) => value !== (getNestedField(live, 'data', key) ?? null))),
  };
}

/** Rejects settings with which `rungs run` would exit at startup. */
function checkPairedSettings({ settings, secret }: InstallSpec, keys: readonly string[]): void {
  const hasAppKey = keys.includes('github-app-key');
  const hasAppId = 'github-app-id' in settings;
  if (hasAppKey !== hasAppId || (!hasAppId && 'github-app-installation-id' in settings)) {
    throw new FatalError(
      `A GitHub App needs both --github-app-id and --github-app-key-file, or github-app-key in the Secret ${secret}. To stop using one, --unset each of its settings.`,
    );
  }
}

/** Rejects incomplete credentials, and a stored token that would be sent to a different host. */
export function checkSecret(
  request: InstallRequest,
  installSpec: InstallSpec,
  plan: SecretPlan,
  live: LiveObject | undefined,
): void {
  const { secret, namespace, remote, previousHost } = installSpec;
  if (request.secret !== undefined && plan.keys.length === 0 && request.unset.length === 0) {
    throw new FatalError(
      `The Secret ${secret} ${live ? 'has no key that Rungs reads' : `does not exist in ${namespace}`}. Create it with any of: ${CREDENTIAL_KEYS.join(', ')}.`,
    );
  }
  checkPairedSettings(installSpec, plan.keys);
  const missing = remote.ssh ? SSH_KEYS.filter((key) => !plan.keys.includes(key)) : [];
  if (missing.length > 0) {
    throw new FatalError(
      `A repository over SSH needs ${missing.map((key) => `--${key}-file`).join(' and ')}, or ${missing.join(' and ')} in the Secret ${secret}.`,
    );
  }
  const hostBoundKey = (['github-app-key', 'forge-token'] as const).find(
    (key) => plan.keys.includes(key) && !(key in request.credentials),
  );
  if (previousHost !== undefined && hostBoundKey && request.secret === undefined) {
    throw new FatalError(
      `The stored ${hostBoundKey} was for ${previousHost}, and would be used on ${remote.host}. Give --${hostBoundKey}-file, or add --unset ${hostBoundKey}.`,
    );
  }
  const renewed = 'git-token' in request.credentials || remote.password !== '' || request.secret !== undefined;
  if (previousHost !== undefined && plan.keys.includes('git-token') && !renewed) {
    throw new FatalError(
      `The stored git token was for ${previousHost}, and would be sent to ${remote.host}. Give a token, or add --unset git-token.`,
    );
  }
}

/** Patches only the edited keys, since the user may own the Secret. */
export async function writeSecret(
  objects: ResourceClient,
  { secret: name, namespace }: InstallSpec,
  { edits: data }: SecretPlan,
  live: LiveObject | undefined,
): Promise<LiveObject | undefined> {
  if (Object.keys(data).length === 0) return live;
  if (live) return objects.patch(live, { data });
  return objects.apply({ apiVersion: 'v1', kind: 'Secret', metadata: { name, namespace }, data });
}
