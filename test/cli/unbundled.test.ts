import { execFile } from 'node:child_process';
import { globSync } from 'node:fs';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';

test('every module outside the dashboard loads under plain node', async () => {
  const cwd = new URL('../..', import.meta.url);
  // An entry point runs a command or starts a worker when it is imported.
  const files = globSync('src/**/*.ts', {
    cwd,
    exclude: ['src/dashboard/**', 'src/cli/main.ts', 'src/**/*-worker.ts'],
  });
  const script = `${files.map((file) => `import './${file}';`).join('\n')}\nconsole.log('loaded');`;
  const output = await promisify(execFile)(process.execPath, ['--input-type=module', '--eval', script], { cwd });
  expect(files).toContain('src/kube/transport.ts');
  expect(output).toEqual({ stdout: 'loaded\n', stderr: '' });
});
