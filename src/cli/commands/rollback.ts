import { describeVersion, formatVersionPhrase } from '../../api/version.ts';
import type { RollbackResult } from '../../manager/index.ts';
import { rollBackApp } from '../../manager/index.ts';
import type { GlobalFlags } from '../flags.ts';
import { print } from '../output.ts';
import { buildWriteSettings } from '../settings.ts';

function formatResult({ kind, status: { app, installed, message } }: RollbackResult): string {
  switch (kind) {
    case 'done':
      return `${app} is rolled back${formatVersionPhrase('to', installed)}. The step is not taken again until the app's inputs change, or \`rungs retry ${app}\`.`;
    case 'failed':
      return `${app}: ${message}`;
    case 'expired':
      return `${app} is not rolled back: its step finished, or another began. \`rungs status ${app}\` shows which.`;
    case 'suspended':
      return `${app} is suspended, and will be rolled back once it is resumed.`;
    case 'needsSource':
      return `${app} will be rolled back by the next sync, which renders ${describeVersion(installed, 'the previous revision')} from git.`;
    case 'inProgress':
      return `The rollback of ${app} is requested, and has not finished. \`rungs status ${app}\` shows its progress.`;
  }
}

export async function runRollbackCommand(
  flags: GlobalFlags & { readonly force?: boolean },
  [app = '']: string[],
): Promise<number> {
  const result = await rollBackApp(await buildWriteSettings(flags), app, flags.force === true);
  const { kind, status } = result;
  const hasFailed = kind === 'failed' || kind === 'expired';
  print(flags, { ...status, rolledBack: kind === 'done', requested: kind !== 'done' && !hasFailed }, () =>
    formatResult(result),
  );
  return hasFailed ? 1 : 0;
}
