import * as z from 'zod';
import { isList, type Json } from '../../lib/json.ts';
import { LIMITS } from '../limits.ts';
import type { Declaration, ParameterType } from '../package.ts';
import { type Problem, ValidationError } from '../problem.ts';
import { type ConfigNode, getChild, hasNonCanonicalText, parseConfigFile, toJson } from './config-node.ts';
import { anyValue, createPatternSchema } from './fields.ts';
import { decodeText } from './text.ts';
import { sortProblems, validateNode } from './validate.ts';

const ignored = z.unknown().optional().describe("KUDO's key; ignored.");

export const declarationList = z
  .array(
    z.strictObject({
      name: createPatternSchema(
        /^[^.\s]+(\.[^.\s]+)*$/,
        'is not a parameter name',
        'Use no spaces, and dots only between parts.',
      ).describe('A dotted name addresses a nested value.'),
      description: z.string().optional(),
      type: z
        .enum(['string', 'integer', 'number', 'boolean', 'array', 'map'])
        .optional()
        .describe('Default: the value is taken as given.'),
      default: anyValue.optional(),
      required: z.boolean().default(false).describe('Whether it is an error to have no value.'),
      enum: z.array(anyValue).optional().describe('The values allowed.'),
      immutable: z.boolean().default(false).describe('Whether the value is pinned at install.'),
      secret: z.boolean().default(false).describe('Whether the value is kept out of all output.'),
      displayName: ignored,
      hint: ignored,
      group: ignored,
      advanced: ignored,
      trigger: ignored,
      forcePodRestart: ignored,
    }),
  )
  .default([])
  .describe('Parameter declarations.');

export const paramsFile = z.strictObject({
  parameters: declarationList,
  apiVersion: ignored,
  groups: ignored,
});

/**
 * Uses the source text for `type: string`, and for an untyped number that would not round-trip, such as 1.10 or 010.
 */
function getDeclaredValue(node: ConfigNode, type: ParameterType | undefined): Json {
  if (node.kind !== 'scalar' || node.value === null || typeof node.value === 'string') return toJson(node);
  return type === 'string' || (type === undefined && hasNonCanonicalText(node) && !/^(true|false)$/i.test(node.text))
    ? node.text
    : node.value;
}

/** Builds declarations from `declared`, the validated form of `list`. Duplicate names are added to `problems`. */
export function toDeclarations(
  declared: z.output<typeof declarationList>,
  list: ConfigNode | undefined,
  problems: Problem[],
): Declaration[] {
  const byName = new Map<string, Declaration>();
  for (const [index, node] of (list?.kind === 'list' ? list.items : []).entries()) {
    if (declared[index] === undefined) continue;
    const { name, description, type, required, immutable, secret, ...given } = declared[index];
    const duplicate = byName.get(name);
    if (duplicate) {
      const message = `${name} is declared twice: here and on line ${duplicate.at.line}.`;
      problems.push({ code: 'InvalidPackage', at: node.at, message, fix: 'Keep one of them.' });
    }
    const defaultNode = given.default === undefined ? undefined : getChild(node, 'default');
    const allowed = getChild(node, 'enum');
    byName.set(name, {
      name,
      ...(description !== undefined && { description }),
      ...(type && { type }),
      ...(defaultNode && { default: getDeclaredValue(defaultNode, type) }),
      required,
      ...(isList(given.enum) &&
        allowed?.kind === 'list' && { enum: allowed.items.map((item) => getDeclaredValue(item, type)) }),
      immutable,
      secret,
      at: node.at,
    });
  }
  return [...byName.values()];
}

/** Reads params.yaml. */
export function readDeclarations(bytes: Uint8Array, file: string): Declaration[] {
  const problems: Problem[] = [];
  const root = parseConfigFile(decodeText(bytes, file, LIMITS.settingsFileBytes), file, problems);
  const declared = root && validateNode(root, paramsFile, 'InvalidPackage', problems)?.parameters;
  const declarations = toDeclarations(declared ?? [], getChild(root, 'parameters'), problems);
  if (problems.length > 0) throw new ValidationError(...sortProblems(problems));
  return declarations;
}
