import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import * as fc from 'fast-check';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { stringify } from 'yaml';
import { readDeclarations } from '../../src/api/files/declarations.ts';
import { readManifests } from '../../src/api/files/manifests.ts';
import { canonicalJson, setNestedField } from '../../src/lib/json.ts';
import { writeYaml } from '../../src/lib/yaml/write.ts';
import { OBJECT_HEADER } from '../config/files.ts';
import { requireProgram } from '../support/programs.ts';

const SEED = Number(process.env.SEED ?? 20);
const corpus = fileURLToPath(new URL('../../../shared/corpus', import.meta.url));
let kubectl: string;
let helm: string;

beforeAll(async () => {
  [kubectl, helm] = await Promise.all([requireProgram('kubectl'), requireProgram('helm')]);
});

/** Through JSON.parse, so that kubectl's side passes through none of our code. Big integers have a test of their own. */
function parseWithKubectl(input: string | Buffer): unknown[] {
  const output = execFileSync(kubectl, ['label', '--local', '-f', '-', 'seen=yes', '-o', 'json'], {
    input,
    maxBuffer: 2 ** 28,
  });
  return JSON.parse(
    `[${output.toString().replaceAll('\n}\n{', '},{')}]`.replace(/: -0(?=,?\n)|(?<=\n +)-0(?=,?\n)/g, (zero) =>
      zero.replace('-', ''),
    ),
  );
}

function parseWithRungs(input: string | Buffer): unknown[] {
  return readManifests(Buffer.from(input), 'a.yaml').map(({ object }) =>
    JSON.parse(canonicalJson(setNestedField(object, ['metadata', 'labels', 'seen'], 'yes'))),
  );
}

function expectAgreement(documents: readonly string[]): void {
  const text = documents.map((document) => `${OBJECT_HEADER}${document}\n`).join('---\n');
  const [ours, theirs] = [parseWithRungs(text), parseWithKubectl(text)];
  expect(ours).toHaveLength(documents.length);
  for (const [index, document] of documents.entries()) expect(ours[index], document).toEqual(theirs[index]);
}

const joined = (parts: string[], maxLength: number) =>
  fc.array(fc.constantFrom(...parts), { minLength: 1, maxLength }).map((chosen) => chosen.join(''));
const numberLike = joined([...'00011789._-+eExobXf:', '0x', '0b', '0o', '922337203685477580', '2024-01-01'], 6).filter(
  (text) => !/:$|^-$|^(---|\.\.\.)/.test(text),
);
const word = fc.constantFrom(
  ...'y Y n N yes Yes yEs NO on On oN off OFF true TRUE tRUE False nil = . e5 NaN inf'.split(' '),
);
const specialCharacters = joined(
  [...'ab1 \n\t"\'\\#:-,[]{}&*!|>%@`?~=<é😀\r\u0085\u2028\u007f\u00a0\ufeff\0', '---', '...', '<<', 'null'],
  8,
);

function values(text: fc.Arbitrary<string>): fc.Arbitrary<unknown> {
  const number = fc.double({ noNaN: true, noDefaultInfinity: true }).map((value) => value + 0);
  const leaf = fc.oneof(text, numberLike, word, number, fc.integer(), fc.constantFrom(true, false, null));
  const key = fc.oneof(text, numberLike, word);
  return fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      leaf,
      fc.array(tie('value'), { maxLength: 3 }),
      fc.dictionary(key, tie('value'), { maxKeys: 3, noNullPrototype: true }),
    ),
  })).value;
}

test('unquoted values and keys', async () => {
  const scalars = await fc.sample(fc.oneof({ arbitrary: numberLike, weight: 20 }, word), { seed: SEED, numRuns: 3000 });
  // kubectl refuses an integer key past 64 bits.
  expectAgreement(scalars.map((text) => `value: ${text}\nmap:\n  ${text.length < 18 ? text : 'a'}: 1`));
});

test('strings in every style', async () => {
  const style = fc.record({
    defaultStringType: fc.constantFrom('QUOTE_DOUBLE', 'QUOTE_SINGLE', 'BLOCK_LITERAL', 'BLOCK_FOLDED'),
    collectionStyle: fc.constantFrom('block', 'flow'),
    indentSeq: fc.boolean(),
  });
  const text = joined([...'ab1 \n"\'\\#:-,[]{}&*é', 'some words to fold ', 'some words to fold '], 12).filter(
    (one) => one.trim() !== '',
  );
  const samples = await fc.sample(
    fc.tuple(fc.dictionary(fc.constantFrom('a', 'b'), fc.oneof(text, fc.array(text, { minLength: 1 }))), style),
    {
      seed: SEED,
      numRuns: 300,
    },
  );
  expectAgreement(
    samples.map(
      ([value, options]) =>
        `value:\n${stringify(value, { ...options, defaultKeyType: 'PLAIN', lineWidth: 40 }).replace(/^(?=.)/gm, '  ')}`,
    ),
  );
});

