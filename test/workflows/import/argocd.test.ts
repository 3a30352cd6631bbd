import { expect, onTestFinished, test } from 'vitest';
import { startChartRepository } from '../../support/chart-repository.ts';
import { buildApplication, buildChartDirectory, WEB_CHART } from '../../support/gitops.ts';
import { buildConfigMap, buildDeployment, serializeManifests } from '../../support/manifests.ts';
import { importFiles } from './support.ts';

/** Every path that it is used with is in the imported directory, so it is never fetched. */
const repoURL = 'file:///nonexistent/fleet.git';

function buildApplicationSet(name, generators, application, spec = {}) {
  const template = { metadata: { name: application.metadata.name }, spec: application.spec };
  return {
    apiVersion: 'argoproj.io/v1alpha1',
    kind: 'ApplicationSet',
    metadata: { name },
    spec: { generators, template, ...spec },
  };
}

test('Helm values merge in the order of Argo CD, with files from another source', async () => {
  const charts = await startChartRepository();
  onTestFinished(() => charts.remove());
  await charts.publish('web', '1.0.0', WEB_CHART);
  const helm = {
    valueFiles: ['$own/values/web.yaml'],
    values: 'settings: {b: 2, c: 2}',
    parameters: [
      { name: 'settings.c', value: '3', forceString: true },
      { name: 'settings.d', value: '$ARGOCD_APP_NAME' },
    ],
  };
  const { report, render, readYaml, readAllText } = await importFiles('argocd', {
    'remote.yaml': buildApplication('shop.web', [
      { repoURL: charts.url, chart: 'web', targetRevision: '1.*', helm },
      { repoURL, ref: 'own' },
    ]),
    'local.yaml': buildApplication('local', {
      repoURL,
      path: 'chart',
      helm: { releaseName: 'other', valueFiles: ['values-prod.yaml'] },
    }),
    'values/web.yaml': 'settings: {a: 1, b: 1}',
    ...buildChartDirectory('chart'),
    'chart/values-prod.yaml': 'replicas: 4\npassword: planted-one',
  });
  expect(report.untranslated).toEqual([]);
  expect(await readYaml('apps/shop-web.yaml')).toMatchObject({
    version: '1.*',
    package: 'web',
    releaseName: 'shop.web',
  });
  expect((await render('apps/shop-web.yaml'))['ConfigMap/shop.web'].data.settings).toBe(
    '{"a":1,"b":2,"c":"3","d":"shop.web"}',
  );
  expect((await render('apps/local.yaml'))['Deployment/other'].spec.replicas).toBe(4);
  expect(await readAllText()).not.toContain('planted');
});

test("an app-of-apps chart is rendered with its parent's values, and sync waves become dependencies", async () => {
  const buildChild = (name, wave, source) =>
    buildApplication(
      name,
      { repoURL, ...source },
      { namespace: '{{ .Values.target }}', metadata: { annotations: { 'argocd.argoproj.io/sync-wave': wave } } },
    );
  const kustomize = {
    namePrefix: 'a-',
    images: ['web=other:2'],
    replicas: [{ name: 'web', count: 3 }],
    commonLabels: { team: 'a' },
  };
  const { report, render, readYaml } = await importFiles('argocd', {
    'root.yaml': buildApplication('root', { repoURL, path: 'children', helm: { valuesObject: { target: 'prod' } } }),
    'children/Chart.yaml': 'apiVersion: v2\nname: children\nversion: 1.0.0\n',
    'children/values.yaml': 'target: dev\n',
    'children/templates/all.yaml': serializeManifests(
      buildChild('plain', '-1', { path: 'plain', directory: { exclude: 'skip*' } }),
      buildChild('web', '2', { path: 'overlay', kustomize }),
      buildChild('jsonnet', '2', { path: 'jsonnet' }),
      buildChild('plugin', '2', { path: 'plain', plugin: { name: 'other' } }),
    ),
    'plain/a.yaml': buildConfigMap('a'),
    'plain/skipped.yaml': buildConfigMap('skipped'),
    'plain/nested/b.yaml': buildConfigMap('nested'),
    'overlay/kustomization.yaml': { resources: ['../base'] },
    'base/kustomization.yaml': { resources: ['web.yaml'] },
    'base/web.yaml': buildDeployment('web', 'web:1'),
    'jsonnet/main.jsonnet': '[]',
  });
  expect(report.apps.map(({ app }) => app)).toEqual(['plain', 'web']);
  expect(report.untranslated.map(({ source }) => source)).toEqual([
    'Application/argocd/jsonnet',
    'Application/argocd/plugin',
  ]);
  expect(await readYaml('apps/web.yaml')).toEqual({ path: 'manifests/web', namespace: 'prod', dependsOn: ['plain'] });
  expect(Object.keys(await render('apps/plain.yaml'))).toEqual(['ConfigMap/a']);
  expect((await render('apps/web.yaml'))['Deployment/a-web'].spec).toMatchObject({
    replicas: 3,
    selector: { matchLabels: { team: 'a' } },
    template: { spec: { containers: [{ image: 'other:2' }] } },
  });
});

test('ApplicationSets are expanded where git suffices, with one directory for each destination', async () => {
  const directories = {
    git: { repoURL, revision: 'HEAD', directories: [{ path: 'teams/*' }, { path: 'teams/c', exclude: true }] },
  };
  const clusters = {
    list: { elements: [{ cluster: 'east' }, { cluster: 'west' }] },
    selector: { matchExpressions: [{ key: 'cluster', operator: 'NotIn', values: ['west'] }] },
  };
  const destination = { name: '{{cluster}}', namespace: '{{path[1]}}' };
  const { report, readYaml } = await importFiles('argocd', {
    'sets.yaml': [
      buildApplicationSet(
        'matrix',
        [{ matrix: { generators: [directories, clusters] } }],
        buildApplication('{{path.basename}}', { repoURL, path: '{{path}}' }, { spec: { destination } }),
      ),
      buildApplicationSet(
        'files',
        [{ git: { repoURL, files: [{ path: 'config/*.json' }] } }, { pullRequest: {} }],
        buildApplication(
          '{{ .app.name | lower }}',
          { repoURL, path: 'teams/a' },
          { namespace: '{{ index .path.segments 0 }}' },
        ),
        { goTemplate: true },
      ),
      buildApplicationSet(
        'logic',
        [directories],
        buildApplication('{{ if .a }}a{{ end }}', { repoURL, path: 'teams/a' }),
        { goTemplate: true },
      ),
    ],
    'config/one.json': '{"app": {"name": "One"}}',
    ...Object.fromEntries(['a', 'b', 'c'].map((name) => [`teams/${name}/all.yaml`, buildConfigMap(name)])),
  });
  expect(report.apps.map(({ file }) => file)).toEqual([
    'clusters/default/one.yaml',
    'clusters/east/a.yaml',
    'clusters/east/b.yaml',
  ]);
  expect(await readYaml('clusters/east/b.yaml')).toEqual({ path: 'imported/fleet/teams/b', namespace: 'b' });
  expect(await readYaml('clusters/default/one.yaml')).toMatchObject({ namespace: 'config' });
  expect(report.untranslated.map(({ message }) => message)).toEqual([
    expect.stringContaining('pullRequest'),
    expect.stringContaining('{{ if .a }}'),
  ]);
});
