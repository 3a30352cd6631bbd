import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdir, symlink, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { listCodeBlocks } from '../docs/pages.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { buildGitEnv } from '../support/git.ts';
import { requireProgram } from '../support/programs.ts';
import { getSharedSandbox } from '../support/sandbox.ts';

test('the commands in docs/guides/getting-started.md produce the documented results', async () => {
  const env = await createTestEnvironment();
  const bin = join(env.repo.root, 'bin');
  await mkdir(bin);
  await symlink(await requireProgram('kubectl'), join(bin, 'kubectl'));
  await writeFile(join(bin, 'rungs'), `#!/bin/sh\nexec '${process.execPath}' '${getSharedSandbox().cli}' "$@"\n`, {
    mode: 0o755,
  });
  const variables = {
    ...buildGitEnv(),
    ...env.processEnv,
    PATH: `${bin}:${process.env.PATH}`,
    RUNGS_LISTEN: '127.0.0.1:0',
  };
  const getReplicas = async () => (await env.kube.get('Deployment', 'hello', 'hello')).spec.replicas;
  let cwd = env.repo.root;
  let output = '';

  for (const { language, text, path } of listCodeBlocks('docs/guides/getting-started.md')) {
    if (language === 'yaml') {
      await mkdir(dirname(join(cwd, path)), { recursive: true });
      await writeFile(join(cwd, path), text);
    } else if (text.startsWith('rungs run')) {
      const child = spawn('sh', ['-c', `exec ${text}`], { cwd, env: variables, stdio: 'ignore' });
      onTestFinished(() => void child.kill('SIGKILL'));
      await env.kube.patch('Deployment', 'hello', { spec: { replicas: 1 } }, { namespace: 'hello' });
      await expect.poll(getReplicas).toBe(2);
      child.kill('SIGINT');
      expect(await once(child, 'close')).toEqual([0, null]);
    } else {
      const { stdout } = await promisify(execFile)('sh', ['-ec', `${text}pwd`], { cwd, env: variables });
      cwd = stdout.trimEnd().split('\n').at(-1);
      output += stdout;
    }
  }

  expect(output).toContain('1.26.3 → 1.27.5 → 1.28.0 → 1.29.0');
  expect(output).toContain('phase: Synced');
  const { history } = (await env.getInstallation('hello')).spec;
  expect(history.map(({ version }) => version)).toEqual(['1.26.3', '1.27.5', '1.28.0', '1.29.0']);
  const installed = JSON.stringify((await env.kube.get('Deployment', 'rungs', env.systemNamespace)).spec.template);
  expect(installed).toContain('git.example.com/acme/fleet.git');
  expect(installed).toContain('--repo=');
  expect(installed).not.toMatch(/take.over/i);
});
