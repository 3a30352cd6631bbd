#!/usr/bin/env node
import { Command, CommanderError, Option } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { FatalError, formatUnhandledError, ValidationError } from '../api/problem.ts';
import { type Flag, GLOBAL_FLAGS } from './flags.ts';
import { InterruptedError, printError } from './output.ts';
import { resolveFlags } from './resolve-flags.ts';
import type { CommandSpec } from './specs/command-spec.ts';
import { COMMANDS } from './specs/index.ts';
import { configureV8 } from './v8.ts';

const ALL_FLAGS = [...GLOBAL_FLAGS, ...COMMANDS.flatMap(({ flags }) => flags)];

function addFlags(command: Command, flags: readonly Flag[]): Command {
  for (const flag of new Set(flags)) {
    const notes = [flag.choices?.join(', '), flag.default && `default: ${flag.default}`].filter(Boolean).join('; ');
    const option = new Option(flag.usage, notes ? `${flag.help} (${notes})` : flag.help);
    command.addOption(flag.repeatable ? option.argParser((value, all: string[] = []) => [...all, value]) : option);
  }
  return command;
}

async function runCommand(spec: CommandSpec, command: Command): Promise<number> {
  const flags = await resolveFlags([...GLOBAL_FLAGS, ...spec.flags], ALL_FLAGS, command.optsWithGlobals());
  const outputs = ['text', 'json', ...(spec.outputs ?? [])];
  if (!outputs.includes(String(flags.output))) {
    throw new FatalError(`${command.name()} has no output format ${flags.output}. Use one of ${outputs.join(', ')}.`);
  }
  configureV8(spec);
  return (await spec.load())(flags as never, command.args);
}

/** Allows a command's flags to precede its name, as kubectl does. */
function moveCommandFirst(argv: readonly string[]): readonly string[] {
  const options = ALL_FLAGS.map(({ usage }) => new Option(usage));
  const takesValue = (argument = ''): boolean =>
    options.some(({ long, short, required }) => required && (argument === long || argument === short));
  let index = 0;
  while (argv[index]?.startsWith('-') && argv[index] !== '--') index += takesValue(argv[index]) ? 2 : 1;
  const argument = argv[index];
  return argument === undefined || argument === '--' ? argv : [argument, ...argv.toSpliced(index, 1)];
}

async function main(argv: readonly string[]): Promise<number> {
  // Not registered with commander: a global --version would shadow the --version flag of subcommands.
  if (argv[0] === '--version' || argv[0] === '-V') {
    process.stdout.write(`${manifest.version}\n`);
    return 0;
  }
  let code = 0;
  const program = new Command('rungs')
    .description(manifest.description)
    .exitOverride()
    .configureHelp({ showGlobalOptions: true })
    .addHelpText('afterAll', '\nEvery flag is also a RUNGS_* variable, and a key in the --config file.');
  addFlags(program, GLOBAL_FLAGS);
  for (const spec of COMMANDS) {
    const command = addFlags(program.command(spec.usage).description(spec.summary), spec.flags);
    command.action(async () => {
      code = await runCommand(spec, command);
    });
  }
  try {
    await program.parseAsync(moveCommandFirst(argv), { from: 'user' });
    return code;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
    const expected =
      error instanceof FatalError || error instanceof ValidationError || error instanceof InterruptedError;
    printError(expected ? error.message : formatUnhandledError(error, (error as Error | undefined)?.stack));
    return error instanceof ValidationError ? 1 : 2;
  }
}

// Ignore EPIPE from a consumer that exits early, such as `head`.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined);
const code = await main(process.argv.slice(2));
// Flush stdout and stderr, then exit without waiting for idle connections or abandoned downloads.
process.stderr.write('', () => process.stdout.write('', () => process.exit(code)));
