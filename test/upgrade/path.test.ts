import { describe, expect, it } from 'vitest';
import type { App } from '../../src/api/app.ts';
import type { UpgradeRules } from '../../src/api/package.ts';
import { formatProblems } from '../../src/api/problem.ts';
import { planPath } from '../../src/upgrade/index.ts';
import { createApp, createPackage, type RuleKeys, splitWords } from './fixtures.ts';

interface Case {
  readonly listed?: string;
  readonly installed?: string;
  readonly attempted?: string;
  readonly version: string;
  readonly upgrade?: Partial<UpgradeRules>;
  readonly rules?: readonly RuleKeys[];
  readonly app?: Partial<App>;
}

const LISTED = '1.0.0 1.0.1 1.1.0 1.1.1 1.1.2 1.2.0-rc.1 1.2.0 1.2.1 1.3.0 2.0.0 2.0.1 2.1.0 3.0.0 3.1.0-rc.1';
const ZERO = '0.6.0 0.7.0 0.8.0 0.9.0 0.10.0 0.11.0 0.12.0';

function plan({ listed = LISTED, installed, attempted, version, upgrade, rules, app }: Case) {
  const versions = listed === 'any' ? listed : splitWords(listed);
  const path = planPath({
    app: createApp({ version, ...app }),
    pkg: createPackage(upgrade, rules),
    versions,
    installed,
    attempted,
  });
  return {
    ...path,
    steps: path.steps.join(' '),
    codes: path.problems.map(({ code }) => code),
    text: formatProblems(path.problems),
  };
}

function expectSteps(_: string, given: Case, steps: string): void {
  expect(plan(given)).toMatchObject({ steps, problems: [] });
}

function expectRefusal(_: string, given: Case, code: string, text: string): void {
  expect(plan(given)).toMatchObject({ codes: [code], text: expect.stringContaining(text) });
}

