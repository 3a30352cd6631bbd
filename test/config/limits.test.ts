import { readFileSync } from 'node:fs';
import { Worker } from 'node:worker_threads';
import { buildSync } from 'esbuild';
import { beforeAll, expect, test } from 'vitest';
import { LIMITS } from '../../src/api/limits.ts';
import { readProblems } from './files.ts';

const HEAP_MB = 384;
let script: string;

beforeAll(() => {
  const contents = `
    import { parentPort, workerData } from 'node:worker_threads';
    import { readDocuments } from '../../src/api/files/manifests.ts';
    try { readDocuments(workerData, 'a.yaml'); parentPort.postMessage('read'); }
    catch (error) { parentPort.postMessage(error.problems?.[0].code + ': ' + error.message); }`;
  const stdin = { contents, resolveDir: new URL('.', import.meta.url).pathname };
  script = buildSync({ stdin, bundle: true, platform: 'node', write: false }).outputFiles[0]?.text ?? '';
});

function readUnderMemoryCap(text: string): Promise<string> {
  const resourceLimits = { maxOldGenerationSizeMb: HEAP_MB };
  const worker = new Worker(script, { eval: true, workerData: Buffer.from(text), resourceLimits });
  return new Promise((resolve, reject) => worker.on('message', resolve).on('error', reject));
}

const repeat = (count: number, line: (index: number) => string): string =>
  Array.from({ length: count }, (_, index) => line(index)).join('\n');
const exponentialAliases = `a0: &a0 [x]\n${repeat(30, (n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}, *a${n}]`)}`;

test.each([
  ['size', () => '#'.repeat(LIMITS.manifestFileBytes + 1), 'larger than the limit'],
  ['aliases of aliases', () => exponentialAliases, 'Aliases expand'],
  ['aliases of long text', () => `a: &a ${'x'.repeat(1_000_000)}\nb: [${'*a,'.repeat(1000)}]`, 'Aliases expand'],
  ['nesting', () => '['.repeat(100_000), 'nested more than'],
  [
    'nesting through aliases',
    () => `a0: &a0 []\n${repeat(250, (n) => `a${n + 1}: &a${n + 1} [*a${n}]`)}`,
    'nested more than',
  ],
  ['values in one document', () => `[${'1,'.repeat(15_000_000)}]`, 'too many values'],
  ['values in many documents', () => `[${'{},'.repeat(400_000)}]\n---\n`.repeat(20), 'too many values'],
  ['documents', () => '---\n'.repeat(8_000_000), 'too many documents'],
])('a manifest past the limit on %s is refused under a memory cap', async (_, text, message) => {
  expect(await readUnderMemoryCap(text())).toMatch(new RegExp(`^LimitExceeded: .*${message}`));
});

test('an app file has limits too', async () => {
  const chain = Object.fromEntries(Array.from({ length: 30 }, (_, n) => [`${n}.yaml`, `extends: ${n + 1}.yaml`]));
  expect(await readProblems({ 'apps/a.yaml': '#'.repeat(LIMITS.settingsFileBytes + 1) })).toContain('limit of 1 MiB');
  expect(await readProblems({ 'apps/a.yaml': exponentialAliases })).toContain('Aliases expand');
  expect(await readProblems({ ...chain, 'apps/a.yaml': 'extends: ../0.yaml' })).toContain('more than 20 files');
});

test('the manual lists every limit', () => {
  const page = readFileSync(new URL('../../docs/reference/limits.md', import.meta.url), 'utf8');
  expect(Object.keys(LIMITS).filter((name) => !page.includes(`\`${name}\``))).toEqual([]);
});
