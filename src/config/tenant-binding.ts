import type { App, BrokenApp } from '../api/app.ts';
import { collectProblems, type Problem } from '../api/problem.ts';
import { buildSopsRefusal, findTenant, formatNamespaceLimit, formatTenant, type Tenant } from '../api/tenant.ts';
import type { Tree } from '../api/tree.ts';
import type { AppFileResult } from './read-app.ts';

/** Unchanged files must yield the same App object. */
const boundApps = new WeakMap<App, App>();

/** Binds the app files of one tree to the tenants whose directories they are found in. */
export class TenantBinder {
  readonly #tree: Tree;
  readonly #tenants: readonly Tenant[];
  #physicalDirectories?: Promise<{ readonly path: string; readonly tenant: Tenant }[]>;

  constructor(tree: Tree, tenants: readonly Tenant[]) {
    this.#tree = tree;
    this.#tenants = tenants;
  }

  /** Returns the app with its tenant's account, or a BrokenApp if its files exceed what the tenant may do. */
  async bind({ result, files, encryptedFile }: AppFileResult): Promise<App | BrokenApp> {
    if (this.#tenants.length === 0) return result;
    const { name, file } = result;
    const tenant = findTenant(this.#tenants, file);
    const sources = 'locate' in result && result.path !== undefined ? [...files, result.path] : files;
    const fileProblems = [...(await this.#checkAuthors(tenant, file, sources)), ...checkSops(tenant, encryptedFile)];
    // These replace the file's own problems, which may quote values that the tenant must not see.
    if (fileProblems.length > 0)
      return { name, file, named: 'locate' in result || result.named, problems: fileProblems };
    if (tenant === undefined || !('locate' in result)) return result;
    const problems = checkAppIdentity(tenant, result);
    if (problems.length > 0) return { name, file, named: true, problems };
    return boundApps.getOrInsertComputed(result, () => ({ ...result, tenant, serviceAccount: tenant.serviceAccount }));
  }

  /** Whoever can edit a file that an app is read from, by `extends` or a symlink, acts with the app's identity. */
  async #checkAuthors(tenant: Tenant | undefined, file: string, sources: readonly string[]): Promise<Problem[]> {
    this.#physicalDirectories ??= Promise.all(
      this.#tenants.map(async (owner) => ({ path: (await this.#tracePath(owner.path)).at(-1) ?? '', tenant: owner })),
    );
    const directories = await this.#physicalDirectories;
    for (const source of sources) {
      for (const path of await this.#tracePath(source)) {
        const author = findTenant(this.#tenants, path) ?? findTenant(directories, path)?.tenant;
        if (author === undefined || author === tenant) continue;
        const message = `The app is read from ${path}, which ${formatTenant(author)} can edit.`;
        const fix = 'Copy that file, or move it to a directory that belongs to no tenant.';
        return [{ code: 'Forbidden', at: { file }, message, fix }];
      }
    }
    return [];
  }

  /** A path that cannot be resolved cannot be read either, which is reported by itself. */
  async #tracePath(path: string): Promise<readonly string[]> {
    return (await collectProblems([], () => this.#tree.tracePath?.(path))) ?? [path];
  }
}

function checkSops(tenant: Tenant | undefined, encryptedFile: string | undefined): Problem[] {
  if (tenant === undefined || tenant.allowSops || encryptedFile === undefined) return [];
  return [buildSopsRefusal(tenant, encryptedFile)];
}

function checkAppIdentity(tenant: Tenant, { name, namespace, serviceAccount, locate }: App): Problem[] {
  const problems: Problem[] = [];
  if (!tenant.namespaces.includes(namespace)) {
    problems.push({
      code: 'Forbidden',
      at: locate('namespace'),
      message: `${name} has the namespace ${namespace}, and ${formatNamespaceLimit(tenant)}.`,
      fix: `Set \`namespace: ${tenant.namespaces[0]}\`, or have ${namespace} added to --tenants.`,
    });
  }
  if (
    serviceAccount !== undefined &&
    ![serviceAccount, `${namespace}/${serviceAccount}`].includes(tenant.serviceAccount)
  ) {
    problems.push({
      code: 'Forbidden',
      at: locate('serviceAccount'),
      message: `${name} names the service account ${serviceAccount}, and ${formatTenant(tenant)} acts as ${tenant.serviceAccount}.`,
      fix: 'Remove `serviceAccount`.',
    });
  }
  return problems;
}
