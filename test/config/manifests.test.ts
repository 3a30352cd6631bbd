import { expect, test } from 'vitest';
import { readDocuments, readManifests } from '../../src/api/files/manifests.ts';
import { OBJECT_HEADER } from './files.ts';

const read = (text: string, lenient?: 'helm') => readManifests(Buffer.from(text), 'a.yaml', { lenient });
const listLocations = (text: string) =>
  read(text).map(({ object, at }) => `${object.kind}/${object.metadata.name}:${at.line}`);
const json = (name: string) => JSON.stringify({ apiVersion: 'v1', kind: 'A', metadata: { name } });

test.each([
  ['0644', 420],
  ['0o644', 420],
  ['yes', true],
  ['on', true],
  ['y', true],
  ['1_000', 1000],
  ['0b11', 3],
  ['2024-01-01', '2024-01-01'],
  ['12:30', '12:30'],
  ['.', '.'],
  ['e5', 'e5'],
  ['=', '='],
  ['!!binary aGk=', 'hi'],
  ['9007199254740993', 9007199254740993n],
])('%s is read as %s', (text, value) => {
  expect(read(`${OBJECT_HEADER}value: ${text}`)[0]?.object.value).toBe(value);
});

test('__proto__ is a key like any other', () => {
  expect(JSON.stringify(read(`${OBJECT_HEADER}data: {__proto__: {a: 1}}`)[0]?.object.data)).toBe(
    '{"__proto__":{"a":1}}',
  );
});

test('empty documents are skipped, lists are flattened, and each object has its first line', () => {
  const list = `apiVersion: v1\nkind: List\nitems:\n- ${json('b')}\n- apiVersion: v1\n  kind: BList\n  items:\n  - metadata: {name: c}\n`;
  const text = `\ufeff---\n# note\n--- # more\n\n${OBJECT_HEADER}---\n${list}---\nkind: List\nitems:\n---\napiVersion: v1\nkind: AllowList\nmetadata: {name: d}`;
  const expected = ['Thing/a:5', 'A/b:12', 'B/c:13', 'AllowList/d:21'];
  expect(listLocations(text)).toEqual(expected);
  expect(listLocations(text.replaceAll('\n', '\r\n'))).toEqual(expected);
});

test('files joined into one may each bring a BOM', () => {
  expect(listLocations(`\ufeff${OBJECT_HEADER}---\n\ufeff${OBJECT_HEADER}`)).toEqual(['Thing/a:1', 'Thing/a:5']);
});

test('JSON objects may follow one another, or be separated as YAML', () => {
  expect(listLocations(`${json('a}')}${json('b')}\n\n${json('c')}\n`)).toEqual(['A/a}:1', 'A/b:1', 'A/c:3']);
  expect(listLocations(`${json('a')}\n---\n${json('b')}`)).toEqual(['A/a:1', 'A/b:3']);
});

test('empty metadata fields are left out, and an empty label is empty text', () => {
  const [manifest] = read(
    'apiVersion: v1\nkind: A\nmetadata: {generateName: a-, namespace: "", annotations: , labels: {a: }}',
  );
  expect(manifest?.object.metadata).toEqual({ generateName: 'a-', labels: { a: '' } });
});

test('every invalid document is reported', () => {
  const text =
    'a: 1\n---\napiVersion: v1\nkind: A\n---\n- a\n---\na: [\n---\napiVersion: v1\nkind: A\nmetadata: {name: a, labels: {v: 1.0}}';
  expect(() => read(text)).toThrow(
    /:1 .*no apiVersion and no kind.*:3 .*has no name.*:6 .*not a Kubernetes object.*:8 .*not valid YAML.*:10 .*v in metadata.labels is not a string/s,
  );
});

test.each([
  '*hunter2',
  '!hunter2!a b',
  '!<hunter2^> a',
  '"hunter2',
  'hunter2: a: b',
  '!!int hunter2',
  '[hunter2',
  '{{ hunter2 }}',
  '"\\hunter2"',
])('the error for %s gives the line and none of the text', (value) => {
  const work = () => read(`${OBJECT_HEADER}password: ${value}\nnext: a\n`);
  expect(work).toThrow(/^a\.yaml:[45] /);
  expect(work).not.toThrow('unter2');
});

test("helm's output may hold its pull notice, and separators joined to the next line", () => {
  const text = `Pulled: example.com/a:1\nDigest: sha256:0\n---\n${OBJECT_HEADER}---${OBJECT_HEADER}`;
  expect(read(text, 'helm')).toHaveLength(2);
  expect(() => read(text)).toThrow('no apiVersion');
});

test('in a template an expression is text wherever it stands', () => {
  const text = `a: {b: \${{ x }}, c: [\${{ f(x, y[0]) }}]}\nd:\n- \${{ x ? "#" : {'k': 1} }}\n\${{ key }}: "\${{ \\"a\\" }}"`;
  expect(readDocuments(Buffer.from(text), 'a.yaml')).toEqual([
    {
      value: {
        a: { b: '${{ x }}', c: ['${{ f(x, y[0]) }}'] },
        d: [`\${{ x ? "#" : {'k': 1} }}`],
        '${{ key }}': '${{ "a" }}',
      },
      at: { file: 'a.yaml', line: 1 },
    },
  ]);
});
