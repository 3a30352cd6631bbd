import { syncRepository } from '../../manager/index.ts';
import { formatStatuses } from '../../reporting/index.ts';
import { getExitCode } from '../exit-code.ts';
import type { GitFlags, WriteFlags } from '../flags.ts';
import { print } from '../output.ts';
import { buildGitSettings, buildWriteSettings } from '../settings.ts';

export async function runSyncCommand(flags: GitFlags & WriteFlags & { readonly fullCheck?: boolean }): Promise<number> {
  const settings = { ...(await buildWriteSettings(flags)), fullCheckMs: flags.fullCheck ? 0 : undefined };
  const apps = await syncRepository(buildGitSettings(flags), settings);
  print(flags, { apps }, () => formatStatuses(apps));
  return getExitCode(apps);
}
