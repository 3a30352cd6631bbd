import { approveStep } from '../../manager/index.ts';
import { buildClusterSettings } from '../cluster-settings.ts';
import type { GlobalFlags } from '../flags.ts';
import { print } from '../output.ts';

export async function runApproveCommand(
  flags: GlobalFlags & { readonly to?: string },
  [app = '']: string[],
): Promise<number> {
  const { approval, isRepeated } = await approveStep(buildClusterSettings(flags), app, flags.to);
  const { from, version, approvedBy, approvedAt } = approval;
  const subject = `The step of ${app} from ${from} to ${version}`;
  print(flags, { app, approved: true, from, version, approvedBy, approvedAt }, () =>
    isRepeated
      ? `${subject} was already approved by ${approvedBy} at ${approvedAt}. Nothing changed.`
      : `${subject} is approved by ${approvedBy}. It starts once its other gates are open: immediately under \`rungs run\`, else at the next sync.`,
  );
  return 0;
}
