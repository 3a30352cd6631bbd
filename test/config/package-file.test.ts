import { expect, test } from 'vitest';
import { readDeclarations } from '../../src/api/files/declarations.ts';
import { ConfigReader } from '../../src/config/index.ts';
import { createTree } from './files.ts';

const read = (text: string) => new ConfigReader().readPackage(createTree({ 'packages/web/package.yaml': text }), 'web');
const declarations = (text: string) => readDeclarations(Buffer.from(text), 'params.yaml');

test('a package without package.yaml has the defaults', async () => {
  expect(await new ConfigReader().readPackage(createTree({ 'packages/web/1.0.0/a.yaml': '' }), 'web')).toEqual({
    name: 'web',
    directory: 'packages/web',
    source: { kind: 'directory' },
    path: '',
    versionLabel: 'app.kubernetes.io/version',
    upgrade: {
      step: 'minor',
      maxJump: 1,
      stops: [],
      skip: [],
      shortcuts: [],
      latestPatchFirst: false,
      onSkip: 'walk',
      downgrade: 'patch',
      soakMs: 0,
    },
    declare: [],
    versions: [],
    health: [],
    locate: expect.any(Function),
  });
});

test('every key is read, and versions stay as typed', async () => {
  const pkg = await read(`source: {helm: {repo: "oci://registry.example.com/charts", chart: web}}
path: ./overlays/application/
versionLabel: version
upgrade: {step: major, maxJump: 2, stops: [17.10], skip: [v1.21.2], shortcuts: [{from: 1.20, to: 1.50}],
  latestPatchFirst: true, onSkip: refuse, supports: 4, downgrade: never, soak: 1m}
declare: [{name: tag, default: 1.10}]
versions:
  0.10: {from: 0.70, requires: {kubernetes: 1.30, apps: {istio: 1.20}}, replace: [Job/a]}
  1: {declare: [{name: a}], patches: [{target: A/a, remove: true}]}
health: [{kind: Volume.longhorn.io, all: true, ready: "status.state == 'ok'", failed: false}]`);
  expect(pkg).toMatchObject({
    source: { kind: 'helm', repo: 'oci://registry.example.com/charts', chart: 'web' },
    path: 'overlays/application',
    versionLabel: 'version',
    upgrade: {
      step: 'major',
      maxJump: 2,
      stops: ['17.10'],
      skip: ['1.21.2'],
      shortcuts: [{ from: '1.20', to: '1.50' }],
      latestPatchFirst: true,
      onSkip: 'refuse',
      supports: 4,
      downgrade: 'never',
      soakMs: 60_000,
    },
    declare: [{ name: 'tag', default: '1.10', at: { line: 6 } }],
    versions: [
      { range: '0.10', from: '0.70', requires: { kubernetes: '1.30', apps: { istio: '1.20' } }, replace: ['Job/a'] },
      { range: '1', declare: [{ name: 'a' }], patches: [{ target: 'A/a', remove: true }] },
    ],
    health: [{ kind: 'Volume.longhorn.io', all: true, ready: "status.state == 'ok'", failed: 'false' }],
  });
  expect(pkg.locate('versions', '1', 'patches')).toEqual({ file: 'packages/web/package.yaml', line: 9 });
});

test.each([
  ['{any: true}', { kind: 'any' }, 'direct'],
  [
    '{git: {url: "git@example.com:a/b.git"}}',
    { kind: 'git', url: 'git@example.com:a/b.git', tag: 'v{version}' },
    'minor',
  ],
  [
    '{urls: ["https://example.com/{version}"], versions: [1.10]}',
    { kind: 'urls', urls: ['https://example.com/{version}'], versions: ['1.10'] },
    'minor',
  ],
])('source: %s', async (text, source, step) => {
  expect(await read(`source: ${text}`)).toMatchObject({ source, upgrade: { step } });
});

test.each([
  ['upgrade: {stpo: []}', 'package.yaml:1  Unknown key stpo in upgrade.'],
  ['upgrade: {step: miner}', 'Did you mean minor?'],
  ['upgrade: {maxJump: 0}', 'is less than 1'],
  ['upgrade: {maxJump: 1.5}', 'is not an integer'],
  ['source: {any: true, git: {url: a}}', 'more than one of'],
  ['source: {urls: ["https://example.com/a"]}', 'urls and versions together'],
  ['source: {git: {url: a, tag: main}}', 'must contain {version} once'],
  ['source: {helm: {repo: "user:hunter2@example.com", chart: a}}', 'source.helm.repo is not a repository URL.'],
  ['path: a/../../b', 'outside the version directory'],
  ['health: [{kind: A, ready: "a =="}]', 'is not valid CEL'],
  ['health: [{kind: A, ready: "spec.replicas - status.replicas"}]', 'is not bool'],
  ['health: [{kind: A, ready: "status.?ready", failed: "size(status.errors)"}]', 'The result is int, not bool'],
  ['declare: [{name: a}, {name: a}]', 'a is declared twice'],
])('%j is refused', async (text, message) => {
  await expect(read(text)).rejects.toThrow(message);
});

test('a missing package suggests the nearest', async () => {
  await expect(new ConfigReader().readPackage(createTree({ 'packages/longhorn/a': '' }), 'longhron')).rejects.toThrow(
    'Did you mean longhorn?',
  );
});

test('package.yml is read, and read again only when it changes', async () => {
  const reader = new ConfigReader();
  const at = (path: string) => reader.readPackage(createTree({ 'packages/web/package.yml': `path: ${path}` }), 'web');
  expect(await at('a')).toBe(await at('a'));
  expect((await at('b')).path).toBe('b');
});

test.each([
  ['type: string, default: 1.10', '1.10'],
  ['type: string, default: 3', '3'],
  ['type: number, default: 1.10', 1.1],
  ['type: boolean, default: no', false],
  ['default: 010', '010'],
  ['default: 3', 3],
  ['default: True', true],
  ['default: ', undefined],
])('a declaration with %s has the default %j', (keys, value) => {
  expect(declarations(`parameters: [{name: a, ${keys}}]`)[0]?.default).toBe(value);
});

test("KUDO's display keys are ignored, and other unknown keys are not", () => {
  const kudo =
    'apiVersion: kudo.dev/v1beta1\ngroups: []\nparameters:\n- {name: a, hint: b, trigger: c, type: string, enum: [1.10]}';
  expect(declarations(kudo)).toEqual([
    {
      name: 'a',
      type: 'string',
      enum: ['1.10'],
      required: false,
      immutable: false,
      secret: false,
      at: { file: 'params.yaml', line: 4 },
    },
  ]);
  expect(() => declarations('parameters:\n- {name: a, imutable: true}')).toThrow('Did you mean immutable?');
  expect(declarations('')).toEqual([]);
});
