import { globSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));

export const PAGES = globSync(['*.md', 'docs/**/*.md', 'examples/**/*.md'], { cwd: ROOT }).sort();

const FENCED = /^```(\w*)\n(.*?)^```$/gms;

export function readPage(page: string): string {
  return readFileSync(join(ROOT, page), 'utf8');
}

export function readProse(page: string): string {
  return readPage(page).replace(FENCED, '');
}

/** A block whose first line is a comment such as `# apps/web.yaml` has that `path`. */
export function listCodeBlocks(page: string) {
  return [...readPage(page).matchAll(FENCED)].map(([, language, text]) => ({
    language,
    text,
    path: text.match(/^# ([\w./-]+\.yaml)/)?.[1],
  }));
}
