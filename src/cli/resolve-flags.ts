import { readFile } from 'node:fs/promises';
import { Option } from 'commander';
import { decodeBytes } from '../api/files/text.ts';
import { FatalError, getErrorMessage } from '../api/problem.ts';
import { isMap, type JsonMap } from '../lib/json.ts';
import { formatSuggestion } from '../lib/suggest.ts';
import type { Flag } from './flags.ts';

export type FlagValues = Record<string, string | boolean | readonly string[] | undefined>;

const BOOLEAN_VALUES: Readonly<Record<string, boolean>> = {
  true: true,
  yes: true,
  on: true,
  1: true,
  false: false,
  no: false,
  off: false,
  0: false,
};

function getVariableName(option: Option): string {
  return `RUNGS_${option.name().toUpperCase().replaceAll('-', '_')}`;
}

/** The failsafe schema parses every scalar as a string, so `branch: 1.10` stays "1.10". */
async function readConfig(file: string, allFlags: readonly Flag[]): Promise<JsonMap> {
  // A CommonJS library has no named exports once it is bundled into a chunk of its own.
  const { parse } = (await import('yaml')).default;
  let config: unknown;
  try {
    config = parse(decodeBytes(await readFile(file)), { schema: 'failsafe', logLevel: 'error' }) || {};
  } catch (error) {
    // Only the first line is printed: the rest quotes the file, which may contain a token.
    throw new FatalError(`The config file ${file} cannot be read: ${getErrorMessage(error).split('\n')[0]}`);
  }
  if (!isMap(config))
    throw new FatalError(`The config file ${file} must be a map of flags, such as \`repo: https://…\`.`);
  const names = allFlags
    .map(({ usage }) => new Option(usage))
    .flatMap((option) => [option.name(), option.attributeName()]);
  const unknown = Object.keys(config).find((key) => !names.includes(key));
  if (unknown !== undefined) {
    const hint = formatSuggestion(unknown, names, 'Keys are flag names without the leading dashes.');
    throw new FatalError(`${file} has the unknown key ${unknown}. ${hint}`);
  }
  return config;
}

function parseFlagValue(flag: Flag, option: Option, value: unknown, origin: string): FlagValues[string] {
  if (flag.repeatable) return (Array.isArray(value) ? value : String(value).split(',')).map(String);
  if (flag.structured && typeof value === 'object') return JSON.stringify(value);
  if (typeof value === 'object') throw new FatalError(`${origin} must be one value.`);
  const choices = option.isBoolean() ? Object.keys(BOOLEAN_VALUES) : flag.choices;
  const text = option.isBoolean() ? String(value).toLowerCase() : String(value);
  if (choices && !choices.includes(text)) {
    throw new FatalError(
      `${origin} is ${JSON.stringify(text)}. Use ${option.isBoolean() ? 'true or false' : `one of ${choices.join(', ')}`}.`,
    );
  }
  return option.isBoolean() ? BOOLEAN_VALUES[text] : text;
}

/** Precedence: command line, environment, config file, default. `allFlags` lists the valid config file keys. */
export async function resolveFlags(
  flags: readonly Flag[],
  allFlags: readonly Flag[],
  commandLine: FlagValues,
): Promise<FlagValues> {
  const file = commandLine.config ?? process.env.RUNGS_CONFIG;
  const config = file ? await readConfig(String(file), allFlags) : {};
  const values: FlagValues = {};
  for (const flag of flags) {
    const option = new Option(flag.usage);
    const [name, key] = [option.name(), option.attributeName()];
    const candidates: [unknown, string][] = [
      [commandLine[key], `--${name}`],
      [process.env[getVariableName(option)] || undefined, getVariableName(option)],
      [(config[name] ?? config[key]) || undefined, `${name} in ${file}`],
      [flag.default, ''],
    ];
    const found = candidates.find(([value]) => value !== undefined);
    if (found === undefined && flag.required) {
      throw new FatalError(
        `--${name} is missing. Give it, or set ${getVariableName(option)}, or \`${name}\` in the --config file.`,
      );
    }
    values[key] = found && parseFlagValue(flag, option, ...found);
  }
  return values;
}
