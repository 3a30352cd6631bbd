import { globSync } from 'node:fs';
import { expect, test } from 'vitest';
import layerRules from '../../.dependency-cruiser.ts';
import { PHASES } from '../../src/api/status.ts';
import { buildJsonSchemas } from '../../src/config/json-schemas.ts';
import * as transitions from '../../src/installation/index.ts';
import { listCodeBlocks, PAGES, ROOT, readProse } from './pages.ts';

/** Returns, for each table row between `heading` and the next heading, the code spans of its first column. */
function listRowKeys(page: string, heading: string): string[][] {
  const [section] = readProse(page).split(`\n## ${heading}\n`)[1].split('\n#');
  return [...section.matchAll(/^\| (`.*?) \|/gm)].map(([, cell]) => cell.replaceAll('`', '').split(', '));
}

test('the architecture lists the layers that dependency-cruiser enforces', () => {
  const enforced = layerRules.forbidden.map(({ name }) => name).filter((name) => name.startsWith('layer-'));
  const documented = listRowKeys('docs/design/architecture.md', 'Layers').map((row) => `layer-${row.join('-')}`);
  expect(documented).toEqual(enforced);
});

test("each edge of the record's state machine names existing transitions", () => {
  const { text } = listCodeBlocks('docs/design/architecture.md').find(({ text }) => text.startsWith('stateDiagram'));
  const names = text.match(/\b[a-z]+[A-Z]\w+/g).filter((name) => name !== 'stateDiagram');
  expect(names).toContain('completeStep');
  expect(names.filter((name) => !(name in transitions))).toEqual([]);
});

test('Concepts lists every phase', () => {
  expect(listRowKeys('docs/concepts.md', 'Phases').flat().sort()).toEqual(PHASES.toSorted());
});

test.each([
  ['App file', 'app.schema.json'],
  ['package.yaml', 'package.schema.json'],
])('the reference for %s lists the keys of %s', (heading, schemaName) => {
  // `$schema` is for editors, and `sops` is written by sops.
  const { $schema, sops, ...properties } = JSON.parse(buildJsonSchemas()[schemaName]).properties;
  expect(listRowKeys('docs/reference/files.md', heading).flat().sort()).toEqual(Object.keys(properties).sort());
});

test('every source path in the docs exists', () => {
  const paths = PAGES.flatMap((page) => readProse(page).match(/(?<=`)(src|test|config)\/[^`\s]+(?=`)/g) ?? []);
  expect(paths).toContain('src/installation/codec.ts');
  expect(paths.filter((path) => globSync(path, { cwd: ROOT }).length === 0)).toEqual([]);
});
