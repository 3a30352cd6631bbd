import { posix } from 'node:path';
import type { App } from '../../api/app.ts';
import { collectProblems, FatalError } from '../../api/problem.ts';
import type { Tree } from '../../api/tree.ts';
import type { Installation, Revision } from '../../installation/index.ts';
import { getLatestRevision } from '../../installation/index.ts';
import { setDottedValues } from '../../lib/dotted-path.ts';
import { planParameters } from '../../upgrade/index.ts';
import type { PlanContext } from '../context/plan-context.ts';
import { getDeclaredStep, loadRevisionParameters } from './parameters.ts';
import type { Step } from './step.ts';
import { renderStep } from './step.ts';
import { loadVersion, resolveApp } from './target.ts';

/** Renders a revision from the given files, with the parameter values that it was applied with. */
export function renderRevision(
  context: PlanContext,
  tree: Tree,
  app: App,
  revision: Revision,
  nowMs?: number,
): Promise<Step | undefined> {
  return collectProblems([], async () => {
    const resolved = await resolveApp(context, tree, app);
    const loaded = await loadVersion(context, resolved, revision.version);
    const { state } = await loadRevisionParameters(context, app.name, revision);
    const [planned] = planParameters({
      ...resolved,
      steps: [getDeclaredStep(loaded)],
      target: revision.version,
      installed: state,
    }).steps;
    if (planned === undefined) return undefined;
    const parameters = {
      ...planned,
      params: setDottedValues(planned.params, state.values),
      state,
      secret: [...state.secret],
    };
    return renderStep(context, resolved, {
      ...loaded,
      parameters,
      upgrade: revision.upgrade,
      releaseRevision: revision.releaseRevision,
      nowMs,
    });
  });
}

/** An app file, with its tree and the context in which to read that tree. */
interface AppSource {
  readonly context: PlanContext;
  readonly tree: Tree;
  readonly app: App;
}

/** When the step of `revision` started and finished. The attempt that was applied is usually rendered near one of them. */
function listStepTimesMs({ attempt, history }: Installation, { id }: Revision): number[] {
  const entry = history.findLast((step) => step.id === id);
  const times = attempt?.id === id ? [attempt.started] : entry ? [entry.started, entry.finished] : [];
  return times.map(Date.parse).filter(Number.isFinite);
}

/** Renders that may match the record's latest revision: from the current files, and then from the commit it came from. */
export async function* renderAppliedRevision(
  context: PlanContext,
  current: { readonly tree: Tree; readonly app?: App },
  record: Installation,
): AsyncGenerator<Step, undefined> {
  const revision = getLatestRevision(record);
  if (revision === undefined) return;
  const clockSources: AppSource[] = [];
  const renderSource = async function* (source: AppSource): AsyncGenerator<Step> {
    const step = await renderRevision(source.context, source.tree, source.app, revision);
    if (step?.rendered.usesClock) clockSources.push(source);
    if (step) yield step;
  };
  if (current.app) yield* renderSource({ context, tree: current.tree, app: current.app });
  const committed = revision.commit && (await readCommittedApp(context, record, revision.commit));
  if (committed) yield* renderSource(committed);
  // A date without seconds is not detected as a generated value, so only the clock of its step reproduces it.
  // These renders come last, since few charts that call `now` need them.
  for (const nowMs of listStepTimesMs(record, revision)) {
    for (const source of clockSources) {
      const step = await renderRevision(source.context, source.tree, source.app, revision, nowMs);
      if (step) yield step;
    }
  }
}

/** Undefined if `commit` cannot be read, as after a force-push. */
export async function findCommitTree(context: PlanContext, commit: string): Promise<Tree | undefined> {
  return context
    .readCommitTree?.(commit)
    .catch((error) => (error instanceof FatalError ? undefined : Promise.reject(error)));
}

/** The record's app file at `commit`, with the context in which to read more of that tree. */
export async function readCommittedApp(
  context: PlanContext,
  record: Installation,
  commit: string,
): Promise<AppSource | undefined> {
  const tree = await findCommitTree(context, commit);
  if (tree === undefined) return undefined;
  // A separate reader, so that the old files do not evict the current ones from the shared cache.
  const reader = context.reader.fork();
  const { apps } = await reader.readApps(tree, posix.dirname(record.file).replace(/^\.$/, ''));
  const app = apps.find(({ name }) => name === record.name);
  return app && { context: { ...context, reader }, tree, app };
}
