import { execFileSync } from 'node:child_process';
import { mkdtempDisposableSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { requireProgram } from '../support/programs.ts';

export interface SopsFixture {
  /** PATH and SOPS_AGE_KEY for a new age key. */
  readonly env: { readonly PATH: string; readonly SOPS_AGE_KEY: string };
  /** The extension of `name` selects the format, unless `flags` do. */
  encrypt(name: string, content: string | Uint8Array, ...flags: string[]): string;
  decrypt(name: string, content: string, ...flags: string[]): Buffer;
}

/** Runs the real sops program with a new age key. */
export async function createSopsFixture(): Promise<SopsFixture> {
  const sops = await requireProgram('sops');
  const key = execFileSync(await requireProgram('age-keygen'), { encoding: 'utf8', stdio: 'pipe' });
  const env = { PATH: dirname(sops), SOPS_AGE_KEY: key };
  const runSops = (args: string[], name: string, content: string | Uint8Array): Buffer => {
    using directory = mkdtempDisposableSync(join(tmpdir(), 'rungs-test-'));
    writeFileSync(join(directory.path, name), content);
    return execFileSync(sops, [...args, name], { cwd: directory.path, env, stdio: 'pipe' });
  };
  const recipient = /age1\w+/.exec(key)?.[0] ?? '';
  return {
    env,
    encrypt: (name, content, ...flags) => runSops(['encrypt', '--age', recipient, ...flags], name, content).toString(),
    decrypt: (name, content, ...flags) => runSops(['decrypt', ...flags], name, content),
  };
}
