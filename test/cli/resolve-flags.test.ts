import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { GLOBAL_FLAGS, SYNC_FLAGS } from '../../src/cli/flags.ts';
import { resolveFlags } from '../../src/cli/resolve-flags.ts';

const FLAGS = [...GLOBAL_FLAGS, ...SYNC_FLAGS];

async function resolveFromSources({ commandLine = {}, env = {}, file = '' as string | Buffer }) {
  const directory = await mkdtemp(join(tmpdir(), 'rungs-flags-'));
  onTestFinished(async () => {
    vi.unstubAllEnvs();
    await rm(directory, { recursive: true });
  });
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  const config = join(directory, 'rungs.yaml');
  await writeFile(config, file);
  return resolveFlags(FLAGS, FLAGS, { repo: 'repo', config, ...commandLine });
}

test.each([
  ['the default', {}, 'rungs-status'],
  ['the file over the default', { file: 'status-branch: file' }, 'file'],
  ['a key in camel case', { file: 'statusBranch: file' }, 'file'],
  ['a file with a BOM and CRLF', { file: '\ufeffstatus-branch: file\r\ncluster: a\r\n' }, 'file'],
  ['a UTF-16 file', { file: Buffer.from('\ufeffstatus-branch: file\r\n', 'utf16le') }, 'file'],
  ['a number as it was typed', { file: 'status-branch: 1.10' }, '1.10'],
  ['the default for an empty key', { file: 'status-branch:' }, 'rungs-status'],
  ['the variable over the file', { file: 'status-branch: file', env: { RUNGS_STATUS_BRANCH: 'env' } }, 'env'],
  ['the file over an empty variable', { file: 'status-branch: file', env: { RUNGS_STATUS_BRANCH: '' } }, 'file'],
  [
    'the flag over the variable',
    { commandLine: { statusBranch: 'flag' }, env: { RUNGS_STATUS_BRANCH: 'env' } },
    'flag',
  ],
])('takes %s', async (_, sources, expected) => {
  expect((await resolveFromSources(sources)).statusBranch).toBe(expected);
});

test('a variable can disable a boolean flag that the file enables', async () => {
  expect((await resolveFromSources({ file: 'take-over: true' })).takeOver).toBe(true);
  expect((await resolveFromSources({ file: 'take-over: true', env: { RUNGS_TAKE_OVER: 'false' } })).takeOver).toBe(
    false,
  );
});

test.each([
  [{ file: 'brnch: main' }, /unknown key brnch\. Did you mean branch\?/],
  [{ file: 'branch: [a, b]' }, /branch in .* must be one value/],
  [{ file: '- branch' }, /must be a map/],
  [{ file: 'git-token: "hunter2hunter2' }, /^(?!.*hunter2).*cannot be read/s],
  [{ env: { RUNGS_TAKE_OVER: 'maybe' } }, /RUNGS_TAKE_OVER is "maybe"\. Use true or false/],
  [{ env: { RUNGS_LOG_LEVEL: 'loud' } }, /RUNGS_LOG_LEVEL is "loud"\. Use one of debug/],
  [{ commandLine: { repo: undefined } }, /--repo is missing.*RUNGS_REPO/],
])('rejects %j', async (sources, message) => {
  await expect(resolveFromSources(sources)).rejects.toThrow(message);
});
