import type { NextAction } from '../api/dashboard.ts';
import { describeRevert } from '../api/rollback.ts';
import type { AppStatus } from '../api/status.ts';
import { describeVersion, formatVersionPhrase } from '../api/version.ts';
import { quoteShellArgument } from '../lib/shell.ts';
import { summarizeApp } from './app-summary.ts';

/** The flags that suggested commands repeat. Each is undefined where its default applies. */
export interface CommandTarget {
  readonly kubeconfig?: string;
  readonly context?: string;
  readonly systemNamespace?: string;
}

/** Formats `rungs VERB APP FLAGS...` for one app. */
type CommandFormatter = (verb: string, ...flags: string[]) => string;

function formatCommand(words: readonly string[]): string {
  return words.map(quoteShellArgument).join(' ');
}

function listFlag(name: string, value: string | undefined): string[] {
  return value === undefined ? [] : [name, value];
}

function orderArguments(app: string, flags: readonly string[]): string[] {
  return app.startsWith('-') ? [...flags, '--', app] : [app, ...flags];
}

/** The return from the attempted version to the installed one. */
function listRollbackActions({ installed, attempted, reversible }: AppStatus, format: CommandFormatter): NextAction[] {
  if (attempted === undefined) return [];
  if (installed === undefined)
    return [
      { text: 'This is the first install, so there is no version to go back to. Deleting the app file uninstalls it.' },
    ];
  const revert = describeRevert(installed, attempted);
  if (reversible)
    return [
      { text: `To go back${formatVersionPhrase('to', installed)}, ${revert}, or run:`, command: format('rollback') },
    ];
  const text = `The step is not reversible. To go back, make sure that ${describeVersion(installed, 'the previous revision')} can read the app's data, run this, and then ${revert}:`;
  return [{ text, command: format('rollback', '--force') }];
}

function listFailureActions(status: AppStatus, format: CommandFormatter): NextAction[] {
  const { installed, reversible, rollback } = status;
  const repeat = { text: 'Commit a fix, or take the step again:', command: format('retry') };
  if (rollback?.state === 'done')
    return [
      {
        text: `${describeVersion(installed, 'The previous revision')} is restored, and the step is not retried. To stay there, ${describeRevert(installed, rollback.from)}.`,
      },
      repeat,
    ];
  if (rollback?.state === 'failed') {
    const text = `The cluster may have objects of both the failed step and ${describeVersion(installed, 'the previous revision')}. Remove the cause, and roll back again:`;
    return [{ text, command: reversible ? format('rollback') : format('rollback', '--force') }, repeat];
  }
  const retry = { text: 'Commit a fix, or fix the cluster and retry now:', command: format('retry') };
  return [retry, ...(rollback ? [] : listRollbackActions(status, format))];
}

/** `wait.command` is not used, because anyone who can push to the status branch can set it to any text. */
function listGateActions({ app, wait, approval }: AppStatus, format: CommandFormatter): NextAction[] {
  switch (wait?.gate) {
    case 'approval':
      return [{ text: 'Approve the step:', command: format('approve', ...listFlag('--to', approval?.version)) }];
    case 'confirmation':
      return [{ text: 'Restore the app file, or confirm the uninstall:', command: format('remove') }];
    case 'check':
      return [
        {
          text: 'The step starts by itself once its checks pass. To go on without a check of the package, add `skipChecks: [NAME]` to the app file.',
        },
      ];
    case 'freeze':
    case 'window':
      return [{ text: `To start sooner, commit a change to \`${wait.gate}\` in the app file.` }];
    case 'promotion':
    case 'halt': {
      const target = formatCommand(orderArguments(app, listFlag('--cluster', wait.cluster)));
      return [
        {
          text: 'Inspect the leading cluster, from a checkout of the repository:',
          command: `rungs status --repo "$(git remote get-url origin)" ${target}`,
        },
        { text: `To go on without ${wait.cluster}, remove it from \`after\` in the app file.` },
      ];
    }
    default:
      return [];
  }
}

function listPhaseActions(status: AppStatus, format: CommandFormatter): NextAction[] {
  const { attempted, failedAt, suspendedBy } = status;
  switch (summarizeApp(status).state) {
    case 'Failed':
      return listFailureActions(status, format);
    case 'Blocked': {
      const text = `Resolve the problem in the message. Until then ${attempted ? 'the upgrade is paused' : 'the change is not applied'}.`;
      return [{ text }, ...listRollbackActions(status, format)];
    }
    case 'Suspended':
      if (suspendedBy === 'file') return [{ text: 'To continue, remove `suspend` from the app file.' }];
      return suspendedBy === 'command'
        ? [{ text: 'Continue upgrades and drift correction:', command: format('resume') }]
        : [];
    case 'Removed':
      return [{ text: 'Delete the kept objects once their data is no longer needed. The app is listed until then.' }];
    case 'Waiting':
      return [...listGateActions(status, format), ...(failedAt ? listRollbackActions(status, format) : [])];
    default:
      return listGateActions(status, format);
  }
}

/** What an operator can do next. */
export function listNextActions(status: AppStatus, target: CommandTarget = {}): NextAction[] {
  const { app, namespace = app } = status;
  const clusterFlags = [...listFlag('--kubeconfig', target.kubeconfig), ...listFlag('--context', target.context)];
  const recordFlags = [...clusterFlags, ...listFlag('--system-namespace', target.systemNamespace)];
  const inspect = {
    text: 'Inspect the unhealthy objects. The status clears by itself once they recover:',
    command: formatCommand(['kubectl', '-n', namespace, 'get', 'pods', ...clusterFlags]),
  };
  const actions = listPhaseActions(status, (verb, ...flags) =>
    formatCommand(['rungs', verb, ...orderArguments(app, [...flags, ...recordFlags])]),
  );
  return summarizeApp(status).isDegraded ? [inspect, ...actions] : actions;
}
