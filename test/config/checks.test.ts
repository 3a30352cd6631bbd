import { expect, test } from 'vitest';
import { formatProblems } from '../../src/api/problem.ts';
import { ConfigReader } from '../../src/config/index.ts';
import { selectChecks } from '../../src/planner/index.ts';
import { checkSkippedChecks } from '../../src/workflows/lint/check-skipped-checks.ts';
import { createTree, readProblems, readSingleApp } from './files.ts';

const readPackage = (text: string) =>
  new ConfigReader().readPackage(createTree({ 'packages/web/package.yaml': text }), 'web');
const readApp = (text: string) => readSingleApp({ 'apps/web.yaml': `version: 1.0.0\n${text}` });

const VALID = { name: 'a', when: 'after', objects: { kind: 'Pod' }, expression: 'size(objects) > 0' };
const formatCheck = (overrides = {}): string => JSON.stringify({ ...VALID, ...overrides });
const withQuery = (query: string, expression = 'value > 0') => ({
  objects: undefined,
  prometheus: { query },
  expression,
});
const withObjects = (fields: object) => ({ objects: { kind: 'Pod', ...fields } });

test.each([
  [{ expression: 'objects.all(v, ' }, /expression .* is not valid CEL: .*at character/],
  [{ expression: 'value > 0' }, /Unknown variable: value.*\n.*Write a condition over objects/],
  [{ expression: 'objects.all(v, w.ready)' }, /Unknown variable: w/],
  [withQuery('up', 'size(objects) > 0'), /Unknown variable: objects/],
  [{ expression: 'size(objects)' }, /The result is int, not bool/],
  [withQuery('up', 'value + 1'), /The result of `value \+ 1` is not bool/],
  [withQuery('up', 'value'), /The result of `value` is not bool/],
  [withQuery('up', '-value'), /The result of `-value` is not bool/],
  [withQuery('up', 'value > 0 && value * value'), /The result of `value \* value` is not bool/],
  [withQuery('up', 'value > 0 ? value : true'), /The result of `value` is not bool/],
  [{ expression: 'objects.all(v, v.spec.replicas - v.status.replicas)' }, /The result of `v.spec.*` is not bool/],
  [{ expression: undefined }, /expression is missing/],
  [{ name: 'first' }, /name "first" is used twice/],
  [{ when: 'befor' }, /Did you mean before\?/],
  [{ objects: undefined }, /needs exactly one of objects and prometheus/],
  [{ prometheus: { query: 'up' } }, /needs exactly one of objects and prometheus/],
  [withObjects({ kind: 'apps/v1/Deployment' }), /is not a kind/],
  [withObjects({ kind: 'deployments.apps' }), /is a resource name/],
  [withObjects({ namespace: '../a' }), /is not a valid name/],
  [withObjects({ labelSelector: 'a=b&limit=1' }), /is not a label selector/],
  [withObjects({ selector: 'a=b' }), /Unknown key selector/],
  [withQuery('up{a="${{ params.a }}"}'), /unknown or unquoted placeholder/],
  [withQuery('${{ app.name }}_up'), /unknown or unquoted placeholder/],
  [{ when: 'before', gracePeriod: '1m' }, /needs `when: after`/],
])('%j is reported at its line, in each file that takes checks', async (overrides, message) => {
  const list = `checks: [\n${formatCheck({ name: 'first' })},\n${formatCheck(overrides)}]`.replaceAll('\n', '\n  ');
  const readPackageProblems = (text: string) => readPackage(text).catch(({ problems }) => formatProblems(problems));
  const reports = {
    'apps/web.yaml:4': await readProblems({ 'apps/web.yaml': `version: 1.0.0\n${list}` }),
    'packages/web/package.yaml:3': await readPackageProblems(list),
    'packages/web/package.yaml:4': await readPackageProblems(`versions:\n "1": {${list}}`),
  };
  for (const [location, report] of Object.entries(reports)) {
    expect(report).toContain(location);
    expect(report).toMatch(message);
  }
});

test.each([
  withQuery('up', 'value == 0 || (value > 1 ? value : 1) + 1 < 5'),
  { expression: 'objects[0].status.ready' },
  { expression: 'objects.map(v, v.status.ready).all(objects, objects)' },
])('%j is a condition', async (overrides) => {
  const { checks } = await readApp(`checks: [${formatCheck(overrides)}]`);
  expect(checks[0].expression).toBe(overrides.expression);
});

test.each(['a', '!a', 'a=', 'a==b', 'example.com/a != b', 'a in (b, c),d notin (e), f'])(
  'the label selector "%s" is accepted',
  async (labelSelector) => {
    const { checks } = await readApp(`checks: [${formatCheck(withObjects({ labelSelector }))}]`);
    expect(checks[0].objects.labelSelector).toBe(labelSelector);
  },
);

test("a version step has the package's checks, those of its range and the app's, without the skipped ones", async () => {
  const list = (...names: string[]): string => `checks: [${names.map((name) => formatCheck({ name }))}]`;
  const pkg = await readPackage(`${list('top', 'skipped')}\nversions: {"1.1": {${list('ranged', 'top')}}}`);
  const app = await readApp(`${list('own')}\nskipChecks: [skipped, own, rangd]`);
  const listNames = (installed, version, when = undefined) =>
    selectChecks({ app, pkg }, installed, version, when).map(({ name }) => name);
  expect(listNames('1.0.0', '1.1.0')).toEqual(['top', 'ranged', 'own']);
  expect(listNames('1.1.0', '1.2.0')).toEqual(['top', 'own']);
  expect([listNames(undefined, '1.1.0'), listNames('1.1.0', '1.1.0'), listNames('1.0.0', '1.1.0', 'before')]).toEqual([
    [],
    [],
    [],
  ]);
  expect(checkSkippedChecks(app, pkg)).toMatchObject([
    { message: expect.stringContaining('names own') },
    { at: { line: 3 }, fix: 'Did you mean ranged?', warning: true },
  ]);
});

test('a placeholder is text in a query, and matches literally in a regular expression', async () => {
  const query = 'a{b="\\"${{version}}", c=~\'${{ version }}-.*\', d!~`${{ version }}`, e="${1}${{ app.name }}"} # "';
  const checks = [withQuery(query), { name: 'b', ...withObjects({ namespace: '${{ app.namespace }}' }) }];
  const app = await readApp(`namespace: shop\nchecks: [${checks.map(formatCheck)}]`);
  const [metric, objects] = selectChecks({ app, pkg: await readPackage('{}') }, '1.0.0', '1.1.0+a');
  expect(metric.prometheus.query).toBe(
    'a{b="\\"1.1.0+a", c=~\'1[.]1[.]0[+]a-.*\', d!~`1[.]1[.]0[+]a`, e="${1}web"} # "',
  );
  expect(objects.objects.namespace).toBe('shop');
});

test("with rulesOn: appVersion, a range's checks are selected by the chart's appVersion", async () => {
  const declared = await readPackage(`upgrade: {rulesOn: appVersion}\nversions: {"3.1": {checks: [${formatCheck()}]}}`);
  const releaseMetadata = new Map([
    ['3.1.0', { appVersion: '2.0.0' }],
    ['9.0.0', { appVersion: '3.1.4' }],
  ]);
  const resolved = { app: await readApp(''), pkg: { ...declared, releaseMetadata } };
  expect(['3.1.0', '9.0.0'].map((version) => selectChecks(resolved, '1.0.0', version).length)).toEqual([0, 1]);
});
