import { realpathSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { inspect } from 'node:util';
import { expect, test } from 'vitest';
import {
  CommandNotFoundError,
  type ExecOptions,
  type ExecOutput,
  ExecTimeoutError,
  ExitError,
  execCommand,
  execText,
  OutputLimitError,
  SpawnError,
} from '../../src/lib/exec.ts';

function runScript(script: string, options?: ExecOptions): Promise<ExecOutput> {
  return execCommand('/bin/sh', ['-c', script], options);
}

test('passes binary input to stdin and returns stdout and stderr', async () => {
  const input = Buffer.from([0, 255, 10]);
  expect(await runScript('cat; echo warning >&2', { input })).toEqual({ stdout: input, stderr: 'warning\n' });
});

test('runs in cwd with exactly the given environment', async () => {
  const cwd = realpathSync(tmpdir());
  expect(await execText('/bin/sh', ['-c', 'echo "$(pwd) $A $HOME"'], { cwd, env: { A: 'a' } })).toBe(`${cwd} a \n`);
});

test('reports a non-zero exit with its output, and keeps the output out of the logged error', async () => {
  const error = await runScript('echo token1; echo token2 >&2; exit 3').catch((reason) => reason);
  expect(error).toBeInstanceOf(ExitError);
  expect([error.exitCode, String(error.stdout), error.stderr]).toEqual([3, 'token1\n', 'token2\n']);
  expect(inspect(error)).not.toMatch(/token\d/);
});

test('reports termination by a signal', async () => {
  await expect(runScript('kill -TERM $$')).rejects.toMatchObject({ exitCode: undefined, signal: 'SIGTERM' });
});

test('reports the exit code of a child that does not read its input', async () => {
  await expect(runScript('exit 4', { input: Buffer.alloc(2 ** 22) })).rejects.toMatchObject({ exitCode: 4 });
});

test('distinguishes a missing command from other spawn failures', async () => {
  await expect(execCommand('/nonexistent/command', [])).rejects.toBeInstanceOf(CommandNotFoundError);
  const error = await execCommand(`${import.meta.filename}/command`, []).catch((reason) => reason);
  expect([error.constructor, error.code]).toEqual([SpawnError, 'ENOTDIR']);
});

test.each([{ timeoutMs: 20 }, { idleTimeoutMs: 20 }])('times out with %o', async (options) => {
  await expect(runScript('exec sleep 600', options)).rejects.toBeInstanceOf(ExecTimeoutError);
});

test.each(['exec yes', 'exec yes >&2'])('enforces the output limit on `%s`', async (script) => {
  await expect(runScript(script, { maxOutputBytes: 1000 })).rejects.toBeInstanceOf(OutputLimitError);
});

test('keeps the tail of stderr with stderrTailLength', async () => {
  const { stderr } = await runScript('printf 123456789 >&2', { stderrTailLength: 3, maxOutputBytes: 5 });
  expect(stderr).toBe('789');
});

test('rejects with the abort reason, before or after the start', async () => {
  const controller = new AbortController();
  const reason = new Error('shutdown');
  const running = runScript('exec sleep 600', { signal: controller.signal });
  controller.abort(reason);
  await expect(running).rejects.toBe(reason);
  await expect(runScript('true', { signal: controller.signal })).rejects.toBe(reason);
});
