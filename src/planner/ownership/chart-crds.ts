// A CRD from a chart's crds/ is created and upgraded only while it is this app's.
import semver from 'semver';
import type { App } from '../../api/app.ts';
import type { KubeObject } from '../../api/object.ts';
import { formatKindName } from '../../api/object.ts';
import type { Installation } from '../../installation/index.ts';
import { getEntryKey, isDesired } from '../../installation/index.ts';
import { hashManagedFields } from '../../kube/index.ts';
import type { Json } from '../../lib/json.ts';
import { getNestedField, getNestedList, getNestedMap, isMap } from '../../lib/json.ts';
import type { PlanContext } from '../context/plan-context.ts';
import type { OwnershipReader } from '../desired/coordinator.ts';
import type { DesiredObject, Step } from '../desired/step.ts';
import { hasAdoptConsent } from './existing-resources.ts';

/** The labels and annotations under which projects publish the release that a CRD is from. */
const VERSION_KEY = /(^|[/.-])version$/;

function listSchemaPaths(schema: Json | undefined, path: string): string[] {
  const children = Object.entries(getNestedMap(schema, 'properties')).flatMap(([name, child]) =>
    listSchemaPaths(child, `${path}.${name}`),
  );
  const items = getNestedField(schema, 'items') ?? getNestedField(schema, 'additionalProperties');
  return [path, ...children, ...(isMap(items) ? listSchemaPaths(items, `${path}[]`) : [])];
}

function listFieldPaths(crd: KubeObject): Set<string> {
  return new Set(
    getNestedList(crd, 'spec', 'versions').flatMap((version) =>
      listSchemaPaths(getNestedField(version, 'schema', 'openAPIV3Schema'), String(getNestedField(version, 'name'))),
    ),
  );
}

/** By the release in their metadata or, where that does not decide, by whether `live` has a field that `rendered` lacks. */
export function isNewerCrd(live: KubeObject, rendered: KubeObject): boolean {
  const [theirs = {}, ours = {}] = [live, rendered].map(({ metadata }) => ({
    ...metadata.labels,
    ...metadata.annotations,
  }));
  for (const key of Object.keys(ours).filter((key) => VERSION_KEY.test(key) && !key.includes('kubebuilder'))) {
    const [liveVersion, renderedVersion] = [semver.coerce(theirs[key]), semver.coerce(ours[key])];
    if (liveVersion && renderedVersion && semver.neq(liveVersion, renderedVersion))
      return semver.gt(liveVersion, renderedVersion);
  }
  return !listFieldPaths(live).isSubsetOf(listFieldPaths(rendered));
}

/** Describes the other owner of a chart's CRD. Undefined when the CRD is this app's, or is free to be created. */
async function findOtherOwner(
  { cluster }: PlanContext,
  ownership: OwnershipReader,
  app: App,
  record: Installation,
  crd: DesiredObject,
): Promise<string | undefined> {
  if (hasAdoptConsent(app, crd.ref)) return undefined;
  const entry = record.inventory.find(
    (candidate) => candidate.name === crd.ref.name && getEntryKey(candidate) === crd.key,
  );
  const [coOwner] = ownership.listCoOwners(app.name, crd.key);
  // Without a cluster, the inventory is inferred from the chart, and lists CRDs that the app may never have owned.
  if (cluster === undefined) return coOwner && `belongs to the app ${coOwner.app}`;
  if (entry && isDesired(entry) && entry.uid !== undefined) return undefined;
  const otherApp = coOwner?.app ?? ownership.findNextOwner(app.name, crd.key);
  if (otherApp !== undefined) return `belongs to the app ${otherApp}`;
  const live = await cluster.objects.withOwnReads().read(crd.object.apiVersion, crd.ref);
  const isOwn =
    live &&
    entry &&
    (entry.uid === undefined ? hashManagedFields(live) !== undefined : entry.uid === live.metadata.uid);
  return live === undefined || isOwn ? undefined : 'was installed by another tool';
}

/** Moves each chart CRD that has another owner from the step's `objects` to its `omittedCrds`. */
export async function omitForeignCrds(
  context: PlanContext,
  ownership: OwnershipReader,
  app: App,
  record: Installation,
  step: Step,
): Promise<Step> {
  const check = async (crd: DesiredObject): Promise<NonNullable<Step['omittedCrds']>> => {
    const owner = await findOtherOwner(context, ownership, app, record, crd);
    if (owner === undefined) return [];
    const name = formatKindName(crd.ref);
    const message = `${name} in the chart's crds/ ${owner}, and is left as it is.`;
    const fix = `Add \`adopt: {objects: [${name}]}\` to ${app.file} to manage it here, or \`crds: skip\` to package.yaml to leave out all of crds/.`;
    return [{ crd, warning: { code: 'Conflict', at: app.locate('package'), message, fix, warning: true } }];
  };
  const omitted = (await Promise.all(step.objects.filter(({ isChartCrd }) => isChartCrd).map(check))).flat();
  if (omitted.length === 0) return step;
  const objects = step.objects.filter((desired) => !omitted.some(({ crd }) => crd === desired));
  return { ...step, objects, omittedCrds: [...(step.omittedCrds ?? []), ...omitted] };
}
