import { cp } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { createNamespace, getSecretValue } from '../support/cluster-objects.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { buildSecret } from '../support/manifests.ts';

test("the example fleet's own app runs in staging", async () => {
  const env = await createTestEnvironment();
  await cp(fileURLToPath(new URL('../../examples', import.meta.url)), env.repo.dir, { recursive: true });
  await createNamespace(env);
  await env.kube.create(buildSecret('database', { password: 'from-a-file' }));
  await env.repo.commit({
    'clusters/test/storefront.yaml': `extends: ../staging/storefront.yaml\nnamespace: ${env.id}`,
  });
  const { apps } = await env.sync('--path', 'clusters/test', '--cluster', 'staging');
  expect(apps.storefront).toMatchObject({ phase: 'Synced', installed: '2.4.0', pinned: { currency: 'EUR' } });
  expect(await getSecretValue(env, 'storefront', 'DATABASE_URL')).toContain(':from-a-file@');
});
