import { execFileSync, type SpawnSyncReturns, spawnSync } from 'node:child_process';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { readManifests } from '../../../src/api/files/manifests.ts';
import { requireProgram } from '../../support/programs.ts';
import { buildConfigMap, buildWorkload, createDirectory, VERSION } from './support.ts';

let built = '';

beforeAll(async () => {
  built = await mkdtemp(join(tmpdir(), 'rungs-cli-'));
  execFileSync(process.execPath, ['scripts/build.ts', built]);
  return () => rm(built, { recursive: true });
});

function runRungs(cwd: string, ...args: string[]): SpawnSyncReturns<string> {
  return spawnSync(process.execPath, [join(built, 'rungs.js'), ...args], { cwd, encoding: 'utf8' });
}

const SHOP = {
  'packages/shop/package.yaml': `declare:
- {name: size, type: integer, default: "3", immutable: true, description: How many}
- {name: pin, type: string, secret: true, default: "42"}
- {name: password, default: hunter2-default}
- {name: token, required: true}`,
  'packages/shop/1.0.0/a.yaml': buildConfigMap('old', 'a: b'),
  'packages/shop/1.1.0/params.yaml': 'parameters: [{name: fresh, default: "no"}]',
  'packages/shop/1.1.0/job.yaml': `apiVersion: batch/v1\nkind: Job\nmetadata: {generateName: migrate-, labels: {app: postgres}}\nspec: {activeDeadlineSeconds: 9007199254740993, template: {spec: {containers: [{name: postgres, image: "postgres:42"}]}}}`,
  'packages/shop/1.1.0/templates/a.yaml': `apiVersion: v1
kind: Secret
metadata: {name: db}
stringData:
  user: postgres
  password: \${{ params.password }}
---
${buildConfigMap('shop', 'url: db?pw=${{ params.password }}&pin=${{ params.pin }}')}  answer: "42"
  upper: \${{ params.password.upperAscii() }}
  token: \${{ params.token }}
  fresh: \${{ params.fresh }}
  cluster: \${{ cluster.name }}`,
  'clusters/prod/shop.yaml': 'version: 1.1\nparameters: {token: {secretRef: {name: a, key: b}}}',
};

test('lint exits 1 with an error, 0 with warnings or once fixed, and 2 when it cannot run', async () => {
  const dir = await createDirectory({
    'packages/web/1.0.0/a b.yaml': buildWorkload('web', ['app: web', `${VERSION}: x`]),
    'packages/web/1.2.0/a.yaml': buildConfigMap('a', 'a: b'),
  });
  const json = runRungs(dir, 'lint', '-o', 'json');
  expect([json.status, JSON.parse(json.stdout)]).toMatchObject([1, { errors: 1, warnings: 1 }]);
  const { version, runs } = JSON.parse(runRungs(dir, 'lint', '-o', 'sarif').stdout);
  const physicalLocation = { artifactLocation: { uri: 'packages/web/1.0.0/a%20b.yaml' }, region: { startLine: 9 } };
  expect([version, runs[0].results]).toMatchObject([
    '2.1.0',
    [{ level: 'warning' }, { level: 'error', ruleId: 'UnstableSelector', locations: [{ physicalLocation }] }],
  ]);
  expect(runRungs(dir, 'lint', '--fix')).toMatchObject({
    status: 0,
    stdout: expect.stringContaining('replace: [Deployment/web]'),
  });
  expect(runRungs(dir, 'lint', 'nowhere').status).toBe(2);
  expect(runRungs(dir, 'lint', '--path', 'nowhere').status).toBe(2);
});

test('params lists the newest version by default, and hides secret defaults', async () => {
  const dir = await createDirectory(SHOP);
  const { stdout } = runRungs(dir, 'params', 'shop');
  expect(stdout).toMatch(/^size +integer +3 +no +yes +How many$/m);
  expect(stdout).toMatch(/^fresh /m);
  const json = runRungs(dir, 'params', 'shop', '-o', 'json').stdout;
  expect(stdout + json).not.toMatch(/hunter2|42/);
  expect(JSON.parse(json).parameters).toContainEqual(expect.objectContaining({ name: 'size', default: 3 }));
  expect(runRungs(dir, 'params', 'shop@v1.0').stdout).toMatch(/^shop 1\.0\.0\n/);
  expect(runRungs(dir, 'params', 'shop', '--version', '3.0.0').status).toBe(1);
});

test('an integer past 2^53 is an exact number in JSON output', async () => {
  const dir = await createDirectory({
    'packages/a/1.0.0/params.yaml': 'parameters: [{name: id, default: 9007199254740993}]',
  });
  expect(runRungs(dir, 'params', 'a', '-o', 'json').stdout).toContain('"default": 9007199254740993');
});

