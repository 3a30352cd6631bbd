import { expect, test } from 'vitest';
import { createTestEnvironment } from '../support/environment.ts';
import { buildConfigMap, serializeManifests } from '../support/manifests.ts';
import { commitAndCaptureWrites, commitAndSync } from '../support/sync.ts';

const declareImmutable = (value) => ({ name: 'size', default: value, immutable: true });
const declareMutable = (value) => ({ name: 'size', default: value });

function buildPackageWithDeclarations(name, ...declarations) {
  const files = declarations.flatMap((declared, minor) => [
    [`packages/${name}/1.${minor}.0/params.yaml`, JSON.stringify({ parameters: declared ? [declared] : [] })],
    [
      `packages/${name}/1.${minor}.0/templates/all.yaml`,
      serializeManifests(buildConfigMap(name, { size: declared ? '${{ params.size }}' : 'none' })),
    ],
  ]);
  return Object.fromEntries(files);
}

/** Each row: declaration in 1.0.0, declaration in 1.1.0, value at install, next version, extra YAML, expected result. */
const ROWS = {
  'default-stays-pinned': [
    declareImmutable(1),
    declareImmutable(2),
    undefined,
    '1.1.0',
    '',
    { live: '1', pinned: { size: 1 } },
  ],
  repeated: [
    declareImmutable(1),
    declareImmutable(1),
    5,
    '1.1.0',
    'parameters: {size: 5}',
    { live: '5', pinned: { size: 5 } },
  ],
  'left-out': [declareImmutable(1), declareImmutable(1), 5, '1.1.0', '', { live: '5', pinned: { size: 5 } }],
  changed: [
    declareImmutable(1),
    declareImmutable(1),
    5,
    '1.0.0',
    'parameters: {size: 6}',
    { live: '5', blocked: /with 5, now 6/ },
  ],
  'changed-on-upgrade': [
    declareImmutable(1),
    declareImmutable(1),
    5,
    '1.1.0',
    'parameters: {size: 6}',
    { live: '5', blocked: /5, now 6/ },
  ],
  'turns-immutable': [
    declareMutable(1),
    declareImmutable(2),
    undefined,
    '1.1.0',
    '',
    { live: '1', blocked: /size.*acceptImmutable/s },
  ],
  'turns-and-set': [
    declareMutable(1),
    declareImmutable(2),
    undefined,
    '1.1.0',
    'parameters: {size: 7}',
    { live: '7', pinned: { size: 7 } },
  ],
  'turns-and-accepted': [
    declareMutable(1),
    declareImmutable(2),
    5,
    '1.1.0',
    'acceptImmutable: 1.1.0',
    { live: '5', pinned: { size: 5 } },
  ],
  'stale-consent': [
    declareMutable(1),
    declareImmutable(2),
    undefined,
    '1.1.0',
    'acceptImmutable: 1.0.0',
    { live: '1', blocked: /size/ },
  ],
  added: [undefined, declareImmutable(2), undefined, '1.1.0', '', { live: 'none', blocked: /size.*\b2\b/s }],
  'added-accepted': [
    undefined,
    declareImmutable(2),
    undefined,
    '1.1.0',
    'acceptImmutable: 1.1.0',
    { live: '2', pinned: { size: 2 } },
  ],
  'turns-mutable': [declareImmutable(1), declareMutable(2), 5, '1.1.0', '', { live: '5', pinned: { size: 5 } }],
  'turns-mutable-and-set': [declareImmutable(1), declareMutable(2), 5, '1.1.0', 'parameters: {size: 6}', { live: '6' }],
  removed: [declareImmutable(1), undefined, 5, '1.1.0', '', { live: 'none' }],
  misspelt: [
    declareMutable(1),
    declareMutable(1),
    undefined,
    '1.1.0',
    'parameters: {sise: 6}',
    { live: '1', blocked: /sise.*size/s },
  ],
  unpinnable: [
    declareMutable(1),
    { name: 'size', immutable: true },
    5,
    '1.1.0',
    '',
    { live: '5', blocked: /params\.yaml.*default/s },
  ],
};

test('each change to an immutable parameter is pinned, accepted or blocked as the table specifies', async () => {
  const env = await createTestEnvironment();
  const rows = Object.entries(ROWS);
  const installs = rows.map(([name, [before, after, size]]) => ({
    ...buildPackageWithDeclarations(name, before, after),
    ...env.buildAppFile(name, '1.0.0', size ? `parameters: {size: ${size}}` : ''),
  }));
  await commitAndSync(env, Object.assign({}, ...installs));
  const changes = rows.map(([name, [, , , version, extraYaml]]) => env.buildAppFile(name, version, extraYaml));
  const { apps } = await commitAndSync(env, Object.assign({}, ...changes), 1);

  for (const [name, [, , , version, , expected]] of rows) {
    const message = expect.stringMatching(expected.blocked ?? /healthy/);
    const status = expected.blocked
      ? { phase: 'Blocked', installed: '1.0.0' }
      : { phase: 'Synced', installed: version };
    expect.soft(apps[name], name).toMatchObject({ ...status, message });
    expect.soft((await env.kube.get('ConfigMap', name)).data.size, name).toBe(expected.live);
    if (!expected.blocked) expect.soft(apps[name].pinned ?? {}, name).toEqual(expected.pinned ?? {});
  }
});

test("a pinned secret parameter is stored only in the app's Secret, and is still enforced", async () => {
  const env = await createTestEnvironment();
  const secret = {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: 'db' },
    stringData: { key: '${{ params.key }}' },
  };
  const installed = await commitAndSync(env, {
    'packages/db/package.yaml': 'source: {any: true}\ndeclare: [{name: key, required: true, immutable: true}]\n',
    'packages/db/templates/all.yaml': serializeManifests(secret),
    ...env.buildAppFile('db', '1.0.0', 'parameters: {key: first-passphrase}'),
  });
  const changed = await commitAndCaptureWrites(
    env,
    env.buildAppFile('db', '1.1.0', 'parameters: {key: other-passphrase}'),
    1,
  );
  expect(changed).toMatchObject({ writes: [], apps: { db: { message: expect.stringMatching(/key is immutable/) } } });
  const omitted = await commitAndSync(env, env.buildAppFile('db', '1.1.0'));
  expect(atob((await env.kube.get('Secret', 'db')).data.key)).toBe('first-passphrase');

  const history = await env.repo.git('-C', env.repo.url, 'log', '-p', 'rungs-status');
  const output = JSON.stringify([installed, changed, omitted, await env.getInstallation('db'), history]);
  expect(history).toContain('installed: 1.1.0');
  expect(output).not.toMatch(new RegExp(`passphrase|${btoa('first-passphras')}|${btoa('other-passphras')}`));

  await env.kube.delete('Secret', 'app-db', env.systemNamespace);
  const lost = await commitAndCaptureWrites(env, env.buildAppFile('db', '1.2.0'), 1);
  expect(lost).toMatchObject({
    writes: [],
    apps: { db: { message: expect.stringMatching(/Secret app-db .* is gone/) } },
  });
});