describe('an upgrade', () => {
  // biome-ignore format: a table
  it.each<[string, Case, string]>([
    ['lands on the newest patch of each minor', { listed: '1.19.0 1.19.6 1.20.0 1.21.0 1.21.3 1.22.0 1.22.1 1.23.0', installed: '1.19.0', version: '1.23.0' }, '1.20.0 1.21.3 1.22.1 1.23.0'],
    ['enters a major from the last minor before it', { listed: '0.25.0 0.26.0 1.0.0 1.1.0', installed: '0.25.0', version: '1.1.0' }, '0.26.0 1.0.0 1.1.0'],
    ['crosses maxJump minors at a time', { listed: ZERO, installed: '0.6.0', version: '0.12.0', upgrade: { maxJump: 2 } }, '0.8.0 0.10.0 0.12.0'],
    ['goes round what from forbids', { listed: ZERO, installed: '0.6.0', version: '0.9.0', upgrade: { step: 'direct' }, rules: [{ range: '0.9', from: '>=0.7' }] }, '0.8.0 0.9.0'],
    ['is one step on a first install', { version: '2.1.0', upgrade: { stops: ['1.1'] } }, '2.1.0'],
    ['is nothing at the target', { installed: '1.1.0', version: '1.1.0' }, ''],
    ['starts from a version that is no longer listed', { installed: '1.0.7', version: '1.2.0' }, '1.1.2 1.2.0'],
    ['may end on a prerelease', { installed: '1.0.0', version: '1.2.0-rc.1' }, '1.1.2 1.2.0-rc.1'],
    ['lands once in each major', { installed: '1.0.0', version: '3.0.0', upgrade: { step: 'major' } }, '2.1.0 3.0.0'],
    ['lands on every release', { installed: '1.1.0', version: '1.2.1', upgrade: { step: 'every' } }, '1.1.1 1.1.2 1.2.0 1.2.1'],
    ['lands on the newest match of a stop', { installed: '1.1.0', version: '3.0.0', upgrade: { step: 'direct', stops: ['1.1', '2.0.0'] } }, '1.1.2 2.0.0 3.0.0'],
    ['crosses a new year', { listed: '2025.11.0 2025.12.0 2026.1.0 2026.2.0', installed: '2025.11.0', version: '2026.02.0' }, '2025.12.0 2026.1.0 2026.2.0'],
    ['crosses a new two-digit year', { listed: '25.12.0 26.1.0', installed: '25.12.0', version: '26.01' }, '26.1.0'],
    ['includes a four-part release', { listed: '0.40.1 0.40.1.1 0.40.1.10 0.40.2', installed: '0.40.1', version: '0.40.2', upgrade: { step: 'every' } }, '0.40.1.1 0.40.1.10 0.40.2'],
    ['orders build suffixes by number', { listed: '1.0.0 1.1.0+up9 1.1.0+up10 1.2.0', installed: '1.0.0', version: '1.2.0' }, '1.1.0+up10 1.2.0'],
    ['follows a vendor suffix', { listed: '1.0.0-acme1 1.1.0-acme9 1.1.0-acme10 1.2.0-acme1', installed: '1.0.0-acme1', version: '1' }, '1.1.0-acme10 1.2.0-acme1'],
    ['stays with its vendor beside plain releases', { listed: '1.0.0-acme1 1.1.0-acme1 1.1.0 1.2.0 1.3.0-acme1', installed: '1.0.0-acme1', version: '1.3.0-acme1' }, '1.1.0-acme1 1.2.0 1.3.0-acme1'],
    ['is one step between tags with no order', { listed: 'any', installed: 'sha-9f2a9c1', version: '1234567' }, '1234567'],
    ['is one step from a version to a tag', { listed: 'any', installed: '2.0.0', attempted: '2.1.0', version: 'sha-3f2a9c1' }, 'sha-3f2a9c1'],
    ['keeps the spelling of an image tag', { listed: 'any', installed: '25.07.0', version: '25.08.0' }, '25.08.0'],
    ['leaves out skipped versions', { installed: '1.0.0', version: '1.2.0', upgrade: { skip: ['1.1.2'] } }, '1.1.1 1.2.0'],
    ['takes a shortcut', { installed: '1.0.0', version: '2.0.0', upgrade: { shortcuts: [{ from: '1.0', to: '1.3' }] } }, '1.3.0 2.0.0'],
    ['takes no shortcut past a stop', { installed: '1.0.0', version: '1.3.0', upgrade: { stops: ['1.2'], shortcuts: [{ from: '1.0', to: '1.3' }] } }, '1.1.2 1.2.1 1.3.0'],
    ['crosses a gap by maxJump', { listed: '1.0.0 1.2.0 2.1.0', installed: '1.0.0', version: '2.1.0', upgrade: { maxJump: 2 } }, '1.2.0 2.1.0'],
    ['finishes its minor first', { installed: '1.0.0', version: '1.1.0', upgrade: { latestPatchFirst: true } }, '1.0.1 1.1.0'],
    ['may start at the edge of support', { installed: '1.2.0', version: '2.0.0', upgrade: { supports: 2 } }, '1.3.0 2.0.0'],
    ['is direct where every version exists', { listed: 'any', installed: '1.0.0', version: '7.3.1', upgrade: { step: 'direct', stops: ['4.0.0'] } }, '4.0.0 7.3.1'],
  ])('%s', expectSteps);

  // biome-ignore format: a table
  it.each<[string, Case, string, string]>([
    ['a missing minor', { listed: '1.0.0 1.3.0', installed: '1.0.0', version: '1.3.0' }, 'VersionGap', 'no 1.1, 1.2 for the upgrade path'],
    ['a major with no .0 minor', { listed: '1.4.0 2.1.0', installed: '1.4.0', version: '2.1.0' }, 'VersionGap', 'no 2.0 for the upgrade path'],
    ['a missing major', { listed: '1.4.0 3.0.0', installed: '1.4.0', version: '3.0.0', upgrade: { step: 'major' } }, 'VersionGap', 'no 2.x'],
    ['a gap too long to list', { listed: '1.0.0 1.20240101.0', installed: '1.0.0', version: '1.20240101.0' }, 'VersionGap', '1.1 to 1.20240100'],
    ['a minor with only a prerelease', { listed: '1.0.0 1.1.0-rc.1 1.2.0', installed: '1.0.0', version: '1.2.0' }, 'VersionGap', 'no 1.1'],
    ['a minor that is skipped whole', { installed: '1.2.0', version: '2.0.0', upgrade: { skip: ['1.3'] } }, 'VersionGap', 'upgrade.skip'],
    ['a missing stop', { installed: '1.0.0', version: '3.0.0', upgrade: { step: 'direct', stops: ['1.7'] } }, 'VersionGap', 'must stop at 1.7'],
    ['a from that nothing meets', { installed: '1.1.0', version: '1.2.1', rules: [{ range: '>=1.2', from: '>=1.1.9' }] }, 'VersionGap', 'only be reached from >=1.1.9'],
    ['a start too far behind', { installed: '1.1.0', version: '2.0.0', upgrade: { supports: 2 } }, 'Unsupported', '`version: 1.3.0` first'],
    ['a skipped target', { version: '1.1.1', upgrade: { skip: ['1.1.1'] } }, 'Unsupported', '1.1.0 or 1.1.2'],
    ['an unknown version', { version: '1.2.7' }, 'UnknownVersion', '1.2.1 and 1.3.0'],
    ['a range with only prereleases', { version: '3.1' }, 'UnknownVersion', '3.1.0-rc.1 is a prerelease'],
    ['a range where every version exists', { listed: 'any', version: '^1.2' }, 'UnknownVersion', '`version: 1.2.0`'],
    ['an image tag where versions are listed', { version: 'latest' }, 'InvalidFile', 'not a version or a range'],
    ['a missing January', { listed: '2025.12.0 2026.2.0', installed: '2025.12.0', version: '2026.2.0' }, 'VersionGap', 'has no 2026.1 for'],
    ['a minor with only a release candidate', { listed: '1.0.0-acme1 1.1.0-rc1 1.2.0-acme1', installed: '1.0.0-acme1', version: '1.2.0-acme1' }, 'VersionGap', 'has no 1.1 for'],
    ['a package with no versions', { listed: '', version: '1.0.0' }, 'UnknownVersion', 'Add a version to packages/web'],
  ])('is refused for %s', expectRefusal);

  it('names every gap at once, and still the target', () => {
    const found = plan({ listed: '1.0.0 1.2.0 1.3.0 1.5.0', installed: '1.0.0', version: '1.5.0' });
    expect(found).toMatchObject({ target: '1.5.0', codes: ['VersionGap', 'VersionGap'] });
    expect(found.text).toMatch(/no 1\.1 .*no 1\.4 /s);
  });

  it('shows the path when onSkip refuses it', () => {
    const refusing = { installed: '1.0.0', upgrade: { onSkip: 'refuse' } } as const;
    const found = plan({ ...refusing, version: '1.2.0' });
    expect(found).toMatchObject({ steps: '1.1.2 1.2.0', codes: ['SkipRefused'] });
    expect(found.text).toContain('1.0.0 → 1.1.2 → 1.2.0');
    expect(plan({ ...refusing, version: '1.1.0' }).codes).toEqual([]);
    expect(plan({ ...refusing, attempted: '1.0.0', version: '1.1.0' }).codes).toEqual([]);
  });

  it('finds a path among thousands of versions', () => {
    const listed = Array.from({ length: 2000 }, (_, index) => `1.${Math.floor(index / 10)}.${index % 10}`).join(' ');
    const minors = Array.from({ length: 199 }, (_, index) => `1.${index + 1}.9`);
    expect(plan({ listed, installed: '1.0.0', version: '1.x' }).steps).toBe(minors.join(' '));
  });
});

