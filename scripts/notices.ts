// The bundle contains copies of its libraries, so it must include their licences.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Metafile } from 'esbuild';

/** Licences that require only a notice. A library under any other licence must stay outside the bundle. */
const PERMISSIVE_LICENSE = /^(MIT|ISC|0BSD|BSD-[23]-Clause|Apache-2\.0|BlueOak-1\.0\.0|Zlib|Unlicense|Python-2\.0)$/;

function formatNotice(packageDirectory: string): string {
  const read = (file: string): string => readFileSync(join(packageDirectory, file), 'utf8').trim();
  const { name, version, license, licenses, author } = JSON.parse(read('package.json'));
  const expression: string = license ?? licenses?.[0]?.type ?? 'no licence';
  if (!expression.match(/[\w.-]+/g)?.every((term) => ['AND', 'OR'].includes(term) || PERMISSIVE_LICENSE.test(term)))
    throw new Error(`${name} is under ${expression}. Make it a dependency, and external in scripts/build.ts.`);
  const texts = readdirSync(packageDirectory)
    .filter((file) => /^(licen[cs]e|copying|notice)/i.test(file))
    .map(read);
  const credit = `Its package has no licence file. Author: ${author?.name ?? author ?? 'not named'}.`;
  return [`${name} ${version} (${expression})`, ...(texts.length > 0 ? texts : [credit])].join('\n\n');
}

/** Formats the notice of every library with code in the outputs of `metafiles`, whose paths are relative to `root`. */
export function formatNotices(root: string, metafiles: readonly Metafile[]): string {
  const directories = metafiles
    .flatMap(({ outputs }) => Object.values(outputs))
    .flatMap(({ inputs }) => Object.keys(inputs))
    .flatMap((file) => file.match(/^.*node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? []);
  const notices = [...new Set(directories)].sort().map((directory) => formatNotice(join(root, directory)));
  return `${['Rungs is bundled with these libraries.', ...notices].join(`\n\n${'='.repeat(80)}\n`)}\n`;
}
