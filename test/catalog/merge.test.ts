import { expect, test } from 'vitest';
import { replaceEdges } from '../../scripts/catalog/record-edges.ts';
import { buildCatalogEntry } from '../../src/config/catalog-entry.ts';
import { parseEntryText } from '../../src/config/catalog-merge.ts';
import { loadCatalogEntry } from '../../src/config/index.ts';
import { parsePackage } from '../../src/config/package-file.ts';
import { isSkipped } from '../../src/upgrade/index.ts';

const parseOverEntry = (name: string, keys: string) => parsePackage(`catalog: ${name}\n${keys}`, 'package.yaml');

test("a package's maps merge over the entry's, and its checks are appended", () => {
  const entry = loadCatalogEntry('longhorn').pkg;
  const check = '{name: own, when: before, objects: {kind: Pod}, expression: "true"}';
  const pkg = parseOverEntry(
    'longhorn',
    `source: {helm: {repo: "http://mirror"}}\nupgrade: {soak: 1s}\nchecks: [${check}]`,
  );
  expect(pkg.source).toEqual({ kind: 'helm', repo: 'http://mirror', chart: 'longhorn' });
  expect(pkg.upgrade).toEqual({ ...entry.upgrade, soakMs: 1000 });
  expect(pkg.checks.map(({ name }) => name)).toEqual([...entry.checks.map(({ name }) => name), 'own']);
});

test.each([
  ['{}', 'directory'],
  ['{git: {url: "https://example.com/a.git"}}', 'git'],
])("the source %s replaces the entry's", (source, kind) => {
  expect(parseOverEntry('cert-manager', `source: ${source}`).source.kind).toBe(kind);
});

test('an empty avoid lifts that of the entry', () => {
  const lifted = parseOverEntry('cert-manager', 'versions: {"1.19.0": {avoid: ""}}');
  const { pkg } = loadCatalogEntry('cert-manager');
  expect([isSkipped(pkg, '1.19.0'), isSkipped({ ...pkg, ...lifted }, '1.19.0')]).toEqual([true, false]);
});

test("problems are located in the package's file", () => {
  expect(() => parseOverEntry('cert-manger', '')).toThrow(/package.yaml:1 .*Did you mean cert-manager/s);
  expect(() => parseOverEntry('cert-manager', 'upgrade:\n  stpe: minor')).toThrow(/package.yaml:3 .*stpe/);
  expect(parseOverEntry('cert-manager', '').locate('upgrade', 'step')).toEqual({ file: 'package.yaml', line: 1 });
});

test.each([
  ['prune', 'versions: {"1": {prune: [StatefulSet/db]}}'],
  ['replace', 'versions: {"1": {replace: [StatefulSet/db]}}'],
  ['patches', 'versions: {"1": {patches: [{target: Job/a, remove: true}]}}'],
  ['declare', 'declare: [{name: size, default: 1}]'],
  ['crds', 'crds: skip'],
])('an entry cannot have the key %s', (key, yaml) => {
  const metadata =
    'description: a\nurl: https://example.com\ndetect: {}\ninstall: {namespace: a}\nreleases: [{version: 1.0.0}]';
  expect(() => buildCatalogEntry('a', parseEntryText(`${metadata}\n${yaml}`, 'a'))).toThrow(`Unknown key ${key}`);
});

test('recording edges keeps the other lines of an entry', () => {
  const text = '# Comment\nedges:\n  - {from: 0.1.0, to: 0.2.0, how: walked}\nurl:   a\n';
  expect(replaceEdges(text, [{ from: '1.0.0', to: '1.1.0', how: 'rendered' }])).toBe(
    '# Comment\nedges:\n  - {from: 1.0.0, to: 1.1.0, how: rendered}\nurl:   a\n',
  );
});
