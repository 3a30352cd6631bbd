// App names are global, so a tenant's file must not gain or block another app by taking its name.
import type { App, BrokenApp } from '../../api/app.ts';
import type { Problem } from '../../api/problem.ts';
import type { Tenant } from '../../api/tenant.ts';
import { findTenant, formatTenant } from '../../api/tenant.ts';
import type { Installation } from '../../installation/index.ts';
import { getLatestRevision } from '../../installation/index.ts';
import { isOutsideTenant } from '../context/app-access.ts';

type AppFile = App | BrokenApp;

export interface NameResolution {
  /** The files that may not have their name, each as a broken app that is named after its path. */
  readonly refused: ReadonlyMap<AppFile, BrokenApp>;
  /** By app name, why a record whose own file is gone stays where it is. */
  readonly refusedMoves: ReadonlyMap<string, Problem>;
}

/** A tenant may receive an app only if it could have installed it: the record gives access to its stored values. */
function mayReceive(tenant: Tenant, { namespace = '', inventory }: Installation): boolean {
  return ![namespace, ...inventory.map((entry) => entry.namespace)].some((name) => isOutsideTenant(tenant, name));
}

/**
 * Decides between files of different tenants that define one name. The directory that the app was installed from keeps
 * it. Otherwise a file outside every tenant wins, and between tenants none does.
 */
export function resolveAppNames(
  tenants: readonly Tenant[] | undefined,
  files: readonly AppFile[],
  records: readonly Installation[],
): NameResolution {
  const refused = new Map<AppFile, BrokenApp>();
  const refusedMoves = new Map<string, Problem>();
  if (!tenants?.length) return { refused, refusedMoves };
  const getTenant = ({ file }: Pick<AppFile, 'file'>): Tenant | undefined => findTenant(tenants, file);
  const recordsByName = new Map(records.map((record) => [record.name, record]));
  for (const [name, rivals] of Map.groupBy(files, (app) => app.name)) {
    const stored = recordsByName.get(name);
    const record = stored && (getLatestRevision(stored) || stored.inventory.length > 0) ? stored : undefined;
    const winner =
      (record && rivals.find((app) => getTenant(app) === getTenant(record))) ??
      rivals.find((app) => getTenant(app) === undefined) ??
      (new Set(rivals.map(getTenant)).size === 1 ? rivals[0] : undefined);
    const tenant = winner && getTenant(winner);
    const isMoveRefused = record && tenant && tenant !== getTenant(record) && !mayReceive(tenant, record);
    for (const app of rivals) {
      if (winner && !isMoveRefused && getTenant(app) === tenant) continue;
      const other = record ?? winner ?? rivals.find((rival) => getTenant(rival) !== getTenant(app));
      const problem: Problem = {
        code: 'Forbidden',
        at: 'locate' in app ? app.locate('name') : { file: app.file },
        message: `The name ${name} is taken by the app of ${other?.file}, which has another tenant.`,
        fix: 'Set another `name`.',
      };
      refused.set(app, {
        name: app.file,
        named: true,
        file: app.file,
        problems: [problem, ...('problems' in app ? app.problems : [])],
      });
    }
    if (record && (isMoveRefused || winner === undefined)) {
      const cause = tenant
        ? `it has objects outside the namespaces of ${formatTenant(tenant)}`
        : 'only one can have it';
      refusedMoves.set(name, {
        code: 'Forbidden',
        at: { file: record.file },
        message: `${name} cannot move to ${rivals.map(({ file }) => file).join(' and ')}: ${cause}.`,
        fix: `Restore ${record.file}, or run \`rungs remove ${name}\` to uninstall it.`,
      });
    }
  }
  return { refused, refusedMoves };
}
