import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { cp, readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { parse, parseAllDocuments } from 'yaml';
import { createRepo, type TestRepo } from '../support/git.ts';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const exec = promisify(execFile);

/** As in a user's shell: nothing from the `npm run` that started the tests, and no cluster. */
const env = {
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^npm_(?!config_registry)/.test(name))),
  PATH: process.env.PATH.split(':')
    .filter((directory) => !directory.includes('node_modules'))
    .join(':'),
  KUBECONFIG: join(ROOT, 'test/no-such-directory/kubeconfig'),
};

async function createTemporaryRepo(): Promise<TestRepo> {
  const repo = await createRepo();
  onTestFinished(repo.remove);
  return repo;
}

/** The working tree as a fresh clone would have it. */
async function createFreshClone(): Promise<TestRepo> {
  const repo = await createTemporaryRepo();
  const { stdout } = await exec('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard'], { cwd: ROOT });
  for (const file of stdout.split('\0').filter((path) => path && existsSync(join(ROOT, path))))
    await cp(join(ROOT, file), join(repo.dir, file));
  await repo.commit({});
  return repo;
}

async function readReadmeCommand(): Promise<string> {
  return (await readFile(join(ROOT, 'README.md'), 'utf8')).match(/^npm install .*$/m)[0];
}

const INSTALL_METHODS = {
  'npm pack': async () => 'npm pack && npm install --global ./rungs-*.tgz && rm -rf node_modules dist',
  'a git URL': async ({ url }) => `cd .. && npm install --global git+${pathToFileURL(url)}`,
  "the README's command": readReadmeCommand,
};

async function waitForMatch(stream, pattern: RegExp): Promise<string> {
  const lines = [];
  for await (const line of createInterface({ input: stream })) {
    const match = line.match(pattern);
    if (match) return match[1];
    lines.push(line);
  }
  throw new Error(`Nothing matched ${pattern} in:\n${lines.join('\n')}`);
}

function startProcess(program: string, args: string[]) {
  const child = spawn(program, args, { env });
  const closed = once(child, 'close');
  onTestFinished(async () => void (child.kill() && (await closed)));
  return child;
}

test.each(Object.keys(INSTALL_METHODS))(
  'installed by %s, rungs upgrades an app, prints its install and serves its dashboard',
  async (method) => {
    const clone = await createFreshClone();
    const prefix = join(clone.root, 'global');
    await exec('sh', ['-c', await INSTALL_METHODS[method](clone)], {
      cwd: clone.dir,
      env: { ...env, npm_config_prefix: prefix },
    });
    const program = join(prefix, 'bin/rungs');
    const fleet = await createTemporaryRepo();
    const rungs = async (...args) => (await exec(program, args, { cwd: fleet.dir, env })).stdout;

    const sandbox = startProcess(program, ['sandbox', '-o', 'json']);
    const kubeconfig = await waitForMatch(sandbox.stdout, /"kubeconfig": ?"(.*?)"/);
    const flags = ['--repo', fleet.url, '--kubeconfig', kubeconfig, '--cache-dir', join(fleet.root, 'cache')];
    await cp(join(ROOT, 'examples/demo'), fleet.dir, { recursive: true });
    await fleet.commit({});
    await rungs('sync', ...flags);
    await fleet.commit({ 'apps/shop.yaml': 'version: 1.3.0' });
    await rungs('sync', ...flags);
    const { steps } = parse(await fleet.show('rungs-status', 'default/shop.yaml'));
    expect(steps.map(({ version }) => version)).toEqual(['1.0.0', '1.1.2', '1.2.0', '1.3.0']);

    const init = ['init', '--repo', 'https://example.com/fleet.git', '--image', 'example.com/rungs:1'];
    const kinds = parseAllDocuments(await rungs(...init, '--dry-run', '-o', 'yaml')).map((each) => each.get('kind'));
    expect(kinds).toEqual(expect.arrayContaining(['CustomResourceDefinition', 'Deployment']));

    const running = startProcess(program, ['run', ...flags, '--listen', '127.0.0.1:0']);
    const url = await waitForMatch(running.stderr, /"url":"(.*?)"/);
    const files = [...(await (await fetch(url)).text()).matchAll(/(?:src|href)="(.*?)"/g)].map(([, file]) => file);
    expect(files).toContain('main.js');
    for (const file of files) expect((await fetch(new URL(file, url))).status, file).toBe(200);

    const installed = join(prefix, 'lib/node_modules/rungs');
    const notices = await readFile(join(installed, 'dist/THIRD-PARTY-NOTICES.txt'), 'utf8');
    for (const library of ['commander', 'isomorphic-git', 'preact']) expect(notices).toContain(`\n${library} `);
    expect(notices).not.toContain('\nopenpgp ');
    await exec(process.execPath, ['--input-type=module', '--eval', 'import "openpgp"'], {
      cwd: join(installed, 'dist'),
    });
    if (method !== "the README's command")
      expect(await readdir(join(installed, 'node_modules'))).not.toContain('commander');
  },
);
