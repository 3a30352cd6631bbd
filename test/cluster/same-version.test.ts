import { expect, test } from 'vitest';
import { createTestEnvironment } from '../support/environment.ts';
import { buildConfigMap, buildJob, serializeManifests } from '../support/manifests.ts';
import { commitAndCaptureWrites, commitAndSync, listStepVersions } from '../support/sync.ts';

test('with `source: {any: true}` any version is one step; changed inputs are a step, and a comment is not', async () => {
  const env = await createTestEnvironment();
  const template = serializeManifests(
    buildConfigMap('version', { is: '${{ version }}' }),
    buildConfigMap('colour', { is: '${{ params.colour }}' }),
    buildJob({ generateName: 'migrate-' }, 'migrate:${{ version }}'),
  );
  await commitAndSync(env, {
    'packages/web/package.yaml': 'source: {any: true}\ndeclare: [{name: colour, default: blue}]\n',
    'packages/web/templates/all.yaml': template,
    ...env.buildAppFile('web', '1.0.0'),
  });
  await commitAndSync(env, env.buildAppFile('web', '4.7.2'));

  const recoloured = await commitAndCaptureWrites(env, env.buildAppFile('web', '4.7.2', 'parameters: {colour: red}\n'));
  expect(recoloured.writes).toEqual(['patch configmaps/colour']);
  expect(listStepVersions(recoloured.apps.web)).toEqual(['1.0.0', '4.7.2', '4.7.2']);

  const commented = await commitAndCaptureWrites(env, {
    ...env.buildAppFile('web', '4.7.2', '# Red sells better.\nparameters: {colour: red}\n'),
    'packages/web/templates/all.yaml': `# The whole app.\n${template}`,
  });
  expect(commented.writes).toEqual([]);
  expect(commented.apps.web.steps).toEqual(recoloured.apps.web.steps);
});
