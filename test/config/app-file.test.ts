import { expect, test } from 'vitest';
import { ConfigReader } from '../../src/config/index.ts';
import { parseDuration } from '../../src/lib/duration.ts';
import { createTree, readApps, readProblems, readSingleApp } from './files.ts';

const buildAppFiles = (text: string | Buffer) => ({ 'apps/web.yaml': text });

test('a version alone is enough', async () => {
  expect(await readSingleApp(buildAppFiles('version: v1.4.0'))).toEqual({
    name: 'web',
    package: 'web',
    namespace: 'web',
    version: '1.4.0',
    parameters: {},
    versions: [],
    patches: [],
    dependsOn: [],
    timeoutMs: 600_000,
    suspend: false,
    replace: [],
    file: 'apps/web.yaml',
    encrypted: [],
    typed: {},
    locate: expect.any(Function),
  });
});

test('every key is read, and versions stay as typed', async () => {
  const app = await readSingleApp(
    buildAppFiles(`version: 1.10
name: shop
package: Web_App
namespace: 123
parameters: {password: {secretRef: {name: db, key: password}}}
versions: {1.10: {parameters: {a: 1}}, 2: {parameters: {a: 2}}, ">=1.3": }
patches:
  - {target: Deployment/web, merge: {mode: 0644, on: yes, gone: null}}
  - {target: Service/web, json: [{op: add, path: /a, value: null}]}
  - {target: Job/web, remove: true}
dependsOn: [cert-manager, {app: istio, version: 1.20}]
window: {cron: "0 2 * * 6", duration: 1h30m, timezone: Europe/Berlin}
after: {cluster: staging, soak: 2d, match: [tag]}
timeout: 90s
suspend: yes
serviceAccount: deployer
acceptImmutable: 1.10
acceptDowngrade: v1.2.3
replace: [Deployment/web]
adopt: {version: 1.20}`),
  );
  expect(app).toMatchObject({
    version: '1.10',
    name: 'shop',
    package: 'Web_App',
    namespace: '123',
    parameters: { password: { secretRef: { name: 'db', key: 'password' } } },
    versions: [
      { range: '1.10', parameters: { a: 1 } },
      { range: '2', parameters: { a: 2 } },
      { range: '>=1.3', parameters: {} },
    ],
    patches: [
      { target: 'Deployment/web', merge: { mode: 420, true: true, gone: null } },
      { target: 'Service/web', json: [{ op: 'add', path: '/a', value: null }] },
      { target: 'Job/web', remove: true },
    ],
    dependsOn: [{ app: 'cert-manager' }, { app: 'istio', version: '1.20' }],
    window: { cron: '0 2 * * 6', durationMs: 5_400_000, timezone: 'Europe/Berlin' },
    after: { clusters: ['staging'], soakMs: 172_800_000, match: ['tag'] },
    timeoutMs: 90_000,
    suspend: true,
    serviceAccount: 'deployer',
    acceptImmutable: '1.10',
    acceptDowngrade: '1.2.3',
    replace: ['Deployment/web'],
    adopt: { version: '1.20' },
  });
  expect(app.locate('patches', 1)).toEqual({ file: 'apps/web.yaml', line: 9 });
  expect(app.locate('parameters', 'absent')).toEqual({ file: 'apps/web.yaml', line: 5 });
});

test('unquoted values keep their source text as well as their resolved value', async () => {
  const app = await readSingleApp(
    buildAppFiles(`version: 1.0.0
parameters: {a: "no", b: "010", c: 40817263, d: &d 1.10, e: 010, f: no, n: [*d], g: 9007199254740993}
versions: {">=1.3": {parameters: {tag: 1e3}}}`),
  );
  expect(app.parameters).toEqual({
    a: 'no',
    b: '010',
    c: 40817263,
    d: 1.1,
    e: 8,
    f: false,
    n: [1.1],
    g: 9007199254740993n,
  });
  expect(app.typed).toEqual({
    '["parameters","d"]': '1.10',
    '["parameters","e"]': '010',
    '["parameters","f"]': 'no',
    '["parameters","n",0]': '1.10',
    '["versions",">=1.3","parameters","tag"]': '1e3',
  });
});

test.each([
  ['CRLF and a BOM', 'web.yaml', '\ufeffversion: 1.10\r\nparameters:\r\n  a: |\r\n    größe\r\n'],
  [
    'document markers and empty keys',
    'web.yml',
    '%YAML 1.2\n---\nversion: v1.10\npatches:\nwindow:\nparameters: {a: "größe\\n"}\n...\n---\n',
  ],
  ['JSON with tabs', 'WEB/web.JSON', '{\n\t"$schema": "x",\n\t"version": 1.10,\n\t"parameters": {"a": "größe\\n"}\n}'],
  ['a merge key', 'web.yaml', 'version: 1.10\nparameters: {a: "größe\\n", <<: {a: other}}'],
])('%s reads like a clean file', async (_, name, text) => {
  expect(await readSingleApp({ [`apps/${name}`]: text })).toMatchObject({
    name: 'web',
    version: '1.10',
    parameters: { a: 'größe\n' },
  });
});

