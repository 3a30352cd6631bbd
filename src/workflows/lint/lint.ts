import pMap from 'p-map';
import { collectProblems, FatalError, formatProblem, omitInternalFields, type Problem } from '../../api/problem.ts';
import { listSubdirectories } from '../../api/tree-listing.ts';
import type { ServiceSettings } from '../../manager/index.ts';
import { createServices } from '../../manager/index.ts';
import type { PlanContext } from '../../planner/index.ts';
import { isRemote } from '../../planner/index.ts';
import { checkApps, LocalSources } from './check-apps.ts';
import { checkLabels, type LabelMove } from './check-labels.ts';
import { checkPackage } from './check-package.ts';
import { type Checkout, listAppDirectories, openCheckout, toCheckoutPath } from './checkout.ts';
import type { Fixes } from './fix.ts';
import type { LintResult } from './lint-target.ts';

/** Moving an overlay's label may expose the same label in its base, so each pass fixes one kustomize layer. */
const MAX_FIX_PASSES = 10;

const PACKAGE_CONCURRENCY = 8;

export interface LintOptions {
  /** The only directory of app files to check. For a single package, the directory to build in each version. */
  readonly path?: string;
  readonly remote?: boolean;
  readonly fix?: boolean;
}

/** Paths are relative to the checked directory. All text is redacted. */
export interface LintReport {
  readonly checked: { readonly apps: number; readonly packages: number; readonly versions: number };
  readonly problems: readonly Problem[];
  readonly skipped: readonly string[];
  readonly fixes?: Fixes;
}

interface Analysis extends LintResult {
  readonly checkout: Checkout;
  readonly checked: LintReport['checked'];
  readonly moves: readonly LabelMove[];
}

/** Overrides a package's `path`: the directory to build in each version. */
interface Build {
  readonly package: string;
  readonly path: string;
}

async function analyzeCheckout(
  context: PlanContext,
  dir: string,
  { path, remote }: LintOptions,
  build?: Build,
): Promise<Analysis> {
  const checkout = await openCheckout(dir);
  const { tree } = checkout;
  const names = checkout.package ? [checkout.package] : await listSubdirectories(tree, 'packages');
  const directories = checkout.package ? [] : await listAppDirectories(tree, path);
  if (names.length + directories.length === 0) {
    throw new FatalError(
      `${dir} has no apps, clusters or packages directory, and no version directories. Give the root of the repository, or one package.`,
    );
  }
  const apps = await checkApps(context, tree, directories);
  const usages = Map.groupBy(apps.usages, ({ app }) => app.package);
  const check = async (name: string): Promise<LintResult> => {
    const unchecked: LintResult = { problems: [], skipped: [], lintTargets: [] };
    const read = await collectProblems(unchecked.problems, () => context.reader.readPackage(tree, name));
    if (read === undefined) return unchecked;
    const versioned = usages.get(name)?.filter(({ app }) => app.path === undefined);
    if (versioned?.length === 0) return unchecked;
    const built = build?.package === name ? build.path : checkout.package ? path : undefined;
    const pkg = built === undefined ? read : { ...read, path: built };
    if (remote || !isRemote(pkg)) return checkPackage(context, tree, pkg, versioned ?? []);
    const skipped = [`The versions of ${name} and its apps' parameters: its source is remote. Pass --remote.`];
    return { ...unchecked, skipped };
  };
  const results = await pMap(names, check, { concurrency: PACKAGE_CONCURRENCY });
  const versions = results.flatMap(({ lintTargets }) => lintTargets);
  const lintTargets = [...versions, ...apps.lintTargets];
  const labels = await checkLabels(tree, lintTargets);
  return {
    checkout,
    checked: { apps: apps.usages.length, packages: names.length, versions: versions.length },
    problems: [...results, apps, labels].flatMap(({ problems }) => problems),
    skipped: [...results, apps].flatMap(({ skipped }) => skipped),
    lintTargets,
    moves: labels.moves,
  };
}

function deduplicate<Item>(items: readonly Item[], getKey: (item: Item) => string = JSON.stringify): Item[] {
  return [...Map.groupBy(items, getKey).values()].map(([first]) => first as Item);
}

/** For a package without `path`, an edit is verified by building the kustomization that contains it. */
function inferBuilds({ lintTargets, moves }: Analysis): Build[] {
  const edited = new Set(moves.flatMap(({ sites }) => sites.map(({ at }) => at.file)));
  const builds = lintTargets
    .filter(({ rerender, pkg }) => rerender === undefined && !pkg.path)
    .flatMap(({ pkg, kustomizations }) =>
      kustomizations
        .filter((file) => edited.has(file))
        // Strip packages/NAME/VERSION and the file name.
        .map((file) => ({ package: pkg.name, path: file.split('/').slice(3, -1).join('/') })),
    );
  return deduplicate(builds.filter(({ path }) => path !== ''));
}

function buildReport({ redactor }: PlanContext, { checkout, checked, problems, skipped }: Analysis): LintReport {
  const order = new Intl.Collator('en', { numeric: true });
  const shown = problems.map(omitInternalFields).map(({ at, message, fix, ...rest }) => ({
    ...rest,
    at: at && { ...at, file: toCheckoutPath(checkout, at.file) },
    message: redactor.redact(message),
    fix: redactor.redact(fix),
  }));
  return {
    checked,
    problems: deduplicate(shown, (problem) => formatProblem({ ...problem, fix: '' })).sort(
      ({ at: left }, { at: right }) =>
        order.compare(left?.file ?? '', right?.file ?? '') || (left?.line ?? 0) - (right?.line ?? 0),
    ),
    skipped: skipped.map((text) => redactor.redact(text)),
  };
}

/** Checks a repository or one package offline. With `options.fix`, reports the problems that remain after fixing. */
export async function lint(settings: ServiceSettings, dir: string, options: LintOptions = {}): Promise<LintReport> {
  const online = createServices({ ...settings, placeholders: true, cachesRenders: true });
  const sources = options.remote
    ? online.sources
    : new LocalSources({ ...settings.sources, redactor: settings.redactor });
  const context = { ...online, sources };
  try {
    let analysis = await analyzeCheckout(context, dir, options);
    if (!options.fix) return buildReport(context, analysis);
    const { applyFixes } = await import('./fix.ts');
    const passes: Fixes[] = [];
    const inferred = inferBuilds(analysis);
    for (const build of [...inferred, undefined]) {
      if (inferred.length > 0) analysis = await analyzeCheckout(context, dir, options, build);
      for (let left = MAX_FIX_PASSES; left > 0; left--) {
        const pass = await applyFixes(analysis.checkout, analysis.lintTargets, analysis.moves);
        passes.push(pass);
        if (pass.moved.length === 0) break;
        analysis = await analyzeCheckout(context, dir, options, build);
      }
    }
    const fixes = {
      moved: deduplicate(passes.flatMap(({ moved }) => moved)),
      replace: deduplicate(passes.flatMap(({ replace }) => replace)),
      declined: deduplicate(passes.at(-1)?.declined ?? []),
    };
    return { ...buildReport(context, analysis), fixes };
  } finally {
    await sources.close();
  }
}