test('duplicate keys, merges, tags, and what kubectl allows beyond the standard', () => {
  expectAgreement([
    'a: {b: 1}\na: {c: 2}',
    'a: &a {p: 1, q: 1}\nb: &b {p: 2, r: 2}\nc: {p: 0, <<: [*a, *b], q: 5}\nd: {"<<": *a}\ne: {<<: *a, <<: *b}',
    '&k key: &v 1\nother: {*k : *v}\nagain: &v 2\nlast: *v',
    'a: [!!str 1, !!int "3", !!float 1, !!bool "yes", !!null "", !own 12, ! 12, !!binary aGk=, !!timestamp 2024-01-01]',
    'a: !own {b: !!seq [1]}\nc: !!set {d, e}',
    'a: {1.23456789: a, 1e21: b, 1e-7: c, 1000000.0: d, .inf: e, 0x10: f}',
    'a: [\nb,\n  c\n]\nd:\n  - e: {\n  f: "g\nh"\n}\n    i: |\n      j\nk: \'l\n\nm\'',
    'a: "it\\\'s"\nb: "c"# note\nd: [e]# note',
    'a:\t1\nb: c\t# note\n? d\n: e',
    'a: |+\n  b\n\nc: >-\n  d\n   e\n  f\ng: |2\n    h\ni: |\n  \n  # j\n # note',
    'a: |\n  b\n  \tc\nd: |\ne: b\n  - c\n\n  d',
    'a: [-f, -]\nb: [-, c,# note\n  d]\ne: |# note\n  f',
    'a:\n  b:\n  |-\n    c\n  d: 1\ne:\n>\n  f',
    'a: &a b\n*a: c',
    'a: [http://b:80/c, d:e, -f]\ng: {h: i:j, k}',
  ]);
});

test('integers up to 64 bits are exact', () => {
  const input = `${OBJECT_HEADER}value: [9007199254740993, -9223372036854775808, 0x7fffffffffffffff]`;
  const output = execFileSync(kubectl, ['label', '--local', '-f', '-', 'a=b', '-o', 'jsonpath={.value}'], { input });
  expect(canonicalJson(readManifests(Buffer.from(input), 'a.yaml')[0]?.object.value)).toBe(output.toString());
});

describe('what writeYaml writes', async () => {
  const samples = await fc.sample(values(specialCharacters), { seed: SEED, numRuns: 1500 });

  test('kubectl and Rungs read back', () => {
    const text = samples.map((value) => OBJECT_HEADER + writeYaml({ value })).join('---\n');
    for (const objects of [parseWithKubectl(text), parseWithRungs(text)]) {
      expect(objects.map((object) => (object as { value: unknown }).value)).toEqual(samples);
    }
  });

  test('helm reads back', () => {
    const chart = mkdtempSync(join(tmpdir(), 'rungs-chart-'));
    onTestFinished(() => rmSync(chart, { recursive: true }));
    mkdirSync(join(chart, 'templates'));
    writeFileSync(join(chart, 'Chart.yaml'), 'apiVersion: v2\nname: a\nversion: 1.0.0\n');
    writeFileSync(join(chart, 'templates/a.yaml'), `${OBJECT_HEADER}data: {{ toJson .Values.samples | b64enc }}\n`);
    const output = execFileSync(helm, ['template', chart, '-f', '-'], { input: writeYaml({ samples }) }).toString();
    expect(JSON.parse(Buffer.from(output.split('\ndata: ')[1] ?? '', 'base64').toString())).toEqual(samples);
  });
});

describe.skipIf(!existsSync(corpus))('upstream releases', () => {
  const files = (pattern: RegExp): string[] =>
    readdirSync(corpus, { recursive: true, encoding: 'utf8' })
      .filter((path) => pattern.test(path))
      .map((path) => join(corpus, path));

  test('their manifests are read as kubectl reads them', () => {
    const texts = files(/\.ya?ml$/)
      .filter((path) => !/^(params|operator|kustomization)\.yaml$/.test(basename(path)) && !path.includes('kudo-'))
      .map((path) => readFileSync(path, 'utf8'));
    expect(texts.length).toBeGreaterThan(50);
    const text = texts.join('\n---\n');
    expect(parseWithRungs(text).map(canonicalJson)).toEqual(parseWithKubectl(text).map(canonicalJson));
  });

  test("KUDO's params.yaml files load unchanged", () => {
    const paths = files(/^kudo.*params\.yaml$/);
    expect(paths.length).toBeGreaterThan(0);
    for (const path of paths) {
      const bytes = readFileSync(path);
      const listed = bytes
        .toString()
        .split(/^parameters:/m)[1]
        ?.match(/^ *- name:/gm);
      expect(readDeclarations(bytes, path)).toHaveLength(listed?.length ?? -1);
    }
  });
});
