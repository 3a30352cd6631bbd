import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { findOptionalProgram } from './programs.ts';

/** Undefined where GnuPG is not installed: skip with `test.skipIf(!GPG)`. */
export const GPG = findOptionalProgram('gpg-agent') && findOptionalProgram('gpg');

export interface PgpKey {
  readonly fingerprint: string;
  /** The armored private key. */
  readonly keyFile: string;
  /** A script that runs gpg with a keyring that has this key only. */
  readonly gpgProgram: string;
}

/** Generates a key with a signing primary key and an encryption subkey. It is removed when the test ends. */
export function createPgpKey(passphrase = ''): PgpKey {
  const home = mkdtempSync(join(tmpdir(), 'rungs-gpg-'));
  const [gpgProgram, keyFile] = [join(home, 'gpg'), join(home, 'key.asc')];
  writeFileSync(gpgProgram, `#!/bin/sh\nexec '${GPG}' --homedir '${home}' --batch "$@"\n`, { mode: 0o755 });
  // The default count is calibrated to take a long time.
  writeFileSync(join(home, 'gpg-agent.conf'), 's2k-count 65536\n');
  onTestFinished(() => {
    execFileSync('gpgconf', ['--homedir', home, '--kill', 'gpg-agent']);
    rmSync(home, { recursive: true, force: true, maxRetries: 3 });
  });
  const runGpg = (...args: string[]): string =>
    execFileSync(gpgProgram, ['--pinentry-mode', 'loopback', '--passphrase', passphrase, ...args], {
      encoding: 'utf8',
      stdio: 'pipe',
    });
  runGpg('--quick-generate-key', 'Rungs <rungs@localhost>', 'future-default');
  writeFileSync(keyFile, runGpg('--armor', '--export-secret-keys'));
  const fingerprint = /^fpr:+(\w+)/m.exec(runGpg('--with-colons', '--list-keys'))?.[1] ?? '';
  return { fingerprint, keyFile, gpgProgram };
}
