import { execFile } from 'node:child_process';
import { writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { json } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { getSecretValue } from '../support/cluster-objects.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { serveFiles } from '../support/file-server.ts';
import { buildSecret, serializeManifests } from '../support/manifests.ts';
import { requireProgram } from '../support/programs.ts';

test('an app file that Vault could not decrypt is applied once Vault recovers, without a commit', async () => {
  const env = await createTestEnvironment();
  const sops = await requireProgram('sops');
  let isSealed = false;
  // A mock of the transit engine, whose ciphertext is the plaintext.
  const handleTransit = async (request, response) => {
    const { plaintext, ciphertext } = await json(request);
    response
      .writeHead(isSealed ? 403 : 200)
      .end(JSON.stringify({ data: { ciphertext: plaintext, plaintext: ciphertext } }));
  };
  const vault = await serveFiles({
    '/v1/transit/encrypt/fleet': handleTransit,
    '/v1/transit/decrypt/fleet': handleTransit,
  });
  onTestFinished(() => vault.stop());
  const key = `${vault.url}/v1/transit/keys/fleet`;
  const [[path, text]] = Object.entries(env.buildAppFile('web', '1.0.0', 'parameters: {value: first-value}'));
  await writeFile(join(env.repo.root, 'web.yaml'), text);
  const { stdout: encrypted } = await promisify(execFile)(
    sops,
    ['encrypt', '--hc-vault-transit', key, '--encrypted-regex', '^parameters$', 'web.yaml'],
    { cwd: env.repo.root, env: { HOME: env.repo.root, VAULT_TOKEN: 'vault-token' } },
  );
  await env.repo.commit({
    'packages/web/package.yaml': 'source: {any: true}\n',
    'packages/web/templates/all.yaml': serializeManifests(buildSecret('web', { copy: `\${{ params.value }}` })),
    [path]: encrypted,
  });

  isSealed = true;
  Object.assign(env.processEnv, {
    PATH: `${dirname(sops)}:${env.processEnv.PATH}`,
    VAULT_TOKEN: 'vault-token',
    RUNGS_SOPS_KEYS: key,
  });
  env.startController();
  await expect
    .poll(() => env.readStatusFile('web'))
    .toMatchObject({ phase: 'Blocked', message: expect.stringContaining('None of these keys') });
  isSealed = false;
  await expect.poll(() => env.readStatusFile('web')).toMatchObject({ phase: 'Synced' });
  expect(await getSecretValue(env, 'web', 'copy')).toBe('first-value');
});
