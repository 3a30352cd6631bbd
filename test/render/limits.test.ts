import { existsSync } from 'node:fs';
import { mkdtempDisposable, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, describe, expect, test, vi } from 'vitest';
import type { Patch } from '../../src/api/app.ts';
import { readManifests } from '../../src/api/files/manifests.ts';
import { LIMITS, MIB } from '../../src/api/limits.ts';
import { runInNewScope } from '../../src/lib/isolation/scope.ts';
import { listChildProcesses } from '../support/processes.ts';
import { requireProgram } from '../support/programs.ts';
import {
  buildChartYaml,
  buildConfigMap,
  createRenderer,
  type Files,
  getField,
  getProblems,
  listNames,
  listObjects,
  prefixPaths,
  renderPackage,
} from './setup.ts';

const DEFAULT_LIMITS = { ...LIMITS };
const ENDLESS_LOOP = '{{ range until 100000 }}{{ range until 100000 }}{{ end }}{{ end }}';
const SMALL_PACKAGE = { '1.0.0/a.yaml': buildConfigMap('a', 'data: {a: b}') };
const programs = { helm: await requireProgram('helm'), kustomize: await requireProgram('kustomize') };

afterEach(() => {
  Object.assign(LIMITS, DEFAULT_LIMITS);
  vi.unstubAllEnvs();
});

function buildChart(template: string): Files {
  return prefixPaths('1.0.0', { 'Chart.yaml': buildChartYaml(), 'templates/a.yaml': template });
}

function buildTemplate(expressions: readonly string[]): Files {
  const data = expressions.map((expression, index) => `  k${index}: \${{ ${expression} }}`).join('\n');
  return { '1.0.0/templates/a.yaml': buildConfigMap('a', `data:\n${data}`) };
}

/** Costs about `size` cubed. */
function buildNestedLoops(size: number): string {
  const list = `[${[...Array(size).keys()]}]`;
  return `${list}.all(a, ${list}.all(b, ${list}.all(c, a + b + c >= 0)))`;
}

function buildAliasBomb(): string {
  const levels = Array.from(
    { length: 9 },
    (_, level) => `x${level + 1}: &a${level + 1} [${Array(9).fill(`*a${level}`)}]`,
  );
  return buildConfigMap('a', `x0: &a0 [1]\n${levels.join('\n')}`);
}

const SLOW_TEMPLATE = buildTemplate(Array(500).fill(buildNestedLoops(60)));

test('a small package with templates and patches starts no process', async () => {
  const patches: Patch[] = [{ target: 'ConfigMap/a', json: [{ op: 'copy', from: '/data/k0', path: '/data/copy' }] }];
  const rendered = await renderPackage(buildTemplate(['1 + 1']), { patches });
  expect(getField(rendered, 'ConfigMap/a', 'data')).toEqual({ k0: '2', copy: '2' });
  expect(await listChildProcesses('render-worker')).toEqual([]);
});

test('a worker returns the same objects as the main thread', async () => {
  const awkward =
    'data: {__proto__: x, "2": a, "1": "\\ud83d\\ude00"}\nbig: 9007199254740993\nlist: &l [1.5, null]\nalias: *l';
  const text = `${buildConfigMap('a', awkward)}---\n${buildConfigMap('b', `data: {a: ${'x'.repeat(MIB)}}`)}`;
  const patches: Patch[] = [
    { target: 'ConfigMap/b', json: [{ op: 'test', path: '/metadata', value: { name: 'b' } }] },
    { target: 'ConfigMap/absent', remove: true },
  ];
  const rendered = await renderPackage({ '1.0.0/a.yaml': text }, { patches });
  expect(await listChildProcesses('render-worker')).not.toEqual([]);
  const expected = readManifests(Buffer.from(text), 'a.yaml').map(({ object }) => ({
    ...object,
    metadata: { ...object.metadata, namespace: 'shop' },
  }));
  expect(listObjects(rendered)).toEqual(expected);
  expect(Object.keys(getField(rendered, 'ConfigMap/a', 'data') ?? {})).toEqual(['1', '2', '__proto__']);
  expect(rendered.unmatchedPatches).toEqual([1]);
});

test('an expression that is too costly for the main thread still evaluates, also where errors are swallowed', async () => {
  const rendered = await renderPackage(buildTemplate([`!(${buildNestedLoops(40)}) || false`, '"abc".matches("^a")']));
  expect(getField(rendered, 'ConfigMap/a', 'data')).toEqual({ k0: 'false', k1: 'true' });
});

