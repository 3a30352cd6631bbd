import { formatKindName } from '../../api/object.ts';
import type { Location, Problem } from '../../api/problem.ts';
import type { Tree } from '../../api/tree.ts';
import {
  findViolations,
  getLabelValue,
  INSTALLER_KEYS,
  isVersioned,
  listVersionStrings,
  type Violation,
} from './label-rules.ts';
import type { LabelSite, LabelSiteFinder } from './label-sites.ts';
import type { LintTarget } from './lint-target.ts';

const MAX_LISTED_LABEL_SETS = 3;
const RUN_FIX = '`rungs lint --fix` does so where that is safe';

/** One label of one object, across all versions of a package. A fix moves it at all `sites` or at none. */
export interface LabelMove {
  readonly key: string;
  readonly sites: LabelSite[];
}

export interface LabelCheck {
  readonly problems: Problem[];
  readonly moves: LabelMove[];
}

function describeLabelSets(violations: readonly Violation[]): string {
  const names = violations.map(
    ({ labelSet: { role, ref } }) =>
      `${role === 'pvcTemplate' ? 'a PVC template' : 'the selector'} of ${formatKindName(ref)}`,
  );
  const distinct = [...new Set(names)];
  const more = distinct.length > MAX_LISTED_LABEL_SETS ? [`${distinct.length - MAX_LISTED_LABEL_SETS} more`] : [];
  return new Intl.ListFormat('en').format([...distinct.slice(0, MAX_LISTED_LABEL_SETS), ...more]);
}

function describeCause({ lintTarget: { version }, labelSet, key, cause }: Violation): string {
  const value = JSON.stringify(getLabelValue(labelSet, key));
  if (cause.kind === 'differs')
    return `changes from ${JSON.stringify(cause.value)} in ${cause.other} to ${value} in ${version}`;
  if (cause.kind === 'added') return `is new in ${version}, after ${cause.other}`;
  return cause.kind === 'dropped'
    ? `is removed in ${cause.other}, after ${version}`
    : `contains the version (${value})`;
}

/** Creates one problem for the `violations` on one line, of which the first is the most severe. */
function createSelectorProblem(at: Location, violations: readonly Violation[]): Problem {
  const [first] = violations as [Violation];
  const { lintTarget, cause, key } = first;
  const immutable = violations.find(({ labelSet }) => labelSet.role !== 'mutableSelector');
  const effect = immutable ? 'That field is immutable' : 'After an upgrade it would not match the running Pods';
  const changed = cause.kind === 'dropped' ? cause.other : lintTarget.version;
  const rule = `versions: {"~${changed}": {replace: [${immutable && formatKindName(immutable.labelSet.ref)}]}}`;
  const replaceHint =
    immutable && cause.kind !== 'version' ? ` If the change is intended, add \`${rule}\` to package.yaml.` : '';
  return {
    code: 'UnstableSelector',
    at,
    message: `${key} ${describeCause(first)}, and is in ${describeLabelSets(violations)}. ${effect}.`,
    fix: `Keep it as a plain label only; ${RUN_FIX}.${replaceHint}`,
    warning: (!immutable && cause.kind === 'added') || undefined,
  };
}

function createCommonLabelProblem({ key, value, path, at }: LabelSite, versioned: boolean): Problem {
  const subject = versioned
    ? `contains the version (${JSON.stringify(value)})`
    : 'may change between installs of the same app';
  return {
    code: 'UnstableSelector',
    at,
    message: `${key} ${subject}, and ${path[0] === 'labels' ? 'includeSelectors' : path[0]} puts it into selectors.`,
    fix: `Move it to \`labels\`, with \`includeSelectors: false\`; ${RUN_FIX}.`,
    warning: !versioned || undefined,
  };
}

function formatSiteKey({ file, line }: Location, key: string): string {
  return `${file}:${line} ${key}`;
}

export async function checkLabels(tree: Tree, lintTargets: readonly LintTarget[]): Promise<LabelCheck> {
  const violations = findViolations(lintTargets);
  const built = lintTargets.filter(({ kustomizations }) => kustomizations.length > 0);
  if (violations.length === 0 && built.length === 0) return { problems: [], moves: [] };
  const finder: LabelSiteFinder = new (await import('./label-sites.ts')).LabelSiteFinder(tree);
  const moves = new Map<string, LabelMove>();
  const addMove = (name: string, key: string, sites: readonly LabelSite[]): void => {
    moves.getOrInsert(`${name} ${key}`, { key, sites: [] }).sites.push(...sites);
  };

  const problems = new Map<string, Problem>();
  for (const lintTarget of built) {
    const commonSites = (await finder.findInKustomizations(lintTarget)).filter(({ kind }) => kind === 'common');
    const versions = listVersionStrings(lintTarget, (key) => commonSites.find((site) => site.key === key)?.value);
    for (const site of commonSites) {
      const versioned = isVersioned(site.key, site.value, lintTarget.pkg, versions);
      if (!versioned && !INSTALLER_KEYS.includes(site.key)) continue;
      problems.set(formatSiteKey(site.at, site.key), createCommonLabelProblem(site, versioned));
      addMove(lintTarget.pkg.name, site.key, [site]);
    }
  }

  const lines = new Map<string, { at: Location; violations: Violation[] }>();
  for (const violation of violations) {
    const { lintTarget, labelSet, key, cause } = violation;
    const sites = await finder.findSites(violation);
    addMove(`${lintTarget.pkg.name} ${formatKindName(labelSet.ref)}`, key, sites);
    if (cause.kind === 'unstable') continue;
    const at = sites[0]?.at ?? (await finder.findNearestLocation(violation));
    const id = formatSiteKey(at, key);
    // An installer label in commonLabels already has a warning. Only a changing value makes it an error.
    if (problems.has(id) && (cause.kind === 'added' || cause.kind === 'dropped')) continue;
    lines.getOrInsert(id, { at, violations: [] }).violations.push(violation);
  }
  for (const [id, line] of lines) problems.set(id, createSelectorProblem(line.at, line.violations));
  return { problems: [...problems.values()], moves: [...moves.values()] };
}
