import { execFile } from 'node:child_process';
import { readFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { GLOBAL_FLAGS } from '../../../src/cli/flags.ts';
import { PLAN_COMMANDS } from '../../../src/cli/specs/plan.ts';
import { requireProgram } from '../../support/programs.ts';

const example = (name) => fileURLToPath(new URL(`../../../examples/ci/${name}`, import.meta.url));
const WORKFLOWS = ['github/plan.yaml', 'github/bump.yaml'].map(example);

test('actionlint accepts the GitHub workflows', { timeout: 300_000 }, async () => {
  const release = fileURLToPath(new URL('../../../.github/workflows/release.yaml', import.meta.url));
  expect(await promisify(execFile)(await requireProgram('actionlint'), [...WORKFLOWS, release])).toMatchObject({
    stdout: '',
  });
});

test('the workflows use only flags that their commands have', async () => {
  const texts = await Promise.all(
    [...WORKFLOWS, example('gitlab/gitlab-ci.yaml')].map((file) => readFile(file, 'utf8')),
  );
  const commands = [...texts.join('\n').matchAll(/rungs\.js (\w+)(.*)/g)];
  expect(commands).toHaveLength(4);
  for (const [, name, rest] of commands) {
    const { flags } = PLAN_COMMANDS.find(({ usage }) => usage.startsWith(name));
    const known = [...flags, ...GLOBAL_FLAGS].flatMap(({ usage }) => usage.split(/,? /));
    expect(known).toEqual(expect.arrayContaining(rest.match(/(?<= )-[\w-]+/g)));
  }
});

test.each([
  [
    '# renovate: datasource=helm depName=web registryUrl=https://charts.example.com\nversion: 1.2.3 # pinned\n',
    '1.2.3',
  ],
  [
    '# renovate: datasource=github-releases depName=a/web extractVersion=^web-(?<version>.+)$\r\nversion: "v1.2.3-rc.1"\r\n',
    '1.2.3-rc.1',
  ],
  ['# renovate: datasource=helm depName=web\nversion: 1.2\n', undefined],
])('the Renovate rule reads %j as %s', async (text, version) => {
  const [{ matchStrings }] = JSON.parse(await readFile(example('renovate.json'), 'utf8')).customManagers;
  expect(new RegExp(matchStrings[0]).exec(text)?.groups.currentValue).toBe(version);
});