describe.each<[string, Partial<Record<keyof typeof LIMITS, number>>, Files, string]>([
  [
    'a chart that loops',
    { renderCpuSeconds: 0.5 },
    buildChart(ENDLESS_LOOP),
    '0.5 s of CPU time (renderCpuSeconds) in helm',
  ],
  [
    'a chart that runs too long',
    { renderSeconds: 1 },
    buildChart(ENDLESS_LOOP),
    '1 s of run time (renderSeconds) in helm',
  ],
  [
    'a chart that writes too much',
    { manifestFileBytes: MIB },
    buildChart(buildConfigMap('a', 'data: {a: {{ repeat 2000000 "x" }}}')),
    'helm wrote more than 1 MiB (manifestFileBytes)',
  ],
  [
    'a kustomization with an alias bomb',
    { processMemoryBytes: 200 * MIB, renderCpuSeconds: 100 },
    prefixPaths('1.0.0', { 'kustomization.yaml': 'resources: [a.yaml]', 'a.yaml': buildAliasBomb() }),
    '200 MiB of memory (processMemoryBytes) in kustomize',
  ],
  [
    'a template of many expressions',
    { renderCpuSeconds: 1 },
    SLOW_TEMPLATE,
    '1 s of CPU time (renderCpuSeconds) in the templates',
  ],
  [
    'a template that repeats a long string',
    {},
    buildTemplate(Array(100).fill(`"${'x'.repeat(1000)}".replace("x", "${'y'.repeat(1000)}")`)),
    '64 MiB (renderOutputBytes)',
  ],
  [
    'an environment variable that doubles with each duplicate',
    {},
    {
      '1.0.0/a.yaml': `{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{env: [${Array(40).fill('{name: A, value: "$(A)$(A)"}')}]}]}}`,
    },
    '64 MiB (renderOutputBytes)',
  ],
  [
    'files that are too large together',
    { renderOutputBytes: 10_000 },
    Object.fromEntries(
      ['a', 'b'].map((name) => [`1.0.0/${name}.yaml`, buildConfigMap(name, `data: {a: ${'x'.repeat(6000)}}`)]),
    ),
    '(renderOutputBytes)',
  ],
])('%s', (_, limits, files, message) => {
  test('is stopped, is not rendered again, and leaves the renderer usable', async () => {
    Object.assign(LIMITS, limits);
    const renderer = createRenderer(programs);
    const problems = await getProblems(renderPackage(files, { renderer }));
    expect(problems).toMatchObject([{ code: 'LimitExceeded', message: expect.stringContaining(message) }]);
    expect(problems[0]?.at?.file).toContain('packages/web');
    await expect.poll(() => listChildProcesses('helm|kustomize')).toEqual([]);

    // A second render would name another limit, or succeed.
    Object.assign(LIMITS, DEFAULT_LIMITS);
    expect(await getProblems(renderPackage(files, { renderer }))).toEqual(problems);
    expect(listNames(await renderPackage(SMALL_PACKAGE, { renderer }))).toEqual(['ConfigMap/a']);
  });
});

test.each([
  ['doubles an object', (index: number) => `/data/k${index}`, 'renderOutputBytes'],
  ['nests an object', (index: number) => `/data${'/k'.repeat(2 ** Math.min(index, 9))}`, 'nested more than 200 deep'],
])('a patch that %s repeatedly is stopped', async (_, getPath, message) => {
  const json = Array.from({ length: 30 }, (_, index) => ({ op: 'copy', from: '/data', path: getPath(index) }));
  const problems = await getProblems(renderPackage(SMALL_PACKAGE, { patches: [{ target: 'ConfigMap/a', json }] }));
  expect(problems).toMatchObject([{ code: 'LimitExceeded', message: expect.stringContaining(message) }]);
});

test('a chart renders while five others hang, and an abort kills their processes', async () => {
  Object.assign(LIMITS, { renderCpuSeconds: 1000 });
  const renderer = createRenderer(programs);
  const controller = new AbortController();
  const hanging = [0, 1, 2, 3, 4].map((index) =>
    runInNewScope({ owner: `app-${index}`, signal: controller.signal }, () =>
      renderPackage(index === 0 ? SLOW_TEMPLATE : buildChart(`${ENDLESS_LOOP}# ${index}`), { renderer }),
    ).catch((error: unknown) => error),
  );
  await expect.poll(() => listChildProcesses('helm')).toHaveLength(4);
  expect(listNames(await renderPackage(buildChart(buildConfigMap('a')), { renderer }))).toEqual(['ConfigMap/a']);
  expect(await listChildProcesses('helm')).toHaveLength(4);

  controller.abort();
  expect(await Promise.all(hanging)).toEqual(Array(5).fill(controller.signal.reason));
  await expect.poll(() => listChildProcesses('helm')).toEqual([]);
});

test('aborting a render does not fail another that shares its helm run', async () => {
  await using directory = await mkdtempDisposable(join(tmpdir(), 'rungs-test-'));
  const [helm, startedFile, resumeFile] = ['helm', 'started', 'resume'].map((name) => join(directory.path, name));
  // `helm template` waits for `resumeFile`, so that it cannot finish before the abort.
  const script = `#!/bin/sh
if [ "$1" = template ]; then
  : > '${startedFile}'
  while [ -e '${startedFile}' ] && [ ! -e '${resumeFile}' ]; do /bin/sleep 0.05; done
fi
exec '${programs.helm}' "$@"
`;
  await writeFile(helm, script, { mode: 0o755 });
  const renderer = createRenderer({ helm });
  const files = buildChart(buildConfigMap('a'));
  const controller = new AbortController();
  const first = runInNewScope({ owner: 'first', signal: controller.signal }, () => renderPackage(files, { renderer }));
  const second = renderPackage(files, { renderer });
  await expect.poll(() => existsSync(startedFile)).toBe(true);
  expect(await listChildProcesses('helm')).toHaveLength(1);
  controller.abort();
  await expect(first).rejects.toBe(controller.signal.reason);
  await writeFile(resumeFile, '');
  expect(listNames(await second)).toEqual(['ConfigMap/a']);
});

test('a temporary directory that cannot be written is named, and the render is retried', async () => {
  await using directory = await mkdtempDisposable(join(tmpdir(), 'rungs-test-'));
  const renderer = createRenderer(programs);
  const files = buildChart(buildConfigMap('a'));
  const missingDirectory = join(directory.path, 'missing');
  vi.stubEnv('TMPDIR', missingDirectory);
  expect(await getProblems(renderPackage(files, { renderer }))).toMatchObject([
    {
      code: 'RenderFailed',
      message: expect.stringContaining(`The temporary directory ${missingDirectory} cannot be written`),
    },
  ]);
  vi.unstubAllEnvs();
  expect(listNames(await renderPackage(files, { renderer }))).toEqual(['ConfigMap/a']);
});
