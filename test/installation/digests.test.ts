import { mkdtempDisposableSync, readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import type { App } from '../../src/api/app.ts';
import { formatKindName } from '../../src/api/object.ts';
import type { Package } from '../../src/api/package.ts';
import type { Tree } from '../../src/api/tree.ts';
import { createMemoryTree } from '../../src/clients/git/index.ts';
import { computeHooksDigest, computeOriginDigest, KeyedDigests } from '../../src/installation/digests.ts';
import { createServices } from '../../src/manager/index.ts';
import { buildHookRuns } from '../../src/planner/desired/hook-runs.ts';
import { isRemote, resolveAppTarget } from '../../src/planner/desired/target.ts';
import type { PlanContext } from '../../src/planner/index.ts';
import { renderUpgradePath } from '../../src/planner/render-path.ts';
import { Redactor } from '../../src/secrets/redactor.ts';
import { createSopsFixture } from '../secrets/sops-fixture.ts';
import { requireProgram } from '../support/programs.ts';
import { CLUSTER_NAME, DIGEST_KEY, ENCRYPTED_APP, FILES, REVISION_ID } from './digest-inputs.ts';

const CHECKS = `checks: [${[
  '{name: a, when: before, objects: {kind: Pod, namespace: a, labelSelector: a=b}, expression: "true", message: A}',
  '{name: b, when: after, prometheus: {query: up}, expression: "true", gracePeriod: 1m}',
]}]`;

/**
 * One example of each key that was added after the first release, by its file. Add every new key here. It must change
 * the settings digest, and must leave the released digests of files that omit it unchanged.
 */
const ADDED_KEYS: readonly (readonly [schema: 'app' | 'package', yaml: string])[] = [
  ['app', 'versions: {"1": {prune: [StatefulSet/db]}}'],
  ['app', 'adopt: {objects: [Secret/db]}'],
  ['app', 'allowUninstall: true'],
  ['app', 'backup: {volumeSnapshotClass: csi, keep: 3}'],
  ['app', 'after: {cluster: [a, b]}'],
  ['app', 'releaseName: other'],
  ['app', 'valuesFiles: [../values.yaml]'],
  ['app', CHECKS],
  ['app', 'skipChecks: [a]'],
  ['package', CHECKS],
  ['package', `versions: {"1": {${CHECKS}}}`],
  ['package', 'crds: skip'],
  ['app', 'onFailure: rollback'],
  ['package', 'reversibleHooks: [Job/warm]'],
  ['package', 'upgrade: {rulesOn: appVersion, minAge: 3d, lockstep: [minimal]}'],
  ['package', 'versions: {"1": {avoid: a, notes: b, url: "https://example.com", tested: {kubernetes: "1.30"}}}'],
  [
    'package',
    `source: {helm: {repo: "https://example.com", chart: web, digests: {1.0.0: "sha256:${'a'.repeat(64)}"}}}`,
  ],
  ['package', 'source: {helm: {repo: "oci://registry.example.com", chart: web, verify: {publicKeyFile: a.pub}}}'],
  ['package', 'versions: {"1": {prune: [StatefulSet/db]}}'],
];

/** Keys that only decide when a step starts. Editing one must not supersede a step or void its approval. */
const GATE_KEYS = [
  'approval: true',
  'freeze: [{from: 2027-11-20, until: 2027-12-01}, {cron: "0 0 * * 5", duration: 1d, timezone: UTC}]',
  'freeze: {from: 2027-11-20, until: 2027-12-01, timezone: UTC}',
  'freeze: {cron: "0 0 * * 5", duration: 1d}',
];

const digests = new KeyedDigests(DIGEST_KEY);
const cacheDirectory = mkdtempDisposableSync(join(tmpdir(), 'rungs-test-'));
let context: PlanContext;
let files: Record<string, string>;

function readJson(path: string) {
  return JSON.parse(readFileSync(new URL(path, import.meta.url), 'utf8'));
}

/** Computed by the first release. A change to one would rerun hooks or stall promotions after an upgrade of Rungs. */
const RELEASED_DIGESTS = readJson('../fixtures/format-1/digests.json');

beforeAll(async () => {
  const sops = await createSopsFixture();
  const encrypted = sops.encrypt('app.yaml', ENCRYPTED_APP, '--encrypted-regex', '^(parameters|merge)$');
  files = { ...FILES, 'apps/encrypted.yaml': encrypted };
  const services = createServices({
    clusterName: CLUSTER_NAME,
    redactor: new Redactor(),
    env: sops.env,
    sources: { cacheDirectory: cacheDirectory.path, env: {} },
    helm: await requireProgram('helm'),
    kustomize: await requireProgram('kustomize'),
  });
  context = { ...services, digests };
});

afterAll(async () => {
  await context.sources.close();
  cacheDirectory.remove();
});

async function readApp(name: string, overrides = {}): Promise<{ tree: Tree; app: App; pkg: Package }> {
  const entries = Object.entries({ ...files, ...overrides });
  const tree = createMemoryTree(new Map(entries.map(([path, text]) => [path, Buffer.from(text)])));
  const { apps, broken } = await context.reader.readApps(tree, 'apps');
  expect(broken).toEqual([]);
  const app = apps.find((candidate) => candidate.name === name);
  return { tree, app, pkg: await context.reader.readPackage(tree, app.package) };
}

describe('the digests of the first release are unchanged', () => {
  test.each(Object.keys(RELEASED_DIGESTS))('for the app "%s"', async (name) => {
    const { tree, app, pkg } = await readApp(name);
    const actual = { app: digests.digestApp(app), settings: digests.digestSettings(app, pkg, CLUSTER_NAME) };
    if (isRemote(pkg)) return expect({ ...actual, source: digests.digestSource(pkg) }).toEqual(RELEASED_DIGESTS[name]);

    const resolved = await resolveAppTarget(context, tree, app);
    const { steps, problems } = await renderUpgradePath(context, resolved);
    expect(problems).toEqual([]);
    const [{ packageVersion, objects, hooks }] = steps;
    const hookRuns = buildHookRuns(hooks, ['pre-upgrade'], REVISION_ID);
    expect({
      ...actual,
      inputs: resolved.inputs,
      content: packageVersion.id,
      objects: Object.fromEntries(objects.map(({ ref, digest }) => [formatKindName(ref), digest])),
      hooks: computeHooksDigest(hooks),
      hookTokens: Object.fromEntries(hookRuns.map(({ ref, token }) => [ref.name, token])),
    }).toEqual(RELEASED_DIGESTS[name]);
  });

  test('for an origin, in any key order', () => {
    const origin = { path: 'apps', repository: 'git.example.com/acme/fleet' };
    expect(computeOriginDigest({ branch: 'main', ...origin })).toBe('KSbe9N_rEMfCuzeC');
    expect(computeOriginDigest(origin)).toBe('eP6lJsqJ2I0YNGeX');
  });

  test('for the problems of an invalid file', () => {
    const problem = { code: 'InvalidFile', at: { file: 'apps/web.yaml', line: 2 }, message: 'Bad.', fix: 'Fix it.' };
    expect(digests.digestProblems([problem])).toBe('zD-9-V84I_8KxUuO');
  });
});

describe('every input changes the settings digest', () => {
  /** The path of each scalar and empty collection in `value`. */
  function listLeafPaths(value, path = []): string[][] {
    if (value === undefined || typeof value === 'function') return [];
    const entries = value !== null && typeof value === 'object' ? Object.entries(value) : [];
    return entries.length > 0 ? entries.flatMap(([key, child]) => listLeafPaths(child, [...path, key])) : [path];
  }

  function changeLeaf(value, [key, ...rest]: string[]) {
    if (key === undefined) return Array.isArray(value) ? [{ changed: true }] : 'changed';
    const child = changeLeaf(value[key], rest);
    return Array.isArray(value) ? value.with(Number(key), child) : { ...value, [key]: child };
  }

  /** The fields of `app` and `pkg` that can change without changing the digest. */
  function listIgnoredFields({ app, pkg }): string[] {
    const computeSettings = (input): string | Error => {
      try {
        return digests.digestSettings(input.app, input.pkg, CLUSTER_NAME);
      } catch (error) {
        // The encoder read the malformed value, so the field is an input.
        return error;
      }
    };
    const original = digests.digestSettings(app, pkg, CLUSTER_NAME);
    return listLeafPaths({ app, pkg })
      .filter((path) => computeSettings(changeLeaf({ app, pkg }, path)) === original)
      .map((path) => path.join('.'))
      .filter((field) => !/^pkg\.(directory|source\.kind)$|\.remove$/.test(field)); // Derived, or a discriminant.
  }

  test.each(Object.keys(RELEASED_DIGESTS))('each field of the app "%s" and its package', async (name) => {
    expect(listIgnoredFields(await readApp(name))).toEqual([]);
  });

  test.each(ADDED_KEYS)('each field that the %s key `%s` sets', async (schema, yaml) => {
    const overrides =
      schema === 'app'
        ? { 'apps/minimal.yaml': `version: 1.0.0\n${yaml}`, 'values.yaml': 'size: 2' }
        : { 'packages/minimal/package.yaml': yaml };
    const { app, pkg } = await readApp('minimal', overrides);
    expect(digests.digestSettings(app, pkg, CLUSTER_NAME)).not.toBe(RELEASED_DIGESTS.minimal.settings);
    expect(listIgnoredFields({ app, pkg })).toEqual([]);
  });

  test.each(GATE_KEYS)('except `%s`', async (yaml) => {
    const { app, pkg } = await readApp('minimal', { 'apps/minimal.yaml': `version: 1.0.0\n${yaml}` });
    expect(digests.digestSettings(app, pkg, CLUSTER_NAME)).toBe(RELEASED_DIGESTS.minimal.settings);
  });

  test('and a field that the encoder omits is detected', async () => {
    const { app, pkg } = await readApp('minimal');
    const extended = { app: { ...app, unknown: 1 }, pkg: { ...pkg, upgrade: { ...pkg.upgrade, unknown: 1 } } };
    expect(listIgnoredFields(extended)).toEqual(['app.unknown', 'pkg.upgrade.unknown']);
  });

  /** The dotted paths of the keys that `schema` defines, with `*` for a list item or map value. With `value`, those that it sets. */
  function listSchemaKeys(root, schema, value?: { data }, prefix = ''): string[] {
    if (schema.$ref)
      return listSchemaKeys(
        root,
        schema.$ref
          .split('/')
          .slice(1)
          .reduce((parent, key) => parent[key], root),
        value,
        prefix,
      );
    const variants = (schema.anyOf ?? schema.oneOf ?? []).flatMap((variant) =>
      listSchemaKeys(root, variant, value, prefix),
    );
    const properties = Object.entries(schema.properties ?? {})
      .filter(([key]) => !value || value.data?.[key] !== undefined)
      .flatMap(([key, child]) => [
        prefix + key,
        ...listSchemaKeys(root, child, value && { data: value.data[key] }, `${prefix}${key}.`),
      ]);
    const itemSchema = schema.items ?? schema.additionalProperties;
    const items = value ? Object.values(value.data ?? {}).map((data) => ({ data })) : [undefined];
    const nested =
      typeof itemSchema === 'object' && !itemSchema.$ref?.includes('__schema')
        ? items.flatMap((item) => listSchemaKeys(root, itemSchema, item, `${prefix}*.`))
        : [];
    return [...variants, ...properties, ...nested];
  }

  test.each([
    ['app', /^apps\//],
    ['package', /\/package\.yaml$/],
  ])('and the examples use every key of the %s schema; add a missing one to ADDED_KEYS', (name, filePattern) => {
    const schema = readJson(`../../config/schemas/${name}.schema.json`);
    const texts = [
      ...Object.entries(files).flatMap(([path, text]) => (filePattern.test(path) ? text : [])),
      ...(name === 'app' ? GATE_KEYS : []),
      ...ADDED_KEYS.flatMap(([schemaName, yaml]) => (schemaName === name ? yaml : [])),
    ];
    const usedKeys = new Set(texts.flatMap((text) => listSchemaKeys(schema, schema, { data: parse(text) })));
    const allKeys = new Set(listSchemaKeys(schema, schema));
    expect(allKeys).toContain(name === 'app' ? 'patches.*.json.*.from' : 'versions.*.declare.*.enum');
    // test/catalog covers the digest of a package that starts from an entry.
    allKeys.delete('catalog');
    // `path` excludes `version`, so it cannot be added to the examples. test/cluster/path-apps.test.ts changes it.
    allKeys.delete('path');
    expect([...allKeys.difference(usedKeys)]).toEqual([]);
  });
});

test('only an object that holds a secret gets a digest that depends on the key', () => {
  const otherDigests = new KeyedDigests(Buffer.alloc(32, 8));
  const dependsOnKey = (object, secrets): boolean =>
    digests.digestObject(object, secrets) !== otherDigests.digestObject(object, secrets);
  const configMap = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'web' }, data: { url: 'db://example' } };
  expect(dependsOnKey(configMap, ['unrelated'])).toBe(false);
  expect(dependsOnKey(configMap, ['example'])).toBe(true);
  expect(dependsOnKey({ ...configMap, kind: 'Secret' }, [])).toBe(true);
});
