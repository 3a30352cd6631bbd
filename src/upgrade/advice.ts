// What a package says about an upgrade path without blocking it: notes, avoided versions and warnings.
import type { Package, VersionRule } from '../api/package.ts';
import type { ReleaseNote } from '../api/plan.ts';
import type { Problem } from '../api/problem.ts';
import { compareVersions, getMinor, getMinVersion, isNewer, satisfies } from '../api/version.ts';
import { getRuleVersion, matchesRule } from '../api/version-rules.ts';
import { describeMinAge, findWithheldVersion, reportWithheldVersion } from './release-age.ts';
import type { TargetRequest } from './target.ts';

/** A longer path gets a suggestion for a coarser rule. */
const MAX_STEP_COUNT = 20;

interface PlannedPath extends TargetRequest {
  readonly installed?: string;
  readonly target?: string;
  readonly steps: readonly string[];
}

/** The first step that enters or passes the range of `rule`. A patch within the range repeats no note. */
function findNotedStep({ pkg, versions, installed, steps }: PlannedPath, { range }: VersionRule): string | undefined {
  const matching =
    versions === 'any' ? [getMinVersion(range) ?? []].flat() : versions.filter((one) => matchesRule(pkg, one, range));
  return steps.find((to, index) => {
    const from = steps[index - 1] ?? installed;
    if (from === undefined) return matchesRule(pkg, to, range);
    if (matchesRule(pkg, from, range))
      return matchesRule(pkg, to, range) && getMinor(getRuleVersion(pkg, from)) !== getMinor(getRuleVersion(pkg, to));
    return matchesRule(pkg, to, range) || matching.some((one) => isNewer(one, from) && isNewer(to, one));
  });
}

/** The newest version of `rule` that the path passes, or that the app's range would select if it were not avoided. */
function findAvoidedVersion(path: PlannedPath, { range }: VersionRule): string | undefined {
  const { app, pkg, versions, installed, target } = path;
  if (versions === 'any' || target === undefined) return undefined;
  const isAffected = (version: string): boolean =>
    isNewer(version, target)
      ? satisfies(version, app.version)
      : installed !== undefined && isNewer(version, installed) && version !== target;
  return versions.findLast((version) => isAffected(version) && matchesRule(pkg, version, range));
}

/** The notes of the versions on the path, and the reason for each version that it leaves out, oldest first. */
export function listReleaseNotes(path: PlannedPath): ReleaseNote[] {
  const { pkg, installed, target } = path;
  const notes = pkg.versions.flatMap((rule): ReleaseNote[] => {
    const { avoid, notes: text, url } = rule;
    const avoided = avoid ? findAvoidedVersion(path, rule) : undefined;
    if (avoided) return [{ kind: 'avoid', version: avoided, text: avoid, url }];
    const version = text || (url && !avoid) ? findNotedStep(path, rule) : undefined;
    return version ? [{ kind: 'note', version, text, url }] : [];
  });
  const withheld = findWithheldVersion(path, installed, target);
  if (withheld && target) notes.push({ kind: 'minAge', version: withheld, text: describeMinAge(pkg, withheld) });
  return notes.sort((left, right) => compareVersions(left.version, right.version));
}

function suggestStepRule({ upgrade, source }: Package, steps: readonly string[]): string {
  const majorCount = new Set(steps.map((version) => version.split('.')[0])).size;
  const rules = [
    source.kind === 'helm' && upgrade.rulesOn !== 'appVersion' && "`rulesOn: appVersion` (the software's own minors)",
    upgrade.step === 'every' && '`step: minor`',
    upgrade.step !== 'major' && majorCount < steps.length && '`step: major`',
    `\`maxJump: ${upgrade.maxJump * Math.ceil(steps.length / MAX_STEP_COUNT)}\``,
  ];
  return `If upstream supports longer steps, set under upgrade: ${rules.filter(Boolean).join(', ')}, or \`step: direct\` with \`stops\`.`;
}

/** Warnings about the rules that gave the path: too many steps, or a release that `minAge` can never admit. */
export function checkPathRules(path: PlannedPath): Problem[] {
  const { pkg, installed, target, steps } = path;
  const problems: Problem[] = [];
  const withheld = target && findWithheldVersion(path, installed, target);
  if (withheld && pkg.releaseMetadata?.get(withheld)?.releasedAtMs === undefined)
    problems.push({ ...reportWithheldVersion(path, withheld), warning: true });
  if (steps.length > MAX_STEP_COUNT) {
    problems.push({
      code: 'LongPath',
      at: pkg.locate('upgrade', 'step'),
      message: `The path of ${pkg.name} from ${installed} to ${target} has ${steps.length} steps under \`step: ${pkg.upgrade.step}\`.`,
      fix: suggestStepRule(pkg, steps),
      warning: true,
    });
  }
  return problems;
}

/** The last rule with `tested.kubernetes` that matches `version`, so that a package can override its catalog entry. */
export function findTestedRule(pkg: Package, version: string): VersionRule | undefined {
  return pkg.versions.findLast(({ range, tested }) => tested?.kubernetes && matchesRule(pkg, version, range));
}

/** `requires.kubernetes` gives errors, and `tested.kubernetes` a warning. */
export function checkKubernetesVersion(pkg: Package, version: string, kubernetes: string): Problem[] {
  const problems = pkg.versions.flatMap(({ range, requires }): Problem[] => {
    if (!requires.kubernetes || !matchesRule(pkg, version, range) || satisfies(kubernetes, requires.kubernetes))
      return [];
    return [
      {
        code: 'Requirement',
        at: pkg.locate('versions'),
        message: `${pkg.name} ${version} requires Kubernetes ${requires.kubernetes}, and the cluster runs ${kubernetes}.`,
        fix: 'Upgrade the cluster first, or choose a version that supports it.',
      },
    ];
  });
  const rule = findTestedRule(pkg, version);
  const tested = rule?.tested?.kubernetes;
  if (rule && tested && !satisfies(kubernetes, tested)) {
    problems.push({
      code: 'Untested',
      at: pkg.locate('versions', rule.range, 'tested'),
      message: `${pkg.name} ${version} is tested on Kubernetes ${tested}, and the cluster runs ${kubernetes}.`,
      fix: 'It may still work. `rungs scan --kube-version` gives an order of upgrades that stays in the tested ranges.',
      warning: true,
    });
  }
  return problems;
}
