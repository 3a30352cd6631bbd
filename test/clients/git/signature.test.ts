import { execFileSync } from 'node:child_process';
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import type { TestRepo } from '../../support/git.ts';
import { createSshKey } from '../../support/git-ssh.ts';
import { findOptionalProgram } from '../../support/programs.ts';
import { createTemporaryRepo, open, readText } from './fixtures.ts';

/** Makes git sign with a new key from now on, and returns that key as the allowed signers file holds it. */
type NewSigner = (repo: TestRepo, name: string) => Promise<string>;

const createSshSigner: NewSigner = async (repo, name) => {
  const key = await createSshKey(join(repo.root, name));
  await repo.git('config', 'gpg.format', 'ssh');
  await repo.git('config', 'user.signingKey', join(repo.root, name));
  return `${name}@example.com ${key}\n`;
};

const createPgpSigner: NewSigner = async (repo, name) => {
  const home = join(repo.root, name);
  await mkdir(home, { mode: 0o700 });
  const gpg = join(home, 'gpg');
  await writeFile(gpg, `#!/bin/sh\nexec gpg --homedir '${home}' --batch "$@"\n`, { mode: 0o755 });
  onTestFinished(() => void execFileSync('gpgconf', ['--homedir', home, '--kill', 'gpg-agent']));
  execFileSync(gpg, ['--passphrase', '', '--quick-generate-key', 'Test <test@example.com>', 'ed25519'], {
    stdio: 'ignore',
  });
  await repo.git('config', 'gpg.program', gpg);
  return execFileSync(gpg, ['--armor', '--export'], { encoding: 'utf8' });
};

describe.each([
  ['SSH', 'ssh-keygen', createSshSigner],
  ['OpenPGP', 'gpg-agent', createPgpSigner],
])('%s signatures', (format, program, newSigner) => {
  test.skipIf(!findOptionalProgram(program))('only an intact commit from an allowed key is returned', async () => {
    const repo = await createTemporaryRepo();
    const allowedSignersFile = join(repo.root, 'signers');
    const allowed = await newSigner(repo, 'ours');
    await writeFile(allowedSignersFile, `# Release keys\n${allowed}`.replaceAll('\n', '\r\n'));
    const repository = await open(repo, { allowedSignersFile });

    const unsigned = await repo.commit({ a: 'unsigned' });
    await repo.git('push', 'origin', 'main:refs/tags/v1');
    await expect(repository.fetchSnapshot('main')).rejects.toThrow('is not signed');
    await expect(repository.fetchTree(unsigned)).rejects.toThrow('is not signed');
    expect((await repository.readBranch('main'))?.commit).toBe(unsigned);
    expect((await repository.fetchTag('v1')).commit).toBe(unsigned);

    await repo.git('config', 'commit.gpgSign', 'true');
    const signed = await repo.commit({ a: 'signed' }, 'Größe\n\nWith a body');
    expect(await readText((await repository.fetchSnapshot('main')).tree, 'a')).toBe('signed');

    const altered = join(repo.root, 'altered');
    await writeFile(altered, `${(await repo.git('cat-file', 'commit', signed)).replace('a body', 'another')}\n`);
    await repo.git('push', '--force', 'origin', `${await repo.git('hash-object', '-w', '-t', 'commit', altered)}:main`);
    await expect(repository.fetchSnapshot('main')).rejects.toThrow(`has a bad ${format} signature`);

    const theirs = await newSigner(repo, 'theirs');
    await repo.forcePush({ a: 'theirs' });
    await expect(repository.fetchSnapshot('main')).rejects.toThrow('is not allowed');
    await writeFile(allowedSignersFile, allowed + theirs);
    expect(await readText((await repository.fetchSnapshot('main')).tree, 'a')).toBe('theirs');
    await writeFile(allowedSignersFile, theirs);
    await expect(repository.fetchTree(signed)).rejects.toThrow('is not allowed');
  });
});
