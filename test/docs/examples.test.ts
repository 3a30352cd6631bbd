import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { readDeclarations } from '../../src/api/files/declarations.ts';
import { readManifests } from '../../src/api/files/manifests.ts';
import { ConfigReader } from '../../src/config/index.ts';
import { createTree, readProblems } from '../config/files.ts';
import { listCodeBlocks, PAGES } from './pages.ts';

/** Matches the first line of examples that are not app or package files. */
const OTHER_FILE_KINDS = /^(# rungs\.yaml|repos:|charts\.example\.com:)/;

/** Most examples show a few keys and name no file. */
function inferPath(text: string): string {
  const content = parse(text);
  if (content.apiVersion) return 'packages/web/1.0.0/manifest.yaml';
  if (Array.isArray(content.parameters)) return 'packages/web/1.0.0/params.yaml';
  const hasPackageKey = ['source', 'upgrade', 'health', 'declare'].some((key) => key in content);
  return hasPackageKey || (content.versions && !content.version) ? 'packages/web/package.yaml' : 'apps/web.yaml';
}

const EXAMPLES = PAGES.flatMap((page) =>
  listCodeBlocks(page)
    .filter(({ language, text }) => language === 'yaml' && !OTHER_FILE_KINDS.test(text) && !text.startsWith('format:'))
    .flatMap(({ text }) => text.split(/^(?=# [\w./-]+\.yaml)/m))
    .map((text) => ({ page, text, path: text.match(/^# ([\w./-]+\.yaml)/)?.[1] ?? inferPath(text) })),
);

async function validateExample(path: string, text: string): Promise<string> {
  if (path.endsWith('params.yaml')) readDeclarations(Buffer.from(text), path);
  else if (path.endsWith('package.yaml'))
    await new ConfigReader().readPackage(createTree({ [path]: text }), path.split('/')[1]);
  else if (path.startsWith('packages/')) readManifests(Buffer.from(text), path);
  else {
    const whole = /^version:/m.test(text) ? text : `version: 1.0.0\n${text}`;
    return readProblems({ 'base/web.yaml': 'timeout: 1m', 'apps/web.yaml': whole.replace('../../', '../') });
  }
  return '';
}

test.each(EXAMPLES)('$page has a valid $path', async ({ path, text }) => {
  expect(await validateExample(path, text)).toBe('');
});

test('validateExample rejects an unknown key', async () => {
  expect(await validateExample('apps/web.yaml', 'timeuot: 1m')).toContain('timeuot');
  await expect(validateExample('packages/web/package.yaml', 'upgrade: {stpe: minor}')).rejects.toThrow('stpe');
});
