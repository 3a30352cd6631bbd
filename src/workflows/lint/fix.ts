import { existsSync, readFileSync, realpathSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pMap from 'p-map';
import { decodeBytes } from '../../api/files/text.ts';
import { formatKindName, type ObjectRef } from '../../api/object.ts';
import { collectProblems, FatalError, getErrorMessage } from '../../api/problem.ts';
import type { LabelMove } from './check-labels.ts';
import { type Checkout, overlayFiles, toCheckoutPath } from './checkout.ts';
import { moveLabels, type PodFields } from './edits.ts';
import type { LabelSite } from './label-sites.ts';
import { type LintTarget, listKustomizeInputs } from './lint-target.ts';
import { extractSelection, getPodLabelsPath, matchesPods, type Pods, type Selection } from './selectors.ts';

const RENDER_CONCURRENCY = 8;

export interface Fixes {
  readonly moved: readonly { readonly file: string; readonly label: string }[];
  /** The objects whose immutable fields changed, with the app file that needs `replace` for each. */
  readonly replace: readonly { readonly package: string; readonly object: string; readonly file?: string }[];
  /** One sentence for each label that was not moved, with the reason. */
  readonly declined: readonly string[];
}

/** A set of edits, and the selectors of the affected targets after them. */
interface FixCandidate {
  readonly sites: readonly LabelSite[];
  readonly texts: ReadonlyMap<string, string>;
  readonly after: ReadonlyMap<LintTarget, Selection>;
  /** Why the edits are unsafe, if they are. */
  readonly rejection?: string;
}

interface TargetIndex {
  readonly byFile: ReadonlyMap<string, readonly { readonly lintTarget: LintTarget }[]>;
  /** The Pods of all apps, keyed by `formatPodScope`. */
  readonly podsByScope: ReadonlyMap<string, readonly { readonly pods: Pods }[]>;
}

function listInputFiles({ packageVersion, labelSets, kustomizations }: LintTarget): string[] {
  return [
    ...new Set([...kustomizations, ...listKustomizeInputs(packageVersion), ...labelSets.map(({ at }) => at.file)]),
  ];
}

/** A selector matches only Pods in its own cluster and namespace. */
function formatPodScope({ usage }: LintTarget, { namespace }: ObjectRef): string {
  return `${usage?.directory} ${namespace}`;
}

function buildTargetIndex(lintTargets: readonly LintTarget[]): TargetIndex {
  const files = lintTargets.flatMap((lintTarget) => listInputFiles(lintTarget).map((file) => ({ file, lintTarget })));
  const running = lintTargets
    .filter(({ usage }) => usage)
    .flatMap((lintTarget) => lintTarget.pods.map((pods) => ({ scope: formatPodScope(lintTarget, pods.ref), pods })));
  return { byFile: Map.groupBy(files, ({ file }) => file), podsByScope: Map.groupBy(running, ({ scope }) => scope) };
}

function findTargetsByFile({ byFile }: TargetIndex, file: string): LintTarget[] {
  return (byFile.get(file) ?? []).map(({ lintTarget }) => lintTarget);
}

function getPodFields(index: TargetIndex, file: string): PodFields | undefined {
  const built = findTargetsByFile(index, file).filter(({ kustomizations }) => kustomizations.includes(file));
  if (!built.some(({ labelSets }) => labelSets.some(({ role }) => role === 'pvcTemplate'))) return undefined;
  const workloads = built.flatMap(({ pods }) => pods).filter(({ ref }) => ref.kind !== 'Pod');
  return new Map(workloads.map(({ ref }) => [ref.kind, getPodLabelsPath(ref)?.join('/') ?? '']));
}

function findRegression(before: LintTarget, after: Selection, { podsByScope }: TargetIndex): string | undefined {
  const labelsByOwner = new Map(after.pods.map(({ owner, labels }) => [owner, labels]));
  for (const { owner, ref, labels } of before.pods) {
    const lost = Object.keys(labels).find((key) => labelsByOwner.get(owner)?.[key] !== labels[key]);
    if (lost) return `the Pods of ${formatKindName(ref)} would lose the label ${lost}`;
  }
  const labelSets = new Map(after.labelSets.map((labelSet) => [labelSet.id, labelSet]));
  for (const previous of before.labelSets.filter(
    ({ role, requirements }) => role !== 'pvcTemplate' && requirements.length > 0,
  )) {
    const current = labelSets.get(previous.id);
    if (!current?.requirements.length) return `the selector of ${formatKindName(previous.ref)} would be empty`;
    // Edits never remove a Pod label, so the Pods of other apps need no new render.
    const near = (podsByScope.get(formatPodScope(before, previous.ref)) ?? []).map(({ pods }) => pods);
    const newlySelected = [...before.pods, ...near].find(
      (pods) => matchesPods(current, pods) && !matchesPods(previous, pods),
    );
    if (newlySelected)
      return `${formatKindName(previous.ref)} would also select the Pods of ${formatKindName(newlySelected.ref)}`;
  }
  return undefined;
}

/** Applies `newSites` on top of `accepted` in memory, and renders the affected targets again. */
async function tryEdits(
  { tree }: Checkout,
  index: TargetIndex,
  accepted: FixCandidate,
  newSites: readonly LabelSite[],
): Promise<FixCandidate> {
  const sites = [...accepted.sites, ...newSites];
  const files = new Set(newSites.map(({ at }) => at.file));
  const rewritten = moveLabels(
    sites.filter(({ at }) => files.has(at.file)),
    (file) => getPodFields(index, file),
  );
  const texts = new Map([...accepted.texts, ...rewritten]);
  const edited = overlayFiles(tree, texts);
  const after = new Map(accepted.after);
  const verifyTarget = async (lintTarget: LintTarget): Promise<string | undefined> => {
    const name = `${lintTarget.pkg.name} ${lintTarget.version}`;
    if (lintTarget.rerender === undefined) return `${name} does not render, so the result cannot be checked`;
    const step = await collectProblems([], () => lintTarget.rerender?.(edited));
    if (step === undefined) return `${name} would no longer render`;
    const selection = extractSelection(step);
    after.set(lintTarget, selection);
    return findRegression(lintTarget, selection, index);
  };
  const touched = new Set([...files].flatMap((file) => findTargetsByFile(index, file)));
  const rejections = await pMap(touched, verifyTarget, { concurrency: RENDER_CONCURRENCY });
  return { sites, texts, after, rejection: rejections.find(Boolean) };
}

/** Returns the path of `file` on disk, or undefined if it is outside the checkout or behind a symlink. */
function resolveWritablePath(checkout: Checkout, file: string): string | undefined {
  const relative = toCheckoutPath(checkout, file);
  const path = join(checkout.dir, relative);
  return !relative.startsWith('../') && existsSync(path) && realpathSync.native(path) === path ? path : undefined;
}

function writeEdits(checkout: Checkout, { sites, texts }: FixCandidate): void {
  for (const { file, original } of new Set(sites.map(({ source }) => source))) {
    try {
      const path = resolveWritablePath(checkout, file);
      if (path === undefined || decodeBytes(readFileSync(path), { ignoreBOM: true }) !== original)
        throw new Error('it was modified during the fix');
      writeFileSync(path, texts.get(file) ?? original);
    } catch (error) {
      throw new FatalError(`${toCheckoutPath(checkout, file)} cannot be fixed: ${getErrorMessage(error)}.`);
    }
  }
}

function listReplacements({ after }: FixCandidate): Fixes['replace'] {
  return [...after].flatMap(([{ labelSets, pkg, usage }, current]) => {
    const sizes = new Map(current.labelSets.map(({ id, requirements }) => [id, requirements.length]));
    return labelSets
      .filter(({ id, role, requirements }) => role !== 'mutableSelector' && sizes.get(id) !== requirements.length)
      .map(({ ref }) => ({ package: pkg.name, object: formatKindName(ref), file: usage?.app.file }));
  });
}

/** Writes the `moves` that are verified to be safe. */
export async function applyFixes(
  checkout: Checkout,
  lintTargets: readonly LintTarget[],
  moves: readonly LabelMove[],
): Promise<Fixes> {
  const declined: string[] = [];
  const decline = ({ key }: LabelMove, file: string, reason: string): void =>
    void declined.push(`${key} in ${toCheckoutPath(checkout, file)}: ${reason}.`);
  const possible: LabelMove[] = [];
  for (const move of moves) {
    const sites: LabelSite[] = [];
    for (const [file, inFile] of Map.groupBy(move.sites, ({ at }) => at.file)) {
      if (resolveWritablePath(checkout, file)) sites.push(...inFile);
      else decline(move, file, 'the file is behind a symlink, or outside the directory');
    }
    if (sites.length > 0) possible.push({ ...move, sites });
  }

  const index = buildTargetIndex(lintTargets);
  let accepted: FixCandidate = { sites: [], texts: new Map(), after: new Map() };
  // Most moves are safe, so they are verified as one batch, which is bisected on failure.
  const accept = async (batch: readonly LabelMove[]): Promise<void> => {
    const candidate = await tryEdits(
      checkout,
      index,
      accepted,
      batch.flatMap(({ sites }) => sites),
    );
    const [first, second] = batch;
    if (candidate.rejection === undefined) accepted = candidate;
    else if (first && !second) decline(first, first.sites[0]?.at.file ?? '', candidate.rejection);
    else for (const half of [batch.slice(0, batch.length >> 1), batch.slice(batch.length >> 1)]) await accept(half);
  };
  await accept(possible);
  writeEdits(checkout, accepted);
  const moved = accepted.sites.map(({ at, key }) => ({ file: toCheckoutPath(checkout, at.file), label: key }));
  return { moved, replace: listReplacements(accepted), declined };
}
