import { beforeAll, expect, test } from 'vitest';
import type { RenderResult } from '../../src/render/index.ts';
import { requireProgram } from '../support/programs.ts';
import {
  buildConfigMap,
  createRenderer,
  type Files,
  getField,
  listNames,
  type RenderOptions,
  renderPackage,
} from './setup.ts';

let kustomize: string;
beforeAll(async () => {
  kustomize = await requireProgram('kustomize');
});

function build(files: Files, options: RenderOptions = {}): Promise<RenderResult> {
  return renderPackage(files, { renderer: createRenderer({ kustomize }), ...options });
}

test('an overlay is built with its bases, generators and patches, and then gets templates and patches', async () => {
  const rendered = await build(
    {
      'package.yaml': 'path: overlays/prod',
      '1.0.0/overlays/prod/kustomization.yaml': `resources: [../../base, ../../../../../common/b.yaml]
namePrefix: prod-
configurations: [params.yaml]
generatorOptions: {disableNameSuffixHash: true}
configMapGenerator: [{name: made, env: made.env, files: [motd=text/hello.txt]}]
patches: [{path: patch.yaml}]`,
      '1.0.0/overlays/prod/params.yaml': 'varReference: []',
      '1.0.0/overlays/prod/made.env': 'A=1',
      '1.0.0/overlays/prod/text/hello.txt': 'hello',
      '1.0.0/overlays/prod/patch.yaml': buildConfigMap('a', 'data: {patched: "yes"}'),
      '1.0.0/base/kustomization.yaml': 'resources: [a.yaml]',
      '1.0.0/base/a.yaml': buildConfigMap('a'),
      '/common/b.yaml': buildConfigMap('b'),
      'templates/c.yaml': buildConfigMap('${{ app.name }}'),
    },
    { patches: [{ target: 'ConfigMap/prod-a', merge: { data: { more: 'x' } } }] },
  );
  expect(listNames(rendered)).toEqual(['ConfigMap/prod-a', 'ConfigMap/prod-b', 'ConfigMap/prod-made', 'ConfigMap/web']);
  expect(getField(rendered, 'ConfigMap/prod-a', 'data')).toEqual({ patched: 'yes', more: 'x' });
  expect(getField(rendered, 'ConfigMap/prod-made', 'data')).toEqual({ A: '1', motd: 'hello' });
});

test("a built-in transformer's files are found", async () => {
  const rendered = await build({
    '1.0.0/kustomization.yaml': 'resources: [a.yaml]\ntransformers: [t.yaml]',
    '1.0.0/t.yaml': 'apiVersion: builtin\nkind: PatchTransformer\nmetadata: {name: t}\npath: p.yaml',
    '1.0.0/p.yaml': buildConfigMap('a', 'data: {a: b}'),
    '1.0.0/a.yaml': buildConfigMap('a'),
  });
  expect(getField(rendered, 'ConfigMap/a', 'data')).toEqual({ a: 'b' });
});

test('an unchanged kustomization is built once', async () => {
  const renderer = createRenderer({ kustomize });
  const files = { '1.0.0/kustomization.yaml': 'resources: [a.yaml]', '1.0.0/a.yaml': buildConfigMap('a') };
  const [first, second] = [await renderPackage(files, { renderer }), await renderPackage(files, { renderer })];
  expect(second.objects[0]?.object).toBe(first.objects[0]?.object);
});

test.each([
  ['resources: ["https://example.invalid/a.yaml"]', /is remote/],
  ['resources: ["git@example.invalid:a/b//c"]', /is remote/],
  ['patches: [{Path: "https://example.invalid/a.yaml"}]', /is remote/],
  ['resources: [../../../../outside]', /outside the repository/],
  ['configMapGenerator: [{name: a, files: [a=/no/such/file]}]', /outside the repository/],
  ['resources: [gone.yaml]', /gone\.yaml does not exist/],
  ['helmCharts: [{name: a}]', /inflate Helm charts/],
  ['generators: ["{apiVersion: x.io/v1, kind: Custom, metadata: {name: a}}"]', /kustomize failed.*plugins/s],
  ['resources: [.]', /kustomize failed.*cycle/s],
])('%s is refused', async (kustomization, message) => {
  await expect(build({ '1.0.0/kustomization.yaml': kustomization })).rejects.toThrow(message);
});

test('a missing program is named, with where to get it', async () => {
  const renderer = createRenderer({ kustomize: 'no-such-kustomize' });
  await expect(renderPackage({ '1.0.0/kustomization.yaml': 'resources: []' }, { renderer })).rejects.toThrow(
    /built by kustomize.*Install it/s,
  );
});