test.each([
  ['namespce: a', ':2  Unknown key namespce.\n  Did you mean namespace?'],
  ['version: 2.0.0', ':2  version is set twice: here and on line 1.'],
  ['timeout: 10', ':2  timeout "10" is not a duration.'],
  ['timeout: 0s', 'is zero'],
  ['name: My_App', 'name "My_App" is not a valid name.'],
  [`name: ${'a'.repeat(54)}`, 'at most 53'],
  ['package: ../x', 'not a valid name'],
  ['acceptDowngrade: "*"', 'is not a version.'],
  ['suspend: maybe', 'is not true or false'],
  ['replace: Deployment/web', 'is not a list'],
  ['replace: [web]', 'Write Kind/name'],
  ['versions: {soon: {}}', 'The key versions.soon is not a version or a range'],
  ['patches: [{target: A/b}]', 'exactly one of merge, json and remove'],
  ['patches: [{target: A/b, json: [{op: add, path: /a}]}]', 'has no value'],
  ['dependsOn: [{version: 1}]', 'dependsOn[0].app is missing'],
  ['window: {cron: "0 2 30 2 *", duration: 1h}', 'not a cron schedule'],
  ['window: {cron: "0 2 * * 6", duration: 1h, timezone: Berlin}', 'not a time zone'],
  ['parameters:\n\ta: 1', ':3  This is not valid YAML or JSON: tab characters'],
  ['---\nversion: 2', ':3  A second document'],
  ['<<<<<<< HEAD\na: 1\n=======\na: 2\n>>>>>>> main', ':2  The file contains merge conflict markers.'],
])('%j is reported', async (line, message) => {
  expect(await readProblems(buildAppFiles(`version: 1.0.0\n${line}`))).toContain(message);
});

test.each([
  ['# nothing\n', 'The file is empty.'],
  ['version:', 'version is empty.'],
  ['version: ""', 'not a version or a range'],
  ['version: not a tag', 'not a version or a range'],
  ['version: >=1.2', 'quote values'],
  ['version:\u00a01.2\nname: a', 'no-break spaces'],
  ['```yaml\nversion: 1\n```', 'Markdown fence'],
  ['// note\n{\n"version": 1}', 'Start comments with #'],
  ['version:1.2', 'a space after the colon'],
  [Buffer.from('version: 1 # caf\xe9', 'latin1'), 'Save it as UTF-8.'],
])('the whole file %j is reported', async (text, message) => {
  expect(await readProblems(buildAppFiles(text))).toContain(message);
});

test('all problems come at once, in order, and the app keeps its name', async () => {
  const { broken } = await readApps(buildAppFiles('name: shop\ntimeout: 5\nsuspnd: true\nversion: x/y\nname: other'));
  expect(broken).toMatchObject([
    { name: 'shop', named: true, problems: [2, 3, 4, 5].map((line) => ({ at: { line } })) },
  ]);
});

test('a file that cannot be parsed has an unknown name, and does not affect the others', async () => {
  const { apps, broken } = await readApps({ 'apps/a.yaml': 'name: [', 'apps/b.yaml': 'version: 1' });
  expect(apps.map(({ name }) => name)).toEqual(['b']);
  expect(broken).toMatchObject([{ name: 'a', named: false }]);
});

test('two files with one name are one broken app', async () => {
  const { apps, broken } = await readApps({ 'apps/a/web.yml': 'version: 1', 'apps/b.yaml': 'version: 1\nname: web' });
  expect(apps).toEqual([]);
  expect(broken).toMatchObject([
    { name: 'web', problems: [{ message: expect.stringContaining('apps/a/web.yml and in apps/b.yaml') }] },
  ]);
});

test('hidden files, other kinds of file and packages are not apps', async () => {
  const files = {
    '.a.yaml': '',
    '.github/b.yml': '',
    'README.md': '',
    'packages/web/package.yaml': '',
    'web.yaml': 'version: 1',
  };
  expect(await new ConfigReader().readApps(createTree(files), '.')).toMatchObject({
    found: true,
    apps: [{ name: 'web' }],
    broken: [],
  });
  expect(await readApps(files)).toEqual({ found: false, apps: [], broken: [] });
});

test('only changed files are read again, and the other apps are the same objects', async () => {
  const reader = new ConfigReader();
  const files = {
    'apps/a.yaml': 'version: 1',
    'apps/b.yaml': 'version: 1',
    'apps/c.yaml': 'extends: ../base.yaml',
    'base.yaml': 'version: 1',
  };
  const before = await readApps(files, reader);
  const reads: string[] = [];
  const after = await reader.readApps(createTree({ ...files, 'apps/b.yaml': 'version: 2' }, reads), 'apps');
  expect(reads).toEqual(['apps/b.yaml']);
  expect(after.apps.map((app, index) => app === before.apps[index])).toEqual([true, false, true]);
  expect((await readApps({ ...files, 'base.yaml': 'version: 3' }, reader)).apps[2]?.version).toBe('3');
});

test.each([
  ['0s', 0],
  ['250ms', 250],
  ['1.5h', 5_400_000],
  ['1h 30m', 5_400_000],
  ['2d', 172_800_000],
  ['10', undefined],
  ['', undefined],
  ['-1s', undefined],
  ['1M', undefined],
])('the duration %j is %s ms', (text, ms) => {
  expect(parseDuration(text)).toBe(ms);
});
