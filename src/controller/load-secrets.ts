import type { KubeObject } from '../api/object.ts';
import { collectProblems } from '../api/problem.ts';
import type { Installation } from '../installation/index.ts';
import { getLatestRevision } from '../installation/index.ts';
import { captureApiError, ignoreStatusCodes } from '../kube/index.ts';
import { HealthChecker, registerRenderedSecrets, registerStoredSecrets } from '../planner/index.ts';
import { identifyRevision, type ReconcileContext } from './execute-decision.ts';

type LoaderContext = Pick<
  ReconcileContext,
  'planContext' | 'snapshot' | 'action' | 'cache' | 'writer' | 'objects' | 'begunSteps'
>;

/** The unhealthy objects of an `all: true` health rule. They may be another app's, and the report quotes them. */
async function listWatchedObjects(
  { planContext, snapshot, objects }: LoaderContext,
  record: Installation,
): Promise<KubeObject[]> {
  const pkg = await collectProblems([], () =>
    planContext.reader.readPackage(snapshot.tree, record.package ?? record.name),
  );
  const rules = pkg?.health.filter(({ all }) => all) ?? [];
  if (rules.length === 0) return [];
  const checker = new HealthChecker(objects, record.inventory, rules);
  // Objects that the app's account may not list are quoted nowhere, and the report has to say why.
  const { unhealthy = [], unknown = [] } = (await ignoreStatusCodes(checker.check({ watch: false }), 403)) ?? {};
  return [...unhealthy, ...unknown].flatMap(({ object }) => object ?? []);
}

async function registerSecrets(context: LoaderContext, quotesCluster: boolean): Promise<void> {
  const {
    planContext,
    snapshot,
    action,
    cache,
    writer: { record },
  } = context;
  const revision = getLatestRevision(record);
  if (revision === undefined) return;
  if (quotesCluster) await registerStoredSecrets(planContext, record, await listWatchedObjects(context, record));
  const revisionKey = identifyRevision(revision);
  if (cache.redactedRevision === revisionKey) return;
  const begun = context.begunSteps.get(revisionKey);
  if (begun) await begun.secretTracer?.trace();
  else
    await registerRenderedSecrets(planContext, snapshot.tree, action.kind === 'valid' ? action.app : undefined, record);
  cache.redactedRevision = revisionKey;
}

/** Implements `ExecutionContext.loadSecrets`. Each call reads again, since a controller may just have written a Secret. */
export async function loadAppSecrets(context: LoaderContext, quotesCluster = true): Promise<string | undefined> {
  const error = await captureApiError(registerSecrets(context, quotesCluster));
  return (
    error &&
    `Details are withheld, because the app's Secrets cannot be read to redact them (HTTP ${error.status}). Let Rungs get and list Secrets in the app's namespaces.`
  );
}
