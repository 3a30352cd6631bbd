import { formatKindName } from '../../api/object.ts';
import type { AppPlan } from '../../api/plan.ts';
import { selectErrors } from '../../api/problem.ts';
import type { InventoryEntry } from '../../installation/index.ts';
import { getEntryKey } from '../../installation/index.ts';
import { summarizeNames } from '../../lib/summarize-names.ts';
import type { Decision, OwnershipReader, PlanContext } from '../../planner/index.ts';
import {
  hasDrifted,
  listDriftCheckedEntries,
  loadKinds,
  registerRenderedSecrets,
  registerStoredSecrets,
  renderAppliedEntries,
} from '../../planner/index.ts';

const MAX_LISTED_DRIFT = 10;

type DriftDescription = Pick<AppPlan, 'notes' | 'problems'>;

const NO_DRIFT: DriftDescription = { notes: [], problems: [] };

function formatEntries(entries: readonly InventoryEntry[]): string {
  return summarizeNames(entries.map(formatKindName), MAX_LISTED_DRIFT);
}

/** What a sync does about the drift of an app that takes no step. The caller redacts the result with `context.redactor`. */
export async function describeDrift(
  context: PlanContext,
  ownership: OwnershipReader,
  { kind, record, resolved }: Decision,
): Promise<DriftDescription> {
  const { cluster } = context;
  if (cluster === undefined || resolved === undefined || (kind !== 'upToDate' && kind !== 'rolledBack'))
    return NO_DRIFT;
  const entries = listDriftCheckedEntries(record, ownership);
  await loadKinds(cluster.objects, entries, false);
  const drifted = entries.filter((entry) => hasDrifted(cluster.objects, entry));
  if (drifted.length === 0) return NO_DRIFT;

  const { tree, declaredApp: app } = resolved;
  // Planning rendered nothing, so the redactor lacks the secrets that these names may contain.
  await registerStoredSecrets(context, record);
  await registerRenderedSecrets(context, tree, app, record);
  const originals = await renderAppliedEntries({ context, record, tree, app }, drifted);
  const { reparable, irreparable } = Object.groupBy(drifted, (entry) =>
    originals.has(getEntryKey(entry)) ? 'reparable' : 'irreparable',
  );
  const notes = reparable ? [`Drift is corrected in ${formatEntries(reparable)}.`] : [];
  if (irreparable === undefined) return { notes, problems: [] };
  const failure = `${formatEntries(irreparable)} changed in the cluster, and cannot be restored from the available files.`;
  const problems = selectErrors(resolved.problems).map((cause) => ({
    ...cause,
    message: `${failure} ${cause.message}`,
  }));
  if (problems.length > 0) return { notes, problems };
  const outcome = kind === 'upToDate' ? ' A sync renders the app again, and takes a step if the result differs.' : '';
  return { notes: [...notes, failure + outcome], problems };
}
