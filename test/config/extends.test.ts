import { expect, test } from 'vitest';
import { readApps, readProblems, readSingleApp } from './files.ts';

const base = `version: 1.10
parameters:
  image: {name: web, tag: 1.20}
  ports: [1, 2]
  debug: true
patches: [{target: A/a, remove: true}]`;

test('maps merge, patches append, and each key is located in the file that set it', async () => {
  const app = await readSingleApp({
    'base/common.yaml': base,
    'apps/web.yaml': `extends: ../base/common.yaml
parameters: {image: {name: shop}, ports: [3], debug: null}
patches: [{target: B/b, remove: true}]`,
  });
  expect(app).toMatchObject({ name: 'web', version: '1.10', patches: [{ target: 'A/a' }, { target: 'B/b' }] });
  expect(app.parameters).toEqual({ image: { name: 'shop', tag: 1.2 }, ports: [3], debug: null });
  expect(app.typed).toEqual({ '["parameters","image","tag"]': '1.20' });
  expect(app.locate('parameters', 'image.tag')).toEqual({ file: 'base/common.yaml', line: 3 });
  expect(app.locate('parameters', 'image', 'name')).toEqual({ file: 'apps/web.yaml', line: 2 });
  expect(app.locate('patches', 0)).toEqual({ file: 'base/common.yaml', line: 6 });
});

test('values files merge in order below parameters, are located, and are not apps', async () => {
  const app = await readSingleApp({
    'base/web.yaml': 'valuesFiles: [values.yaml, ../apps/web-values.yaml, comments.yaml]\nparameters: {debug: true}',
    'base/values.yaml': 'debug: false\nimage: {name: web, tag: 1.20}\nsize: 1',
    'base/comments.yaml': '# size: 3',
    'apps/web-values.yaml': 'version: 2\nsize: 2',
    'apps/web.yaml': 'extends: ../base/web.yaml\nversion: 1.0.0\nparameters: {image: {name: shop}}',
  });
  expect(app.parameters).toEqual({ debug: true, image: { name: 'shop', tag: 1.2 }, size: 2, version: 2 });
  expect(app.typed).toEqual({ '["parameters","image","tag"]': '1.20' });
  expect(app.locate('parameters', 'size')).toEqual({ file: 'apps/web-values.yaml', line: 2 });
});

test.each([
  ['../missing.yaml', 'There is no values file missing.yaml.'],
  ['../blank.yaml', 'The values file is empty.'],
  ['../../outside.yaml', 'valuesFiles points outside the repository.'],
])('the values file %s is an error', async (path, message) => {
  const { broken } = await readApps({ 'blank.yaml': '\n', 'apps/web.yaml': `version: 1.0.0\nvaluesFiles: [${path}]` });
  expect(broken).toMatchObject([{ name: 'web', problems: [{ message }] }]);
});

test('an empty key leaves what the base set', async () => {
  const app = await readSingleApp({ 'b.yaml': base, 'apps/web.yaml': 'extends: ../b.yaml\nparameters:\npatches:' });
  expect(app).toMatchObject({ parameters: { debug: true }, patches: [{ target: 'A/a' }] });
});

test.each([
  ['has no version', 'timeout: 1h', ['web'], []],
  ['has a version', 'version: 1', ['base', 'web'], []],
  ['inherits a version', 'extends: ../root.yaml', ['base', 'web'], []],
  ['has an empty version', 'version:', ['web'], ['base']],
  ['has a misspelled version', 'verson: 1', [], ['base', 'web']],
])('a base among the apps that %s', async (_, text, apps, broken) => {
  const read = await readApps({
    'root.yaml': 'version: 1',
    'apps/base.yaml': text,
    'apps/web.yaml': 'extends: base.yaml\nversion: 2',
  });
  expect([read.apps.map(({ name }) => name), read.broken.map(({ name }) => name)]).toEqual([apps, broken]);
});

test.each([
  ['../../outside.yaml', 'apps/web.yaml:1  extends points outside the repository.'],
  ['/etc/web.yaml', 'extends points outside the repository.'],
  ['gone.yaml', 'apps/web.yaml:1  There is no file apps/gone.yaml to extend.'],
  ['[a, b]', 'extends is not one'],
  ['../loop.yaml', 'loop.yaml:1  extends has a cycle: apps/web.yaml -> loop.yaml -> apps/web.yaml.'],
  ['../bad.yaml', 'bad.yaml:2  timeout "5" is not a duration.'],
])('extends: %s is reported', async (path, message) => {
  const files = {
    'apps/web.yaml': `extends: ${path}`,
    'loop.yaml': 'extends: apps/web.yaml',
    'bad.yaml': 'version: 1\ntimeout: 5',
  };
  expect(await readProblems(files)).toContain(message);
});
