import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { openWorkingTree } from '../../src/clients/git/index.ts';
import { ConfigReader } from '../../src/config/index.ts';
import { compileExpression } from '../../src/lib/cel/expression.ts';
import { planPath } from '../../src/upgrade/index.ts';
import { createApp } from '../upgrade/fixtures.ts';

const tree = openWorkingTree(fileURLToPath(new URL('../../examples', import.meta.url)));

/** Patches 0 to 2 of each minor. */
function listReleases(major: number, first: number, last: number): string[] {
  const minors = Array.from({ length: last - first + 1 }, (_, index) => first + index);
  return minors.flatMap((minor) => [0, 1, 2].map((patch) => `${major}.${minor}.${patch}`));
}

async function planExamplePath(name: string, installed: string, version: string): Promise<readonly string[] | string> {
  const pkg = await new ConfigReader().readPackage(tree, name);
  const versions = name === 'gitlab' ? [...listReleases(8, 0, 11), ...listReleases(9, 0, 8)] : listReleases(1, 8, 19);
  const { steps, problems } = planPath({
    app: createApp({ version, acceptDowngrade: version }),
    pkg,
    versions,
    installed,
  });
  return problems.length > 0 ? 'Blocked' : steps;
}

test.each([
  ['cert-manager', '1.16.0', '1.19.1', ['1.17.2', '1.18.2', '1.19.1']],
  ['knative-serving', '1.16.0', '1.19.0', ['1.17.2', '1.18.2', '1.19.0']],
  ['longhorn', '1.8.1', '1.10.2', ['1.9.2', '1.10.2']],
  ['longhorn', '1.9.2', '1.9.1', 'Blocked'],
  ['cilium', '1.16.0', '1.18.1', ['1.16.2', '1.17.2', '1.18.1']],
  ['gitlab', '8.4.0', '9.6.1', ['8.5.2', '8.8.2', '8.11.2', '9.2.2', '9.5.2', '9.6.1']],
  ['gitlab', '8.1.0', '8.8.2', 'Blocked'],
])('%s goes from %s to %s as its project documents', async (name, installed, version, steps) => {
  expect(await planExamplePath(name, installed, version)).toEqual(steps);
});

test.each([
  [{ status: { robustness: 'faulted' } }, false],
  [{ status: { robustness: 'unknown' } }, true],
  [{}, true],
])("Longhorn's check passes with the volume %j: %s", async (volume, passes) => {
  const [check] = (await new ConfigReader().readPackage(tree, 'longhorn')).checks;
  expect(compileExpression(check.expression).evaluate({ objects: [volume] })).toBe(passes);
});

test.each(['staging', 'prod'])('the apps of %s are valid', async (cluster) => {
  const { apps, broken } = await new ConfigReader().readApps(tree, `clusters/${cluster}`);
  expect([apps.map(({ name }) => name), broken]).toEqual([['cert-manager', 'storefront'], []]);
});
