// The Isolation invariant for apps: the identity that an app acts as, and the objects that it may touch.
import type { App } from '../../api/app.ts';
import type { Manifest } from '../../api/object.ts';
import { formatKindName, getObjectRef } from '../../api/object.ts';
import type { Problem } from '../../api/problem.ts';
import type { Tenant } from '../../api/tenant.ts';
import { findTenant, formatNamespaceLimit } from '../../api/tenant.ts';
import type { ClusterReader, Installation, ReservedObjects } from '../../installation/index.ts';
import { getLatestRevision } from '../../installation/index.ts';
import type { ApiRequest, ResourceClient } from '../../kube/index.ts';
import { ApiError, parseRequestTarget } from '../../kube/index.ts';

export type AppAccount = Partial<Pick<App, 'namespace' | 'serviceAccount' | 'tenant'>>;

export interface AccessSettings {
  readonly requireServiceAccount?: boolean;
  readonly tenants?: readonly Tenant[];
}

/** The account that maintains and uninstalls what `record` lists. `app` is undefined if its file is gone or invalid. */
export function selectAccount(
  { requireServiceAccount, tenants }: AccessSettings,
  record: Installation,
  app?: App,
): AppAccount {
  const recorded = { ...record, tenant: app?.tenant ?? findTenant(tenants, record.file) };
  if (app === undefined) return recorded;
  const hasMoved = getLatestRevision(record) !== undefined && record.namespace !== app.namespace;
  // Where an account is required, a file that drops its own does not make Rungs repair the app with full permissions.
  return hasMoved || (requireServiceAccount && !app.serviceAccount) ? recorded : app;
}

/** Whether the app was installed before `--require-service-account` was set, and has no account to act as. */
export function lacksRequiredAccount(settings: AccessSettings, record: Installation): boolean {
  return settings.requireServiceAccount === true && formatUserName(selectAccount(settings, record)) === undefined;
}

function formatUserName({ namespace = '', serviceAccount, tenant }: AppAccount): string | undefined {
  const account = tenant?.serviceAccount ?? serviceAccount;
  if (account === undefined) return undefined;
  // A record from before its tenant was configured can name any namespace.
  const home = tenant === undefined || tenant.namespaces.includes(namespace) ? namespace : tenant.namespaces[0];
  return `system:serviceaccount:${account.includes('/') ? account.replace('/', ':') : `${home}:${account}`}`;
}

/** Cluster-scoped objects, whose `namespace` is '', are left to the account's RBAC. */
export function isOutsideTenant(tenant: Tenant, namespace: string): boolean {
  return namespace !== '' && !tenant.namespaces.includes(namespace);
}

/**
 * The client for everything that is done for an app. It writes and dry-runs as the app's account, if it has one, and
 * for a tenant also reads objects as that account. It refuses reserved objects, and writes outside a tenant's namespaces.
 */
export function getAppClient(
  { objects, reserved }: Pick<ClusterReader, 'objects' | 'reserved'>,
  account: AppAccount,
): ResourceClient {
  const { tenant } = account;
  const admit = (request: ApiRequest): ApiRequest => {
    const target = parseRequestTarget(request.path);
    if (target === undefined) return request;
    if (tenant && request.method !== 'GET' && isOutsideTenant(tenant, target.namespace))
      throw ApiError.forbid(`it is in the namespace ${target.namespace}, and ${formatNamespaceLimit(tenant)}`);
    return reserved.admitRequest(request, target);
  };
  return objects.restrict({
    admit,
    user: formatUserName(account),
    readsAsUser: tenant !== undefined,
    isHidden: (ref) => reserved.includes(ref),
    namespaces: tenant?.namespaces,
  });
}

/** Finds what `getAppClient` would refuse among a step's objects and hooks, so that the step never starts. */
export function checkObjectAccess(
  reserved: ReservedObjects | undefined,
  { tenant, file }: App,
  manifests: readonly Manifest[],
): Problem[] {
  return manifests.flatMap(({ object, at }): Problem[] => {
    const ref = getObjectRef(object);
    const name = formatKindName(ref);
    const removal = `Remove it, with the patch \`{target: ${name}, remove: true}\` in ${file}`;
    if (reserved?.includes(ref)) {
      const message = `${name}${ref.namespace && ` in ${ref.namespace}`} is reserved for Rungs' own state and credentials.`;
      return [{ code: 'Forbidden', at, message, fix: `${removal}, and let \`rungs init\` or kubectl manage it.` }];
    }
    const namespace = ref.group === '' && ref.kind === 'Namespace' ? ref.name : ref.namespace;
    if (tenant === undefined || !isOutsideTenant(tenant, namespace)) return [];
    const message = `${name} needs the namespace ${namespace}, and ${formatNamespaceLimit(tenant)}.`;
    return [{ code: 'Forbidden', at, message, fix: `${removal}, or have ${namespace} added to --tenants.` }];
  });
}
