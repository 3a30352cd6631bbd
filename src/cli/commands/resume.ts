import { submitRequest } from '../../manager/index.ts';
import { buildClusterSettings } from '../cluster-settings.ts';
import type { GlobalFlags } from '../flags.ts';
import { print } from '../output.ts';

export async function runResumeCommand(flags: GlobalFlags, [app = '']: string[]): Promise<number> {
  let wasSuspended = false;
  const { suspendedByFile: byFile = false, file } = await submitRequest(
    buildClusterSettings(flags),
    app,
    ({ requests }) => {
      wasSuspended = requests.suspend !== undefined;
      return { suspend: null };
    },
  );
  const text = byFile
    ? `${app} is ${wasSuspended ? 'still ' : ''}suspended by ${file}. Remove \`suspend: true\` from that file.`
    : `${app} is ${wasSuspended ? 'resumed' : 'not suspended'}.`;
  print(flags, { app, suspended: byFile }, () => text);
  return byFile ? 1 : 0;
}
