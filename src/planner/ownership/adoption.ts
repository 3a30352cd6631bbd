import pMap from 'p-map';
import { formatKindName, getObjectRef } from '../../api/object.ts';
import type { Problem } from '../../api/problem.ts';
import { collectProblems, ValidationError } from '../../api/problem.ts';
import {
  consentsTo,
  formatVersionPhrase,
  getMinor,
  getMinVersion,
  getSeries,
  isAboveRange,
  isExactVersion,
  isOrdered,
  satisfies,
} from '../../api/version.ts';
import type { InventoryEntry } from '../../installation/index.ts';
import { getEntryKey, getLatestRevision } from '../../installation/index.ts';
import type { ResourceClient } from '../../kube/index.ts';
import { captureApiError, findForeignManager, hashManagedFields } from '../../kube/index.ts';
import type { HelmRelease } from '../../render/index.ts';
import { registerChecksums, registerSecrets } from '../../render/index.ts';
import { planAdoptedParameters, planParameters } from '../../upgrade/index.ts';
import { getAppClient } from '../context/app-access.ts';
import { isJob, OBJECT_CONCURRENCY } from '../desired/apply-stages.ts';
import { getDeclaredStep, loadRevisionParameters } from '../desired/parameters.ts';
import type { Step } from '../desired/step.ts';
import { buildInventoryEntry, renderStep } from '../desired/step.ts';
import type { ResolvedTarget } from '../desired/target.ts';
import { loadVersion } from '../desired/target.ts';
import type { LiveMatch } from '../live/existing-objects.ts';
import { findExisting } from '../live/existing-objects.ts';
import { findLiveChanges, findRemovedFields, restartsPods } from '../live/live-changes.ts';
import { describeChange } from '../validation/immutable-fields.ts';
import { isNewerCrd } from './chart-crds.ts';
import type { DetectedVersion } from './detect-version.ts';
import { detectVersion } from './detect-version.ts';
import type { AdoptionRequest } from './existing-resources.ts';
import { findExistingResources, isAdoptedSingly, isVersionIndependent } from './existing-resources.ts';
import { checkForeignManagers } from './foreign-objects.ts';
import {
  checkLostVersions,
  checkSurvivingPvcs,
  checkUnfinishedHooks,
  checkUnverifiedObjects,
  isAdoptLineStale,
} from './lost-record.ts';

const MAX_LISTED_DIFFERENCES = 10;

/** A running app, as a version and an inventory. Finding it writes nothing. */
export interface Adoption {
  readonly version: string;
  readonly step: Step;
  readonly inventory: readonly InventoryEntry[];
}

function throwIfAny(problems: readonly Problem[]): void {
  if (problems.length > 0) throw new ValidationError(...problems.slice(0, MAX_LISTED_DIFFERENCES));
}

function createAdoptionError(
  { app }: ResolvedTarget,
  message: string,
  version: string,
  singleObjects: readonly LiveMatch[] = [],
): ValidationError {
  const names = singleObjects.map(({ desired }) => formatKindName(desired.ref)).join(', ');
  const alternative =
    names && ` If the app has never run, add \`adopt: {objects: [${names}]}\` to install it over what exists.`;
  const fix = `Make the files match what runs, or add \`adopt: {version: ${version}}\` to take it over as that version.${alternative}`;
  return new ValidationError({ code: 'Adoption', at: app.locate('version'), message, fix });
}

/** Undefined when nothing of the app exists. Throws a ValidationError when it cannot be adopted without consent. */
export async function findAdoption(request: AdoptionRequest, target: Step): Promise<Adoption | undefined> {
  const { cluster, resolved, record } = request;
  const { app } = resolved;
  const { matches, helmRelease, pvcs } = await findExistingResources(request, target, createRenderer(request));
  if (matches.length + pvcs.length === 0 && helmRelease === undefined) return undefined;
  throwIfAny(await checkForeignManagers(cluster, app, matches));
  const wasManaged = matches.some(({ live }) => hashManagedFields(live) !== undefined);
  const named = app.adopt?.version && !isAdoptLineStale(app.adopt.version, record) ? app.adopt.version : undefined;
  if (named && (!wasManaged || record?.lostVersions)) return adoptVersion(request, named, helmRelease);
  if (pvcs[0] && matches.length === 0 && helmRelease === undefined)
    throw new ValidationError(checkSurvivingPvcs(request, pvcs[0]));

  const detected = await detectVersion(resolved, matches, helmRelease, createRenderer(request, helmRelease));
  const version = detected.kind === 'known' ? detected.version : undefined;
  // Rungs has managed these objects before, so the line may be left over from the first adoption.
  if (named && !(version && isAboveRange(version, named))) return adoptVersion(request, named, helmRelease);
  throwIfAny(checkLostVersions(request, version));
  if (detected.kind === 'unknown') {
    const evidence = matches[0]
      ? `${formatKindName(matches[0].desired.ref)} exists`
      : 'Helm has a release of that name';
    const suggestion = record?.lostVersions?.installed ?? '<the version that runs>';
    const mayBeFirstInstall =
      !wasManaged && !helmRelease && pvcs.length === 0 && matches.every(({ desired }) => isVersionIndependent(desired));
    throw createAdoptionError(
      resolved,
      `${app.name} already runs here (${evidence}), and ${detected.reason}.`,
      suggestion,
      mayBeFirstInstall ? matches : [],
    );
  }
  return adoptUnchanged(request, detected.version, helmRelease, wasManaged);
}

