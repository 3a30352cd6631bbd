import type { App } from '../../api/app.ts';
import type { Problem } from '../../api/problem.ts';
import { isSameRepository } from '../../clients/git/index.ts';
import type { Installation, Origin } from '../../installation/index.ts';
import { getLatestRevision, RECORD_FORMAT } from '../../installation/index.ts';
import type { Services } from '../context/plan-context.ts';
/** A working tree outside git matches any branch. */
export function isSameOrigin(left: Origin, right: Origin): boolean {
  const isSameBranch = left.branch === undefined || right.branch === undefined || left.branch === right.branch;
  return isSameRepository(left.repository, right.repository) && left.path === right.path && isSameBranch;
}

function formatOrigin({ repository, branch, path }: Origin): string {
  return `${repository} (${branch ? `branch ${branch}, ` : ''}path ${path || '.'})`;
}

/** Why this process must not write the record at all. */
export function checkRecordWritable(
  record: Installation,
  origin: Origin,
  file: string,
  takeOver: boolean,
): Problem | undefined {
  const { name, stored } = record;
  const at = { file };
  if (stored?.decodeError) {
    const fix = `Restore Installation/${name} from a backup, or delete it to have what runs adopted.`;
    return { code: 'Unsupported', at, message: `The record of ${name} cannot be read (${stored.decodeError}).`, fix };
  }
  if (stored && stored.format > RECORD_FORMAT) {
    const message = `The record of ${name} has format ${stored.format}, and this Rungs reads up to ${RECORD_FORMAT}.`;
    return { code: 'Unsupported', at, message, fix: 'Upgrade Rungs.' };
  }
  const isEmpty = getLatestRevision(record) === undefined && record.inventory.length === 0;
  if (takeOver || isEmpty || isSameOrigin(record.source, origin)) return undefined;
  return {
    code: 'Identity',
    at,
    message: `${name} is managed from ${formatOrigin(record.source)}, not from ${formatOrigin(origin)}.`,
    fix: 'Give this app another name, or run once with --take-over to manage it from here.',
  };
}

export function checkIdentity({ requireServiceAccount }: Services, app: App, record: Installation): Problem[] {
  const problems = (['namespace', 'package'] as const)
    .filter((key) => getLatestRevision(record) !== undefined && record[key] !== undefined && record[key] !== app[key])
    .map(
      (key): Problem => ({
        code: 'Identity',
        at: app.locate(key),
        message: `${app.name} was installed with the ${key} ${record[key]}, and now names ${app[key]}.`,
        fix: `Restore \`${key}: ${record[key]}\`, or add a new app under another name and move the data.`,
      }),
    );
  const recordedRelease = record.releaseName ?? record.name;
  // A record that was derived from a status file does not have the release name.
  if (record.stored && getLatestRevision(record) && recordedRelease !== (app.releaseName ?? app.name)) {
    problems.push({
      code: 'Identity',
      at: app.locate('releaseName'),
      message: `${app.name} was installed with the release name ${recordedRelease}, and now has ${app.releaseName ?? app.name}.`,
      fix: `Set \`releaseName: ${recordedRelease}\`, or add a new app under another name and move the data.`,
    });
  }
  if (requireServiceAccount && !app.serviceAccount) {
    problems.push({
      code: 'Requirement',
      at: app.locate('serviceAccount'),
      message: `This Rungs applies only as an app's own service account, and ${app.name} names none.`,
      fix: `Add \`serviceAccount: NAME\`, an account in the namespace ${app.namespace}.`,
    });
  }
  return problems;
}
