import { execFileSync } from 'node:child_process';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { buildGitSettings } from '../../../src/cli/settings.ts';
import { ProposalBranches } from '../../../src/clients/forge/index.ts';
import { LocalGit } from '../../../src/clients/git/index.ts';
import type { TestRepo } from '../../support/git.ts';
import { createPgpKey, GPG } from '../../support/gpg.ts';
import { findOptionalProgram } from '../../support/programs.ts';
import { createTemporaryRepo, getCacheDirectory, open } from './fixtures.ts';

const SSH_KEYGEN = findOptionalProgram('ssh-keygen');
const CHANGES = new Map([['status.yaml', Buffer.from('phase: Synced\n')]]);

/** Makes git in `repo` trust a new key, and returns the file of its private key. */
type CreateKey = (repo: TestRepo, passphrase: string) => Promise<string>;

const createTrustedPgpKey: CreateKey = async (repo, passphrase) => {
  const { keyFile, gpgProgram } = createPgpKey(passphrase);
  await repo.git('config', 'gpg.program', gpgProgram);
  return keyFile;
};

const createTrustedSshKey: CreateKey = async (repo, passphrase) => {
  const [keyFile, signersFile] = [join(repo.root, 'key'), join(repo.root, 'signers')];
  execFileSync(SSH_KEYGEN, ['-q', '-t', 'ed25519', '-a', '1', '-N', passphrase, '-f', keyFile]);
  await writeFile(signersFile, `rungs@localhost ${await readFile(`${keyFile}.pub`, 'utf8')}`);
  await repo.git('config', 'gpg.ssh.allowedSignersFile', signersFile);
  return keyFile;
};

function buildSettings(repo: TestRepo, gitSigningKeyFile: string, gitSigningPassphrase?: string) {
  return buildGitSettings({
    repo: repo.url,
    cacheDir: getCacheDirectory(repo),
    gitSigningKeyFile,
    gitSigningPassphrase,
  });
}

describe.each([
  ['OpenPGP', GPG, createTrustedPgpKey],
  ['SSH', SSH_KEYGEN, createTrustedSshKey],
])('an %s key', (_format, program, createKey) => {
  test.skipIf(!program).each(['', 'a "long" $passphrase'])(
    'with the passphrase %j signs status and bump commits',
    async (passphrase) => {
      const repo = await createTemporaryRepo();
      const base = await repo.commit({ a: '1' });
      const settings = buildSettings(repo, await createKey(repo, passphrase), passphrase || undefined);
      const repository = await open(repo, settings);
      const first = await repository.push('status', undefined, CHANGES, 'Größe\n\nWith a body');
      const second = await repository.push('status', first, new Map([['b', Buffer.from('b')]]), 'Second');

      const git = new LocalGit(repo.dir, process.env);
      onTestFinished(() => git.close());
      const branches = new ProposalBranches(git, settings);
      const bump = await branches.commit(base, [{ file: 'a', text: '2' }], 'Bump\n');
      await branches.push('bump', bump, undefined);

      await repo.git('fetch', 'origin');
      await repo.git('verify-commit', first, second, 'origin/bump');
      await repo.git('fsck', '--strict');
      await expect(repo.git('verify-commit', base)).rejects.toThrow();
      expect(await repo.show('bump', 'a')).toBe('2');
    },
  );

  test.skipIf(!program)('with a wrong or missing passphrase pushes nothing', async () => {
    const repo = await createTemporaryRepo();
    const keyFile = await createKey(repo, 'the-passphrase');
    for (const passphrase of ['wrong-passphrase', undefined]) {
      const repository = await open(repo, buildSettings(repo, keyFile, passphrase));
      const message = await repository.push('status', undefined, CHANGES, 'Status').catch(String);
      expect(message).toMatch(/Cannot sign a commit.*incorrect.*passphrase/i);
      expect(message).not.toContain('wrong-passphrase');
    }
    expect(await repo.log('status')).toEqual([]);
  });
});

test('a public key is refused', async () => {
  const repo = await createTemporaryRepo();
  const keyFile = join(repo.root, 'key.pub');
  await writeFile(keyFile, '-----BEGIN PGP PUBLIC KEY BLOCK-----\n');
  const repository = await open(repo, buildSettings(repo, keyFile));
  await expect(repository.push('status', undefined, CHANGES, 'Status')).rejects.toThrow('holds neither');
});
