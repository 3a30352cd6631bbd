import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { EventWriter } from '../../src/kube/index.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { buildConfigMap, buildPackageFiles } from '../support/manifests.ts';
import { requireProgram } from '../support/programs.ts';

const web = buildPackageFiles('web', ['1.0.0', '1.1.0', '1.2.0'], (version) => [buildConfigMap('web', { version })]);

test('kubectl shows columns, the Ready condition, and an Event for each change', async () => {
  const env = await createTestEnvironment();
  const path = await requireProgram('kubectl');
  const kubectl = async (...args) =>
    (await promisify(execFile)(path, ['-n', env.systemNamespace, ...args], { env: env.processEnv })).stdout;
  const apply = () => env.runCli('apply', env.repo.dir, '--yes');
  await env.repo.commit({ ...web, ...env.buildAppFile('web', '1.0.0'), ...env.buildAppFile('lost', '1.0.0') });
  await apply();
  expect(await env.captureWrites(apply)).toEqual([]);
  await env.repo.commit(env.buildAppFile('web', '1.2.0'));
  await env.sync();
  await env.kube.delete('ConfigMap', 'web');
  await env.sync();

  const events = await env.kube.list('Event', env.systemNamespace);
  expect(
    events.map(({ involvedObject, type, reason, message }) => [involvedObject.name, type, reason, message].join(' ')),
  ).toEqual([
    expect.stringMatching(/^lost Warning Blocked Blocked: .*lost/),
    'web Normal StepStarted Installing 1.0.0',
    expect.stringMatching(/^web Normal StepFinished 1.0.0 is healthy after \d/),
    'web Normal StepStarted Step 1.0.0 → 1.1.0, on the way to 1.2.0',
    expect.stringContaining('StepFinished 1.1.0'),
    'web Normal StepStarted Step 1.1.0 → 1.2.0',
    expect.stringContaining('StepFinished 1.2.0'),
    'web Normal Repaired Repaired ConfigMap/web',
  ]);
  expect(await kubectl('describe', 'installation', 'web')).toMatch(/Normal +Repaired .* rungs /);
  expect(await kubectl('get', 'installations')).toMatch(
    /PHASE +INSTALLED.*\nlost +Blocked.*\nweb +Synced +1.2.0 .*is healthy/,
  );
  expect(await kubectl('wait', '--for=condition=Ready', 'installation/web')).toContain('condition met');
});

test('a large install writes a bounded number of Events, and still every warning', async () => {
  const env = await createTestEnvironment();
  const files = { 'packages/web/package.yaml': 'source: {any: true}\n', ...env.buildAppFile('zzz', '1.0.0') };
  files['packages/web/templates/all.yaml'] = JSON.stringify(buildConfigMap('${{ app.name }}'));
  for (let index = 0; index < 100; index++)
    Object.assign(files, env.buildAppFile(`app-${index}`, '1.0.0', 'package: web\n'));
  await env.repo.commit(files);
  expect((await env.sync()).apps['app-99'].phase).toBe('Synced');
  const events = await env.kube.list('Event', env.systemNamespace);
  expect(events.length).toBeLessThan(200);
  expect(events.filter(({ type }) => type === 'Warning')).toMatchObject([{ involvedObject: { name: 'zzz' } }]);
});

test('an account that may not create Events reports the error once', async () => {
  const env = await createTestEnvironment();
  const forbiddenErrors = [];
  const writer = new EventWriter(env.kube.client.withOptions({ impersonate: env.id }), (error) =>
    forbiddenErrors.push(error),
  );
  const involvedObject = { name: 'web', stored: { metadata: { namespace: env.systemNamespace } } };
  for (const reason of ['Failed', 'Blocked']) writer.add(involvedObject, { type: 'Warning', reason, message: '' });
  await expect.poll(() => forbiddenErrors.length).toBe(1);
  await writer.close();
  expect(forbiddenErrors).toMatchObject([{ status: 403 }]);
});
