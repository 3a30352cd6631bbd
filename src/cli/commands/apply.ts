import type { AppPlan } from '../../api/plan.ts';
import { formatPlans, formatStatuses } from '../../reporting/index.ts';
import { applyWorkingTree, openWorkingSnapshot } from '../../workflows/apply/index.ts';
import { confirm } from '../confirm.ts';
import { getExitCode } from '../exit-code.ts';
import { normalizeAppsPath } from '../flag-values.ts';
import type { WriteFlags } from '../flags.ts';
import { print, printError } from '../output.ts';
import { buildWriteSettings } from '../settings.ts';

type ApplyFlags = WriteFlags & { readonly yes?: boolean };

export async function apply(flags: ApplyFlags, [dir = '.']: string[]): Promise<number> {
  const snapshot = await openWorkingSnapshot(dir, normalizeAppsPath(flags.path));
  const settings = await buildWriteSettings(flags);
  let plan: readonly AppPlan[] = [];
  const approve = async (plans: readonly AppPlan[]): Promise<boolean> => {
    plan = plans;
    if (flags.output === 'text') print(flags, plans, () => `${formatPlans(plans)}\n`);
    else if (!flags.yes) printError(formatPlans(plans));
    return flags.yes === true || confirm('Apply this?', settings.signal);
  };
  const apps = await applyWorkingTree(snapshot, settings, approve);
  if (apps === undefined) {
    if (flags.output === 'json') print(flags, { plan }, () => '');
    printError('Nothing was applied. Answer y, or pass --yes, to apply the plan.');
    return 1;
  }
  print(flags, { plan, apps }, () => formatStatuses(apps));
  return getExitCode(apps);
}

export function replace(flags: ApplyFlags, args: string[]): Promise<number> {
  printError('`rungs replace` is an alias: use `rungs apply`.');
  return apply(flags, args);
}
