import { describe, expect, test } from 'vitest';
import { loadCatalogEntry } from '../../src/config/index.ts';
import {
  checkKubernetesVersion,
  checkPathRules,
  listReleaseNotes,
  planCatalogPath,
  planPath,
} from '../../src/upgrade/index.ts';
import { createApp, createPackage, splitWords } from './fixtures.ts';

function planUpgrade(pkg, versions, installed, version) {
  const request = { app: createApp({ version }), pkg, versions, installed };
  return { ...request, ...planPath(request) };
}

describe('rulesOn: appVersion', () => {
  const appVersions = {
    '1.0.0': '5.0.0',
    '2.0.0': '5.1.0',
    '2.1.0': '5.1.1',
    '3.0.0': '5.1.1',
    '7.0.0': '5.2.0',
    '7.1.0': '5.3.0',
    '7.2.0': undefined,
    '7.3.0': '5.2.0',
  };
  const releaseMetadata = new Map(
    Object.entries(appVersions).map(([version, appVersion]) => [version, { appVersion }]),
  );

  test.each([
    [{}, '1.0.0', '7.1.0', '3.0.0 7.0.0 7.1.0'],
    [{ skip: ['5.1.1'] }, '1.0.0', '7.1.0', '2.0.0 7.0.0 7.1.0'],
    [{ step: 'direct', stops: ['5.1'] }, '1.0.0', '7.1.0', '3.0.0 7.1.0'],
    [{ step: 'every' }, '1.0.0', '7.0.0', '2.0.0 3.0.0 7.0.0'],
    [{ skip: ['5.1'] }, '1.0.0', '7.1.0', 'VersionGap'],
    [{}, '7.1.0', '7.2.0', 'UnknownVersion'],
    [{}, '7.1.0', '7.3.0', 'Downgrade'],
  ] as const)('with %j, %s to %s gives %s', (rules, installed, version, expected) => {
    const pkg = { ...createPackage({ rulesOn: 'appVersion', ...rules }), releaseMetadata };
    const { steps, problems } = planUpgrade(pkg, Object.keys(appVersions), installed, version);
    expect(problems[0]?.code ?? steps.join(' ')).toBe(expected);
  });
});

describe('minAge', () => {
  const [old, recent] = [{ releasedAtMs: 1 }, { releasedAtMs: Date.now() }];
  const releaseMetadata = new Map(
    Object.entries({ '1.0.0': old, '1.1.0': old, '1.1.1': recent, '1.2.0': old, '1.3.0': recent, '2.0.0': {} }),
  );
  const pkg = { ...createPackage({ minAgeMs: 86_400_000 }), releaseMetadata };
  const planTo = (version: string) => planUpgrade(pkg, [...releaseMetadata.keys()], '1.0.0', version);

  test('a range takes no recent release, as its target or as a step, and an exact version does', () => {
    expect(planTo('1').steps).toEqual(['1.1.0', '1.2.0']);
    expect(listReleaseNotes(planTo('1'))).toMatchObject([{ kind: 'minAge', version: '1.3.0' }]);
    expect(planTo('1.3.0').steps).toEqual(['1.1.1', '1.2.0', '1.3.0']);
  });

  test('a release with no date is excluded, with the reason', () => {
    const message = expect.stringContaining('2.0.0 has no release date');
    expect(planTo('2').problems).toMatchObject([{ message }]);
    expect(checkPathRules(planTo('*'))).toMatchObject([{ message, warning: true }]);
  });
});

describe('advice', () => {
  const versions = splitWords('1.0.0 1.1.0 1.1.1 1.2.0 1.2.1');
  const pkg = createPackage({ step: 'direct' }, [
    { range: '1.1.1', avoid: 'Loses data.', url: 'https://example.com/a' },
    { range: '1.1', notes: 'Passed.' },
    { range: '1.2', notes: 'Entered.', tested: { kubernetes: '1.30 - 1.32' } },
  ]);

  test('a step has the notes of the ranges that it enters or passes, and a patch repeats none', () => {
    const notes = listReleaseNotes(planUpgrade(pkg, versions, '1.0.0', '1.2.0'));
    expect(notes.map(({ text }) => text)).toEqual(['Loses data.', 'Passed.', 'Entered.']);
    expect(listReleaseNotes(planUpgrade(pkg, versions, '1.2.0', '1.2.1'))).toEqual([]);
  });

  test('an avoided target is refused with its reason and link', () => {
    expect(planUpgrade(pkg, versions, '1.0.0', '1.1.1').problems).toMatchObject([
      { code: 'Unsupported', message: 'web 1.1.1 is avoided: Loses data (https://example.com/a).' },
    ]);
  });

  test('an untested Kubernetes version is a warning', () => {
    expect(checkKubernetesVersion(pkg, '1.2.0', 'v1.32.9-eks-1')).toEqual([]);
    expect(checkKubernetesVersion(pkg, '1.2.0', 'v1.33.0')).toMatchObject([{ code: 'Untested', warning: true }]);
  });

  test.each([
    [20, []],
    [21, ['LongPath']],
  ])('a path of %i steps has the warnings %j', (stepCount, codes) => {
    const minors = Array.from({ length: stepCount + 1 }, (_, minor) => `1.${minor}.0`);
    expect(checkPathRules(planUpgrade(createPackage(), minors, '1.0.0', '1')).map(({ code }) => code)).toEqual(codes);
  });
});

test("planCatalogPath applies an entry's rules to a list of releases", () => {
  const releases = splitWords('1.17.4 1.18.6 1.19.0').map((version) => ({ version, appVersion: version }));
  const installed = { version: '1.16.1', appVersion: '1.16.1' };
  expect(planCatalogPath(loadCatalogEntry('cert-manager'), installed, { releases })).toMatchObject({
    latest: '1.18.6',
    path: ['1.17.4', '1.18.6'],
    problems: [],
  });
});
