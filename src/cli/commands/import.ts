import { directoryName } from '../../api/files/fields.ts';
import { FatalError } from '../../api/problem.ts';
import { ClusterContext } from '../../installation/index.ts';
import { ApiError, createApiClient, type ResourceClient } from '../../kube/index.ts';
import {
  executeDetach,
  formatCheckCommand,
  formatDetachSummary,
  formatImportReport,
  importApps,
  planDetach,
  summarizeDetach,
} from '../../workflows/import/index.ts';
import { buildClusterSettings } from '../cluster-settings.ts';
import { confirm } from '../confirm.ts';
import { normalizeAppsPath } from '../flag-values.ts';
import type { RenderFlags } from '../flags.ts';
import { print, printError } from '../output.ts';
import { buildRenderSettings } from '../settings.ts';

interface ImportFlags extends RenderFlags {
  readonly dir: string;
  readonly path?: string;
  readonly detach?: boolean;
  readonly yes?: boolean;
}

async function runImport(
  flags: ImportFlags,
  tool: 'flux' | 'argocd',
  input: string | ResourceClient,
  detachClient: ResourceClient | undefined,
): Promise<number> {
  const { report, imported } = await importApps(buildRenderSettings(flags), {
    tool,
    input,
    outputDirectory: flags.dir,
    path: flags.path === undefined ? undefined : normalizeAppsPath(flags.path),
    cluster: flags.cluster,
    willDetach: detachClient !== undefined,
  });
  if (detachClient === undefined) {
    print(
      flags,
      report,
      () =>
        `${formatImportReport(report)} Check them with ${formatCheckCommand(report, 'lint')}, then run again with --detach.`,
    );
    const hasConflict = report.apps.some(({ result }) => result === 'kept' || result === 'conflict');
    return hasConflict || report.apps.length === 0 ? 1 : 0;
  }

  const plan = await planDetach(detachClient, tool, imported);
  const summary = summarizeDetach(plan);
  const preview = `${formatImportReport(report)}\n\n${formatDetachSummary(summary)}`;
  if (flags.output === 'text') print(flags, report, () => preview);
  else if (!flags.yes) printError(preview);
  const canAsk = process.stdin.isTTY === true;
  const isApproved = plan.steps.length === 0 || flags.yes === true || (canAsk && (await confirm('Detach these?')));
  if (isApproved) await executeDetach(detachClient, plan);
  else
    printError(`Nothing was detached. ${canAsk ? 'Answer y, or pass' : 'There is no terminal to ask on: pass'} --yes.`);
  const isDetached = isApproved && plan.steps.length > 0;
  if (flags.output === 'json') print(flags, { ...report, detach: { ...summary, done: isDetached } }, () => '');
  else if (isDetached)
    print(
      flags,
      report,
      () => `\nDetached. Check the apps with ${formatCheckCommand(report, 'plan --live')}, then commit.`,
    );
  return isApproved && plan.skipped.size === 0 ? 0 : 1;
}

export async function runImportCommand(flags: ImportFlags, [tool, directory]: string[]): Promise<number> {
  if (tool !== 'flux' && tool !== 'argocd')
    throw new FatalError(`Cannot import from ${JSON.stringify(tool)}. Use flux or argocd.`);
  if (!directoryName.optional().safeParse(flags.cluster).success)
    throw new FatalError(
      `--cluster ${JSON.stringify(flags.cluster)} is not a valid name. Use letters, digits and hyphens.`,
    );
  if (directory !== undefined && !flags.detach) return runImport(flags, tool, directory, undefined);
  const client = await createApiClient(buildClusterSettings(flags));
  const cluster = new ClusterContext(client, flags.systemNamespace);
  try {
    return await runImport(flags, tool, directory ?? cluster.objects, flags.detach ? cluster.objects : undefined);
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    throw new FatalError(
      `A request to the cluster failed: ${error.message}. Correct the cause, and run the command again.`,
    );
  } finally {
    await Promise.all([cluster.close(), client.close()]);
  }
}
