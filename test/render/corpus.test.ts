import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describe, expect, test } from 'vitest';
import { requireProgram } from '../support/programs.ts';
import { createRenderer, type Files, listNames, loadPackageVersion, renderPackage } from './setup.ts';

const CORPUS = fileURLToPath(new URL('../../../shared/corpus', import.meta.url));

function readRelease(name: string, version: string): Files {
  const entries = readdirSync(join(CORPUS, name, version), { recursive: true, withFileTypes: true });
  const paths = entries.filter((entry) => entry.isFile()).map((entry) => join(entry.parentPath, entry.name));
  return Object.fromEntries(paths.map((path) => [relative(join(CORPUS, name), path), readFileSync(path)]));
}

describe.skipIf(!existsSync(CORPUS))('upstream releases', () => {
  test.each([
    ['knative-serving', '1.19.0', 2],
    ['knative-serving', '1.23.0', 2],
    ['knative-serving-major', '0.25.0', 1],
    ['longhorn', '1.12.1', 0],
    ['metallb', '0.12.1', 0],
    ['prometheus-operator', '0.80.0', 0],
  ])('%s %s renders with %i hooks', async (name, version, hooks) => {
    const rendered = await renderPackage(readRelease(name, version), { version });
    expect(rendered.hooks).toHaveLength(hooks);
    const crds = listNames(rendered).filter((object) => object.startsWith('CustomResourceDefinition/'));
    expect(crds).toEqual([...new Set(crds)]);
  });

  test.each([
    ['0.7.0', 'overlays/application'],
    ['0.7.0', 'overlays/istio'],
    ['1.0.2', 'overlays/application'],
    ['1.2.0', 'overlays/application'],
    ['1.2.0', 'base_v3'],
  ])("Kubeflow's kustomization of %s builds at %s", async (version, path) => {
    const files = { ...readRelease('kubeflow-notebook-controller', version), 'package.yaml': `path: ${path}` };
    const rendered = await renderPackage(files, {
      version,
      renderer: createRenderer({ kustomize: await requireProgram('kustomize') }),
    });
    expect(listNames(rendered)).toContain('Deployment/notebook-controller-deployment');
  });

  test("KUDO's files declare the parameters, and are not manifests", async () => {
    const files = readRelease('kudo-cassandra', '1.0.3');
    const { declarations } = await loadPackageVersion(files, { version: '1.0.3' });
    expect(declarations.find(({ name }) => name === 'NUM_TOKENS')?.immutable).toBe(true);
    await expect(renderPackage(files, { version: '1.0.3' })).rejects.toThrow(/renders no objects/);
  });
});
