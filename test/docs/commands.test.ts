import { join } from 'node:path';
import { Command } from 'commander';
import { expect, test } from 'vitest';
import { type Flag, GLOBAL_FLAGS } from '../../src/cli/flags.ts';
import { COMMANDS } from '../../src/cli/specs/index.ts';
import { listCodeBlocks, PAGES, ROOT, readPage, readProse } from './pages.ts';

const getCommandName = ({ usage }): string => usage.split(' ')[0];

/** Returns the parse error of `line`, if any. A line `mentioned` in prose may omit arguments and flag values. */
function validateCommandLine(line: string, mentioned: boolean): string | undefined {
  const [own, inner] = line.split(' -- rungs ');
  const [name, ...words] = own.match(/"[^"]*"|[^\s[\]]+/g);
  if (['COMMAND', '--version'].includes(name)) return undefined;
  const spec = COMMANDS.find((each) => getCommandName(each) === name);
  if (!spec) return 'no such command';
  const makeOptional = (usage) => (mentioned ? usage.replace(/<(.*)>/, '[$1]') : usage);
  const command = new Command()
    .exitOverride()
    .configureOutput({ writeErr() {} })
    .command(makeOptional(spec.usage));
  for (const { usage } of new Set([...GLOBAL_FLAGS, ...spec.flags])) command.option(makeOptional(usage));
  try {
    const { output = 'text' } = command.parse(words, { from: 'user' }).opts();
    if (!['text', 'json', ...(spec.outputs ?? [])].includes(output)) return `no output format ${output}`;
  } catch (error) {
    return error.message;
  }
  return inner && validateCommandLine(inner, mentioned);
}

test('every rungs command line in the docs parses', () => {
  const errors = PAGES.flatMap((page) => {
    const scripts = listCodeBlocks(page).filter(({ language }) => language === 'sh');
    const script = scripts.map(({ text }) => text.replaceAll('\\\n', ' ')).join('\n');
    const lines = [...script.matchAll(/^(?:\w+=\S+ )*rungs ([^#|>\n]+)/gm)].map(([, line]) => [line, false]);
    const mentions = [...readProse(page).matchAll(/`rungs\s([^`]+)`/g)].map(([, line]) => [line, true]);
    return [...lines, ...mentions].flatMap(([line, mentioned]) => {
      const error = validateCommandLine(line, mentioned);
      return error ? `${page}: rungs ${line}: ${error}` : [];
    });
  });
  expect(errors).toEqual([]);
});

test.each(['snyc', 'sync --rep x', 'sync --repo', 'retry', 'status a b', 'sync -o sarif', 'sandbox -- rungs aply'])(
  'validateCommandLine rejects `rungs %s`',
  (line) => expect(validateCommandLine(line, false)).toBeTypeOf('string'),
);

function formatFlagRow({ usage, help, choices, default: fallback, repeatable, required }: Flag): string {
  const notes = [choices?.join(', '), fallback && `default: ${fallback}`, repeatable && 'repeatable'];
  const meaning = [help, ...notes, required && 'required'].filter(Boolean).join('; ');
  return `| \`${usage}\` | ${meaning.replace(/[|*$~<]/g, '\\$&')} |`;
}

function formatReference(): string {
  const commandsByRow = new Map<string, Set<string>>();
  for (const spec of COMMANDS)
    for (const row of spec.flags.map(formatFlagRow))
      commandsByRow.set(row, (commandsByRow.get(row) ?? new Set()).add(getCommandName(spec)));
  const formatTable = (rows) => (rows.length > 0 ? [['| Flag | Meaning |', '|---|---|', ...rows].join('\n')] : []);
  const shared = [...commandsByRow]
    .filter(([, names]) => names.size > 1)
    .map(([row, names]) => `${row} ${[...names].join(', ')} |`);
  return [
    '## Flags of every command',
    ...formatTable(GLOBAL_FLAGS.map(formatFlagRow)),
    '## Flags of several commands',
    ['| Flag | Meaning | Commands |', '|---|---|---|', ...shared.sort()].join('\n'),
    '## Each command, and its own flags',
    ...COMMANDS.flatMap(({ usage, summary, flags, outputs }) => [
      `### \`rungs ${usage}\``,
      `${summary[0].toUpperCase()}${summary.slice(1)}.${outputs ? ` Also prints \`-o ${outputs.join()}\`.` : ''}`,
      ...formatTable(flags.map(formatFlagRow).filter((row) => commandsByRow.get(row).size === 1)),
    ]),
  ].join('\n\n');
}

test('docs/reference/commands.md lists every command and flag', async () => {
  const [preamble] = readPage('docs/reference/commands.md').match(/^.*?-->\n/s);
  await expect(`${preamble}\n${formatReference()}\n`).toMatchFileSnapshot(join(ROOT, 'docs/reference/commands.md'));
});
