import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Option } from 'commander';
import { expect, onTestFinished, test, vi } from 'vitest';
import { readRequest } from '../../../src/cli/commands/init.ts';
import { GIT_FLAGS, GLOBAL_FLAGS } from '../../../src/cli/flags.ts';
import { resolveFlags } from '../../../src/cli/resolve-flags.ts';
import { INIT_COMMANDS } from '../../../src/cli/specs/init.ts';
import { RUN_COMMANDS } from '../../../src/cli/specs/run.ts';
import { resolveInstallSpec } from '../../../src/workflows/init/install-spec.ts';
import { buildManifests } from '../../../src/workflows/init/manifests.ts';
import { checkSecret, planSecret } from '../../../src/workflows/init/secret.ts';
import { createTemporaryDirectory } from '../../source/fixtures.ts';

const REPO = 'https://git.example.com/acme/fleet.git';
const SETTINGS = {
  branch: 'prod',
  'status-branch': 'status',
  'git-auth-scheme': 'bearer',
  'git-author': 'Deploy Bot <bot@example.com>',
  'github-app-id': '42',
  'github-app-installation-id': '7',
  'commit-status': true,
  forge: 'github',
  'forge-url': 'https://forge.example.com',
  'notify-on': 'failed,degraded',
  'sops-keys': 'https://vault.example.com/v1/transit/keys/fleet',
};
const FLAG_NAMES = RUN_COMMANDS[0].flags
  .filter((flag) => GIT_FLAGS.includes(flag) || /^--(notify|forge|commit-status|sops)/.test(flag.usage))
  .map(({ usage }) => new Option(usage).name());

function getAttributeName(name: string): string {
  return new Option(`--${name}`).attributeName();
}

/** Runs `rungs init` up to its writes, over an earlier result if given. Returns the Deployment and the Secret. */
async function planInstall(given: Record<string, unknown>, installed?: { deployment: object; secret: object }) {
  const flags = [...GLOBAL_FLAGS, ...INIT_COMMANDS[0].flags];
  const commandLine = Object.entries({ repo: REPO, ...given }).map(([name, value]) => [getAttributeName(name), value]);
  const request = readRequest(await resolveFlags(flags, flags, Object.fromEntries(commandLine)));
  const installSpec = resolveInstallSpec(request, installed?.deployment);
  const plan = planSecret(request, installSpec, installed?.secret);
  checkSecret(request, installSpec, plan, installed?.secret);
  const deployment = buildManifests(installSpec, plan.keys).find(({ kind }) => kind === 'Deployment');
  return { deployment, secret: { data: { ...installed?.secret.data, ...plan.edits } } };
}

/** Resolves a flag as `rungs run` would in the Pod. For a mounted file, returns its content. */
async function readPodFlag({ deployment, secret }, name: string): Promise<unknown> {
  const [{ args, env }] = deployment.spec.template.spec.containers;
  onTestFinished(() => void vi.unstubAllEnvs());
  for (const { name: variable, valueFrom } of env)
    if (valueFrom) vi.stubEnv(variable, atob(secret.data[valueFrom.secretKeyRef.key] ?? ''));
  const commandLine = args.slice(1).map((argument) => {
    const [, flag, value = true] = /^--([\w-]+)(?:=(.*))?$/.exec(argument);
    return [getAttributeName(flag), value];
  });
  const values = await resolveFlags(RUN_COMMANDS[0].flags, [], Object.fromEntries(commandLine));
  const file = values[getAttributeName(name.endsWith('-file') ? name : `${name}-file`)];
  return file ? atob(secret.data[file.replace('/etc/rungs/', '')]).trim() : values[getAttributeName(name)];
}

function writeFile(content: string): string {
  const file = join(createTemporaryDirectory(), 'value');
  writeFileSync(file, content);
  return file;
}

test.each(FLAG_NAMES)('--%s reaches the Pod, and is kept by the next init', async (name) => {
  const isUrlList = name.startsWith('notify-') && !['notify-on', 'notify-secret'].includes(name);
  const urls = ['https://hooks.example.com/secret-value', 'https://hooks.example.com/2'];
  const expected = SETTINGS[name] ?? (isUrlList ? urls : 'secret-value');
  const required = {
    ...(name.startsWith('github-app') && { 'github-app-id': '1', 'github-app-key-file': writeFile('key') }),
  };
  const first = await planInstall({ ...required, [name]: name.endsWith('-file') ? writeFile(expected) : expected });
  const second = await planInstall({}, first);
  expect(second).toEqual(first);
  expect(await readPodFlag(second, name)).toEqual(expected);
  expect(JSON.stringify(second.deployment)).not.toContain('secret-value');
});

test.each([
  [{ 'github-app-id': '42' }, 'needs both'],
  [{ 'github-app-installation-id': 'acme' }, 'is not a number'],
  [{ 'notify-on': 'exploded' }, '--notify-on names "exploded"'],
  [{ 'notify-slack': ['hooks.example.com'] }, 'is not an HTTP or HTTPS URL'],
  [{ 'sops-keys': 'vault' }, 'is not a key'],
])('%j, with which the Pod would crash, is refused', async (flags, message) => {
  await expect(planInstall(flags)).rejects.toThrow(message);
});

test("a GitHub App's key is not used on a new host unless it is given again", async () => {
  const key = { 'github-app-key-file': writeFile('key') };
  const installed = await planInstall({ 'github-app-id': '42', ...key });
  const repo = 'https://other.example.com/acme/fleet.git';
  await expect(planInstall({ repo }, installed)).rejects.toThrow('was for git.example.com');
  expect(await readPodFlag(await planInstall({ repo, ...key }, installed), 'repo')).toBe(repo);
});
