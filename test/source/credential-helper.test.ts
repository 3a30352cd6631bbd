import { mkdtempDisposableSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Redactor } from '../../src/secrets/redactor.ts';
import { Credentials } from '../../src/source/credentials.ts';

// A stub of the helper protocol, since the real helpers call cloud services.
const HELPER = `#!/bin/sh
read -r host
case "$1 $host" in
  "get charts.example.com") echo '{"Username": "AWS", "Secret": "short-lived-password"}' ;;
  "get broken.example.com") echo 'leaked-token' ;;
  *) echo 'credentials not found in native keychain'; exit 1 ;;
esac
`;

function createCredentials(config) {
  const directory = mkdtempDisposableSync(join(tmpdir(), 'rungs-test-'));
  onTestFinished(() => directory.remove());
  writeFileSync(join(directory.path, 'docker-credential-stub'), HELPER, { mode: 0o755 });
  const file = join(directory.path, 'config.json');
  writeFileSync(file, JSON.stringify(config));
  const redactor = new Redactor();
  const credentials = new Credentials(file, redactor, { PATH: directory.path });
  return { redactor, findLogin: (host) => credentials.findForRegistry(new URL(`https://${host}/v2/`)) };
}

test.each([{ credHelpers: { 'charts.example.com': 'stub' } }, { auths: {}, credsStore: 'stub' }])(
  'the helper of %j supplies a redacted login, for its host only',
  async (config) => {
    const { redactor, findLogin } = createCredentials(config);
    expect(await findLogin('charts.example.com')).toEqual({ username: 'AWS', secret: 'short-lived-password' });
    expect(redactor.redact('sent short-lived-password')).toBe('sent [redacted]');
    expect(await findLogin('other.example.com')).toBeUndefined();
  },
);

test('a missing store means no login, and a failing helper is an error that quotes no output', async () => {
  const credHelpers = { 'broken.example.com': 'stub', 'charts.example.com': 'absent' };
  const { findLogin } = createCredentials({ credsStore: 'absent', credHelpers });
  expect(await findLogin('other.example.com')).toBeUndefined();
  await expect(findLogin('charts.example.com')).rejects.toThrow('Cannot start docker-credential-absent');
  await expect(findLogin('broken.example.com')).rejects.toThrow(/^(?!.*leaked-token).*printed no Username/s);
});