test.each(['--interval', '--full-check-interval'])('init refuses an %s that run would refuse', (flag) => {
  const args = ['init', '--dry-run', '--repo', 'https://git.invalid/a/b', flag, '30d'];
  expect(runRungs(tmpdir(), ...args)).toMatchObject({ status: 2, stderr: expect.stringContaining('up to 24d') });
});

test('render masks secrets in every form, and nothing that only looks like one', async () => {
  const dir = await createDirectory(SHOP);
  const { stdout } = runRungs(dir, 'render', 'shop');
  const objects = readManifests(Buffer.from(stdout), 'out').map(({ object }) => object);
  const hidden = '[redacted]';
  expect(objects).toMatchObject([
    { kind: 'Secret', data: { user: hidden, password: hidden } },
    {
      data: {
        url: `db?pw=${hidden}&pin=${hidden}`,
        answer: '42',
        upper: hidden,
        token: hidden,
        fresh: 'no',
        cluster: 'prod',
      },
    },
    {
      metadata: { labels: { app: 'postgres' } },
      spec: { template: { spec: { containers: [{ name: 'postgres', image: 'postgres:42' }] } } },
    },
  ]);
  const read = execFileSync(await requireProgram('kubectl'), ['label', '--local', '-f', '-', 'a=b', '-o', 'json'], {
    input: stdout,
  });
  expect(String(read)).toContain('9007199254740993');
  const json = runRungs(join(dir, 'clusters'), 'render', 'prod/shop.yaml', '-o', 'json').stdout;
  expect(readManifests(Buffer.from(json), 'out').map(({ object }) => object)).toEqual(objects);
});

test("render hides the digest in a generated Secret's name, wherever that stands", async () => {
  const dir = await createDirectory({
    'apps/web.yaml': 'version: 1.0.0',
    'packages/web/1.0.0/kustomization.yaml': `resources: [pod.yaml]
secretGenerator: [{name: db, literals: [password=hunter2]}]
configMapGenerator: [{name: settings, literals: [a=b]}]`,
    'packages/web/1.0.0/pod.yaml': `apiVersion: v1\nkind: Pod\nmetadata: {name: web}\nspec: {volumes: [{name: a, secret: {secretName: db}}]}`,
  });
  const { stdout } = runRungs(dir, 'render', 'web', '--kustomize', await requireProgram('kustomize'));
  expect(stdout.match(/db-[^\s"']+/g)).toEqual(['db-[redacted]', 'db-[redacted]']);
  expect(stdout).toMatch(/name: settings-\w{10}$/m);
});

test('render hides a key that is made of a secret', async () => {
  const dir = await createDirectory({
    'apps/web.yaml': 'version: 1.0.0\nparameters: {user: hunter-two}',
    'packages/web/1.0.0/params.yaml': 'parameters: [{name: user, secret: true}]',
    'packages/web/1.0.0/templates/a.yaml': buildConfigMap('a', `"\${{ params.user.upperAscii() }}": admin`),
  });
  const { stdout } = runRungs(dir, 'render', 'web');
  expect(stdout).toContain('admin');
  expect(stdout).not.toMatch(/hunter/i);
});

test('render hides a part of a secret in any script, also beside a secret that cannot be changed', async () => {
  const dir = await createDirectory({
    'apps/web.yaml': 'version: 1.0.0\nparameters: {mode: strict-mode, word: hunter-two, other: пароль-сезам}',
    'packages/web/1.0.0/params.yaml': `parameters: [${['mode', 'word', 'other'].map((name) => `{name: ${name}, secret: true}`)}]`,
    'packages/web/1.0.0/templates/a.yaml': `${buildConfigMap('a', 'plain: shown')}  upper: \${{ params.word.upperAscii() }}
  start: \${{ params.other.substring(0, 6) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: b
  annotations:
    rungs.dev/if: \${{ params.mode.startsWith("strict") }}`,
  });
  const { stdout } = runRungs(dir, 'render', 'web');
  expect(stdout).toContain('plain: shown');
  expect(stdout).toContain('name: b');
  expect(stdout).not.toMatch(/hunter|пароль/i);
});

test('render takes another version, and says why it cannot', async () => {
  const dir = await createDirectory({ ...SHOP, 'clusters/test/shop.yaml': 'version: 1.1' });
  expect(runRungs(dir, 'render', 'shop', '--path', 'clusters/prod', '--version', '1.0.0').stdout).toContain(
    'name: old',
  );
  expect(runRungs(dir, 'render', 'shop')).toMatchObject({ status: 2, stderr: expect.stringContaining('several apps') });
  expect(runRungs(dir, 'render', 'clusters/test/shop.yaml')).toMatchObject({
    status: 1,
    stdout: '',
    stderr: expect.stringContaining('token is required'),
  });
});
