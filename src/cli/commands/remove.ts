import { removeApp } from '../../manager/index.ts';
import { getExitCode } from '../exit-code.ts';
import type { GlobalFlags } from '../flags.ts';
import { print } from '../output.ts';
import { buildWriteSettings } from '../settings.ts';

export async function runRemoveCommand(flags: GlobalFlags, [app = '']: string[]): Promise<number> {
  const removal = await removeApp(await buildWriteSettings(flags), app);
  if (removal.kind === 'handled') {
    const { status } = removal;
    const code = status ? getExitCode([status]) : 0;
    print(flags, { app, removed: code === 0, ...status }, () => `${app}: ${status?.message ?? 'Removed.'}`);
    return code;
  }
  if (removal.kind === 'expired') {
    const text = `${app} is not removed: git still has ${removal.file}. Delete that file and push, then run this again.`;
    print(flags, { app, removed: false, requested: false }, () => text);
    return 1;
  }
  const text =
    removal.kind === 'deferred'
      ? `${app} will be uninstalled by the next sync, if it runs within an hour and ${removal.file} is deleted. Otherwise the request expires.`
      : `The running controller will process the request. \`rungs status ${app}\` shows its progress.`;
  print(flags, { app, removed: false, requested: true }, () => text);
  return 0;
}
