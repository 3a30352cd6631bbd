import type { Problem } from './problem.ts';

/** An entry of `--tenants`: the identity of the apps whose files are under one directory. */
export interface Tenant {
  /** Relative to the repository root, normalized; '' is the root. */
  readonly path: string;
  readonly namespaces: readonly string[];
  /** `NAME` in each app's own namespace, or `NAMESPACE/NAME`. */
  readonly serviceAccount: string;
  /** Whether its app files may contain SOPS-encrypted values. */
  readonly allowSops?: boolean;
}

export function isWithinDirectory(path: string, directory: string): boolean {
  return directory === '' || path === directory || path.startsWith(`${directory}/`);
}

/** The tenant with the longest `path` that contains `file`. */
export function findTenant<T extends Pick<Tenant, 'path'>>(
  tenants: readonly T[] | undefined,
  file: string,
): T | undefined {
  return tenants
    ?.filter(({ path }) => isWithinDirectory(file, path))
    .sort((left, right) => right.path.length - left.path.length)[0];
}

export function formatTenant({ path }: Pick<Tenant, 'path'>): string {
  return `the tenant ${path || '.'}`;
}

export function formatNamespaceLimit(tenant: Tenant): string {
  return `${formatTenant(tenant)} may use only ${tenant.namespaces.join(', ')}`;
}

/** Rungs' key decrypts any file that it is given, including a copy of another team's. */
export function buildSopsRefusal(tenant: Tenant, file: string): Problem {
  const message = `The file has encrypted values, and ${formatTenant(tenant)} may not use Rungs' SOPS key.`;
  const fix = 'Use a `secretRef`, or have `allowSops: true` set for the tenant in --tenants.';
  return { code: 'Forbidden', at: { file }, message, fix };
}
