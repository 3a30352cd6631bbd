import { expect, test } from 'vitest';
import { commitAndExpect } from '../support/apps.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { requireProgram } from '../support/programs.ts';

const TEMPLATE = `{{ $live := lookup "v1" "ConfigMap" .Release.Namespace "history" }}
apiVersion: v1
kind: ConfigMap
metadata: {name: history}
data:
  versions: "{{ dig "data" "versions" "" $live }} {{ .Chart.Version }}"
`;

test('in a walk, lookup sees what the step before has applied', async () => {
  const env = await createTestEnvironment();
  env.processEnv.RUNGS_HELM = await requireProgram('helm');
  const files = ['1.0.0', '1.1.0', '1.2.0', '1.3.0', '1.4.0'].flatMap((version) => [
    [`packages/web/${version}/Chart.yaml`, `apiVersion: v2\nname: web\nversion: ${version}`],
    [`packages/web/${version}/templates/history.yaml`, TEMPLATE],
  ]);
  await commitAndExpect(
    env,
    { ...Object.fromEntries(files), ...env.buildAppFile('web', '1.0.0') },
    { web: 'Synced 1.0.0' },
  );
  await commitAndExpect(env, env.buildAppFile('web', '1.4.0'), { web: 'Synced 1.4.0' });
  expect((await env.kube.get('ConfigMap', 'history')).data.versions).toBe(' 1.0.0 1.1.0 1.2.0 1.3.0 1.4.0');
});