describe('the target', () => {
  // biome-ignore format: a table
  it.each<[string, Case, string]>([
    ['is the newest match', { listed: '1.1.0 1.10.0 1.10.2 1.11.0', version: '1.10' }, '1.10.2'],
    ['is no prerelease', { version: '>=3' }, '3.0.0'],
    ['is a prerelease that the range names', { version: '>=3.1.0-rc.0' }, '3.1.0-rc.1'],
    ['is not skipped', { version: '1.1', upgrade: { skip: ['1.1.2'] } }, '1.1.1'],
    ['is found despite build metadata', { listed: '1.0.0+up1 1.0.0+up2', version: '1.0.0' }, '1.0.0+up2'],
    ['stays on an installed match that was withdrawn', { installed: '1.1.7', version: '1.1' }, '1.1.7'],
    ['goes back by range with consent', { installed: '1.2.0', version: '1.1', app: { acceptDowngrade: '1.1.2' } }, '1.1.2'],
  ])('%s', (_, given, target) => {
    expect(plan(given)).toMatchObject({ target, problems: [] });
  });

  it.each([{ installed: '1.2.0' }, { installed: '1.1.2', attempted: '1.2.0' }])(
    'stays above a range, with a warning: %o',
    (state) => {
      const found = plan({ ...state, version: '1.1', upgrade: { downgrade: 'walk' } });
      expect(found).toMatchObject({ target: '1.2.0', problems: [{ code: 'Downgrade', warning: true }] });
    },
  );
});

