import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { FatalError } from '../../../src/api/problem.ts';
import { formatCheckCommand } from '../../../src/workflows/import/index.ts';
import { createSopsFixture } from '../../secrets/sops-fixture.ts';
import { type ChartRepository, startChartRepository } from '../../support/chart-repository.ts';
import { createRepo } from '../../support/git.ts';
import {
  buildChartDirectory,
  buildFluxKustomization,
  buildFluxSource,
  buildHelmRelease,
  WEB_CHART,
} from '../../support/gitops.ts';
import { buildConfigMap, buildDeployment, serializeManifests } from '../../support/manifests.ts';
import { importFiles } from './support.ts';

let charts: ChartRepository;
const buildRepository = () => buildFluxSource('HelmRepository', 'charts', { url: charts.url });
const buildSecret = (name, stringData, namespace = 'shop') => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name, namespace },
  stringData,
});

beforeAll(async () => {
  charts = await startChartRepository();
  await charts.publish('web', '1.0.0', WEB_CHART);
});
afterAll(() => charts.remove());

test('each cluster gets its overlay, and a dependency on a Kustomization is one on all apps under it', async () => {
  const buildCluster = (name, replicas) => ({
    [`clusters/${name}/all.yaml`]: [
      buildFluxKustomization('apps', `./apps/${name}`, { dependsOn: [{ name: 'infra' }] }),
      buildFluxKustomization('infra', './infra'),
    ],
    [`apps/${name}/kustomization.yaml`]: {
      resources: ['../base'],
      patches: [
        { target: { kind: 'HelmRelease' }, patch: `- {op: add, path: /spec/values/replicas, value: ${replicas}}` },
      ],
    },
  });
  const { report, readYaml, render, runImport } = await importFiles('flux', {
    ...buildCluster('staging', 2),
    ...buildCluster('prod', 5),
    'apps/base/kustomization.yaml': { resources: ['web.yaml'] },
    'apps/base/web.yaml': buildHelmRelease(
      'web',
      { targetNamespace: 'store', values: { settings: { a: 1 } } },
      { version: '>= 1.0, < 2' },
    ),
    'infra/all.yaml': [
      buildRepository(),
      { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'shop' } },
      buildHelmRelease('certs', { suspend: true }, { chart: 'cert-manager', version: 'v1.18.2' }),
    ],
  });
  expect(report.untranslated).toEqual([]);
  expect(await readYaml('clusters/prod/web.yaml')).toEqual({
    extends: '../../base/web.yaml',
    version: '>=1.0 <2',
    namespace: 'store',
    releaseName: 'store-web',
    dependsOn: ['certs', 'infra'],
    parameters: { replicas: 5 },
  });
  expect(await readYaml('clusters/prod/certs.yaml')).toMatchObject({
    version: '1.18.2',
    package: 'cert-manager',
    suspend: true,
  });
  expect(await readYaml('packages/cert-manager/package.yaml')).toMatchObject({
    catalog: 'cert-manager',
    source: { helm: { repo: charts.url } },
  });
  const objects = await render('clusters/staging/web.yaml');
  expect(objects['Deployment/store-web']).toMatchObject({ metadata: { namespace: 'store' }, spec: { replicas: 2 } });
  expect(objects['ConfigMap/store-web'].data.settings).toBe('{"a":1}');
  expect(Object.keys(await render('clusters/prod/infra.yaml'))).toEqual(['Namespace/shop']);
  expect((await runImport()).files).toEqual([]);
});

test('values merge in the order of Flux, and no credential is written or reported', async () => {
  const { report, readYaml, readAllText } = await importFiles('flux', {
    'all.yaml': [
      buildRepository(),
      buildConfigMap(
        'defaults',
        { 'values.yaml': 'replicas: 2\nsettings: {a: 1, b: 1}', count: '7' },
        { namespace: 'shop' },
      ),
      buildSecret('private', { 'values.yaml': 'settings: {host: planted-one}', db: 'planted-two' }),
      buildHelmRelease('web', {
        valuesFrom: [
          { kind: 'ConfigMap', name: 'defaults', valuesKey: 'count', targetPath: 'replicas' },
          { kind: 'ConfigMap', name: 'defaults' },
          { kind: 'Secret', name: 'private' },
          { kind: 'Secret', name: 'private', valuesKey: 'db', targetPath: 'db.url' },
        ],
        values: { replicas: 3, settings: { b: 2 }, password: 'planted-three' },
      }),
      buildHelmRelease('partial', { valuesFrom: [{ kind: 'Secret', name: 'absent' }] }),
    ],
  });
  expect((await readYaml('apps/web.yaml')).parameters).toEqual({
    replicas: 7,
    settings: { a: 1, b: 2, host: { secretRef: { name: 'web-values', key: 'settings.host' } } },
    password: { secretRef: { name: 'web-values', key: 'password' } },
    db: { url: { secretRef: { name: 'private', key: 'db' } } },
  });
  expect(report.secrets).toEqual([{ namespace: 'shop', name: 'web-values', keys: ['settings.host', 'password'] }]);
  expect(`${await readAllText()}${JSON.stringify(report)}`).not.toContain('planted');
  expect(await readYaml('apps/partial.yaml')).toMatchObject({ suspend: true });
  expect(report.untranslated).toMatchObject([
    { source: 'HelmRelease/shop/partial', message: expect.stringContaining('Secret/absent') },
  ]);
});

