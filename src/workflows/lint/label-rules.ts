import semver from 'semver';
import { matchesTarget } from '../../api/object.ts';
import type { LintTarget } from './lint-target.ts';
import { type LabelSet, matchesPods } from './selectors.ts';

const VERSION_LABEL = 'app.kubernetes.io/version';
const VERSION_KEYS = [VERSION_LABEL, 'helm.sh/chart'];

/** These labels describe how an app was installed, and can change while its Pods stay the same. */
export const INSTALLER_KEYS = ['instance', 'managed-by', 'part-of'].map((name) => `app.kubernetes.io/${name}`);

/** A label that must not be in `labelSet`. */
export interface Violation {
  readonly lintTarget: LintTarget;
  readonly labelSet: LabelSet;
  readonly key: string;
  /**
   * `unstable`: the label changes between two other versions. It is reported there, but a fix must also move it here.
   */
  readonly cause:
    | { readonly kind: 'version' | 'unstable' }
    | { readonly kind: 'differs'; readonly other: string; readonly value: string }
    | { readonly kind: 'added' | 'dropped'; readonly other: string };
}

export function getLabelValue({ requirements }: LabelSet, key: string): string | undefined {
  const found = requirements.filter((requirement) => requirement.key === key);
  if (found.length === 0) return undefined;
  return found.map(({ operator, values }) => (operator === '=' ? values.join() : `${operator} (${values})`)).join(', ');
}

/** 1.2.3 matches `web-v1.2.3`, `web-1-2-3` and `v1.2`, but not `11.2.3`, `1.2.30` or `shard-1-2`. */
function containsVersion(value: string, version: string): boolean {
  const { major, minor, patch } = semver.coerce(version) ?? {};
  if (major === undefined || !/\d\.\d/.test(version)) return false;
  return new RegExp(`(?<!\\d\\.?)(${major}([._-])${minor}(?:\\2)${patch}|${major}\\.${minor})(?!\\.?\\d)`).test(value);
}

/** `versions` has the package version and the version label's value, which may lag behind it. */
export function isVersioned(key: string, value: string, pkg: LintTarget['pkg'], versions: readonly string[]): boolean {
  return (
    [...VERSION_KEYS, pkg.versionLabel].includes(key) || versions.some((version) => containsVersion(value, version))
  );
}

export function listVersionStrings({ version }: LintTarget, getLabel: (key: string) => string | undefined): string[] {
  return [version, getLabel(VERSION_LABEL) ?? []].flat();
}

function findVersionViolations(lintTarget: LintTarget): Violation[] {
  return lintTarget.labelSets.flatMap((labelSet) => {
    const versions = listVersionStrings(lintTarget, (key) => getLabelValue(labelSet, key));
    return labelSet.requirements
      .filter(({ key, values }) => values.some((value) => isVersioned(key, value, lintTarget.pkg, versions)))
      .map(({ key }): Violation => ({ lintTarget, labelSet, key, cause: { kind: 'version' } }));
  });
}

/** A change is harmless if package.yaml declares `replace` for it, or a mutable selector still matches the old Pods. */
function isHarmless(earlier: LintTarget, previous: LabelSet, later: LintTarget, current: LabelSet): boolean {
  const isReplaced = ({ ref }: Pick<LabelSet, 'ref'>): boolean =>
    later.replaced.some((target) => matchesTarget(target, ref));
  if (current.role !== 'mutableSelector') return isReplaced(current);
  if (current.requirements.length === 0 || previous.requirements.length === 0) return true;
  return earlier.pods.some((pods) => matchesPods(current, pods) || (matchesPods(previous, pods) && isReplaced(pods)));
}

function findLabelChanges(earlier: LintTarget, previous: LabelSet, later: LintTarget, current: LabelSet): Violation[] {
  const keys = new Set([...previous.requirements, ...current.requirements].map(({ key }) => key));
  const violations = [...keys].flatMap((key): Violation[] => {
    const [before, after] = [getLabelValue(previous, key), getLabelValue(current, key)];
    const base = { lintTarget: later, labelSet: current, key };
    if (before === after) return [];
    if (before === undefined) return [{ ...base, cause: { kind: 'added', other: earlier.version } }];
    if (after !== undefined) return [{ ...base, cause: { kind: 'differs', other: earlier.version, value: before } }];
    if (current.role === 'mutableSelector') return [];
    return [{ lintTarget: earlier, labelSet: previous, key, cause: { kind: 'dropped', other: later.version } }];
  });
  return violations.length > 0 && isHarmless(earlier, previous, later, current) ? [] : violations;
}

/** `lintTargets` must list each series in ascending version order. */
export function findViolations(lintTargets: readonly LintTarget[]): Violation[] {
  const last = new Map<string, readonly [LintTarget, LabelSet]>();
  const changes: Violation[] = [];
  for (const lintTarget of lintTargets.filter(({ series }) => series !== undefined)) {
    for (const labelSet of lintTarget.labelSets) {
      // An upgrade may skip patch versions, so an object is compared with the last version that contained it.
      const before = last.get(`${lintTarget.series} ${labelSet.id}`);
      if (before) changes.push(...findLabelChanges(...before, lintTarget, labelSet));
      last.set(`${lintTarget.series} ${labelSet.id}`, [lintTarget, labelSet]);
    }
  }
  const changing = new Set(
    changes.map(({ lintTarget, labelSet, key }) => `${lintTarget.series} ${labelSet.id} ${key}`),
  );
  const unstable = lintTargets.flatMap((lintTarget) =>
    lintTarget.labelSets.flatMap((labelSet) =>
      labelSet.requirements
        .filter(({ key }) => changing.has(`${lintTarget.series} ${labelSet.id} ${key}`))
        .map(({ key }): Violation => ({ lintTarget, labelSet, key, cause: { kind: 'unstable' } })),
    ),
  );
  return [...lintTargets.flatMap(findVersionViolations), ...changes, ...unstable];
}