describe('a downgrade', () => {
  // biome-ignore format: a table
  it.each<[string, Case, string]>([
    ['is free within a minor', { installed: '1.1.2', version: '1.1.0' }, '1.1.0'],
    ['downgrades with consent', { installed: '1.3.0', version: '1.1.0', app: { acceptDowngrade: '1.1.0' } }, '1.2.1 1.1.0'],
    ['downgrades where the package allows it', { installed: '2.0.1', version: '1.2.0', upgrade: { downgrade: 'walk', latestPatchFirst: true } }, '1.3.0 1.2.0'],
    ['to the installed version is a real step', { installed: '1.1.0', attempted: '1.2.1', version: '1.1.0', app: { acceptDowngrade: '1.1.0' } }, '1.1.0'],
    ['to an older patch of the attempt is free', { installed: '1.1.0', attempted: '1.2.1', version: '1.2.0' }, '1.2.0'],
    ['below an attempt skips nothing on the way up', { installed: '1.0.0', attempted: '1.3.0', version: '1.2.0', upgrade: { downgrade: 'walk' } }, '1.1.2 1.2.0'],
    ['that failed is tried again', { installed: '1.3.0', attempted: '1.2.1', version: '1.1.0', upgrade: { downgrade: 'walk' } }, '1.2.1 1.1.0'],
    ['that failed can be given up', { installed: '1.3.0', attempted: '1.2.1', version: '2.0.0' }, '1.3.0 2.0.0'],
  ])('%s', expectSteps);

  // biome-ignore format: a table
  it.each<[string, Case, string, string]>([
    ['without consent', { installed: '1.2.0', version: '1.1.0' }, 'Downgrade', '`acceptDowngrade: 1.1.0`'],
    ['with consent to another version', { installed: '1.2.0', version: '1.1.0', app: { acceptDowngrade: '1.1.1' } }, 'Downgrade', 'acceptDowngrade names 1.1.1'],
    ['where the package says never', { installed: '1.1.1', version: '1.1.0', upgrade: { downgrade: 'never' }, app: { acceptDowngrade: '1.1.0' } }, 'Downgrade', 'allows none'],
    ['from an attempt', { installed: '1.1.0', attempted: '1.2.1', version: '1.1.0' }, 'Downgrade', '1.2.1, which was partly applied'],
    ['from a failed first install', { attempted: '1.2.1', version: '1.1.0' }, 'Downgrade', 'partly applied'],
  ])('is refused %s', expectRefusal);
});

describe('after a failed step, the upgrade', () => {
  const failed = { installed: '1.0.0', attempted: '1.1.0' };
  const direct = { ...failed, version: '2.0.0' };

  // biome-ignore format: a table
  it.each<[string, Case, string]>([
    ['tries the target again', { ...failed, version: '1.1.0' }, '1.1.0'],
    ['uses the newest patch of that minor', { ...failed, version: '1.3.0' }, '1.1.2 1.2.1 1.3.0'],
    ['uses no patch past the target', { ...failed, version: '1.1.1' }, '1.1.1'],
    ['does not pass it by a longer jump', { ...failed, version: '1.3.0', upgrade: { maxJump: 3 } }, '1.1.2 1.3.0'],
    ['repeats a stop', { ...failed, version: '1.2.0', upgrade: { stops: ['1.1.0'] } }, '1.1.0 1.2.0'],
    ['repeats it where every version counts', { ...failed, version: '1.1.2', upgrade: { step: 'every' } }, '1.1.0 1.1.1 1.1.2'],
    ['finishes a failed first install', { attempted: '1.1.0', version: '1.2.0' }, '1.1.2 1.2.0'],
    ['replaces it where steps are direct', { ...direct, listed: 'any', upgrade: { step: 'direct' } }, '2.0.0'],
    ['does not replace a stop', { ...direct, listed: 'any', upgrade: { step: 'direct', stops: ['1.1.0'] } }, '1.1.0 2.0.0'],
    ['does not replace what the target must come from', { ...direct, upgrade: { step: 'direct' }, rules: [{ range: '2', from: '>=1.1' }] }, '1.1.2 2.0.0'],
  ])('%s', expectSteps);

  it('is refused when the minor was withdrawn', () => {
    expectRefusal('', { ...failed, listed: '1.0.0 1.2.0', version: '1.2.0' }, 'VersionGap', 'newer 1.1 patch');
  });
});