test('post-renderers become patches', async () => {
  const buildPatch = (name, spec) =>
    serializeManifests({ apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name }, spec });
  const ports = { template: { spec: { containers: [{ name: 'web', ports: [{ containerPort: 90 }] }] } } };
  const { readYaml, render } = await importFiles('flux', {
    'all.yaml': [
      buildRepository(),
      buildHelmRelease('direct', {
        postRenderers: [{ kustomize: { patches: [{ patch: buildPatch('direct', { replicas: 4 }) }] } }],
      }),
      buildHelmRelease('derived', {
        commonMetadata: { labels: { team: 'a' } },
        postRenderers: [
          {
            kustomize: {
              patches: [{ target: { kind: 'Deployment' }, patch: buildPatch('any', ports) }],
              images: [{ name: 'example.com/web', newTag: '9' }],
            },
          },
        ],
      }),
    ],
  });
  expect((await readYaml('apps/direct.yaml')).patches).toEqual([
    { target: 'Deployment/direct', merge: { spec: { replicas: 4 } } },
  ]);
  const objects = await render('apps/derived.yaml');
  expect(objects['ConfigMap/derived'].metadata.labels).toMatchObject({ team: 'a' });
  expect(objects['Deployment/derived'].spec.template.spec.containers).toMatchObject([
    { image: 'example.com/web:9', ports: [{ containerPort: 90 }, { containerPort: 80 }] },
  ]);
});

test("a Kustomization's overrides and substitutions render as in Flux", async () => {
  const { report, render, readYaml, readAllText } = await importFiles('flux', {
    'sync.yaml': [
      buildSecret('variables', { domain: 'planted-one' }, 'flux-system'),
      buildFluxKustomization('overlay', './web', {
        targetNamespace: 'shop',
        images: [{ name: 'web', newTag: '2' }],
        postBuild: { substitute: { count: '3' } },
      }),
      buildFluxKustomization('prefixed', './web', { namePrefix: 'new-', postBuild: { substitute: { count: '1' } } }),
      buildFluxKustomization('private', './private', {
        postBuild: { substituteFrom: [{ kind: 'Secret', name: 'variables' }] },
      }),
    ],
    'web/kustomization.yaml': { namePrefix: 'old-', resources: ['../base'] },
    'base/kustomization.yaml': { resources: ['web.yaml'] },
    'base/web.yaml': buildDeployment('web', 'web:1', { replicas: '${count}' }),
    'private/all.yaml': [
      buildConfigMap('site', { url: 'https://${domain}/' }, { namespace: 'shop' }),
      buildSecret('db', { a: 'planted-two' }),
    ],
  });
  expect(report.untranslated).toEqual([]);
  expect((await render('apps/overlay.yaml'))['Deployment/old-web']).toMatchObject({
    metadata: { namespace: 'shop' },
    spec: { replicas: 3, template: { spec: { containers: [{ image: 'web:2' }] } } },
  });
  expect(await readYaml('manifests/overlay/kustomization.yaml')).toMatchObject({
    resources: ['../../imported/fleet/web'],
  });
  expect(Object.keys(await render('apps/prefixed.yaml'))).toEqual(['Deployment/new-web']);
  expect((await render('apps/private.yaml'))['ConfigMap/site'].data.url).toBe('https://secret-value-not-read/');
  expect(report.notes).toMatchObject([{ message: expect.stringContaining('Secret/db') }]);
  expect(await readAllText()).not.toContain('planted');
});

