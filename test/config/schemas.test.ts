import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { readDeclarations } from '../../src/api/files/declarations.ts';
import { ConfigReader } from '../../src/config/index.ts';
import { buildJsonSchemas } from '../../src/config/json-schemas.ts';
import { createTree, readSingleApp } from './files.ts';

const read = (path: string): string => readFileSync(new URL(`../../${path}`, import.meta.url), 'utf8');

test.each(Object.entries(buildJsonSchemas()))('%s is current (npm run schemas writes it)', (name, text) => {
  expect(read(`config/schemas/${name}`)).toBe(text);
});

test("the manual's examples are valid", async () => {
  const examples = [...read('docs/reference/files.md').matchAll(/```yaml\n# (\S+)\n(.*?)```/gs)];
  const files = Object.fromEntries(examples.map(([, path, text]) => [path, text]));
  expect((await readSingleApp(files)).name).toBe('web');
  expect((await new ConfigReader().readPackage(createTree(files), 'web')).source.kind).toBe('helm');
  expect(readDeclarations(Buffer.from(files['packages/web/1.4.0/params.yaml']), 'params.yaml')).toHaveLength(3);
});
