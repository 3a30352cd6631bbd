import { FatalError } from '../../api/problem.ts';
import { formatSuggestion } from '../../lib/suggest.ts';
import { Fleet, formatStatus, formatStatuses, type StatusView } from '../../reporting/index.ts';
import { getCommandTarget } from '../command-target.ts';
import { getExitCode } from '../exit-code.ts';
import type { ListenFlags } from '../listen.ts';
import { createStopSignal, print } from '../output.ts';
import { findRemoteUrl, readFleet, type SourceFlags } from '../status-source.ts';
import { type StatusFormatter, showChanges } from '../status-watch.ts';

type StatusFlags = SourceFlags & ListenFlags & { readonly watch?: boolean; readonly web?: boolean };

function createFormatter(flags: StatusFlags, app: string | undefined): StatusFormatter {
  const { repo } = flags;
  return {
    select({ cluster, status }) {
      if (app !== undefined && status.app !== app) return undefined;
      return repo === undefined ? status : { cluster, ...status };
    },
    format(statuses: readonly StatusView[]) {
      if (app === undefined) return formatStatuses(statuses);
      return (
        statuses.map((status) => formatStatus(status, getCommandTarget(flags))).join('\n\n---\n\n') ||
        `There is no app named ${app} yet.`
      );
    },
  };
}

async function showOnce(flags: StatusFlags, app: string | undefined): Promise<number> {
  const fleet = new Fleet();
  const view = createFormatter(flags, app);
  await readFleet(flags, fleet);
  const apps = fleet.list().flatMap((entry) => view.select(entry) ?? []);
  if (app !== undefined && apps.length === 0) {
    const names = fleet.list().map(({ status }) => status.app);
    throw new FatalError(
      `There is no app named ${app}. ${formatSuggestion(app, names, '`rungs status` lists the apps.')}`,
    );
  }
  print(flags, app !== undefined && apps.length === 1 ? apps[0] : { apps }, () => view.format(apps));
  return getExitCode(apps);
}

async function watchStatuses(flags: StatusFlags, app: string | undefined): Promise<number> {
  const fleet = new Fleet();
  const stdoutClosed = new AbortController();
  process.stdout.once('error', () => stdoutClosed.abort());
  await readFleet(flags, fleet, {
    signal: AbortSignal.any([createStopSignal(), stdoutClosed.signal]),
    onRead: () => showChanges(fleet, createFormatter(flags, app), flags.output),
  });
  return 0;
}

async function serveDashboard(flags: StatusFlags, app: string | undefined): Promise<number> {
  const fleet = new Fleet();
  const repo = flags.repo ?? (await findRemoteUrl(process.cwd()));
  const server = await (await import('../listen.ts')).listen(flags, { fleet });
  const url = `${server.url}/${app === undefined ? '' : `#${new URLSearchParams({ search: app })}`}`;
  const onRead = (): void => print(flags, { url }, () => `Serving the dashboard at ${url} (Ctrl-C to stop)`);
  await readFleet({ ...flags, repo }, fleet, { signal: createStopSignal(), onRead }).finally(server.close);
  return 0;
}

export function runStatusCommand(flags: StatusFlags, [app]: string[]): Promise<number> {
  if (flags.web) return serveDashboard(flags, app);
  return flags.watch ? watchStatuses(flags, app) : showOnce(flags, app);
}
