import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { chmod, cp, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describe, expect, test } from 'vitest';
import { readManifests } from '../../../src/api/files/manifests.ts';
import { requireProgram } from '../../support/programs.ts';
import { createDirectory, lintDirectory, VERSION } from './support.ts';

const CORPUS = fileURLToPath(new URL('../../../../shared/corpus', import.meta.url));
const KUBEFLOW = join(CORPUS, 'kubeflow-notebook-controller');
const path = 'overlays/application';

describe.skipIf(!existsSync(CORPUS))('real releases', () => {
  test.each(['knative-serving', 'longhorn', 'metallb', 'prometheus-operator'])('%s has no problem', async (name) => {
    expect(await lintDirectory(join(CORPUS, name))).toMatchObject({ problems: [], skipped: [] });
  });

  test('the Kubeflow controller has version labels up to 1.0.2, and nothing wrong after', async () => {
    const { problems } = await lintDirectory(KUBEFLOW, { path });
    const lines = ['0.7.0', '0.7.1', '1.0.0', '1.0.2'].map((version) => ({
      file: `${version}/${path}/kustomization.yaml`,
      line: 13,
    }));
    expect(problems.filter(({ message }) => message.startsWith(VERSION)).map(({ at }) => at)).toEqual(lines);
    expect(problems.filter(({ warning }) => !warning)).toHaveLength(8);
    expect(problems.filter(({ at }) => /^1\.[12]\./.test(at?.file ?? ''))).toEqual([]);
  });

  test.each([path, undefined])(
    'a copy fixed with the path %s has the same selectors in every version',
    async (given) => {
      const dir = await createDirectory({});
      await cp(KUBEFLOW, dir, { recursive: true });
      for (const file of ['', ...(await readdir(dir, { recursive: true }))]) await chmod(join(dir, file), 0o755);
      await lintDirectory(dir, { path: given, fix: true });
      expect((await lintDirectory(dir, { path })).problems).toEqual([]);
      const selectors = new Set<string>();
      for (const version of await readdir(KUBEFLOW)) {
        const built = execFileSync(await requireProgram('kustomize'), ['build', join(dir, version, path)], {
          stdio: 'pipe',
        });
        const selecting = readManifests(built, version).filter(({ object }) =>
          ['Service', 'Deployment'].includes(object.kind),
        );
        selectors.add(JSON.stringify(selecting.map(({ object }) => (object.spec as { selector: unknown }).selector)));
      }
      expect([...selectors]).toEqual([expect.stringContaining('matchLabels')]);
    },
  );
});
