import { expect, test } from 'vitest';
import { readPage } from './pages.ts';

const TEST_LINK = /\[test\]\(\.\.\/\.\.\/(test\/\S+\.test\.ts) "([^"]+)"\)/g;

const ROWS = readPage('docs/design/security.md')
  .split('\n')
  .filter((line) => line.startsWith('| ') && !line.endsWith('| Evidence |'));

test('each statement of the security page links to a test that exists', () => {
  const errors = ROWS.flatMap((row) => {
    const links = [...row.matchAll(TEST_LINK)];
    if (links.length === 0) return `no test: ${row}`;
    return links.filter(([, file, name]) => !readPage(file).includes(name)).map(([link]) => `not found: ${link}`);
  });
  expect(ROWS).not.toEqual([]);
  expect(errors).toEqual([]);
});