test('a git repository at a version tag becomes a package, and a branch is copied', async () => {
  const upstream = await createRepo();
  onTestFinished(() => upstream.remove());
  await upstream.commit({ 'deploy/all.yaml': serializeManifests(buildConfigMap('tool')) });
  await upstream.git('push', 'origin', 'HEAD:refs/tags/v1.2.0');
  const buildPair = (name, ref) => [
    buildFluxSource('GitRepository', name, { url: upstream.url, ref }),
    buildFluxKustomization(name, './deploy', { sourceRef: { kind: 'GitRepository', name } }),
  ];
  const { readYaml, render } = await importFiles('flux', {
    'all.yaml': [...buildPair('tagged', { semver: '1.x' }), ...buildPair('branch', { branch: 'main' })],
  });
  expect(await readYaml('apps/tagged.yaml')).toMatchObject({ version: '1.x' });
  expect(await readYaml('packages/tagged/package.yaml')).toEqual({
    source: { git: { url: upstream.url, tag: 'v{version}' } },
    path: 'deploy',
  });
  expect(await readYaml('apps/branch.yaml')).toMatchObject({ path: 'imported/remote/deploy' });
  for (const name of ['tagged', 'branch'])
    expect(Object.keys(await render(`apps/${name}.yaml`))).toEqual(['ConfigMap/tool']);
});

test('no file is overwritten, and an invalid object does not stop the others', async () => {
  const existing = { 'apps/web.yaml': 'version: 9.0.0\n', 'packages/other/package.yaml': 'source: {any: true}\n' };
  const releases = [
    buildHelmRelease('web'),
    buildHelmRelease('a', {}, { chart: 'other' }),
    buildHelmRelease('b'),
    buildHelmRelease('c', { values: 3 }),
  ];
  const { report, readText } = await importFiles(
    'flux',
    { 'all.yaml': [buildRepository(), ...releases] },
    { existing },
  );
  expect(report.apps.map(({ app, result }) => `${app} ${result}`)).toEqual(['a conflict', 'b written', 'web kept']);
  expect(report.untranslated.at(-1).message).toContain('spec.values');
  for (const [path, text] of Object.entries(existing)) expect(await readText(path)).toBe(text);
});

test("in Flux's own repository, manifests are used in place and app files stay out of its directories", async () => {
  const files = {
    'clusters/prod/web.yaml': buildFluxKustomization('web', './web'),
    'web/all.yaml': buildConfigMap('web'),
  };
  const { report, readYaml } = await importFiles('flux', files, { isInPlace: true });
  expect(report.files).toEqual(['rungs/clusters/prod/web.yaml']);
  expect(await readYaml(report.files[0])).toEqual({ path: 'web', namespace: 'default' });
});

test('overlays that define the same release become clusters, and its generated values ConfigMap is left out', async () => {
  const buildOverlay = (name, replicas) => ({
    [`overlays/${name}/kustomization.yaml`]: {
      resources: ['../../base'],
      configMapGenerator: [
        { name: 'values', namespace: 'shop', files: ['values.yaml'], options: { disableNameSuffixHash: true } },
      ],
    },
    [`overlays/${name}/values.yaml`]: `replicas: ${replicas}\npassword: planted-one\n`,
  });
  const base = {
    'base/kustomization.yaml': { resources: ['all.yaml'] },
    'base/all.yaml': [
      buildRepository(),
      buildHelmRelease('web', { valuesFrom: [{ kind: 'ConfigMap', name: 'values' }] }),
    ],
  };
  const overlays = await importFiles('flux', { ...base, ...buildOverlay('dev', 1), ...buildOverlay('prod', 3) });
  expect((await overlays.readYaml('clusters/dev/web.yaml')).parameters).toEqual({ replicas: 1 });
  expect((await overlays.readYaml('clusters/prod/web.yaml')).parameters).toEqual({ replicas: 3 });

  const applied = await importFiles('flux', {
    ...base,
    ...buildOverlay('prod', 3),
    'sync.yaml': buildFluxKustomization('all', './overlays/prod'),
  });
  expect(applied.report.files).toEqual(['apps/web.yaml', 'packages/web/package.yaml']);
  expect(await applied.readAllText()).not.toContain('planted');
});