async function adoptUnchanged(
  request: AdoptionRequest,
  version: string,
  helmRelease: HelmRelease | undefined,
  wasManaged: boolean,
): Promise<Adoption> {
  const { step, defaulted } = await renderRunningVersion(request, version, helmRelease);
  if (wasManaged) throwIfAny(await checkUnfinishedHooks(request, step));
  const existing = await findAdoptableObjects(request, step);
  throwIfAny(checkUnverifiedObjects(request, version, existing));
  const differences = [
    ...defaulted.map(
      (name) => `the value of its immutable parameter ${name} is not known: set it under \`parameters\``,
    ),
    ...(await describeDifferences(request, step, existing, helmRelease)),
  ];
  if (differences.length === 0) return { version, step, inventory: buildInventory(request, step, existing) };
  const omittedCount = differences.length - MAX_LISTED_DIFFERENCES;
  const lines = [
    ...differences.slice(0, MAX_LISTED_DIFFERENCES),
    ...(omittedCount > 0 ? [`and ${omittedCount} more`] : []),
  ];
  const message = `${request.resolved.app.name} already runs here${formatVersionPhrase('as', version)}, and cannot be taken over unchanged:`;
  throw createAdoptionError(request.resolved, [message, ...lines].join('\n  - '), version);
}

function createRenderer(
  request: AdoptionRequest,
  helmRelease?: HelmRelease,
): (version: string) => Promise<Step | undefined> {
  return (version) => collectProblems([], async () => (await renderRunningVersion(request, version, helmRelease)).step);
}

/** Searches for the objects of `version`. Undefined when none exists. */
export async function findRunningVersion(
  request: AdoptionRequest,
  version: string,
): Promise<DetectedVersion | undefined> {
  const { step } = await renderRunningVersion(request, version, undefined);
  const { matches, helmRelease } = await findExistingResources(request, step, createRenderer(request));
  if (matches.length === 0 && helmRelease === undefined) return undefined;
  return detectVersion(request.resolved, matches, helmRelease, createRenderer(request, helmRelease));
}

/** Adopts the version that the user names. One that the package lacks is rendered from another patch of its minor. */
export async function adoptVersion(
  request: AdoptionRequest,
  named: string,
  helmRelease?: HelmRelease,
): Promise<Adoption> {
  const { app, pkg, versions } = request.resolved;
  const lowest = getMinVersion(named) ?? named;
  const anyVersion = isExactVersion(named) || !isOrdered(named) ? named : lowest;
  const available = versions === 'any' ? [anyVersion] : versions;
  const releases = available.filter((version) => getSeries(version) !== undefined);
  // Where only the minor is named, its first patch is the one from which no step is omitted.
  const nearest =
    available.find((version) => consentsTo(named, version)) ??
    releases.find((version) => satisfies(version, named)) ??
    releases.find((version) => getMinor(version) === getMinor(lowest));
  if (!nearest) {
    throw new ValidationError({
      code: 'UnknownVersion',
      at: app.locate('adopt', 'version'),
      message: `adopt.version is ${named}, which is in no minor that ${pkg.name} has.`,
      fix: 'Name the version that runs, such as 1.2.3, and add it to the package if it is missing.',
    });
  }
  const version = isExactVersion(named) && !consentsTo(named, nearest) ? lowest : nearest;
  const { step } = await renderRunningVersion(request, nearest, helmRelease);
  return { version, step, inventory: buildInventory(request, step, await findAdoptableObjects(request, step)) };
}

/** The step's live objects, without those adopted singly, and the chart CRDs that have another owner or are newer. */
async function findAdoptableObjects(
  { cluster, resolved, isAccounted }: AdoptionRequest,
  step: Step,
): Promise<LiveMatch[]> {
  const candidates = step.objects.filter((desired) => !isAdoptedSingly(resolved.app, desired));
  const existing = (await findExisting(cluster.objects, candidates)).filter(
    ({ desired, live }) =>
      !desired.isChartCrd ||
      !(isAccounted(desired.key) || findForeignManager(live) || isNewerCrd(live, desired.object)),
  );
  throwIfAny(await checkForeignManagers(cluster, resolved.app, existing));
  if (resolved.app.tenant === undefined) return existing;
  // An inventory entry blocks other apps, so a tenant gets one only for an object that is free and that it may write.
  const unowned = existing.filter(({ desired }) => !isAccounted(desired.key));
  throwIfAny(
    (await pMap(unowned, (match) => checkWritable(cluster.objects, match), { concurrency: OBJECT_CONCURRENCY })).flat(),
  );
  return unowned;
}

