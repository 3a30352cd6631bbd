import * as z from 'zod';
import { parseConfigFile } from '../api/files/config-node.ts';
import { namespaceName, objectName } from '../api/files/fields.ts';
import { validateNode } from '../api/files/validate.ts';
import { FatalError, type Problem, ValidationError } from '../api/problem.ts';
import { isWithinDirectory, type Tenant } from '../api/tenant.ts';
import { normalizeAppsPath } from './flag-values.ts';

const EXAMPLE = '[{path: apps/team-a, namespaces: [team-a], serviceAccount: deployer}]';

function isAccountName(text: string): boolean {
  const [name, namespace = 'default', ...rest] = text.split('/').reverse();
  return rest.length === 0 && objectName.safeParse(name).success && namespaceName.safeParse(namespace).success;
}

const tenantsSchema = z.strictObject({
  tenants: z.array(
    z.strictObject({
      path: z.string().min(1, 'is empty\nGive a directory, relative to the repository root.'),
      namespaces: z.array(namespaceName).min(1, 'is empty\nList at least one namespace.'),
      serviceAccount: z.string().refine(isAccountName, 'is not a service account\nWrite NAME or NAMESPACE/NAME.'),
      allowSops: z.boolean().optional(),
    }),
  ),
});

interface TenantFlags {
  readonly tenants?: string;
  readonly systemNamespace: string;
  readonly path?: string;
}

function parseEntries(text: string): Tenant[] {
  const problems: Problem[] = [];
  try {
    const root = parseConfigFile(`tenants:\n${text.replace(/^/gm, '  ')}`, '--tenants', problems);
    const parsed = root && validateNode(root, tenantsSchema, 'InvalidFile', problems);
    if (parsed && problems.length === 0) return parsed.tenants;
  } catch (error) {
    if (!(error instanceof ValidationError)) throw error;
    problems.push(...error.problems);
  }
  const lines = problems.map(({ message, fix }) => `\n  ${message} ${fix}`);
  throw new FatalError(`--tenants is invalid. Write a list such as ${EXAMPLE}.${lines.join('')}`);
}

/** Parses `--tenants`, a YAML list. Any mistake is fatal, since ignoring an entry would leave its apps unrestricted. */
export function parseTenants({ tenants: text, systemNamespace, path: appsPath }: TenantFlags): Tenant[] {
  if (text === undefined) return [];
  const tenants = parseEntries(text).map((tenant, index) => ({
    ...tenant,
    path: normalizeAppsPath(tenant.path, `tenants[${index}].path`),
  }));
  const appsDirectory = normalizeAppsPath(appsPath ?? '');
  for (const [index, { path, namespaces, serviceAccount }] of tenants.entries()) {
    const entry = `tenants[${index}]`;
    if (/[*?[]|\.(ya?ml|json)$/i.test(path))
      throw new FatalError(`${entry}.path is ${path}. Give one directory, not a file or a pattern.`);
    if (tenants.findIndex((other) => other.path === path) < index)
      throw new FatalError(`${entry}.path is ${path}, as in an earlier entry. Merge the two entries.`);
    if (!isWithinDirectory(path, appsDirectory) && !isWithinDirectory(appsDirectory, path)) {
      throw new FatalError(
        `${entry}.path is ${path}, which is outside --path ${appsDirectory}. Write it from the repository root, such as ${appsDirectory}/${path}.`,
      );
    }
    if (namespaces.includes(systemNamespace) || serviceAccount.startsWith(`${systemNamespace}/`)) {
      throw new FatalError(
        `${entry} names the system namespace ${systemNamespace}, which gives Rungs' own permissions. Use another namespace.`,
      );
    }
  }
  return tenants;
}
