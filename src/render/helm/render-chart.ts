import type { Hook } from '../../api/hook.ts';
import { formatObjectKey, getObjectRef, type Manifest } from '../../api/object.ts';
import { collectProblems, type Problem, ValidationError } from '../../api/problem.ts';
import { isJsonEqual } from '../../lib/json.ts';
import type { ProcessedManifests, RenderRequest, RenderResult } from '../common/types.ts';
import { compareHooks } from '../objects/hooks.ts';
import type { Chart } from './chart.ts';
import { detectFeatures } from './chart-features.ts';
import { preserveGeneratedValues, type RenderPair } from './generated/preserve.ts';
import { PreviousObjects } from './generated/previous-objects.ts';
import { stabilizeRandomNames } from './generated/random-names.ts';
import { checkRandomStructure, checkRegeneratedValues } from './generated/regenerated.ts';
import { mergeRepeats } from './generated/sampling.ts';
import type { ChartRequest, Helm, HelmRun } from './helm.ts';
import { buildProbe } from './probe.ts';
import { listUserValues } from './secret-values.ts';

export type PostProcess = (manifests: readonly Manifest[]) => Promise<ProcessedManifests>;

const OFFLINE_INSTALL: HelmRun = { upgrade: false, live: false };

/**
 * Renders a chart, repeatedly if needed to detect its generated values. `postProcess` patches and normalizes one
 * render. A generated value that changes is added to `warnings`.
 */
export async function renderChart(
  helm: Helm,
  loaded: Chart,
  request: ChartRequest,
  postProcess: PostProcess,
  warnings: Problem[],
): Promise<ProcessedManifests & Pick<RenderResult, 'generated' | 'live' | 'usesClock'>> {
  const userValues = listUserValues(request.params);
  const addValueFeatures = (chart: Chart): Chart => ({
    ...chart,
    features: detectFeatures(
      userValues.map(({ text }) => text),
      chart.features,
    ),
  });
  const chart = addValueFeatures(loaded);
  const { features } = chart;
  const template = (run: HelmRun): Promise<readonly Manifest[]> => helm.template(chart, request, run);
  const previousObjects = new PreviousObjects(request);
  const live = features.usesLookup && request.cluster.startProxy !== undefined;
  const requestedRun = { upgrade: request.upgrade && features.usesIsInstall, live };
  const liveFlag = live ? ({ live } as const) : {};
  // A chart that generated a Secret in the previous step will probably do so again.
  const isWorthProbing = features.usesRandom && !request.previous?.generated.size;
  const probed =
    isWorthProbing && (await renderProbe(helm, addValueFeatures(buildProbe(loaded)), request, requestedRun));
  if (probed) return { ...(await postProcess(probed)), generated: new Set(), ...liveFlag };

  const fallBackToInstall =
    requestedRun.upgrade && features.usesLookup && (!live || (await hasUnappliedSecrets(request, previousObjects)));
  const { run, first } = await renderWithFallback(template, requestedRun, fallBackToInstall);

  const isOfflineInstall = !run.upgrade && !run.live;
  // Some charts fail without a cluster. The offline install is then skipped, and only `run` is compared.
  const install =
    features.usesRandom && !isOfflineInstall ? await collectProblems([], () => template(OFFLINE_INSTALL)) : undefined;
  // Two renders within one second agree on the time, so their equality proves nothing about `now`.
  if (!features.usesRandom || (features.repeatCount === 1 && !features.usesClock && isJsonEqual(first, install)))
    return { ...(await postProcess(first)), generated: new Set(), ...liveFlag };

  // Neither `ago` nor a `now` that `tpl` evaluates can be rewritten, so the real clock has to advance.
  const needsDelay = features.usesClock && addValueFeatures(buildProbe(loaded)).features.usesClock;
  const advancesClock = features.usesClock && !needsDelay;
  const renderPair = async (
    first: readonly Manifest[],
    secondRun: HelmRun,
  ): Promise<{ processed: ProcessedManifests; pair: RenderPair; structureProblems: Problem[] }> => {
    const repeats: (readonly Manifest[])[] = [];
    for (let repeat = 1; repeat <= features.repeatCount; repeat++)
      repeats.push(
        await template({ ...secondRun, repeat, advancesClock, delayMs: needsDelay && repeat === 1 ? 1000 : 0 }),
      );
    const [left, right] = stabilizeRandomNames([first, mergeRepeats(first, repeats)], request);
    const processed = await postProcess(left);
    return {
      processed,
      pair: [listManifests(processed), listManifests(await postProcess(right))],
      structureProblems: checkRandomStructure(first, repeats),
    };
  };
  const [{ processed, pair, structureProblems }, installRender] = await Promise.all([
    renderPair(first, run),
    install && collectProblems([], () => renderPair(install, OFFLINE_INSTALL)),
  ]);
  const passwords = userValues.filter(({ name }) => /pass|secret|token|auth/i.test(name)).map(({ text }) => text);
  const { manifests, generated, fields } = await preserveGeneratedValues(
    pair,
    installRender?.pair ?? [[], []],
    previousObjects,
    passwords,
  );
  warnings.push(
    ...structureProblems,
    ...(await checkRegeneratedValues(fields, previousObjects, request.app.replace ?? [])),
  );
  const hooks = manifests.filter((manifest): manifest is Hook => 'events' in manifest).sort(compareHooks);
  return {
    ...processed,
    objects: manifests.filter((manifest) => !('events' in manifest)),
    hooks,
    generated,
    usesClock: features.usesClock,
    ...liveFlag,
  };
}

/** The chart's output, if it calls no random function, neither in `run` nor in an install. */
async function renderProbe(
  helm: Helm,
  probe: Chart,
  request: ChartRequest,
  run: HelmRun,
): Promise<readonly Manifest[] | undefined> {
  if (probe.features.usesRandom) return undefined;
  const install = await helm.probe(probe, request, OFFLINE_INSTALL);
  return install && (run.upgrade || run.live) ? helm.probe(probe, request, run) : install;
}

/**
 * Many charts fail on upgrade if `lookup` finds no password. With `fallBackToInstall`, such a chart is rendered as an
 * install.
 */
async function renderWithFallback(
  template: (run: HelmRun) => Promise<readonly Manifest[]>,
  run: HelmRun,
  fallBackToInstall: boolean,
): Promise<{ run: HelmRun; first: readonly Manifest[] }> {
  const problems: Problem[] = [];
  const first = await collectProblems(problems, () => template(run));
  if (first) return { run, first };
  if (!fallBackToInstall) throw new ValidationError(...problems);
  return renderWithFallback(template, { ...run, upgrade: false }, false);
}

/** Whether the previous step generates a Secret whose data is not in the cluster yet. */
async function hasUnappliedSecrets({ previous }: RenderRequest, previousObjects: PreviousObjects): Promise<boolean> {
  const secrets =
    previous?.objects.filter(({ object }) => previous.generated.has(formatObjectKey(getObjectRef(object)))) ?? [];
  const applied = await Promise.all(
    secrets.map(async ({ object }) => isJsonEqual((await previousObjects.getLiveObject(object))?.data, object.data)),
  );
  return !applied.every(Boolean);
}

function listManifests({ objects, hooks }: ProcessedManifests): Manifest[] {
  return [...objects, ...hooks];
}