async function checkWritable(objects: ResourceClient, { desired }: LiveMatch): Promise<Problem[]> {
  const error = await captureApiError(objects.apply(desired.object, { dryRun: true }));
  if (error?.status !== 403) return [];
  const message = `${formatKindName(desired.ref)} cannot be adopted: ${error.message}`;
  return [{ code: 'Forbidden', at: desired.at, message, fix: 'Let the account patch it, or remove it with a patch.' }];
}

async function renderRunningVersion(
  { context, resolved, record }: AdoptionRequest,
  version: string,
  helmRelease: HelmRelease | undefined,
): Promise<{ step: Step; defaulted: readonly string[] }> {
  const loaded = await loadVersion(context, resolved, version);
  const declared = getDeclaredStep(loaded);
  const adopted = planAdoptedParameters({ ...resolved, ...declared });
  const revision = getLatestRevision(record);
  const installed = revision && (await loadRevisionParameters(context, resolved.app.name, revision)).state;
  const pinned = installed && planParameters({ ...resolved, steps: [declared], target: version, installed }).steps[0];
  const releaseRevision = helmRelease?.revision;
  const request = { ...loaded, parameters: pinned ?? adopted, upgrade: (releaseRevision ?? 1) > 1, releaseRevision };
  return { step: await renderStep(context, resolved, request), defaulted: adopted.defaulted };
}

/** Helm never upgrades the CRDs of crds/, so a difference in one is expected. */
async function describeDifferences(
  { context: { redactor }, cluster, resolved }: AdoptionRequest,
  step: Step,
  existing: readonly LiveMatch[],
  helmRelease: HelmRelease | undefined,
): Promise<string[]> {
  const objects = getAppClient(cluster, resolved.app);
  const running = existing.map(({ desired, live }) => ({ ...desired, object: live }));
  registerSecrets(running, redactor);
  registerChecksums(running, redactor);
  const describe = async ({ desired: { object, ref, isChartCrd }, live }: LiveMatch): Promise<string[]> => {
    if (isChartCrd) return [];
    const name = formatKindName(ref);
    const changes = [
      ...(await findLiveChanges(objects, object, live)),
      ...(await findRemovedFields(objects, object, live)),
    ];
    if (changes.length === 0 && (await restartsPods(objects, object, live))) {
      return [`${name} would restart: a list in its Pod template is in another order, or repeats an item`];
    }
    if (changes.length > 0) await objects.authorizeRead(object.apiVersion, ref);
    if (changes.length > 0) await step.secretTracer?.trace();
    return changes.map(
      (change) => `${name} would change ${describeChange(redactor, change.path, change.live, change.desired)}`,
    );
  };
  const renderedNames = new Set([...step.objects, ...step.hooks].map(({ ref }) => formatKindName(ref)));
  const releaseNames = (helmRelease?.manifests ?? []).map(({ object }) => formatKindName(getObjectRef(object)));
  return [
    ...(await pMap(existing, describe, { concurrency: OBJECT_CONCURRENCY })).flat(),
    ...releaseNames
      .filter((name) => !renderedNames.has(name))
      .map((name) => `${name} is in the Helm release, and these values do not render it`),
  ];
}

function buildInventory(
  { cluster, record }: AdoptionRequest,
  step: Step,
  existing: readonly LiveMatch[],
): InventoryEntry[] {
  const uids = new Map(existing.map(({ desired, live }) => [desired.key, live.metadata.uid]));
  // An object that a removed app had adopted singly stays protected under its next owner.
  const adoptedUids = new Set(
    cluster.records.list().flatMap(({ inventory }) => inventory.flatMap(({ uid, adopted }) => (adopted ? [uid] : []))),
  );
  const entries = step.objects.flatMap((desired): InventoryEntry[] => {
    const uid = uids.get(desired.key);
    if (uid !== undefined)
      return [{ ...buildInventoryEntry(desired), uid, adopted: adoptedUids.has(uid) || undefined }];
    // A Job that no longer exists has run.
    return isJob(desired.object) ? [{ ...buildInventoryEntry(desired), role: 'finished' }] : [];
  });
  const keys = new Set(entries.map(getEntryKey));
  return [...entries, ...(record?.inventory ?? []).filter((entry) => !keys.has(getEntryKey(entry)))];
}
