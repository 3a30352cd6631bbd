import { submitRequest } from '../../manager/index.ts';
import { buildClusterSettings } from '../cluster-settings.ts';
import type { GlobalFlags } from '../flags.ts';
import { print } from '../output.ts';

export async function runSuspendCommand(
  flags: GlobalFlags & { readonly reason?: string },
  [app = '']: string[],
): Promise<number> {
  await submitRequest(buildClusterSettings(flags), app, () => ({ suspend: flags.reason || 'true' }));
  print(
    flags,
    { app, suspended: true },
    () => `${app} is suspended: upgrades and drift correction are paused until \`rungs resume ${app}\`.`,
  );
  return 0;
}
