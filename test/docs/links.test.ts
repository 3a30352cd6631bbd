import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { PAGES, ROOT, readProse } from './pages.ts';

function listLinks(page: string) {
  return [...readProse(page).matchAll(/\]\((?!https?:)([^)# ]*)#?([^) ]*)(?: "[^"]*")?\)/g)].map(
    ([, path, anchor]) => ({
      file: path ? join(dirname(page), path) : page,
      anchor,
    }),
  );
}

function listAnchors(page: string): string[] {
  return [...readProse(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );
}

test('every relative link leads to a file, and to a heading in it', () => {
  const broken = PAGES.flatMap((page) =>
    listLinks(page)
      .filter(({ file, anchor }) => !existsSync(join(ROOT, file)) || (anchor && !listAnchors(file).includes(anchor)))
      .map(({ file, anchor }) => `${page}: ${file}#${anchor}`),
  );
  expect(broken).toEqual([]);
});

test('the README links to every page of the manual', () => {
  const linked = listLinks('README.md').map(({ file }) => file);
  expect(PAGES.filter((page) => page.startsWith('docs/') && !linked.includes(page))).toEqual([]);
});
