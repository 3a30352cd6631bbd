import { FatalError } from '../../api/problem.ts';
import { getHookProgress } from '../../installation/index.ts';
import { submitRequest } from '../../manager/index.ts';
import { buildClusterSettings } from '../cluster-settings.ts';
import type { GlobalFlags } from '../flags.ts';
import { print } from '../output.ts';

export async function runRetryCommand(
  flags: GlobalFlags & { readonly skipHook?: boolean },
  [app = '']: string[],
): Promise<number> {
  await submitRequest(buildClusterSettings(flags), app, (record) => {
    const hook = getHookProgress(record)?.currentHook;
    if (flags.skipHook && hook === undefined) {
      throw new FatalError(
        `${app} is ${record.report.phase}, and not stopped at a hook. Run \`rungs retry ${app}\` without --skip-hook.`,
      );
    }
    return { retry: new Date().toISOString(), skipHook: flags.skipHook ? hook : undefined, rollback: null };
  });
  const skipping = flags.skipHook ? ', skipping the hook that it stopped at' : '';
  print(
    flags,
    { app, retry: true, skipHook: flags.skipHook === true },
    () => `${app} will be retried${skipping}: immediately under \`rungs run\`, else at the next sync.`,
  );
  return 0;
}
