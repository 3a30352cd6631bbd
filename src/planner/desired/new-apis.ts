import type { Installation } from '../../installation/index.ts';
import type { PlanContext } from '../context/plan-context.ts';

/** Whether the cluster now serves an API that the installed chart tested for and did not find. */
export async function hasNewApis(
  { cluster, pendingApiVersions = [] }: PlanContext,
  record: Installation | undefined,
): Promise<boolean> {
  const missingApis = record?.installed?.missingApis;
  if (missingApis === undefined) return false;
  const served = [...((await cluster?.objects.discovery.listApiVersions()) ?? []), ...pendingApiVersions];
  return missingApis.some((api) => served.includes(api));
}