test('an encrypted Secret beside a release stays decryptable, though not for a tenant without allowSops', async () => {
  const sops = await createSopsFixture();
  const secret = serializeManifests(buildSecret('db', { password: 'planted-one' }, 'other'));
  const { report, render } = await importFiles('flux', {
    'sync.yaml': [buildRepository(), buildFluxKustomization('data', './data', { targetNamespace: 'shop' })],
    'data/secret.yaml': sops.encrypt('secret.yaml', secret, '--encrypted-regex', '^stringData$'),
    'data/web.yaml': buildHelmRelease('web'),
  });
  expect(report.untranslated).toEqual([]);
  expect((await render('apps/data.yaml', { env: sops.env }))['Secret/db']).toMatchObject({
    metadata: { namespace: 'shop' },
    data: { password: btoa('planted-one') },
  });
  const tenants = [{ path: 'apps', namespaces: ['shop'], serviceAccount: 'deployer' }];
  await expect(render('apps/data.yaml', { env: sops.env, tenants })).rejects.toThrow("may not use Rungs' SOPS key");
});

test('the patch lists and valuesFile of the beta APIs are translated, and a Flux v1 HelmRelease is named', async () => {
  const buildPatches = (name) => ({
    patchesStrategicMerge: [buildConfigMap(name, { merged: 'no', order: 'first' })],
    patchesJson6902: [
      { target: { kind: 'ConfigMap', name }, patch: [{ op: 'replace', path: '/data/order', value: 'last' }] },
    ],
  });
  const sourceRef = { kind: 'GitRepository', name: 'flux-system', namespace: 'flux-system' };
  const { report, render } = await importFiles('flux', {
    'clusters/prod/all.yaml': [
      buildFluxKustomization('plain', './plain', { ...buildPatches('plain'), validation: 'client' }),
      buildHelmRelease('web', {
        chart: { spec: { chart: './chart', sourceRef, valuesFile: './chart/values-prod.yaml' } },
        postRenderers: [{ kustomize: buildPatches('web') }],
      }),
      { ...buildHelmRelease('legacy'), apiVersion: 'helm.fluxcd.io/v1' },
    ],
    'plain/all.yaml': buildConfigMap('plain', { kept: '1' }),
    ...buildChartDirectory('chart'),
    'chart/values-prod.yaml': 'replicas: 4\n',
  });
  expect(report.untranslated).toEqual([]);
  expect(report.notes.map(({ message }) => message)).toEqual([
    'Not translated: HelmRelease/legacy.',
    expect.stringContaining("in place of the chart's values.yaml"),
  ]);
  expect((await render('clusters/prod/plain.yaml'))['ConfigMap/plain'].data).toEqual({
    kept: '1',
    merged: 'no',
    order: 'last',
  });
  expect(await render('clusters/prod/web.yaml')).toMatchObject({
    'ConfigMap/web': { data: { merged: 'no', order: 'last' } },
    'Deployment/web': { spec: { replicas: 4 } },
  });
});

test('a chart value with the shape of a reference suspends its app', async () => {
  const values = { stores: [{ auth: { secretRef: { name: 'vault', key: 'token' } } }] };
  const { report, readYaml } = await importFiles('flux', {
    'all.yaml': [buildRepository(), buildHelmRelease('web', { values })],
  });
  expect(report.untranslated).toMatchObject([{ message: expect.stringContaining('stores.0.auth.secretRef') }]);
  const { suspend, parameters } = await readYaml('apps/web.yaml');
  expect([suspend, parameters]).toEqual([true, values]);
});

test('the suggested command has --path if the app files are not where it looks by default', async () => {
  const files = { 'apps/all.yaml': [buildRepository(), buildHelmRelease('web')] };
  const suggestCommand = async (isInPlace) =>
    formatCheckCommand((await importFiles('flux', files, { isInPlace })).report, 'lint');
  expect(await suggestCommand(false)).toBe('`rungs lint`');
  expect(await suggestCommand(true)).toBe('`rungs lint --path rungs/apps`');
});

test('a file in place of an output directory is an error that names it', async () => {
  const files = { 'all.yaml': [buildRepository(), buildHelmRelease('web')] };
  const importing = importFiles('flux', files, { existing: { packages: 'text' } });
  await expect(importing).rejects.toThrow(FatalError);
  await expect(importing).rejects.toThrow(/Cannot create the directory .*packages/);
});

test.each([
  ['all.yaml', ['link.yaml', 'result']],
  ['clusters/prod/all.yaml', []],
])('a broken symlink does not stop the import of %s', async (file, expected) => {
  const symlinks = { result: '/outside', 'link.yaml': 'absent.yaml' };
  const { report } = await importFiles('flux', { [file]: [buildRepository(), buildHelmRelease('web')] }, { symlinks });
  expect(report.apps).toMatchObject([{ app: 'web', result: 'written' }]);
  expect(report.untranslated.map(({ source }) => source).sort()).toEqual(expected);
});
