// Schemas shared by app files, package.yaml and params.yaml. Each error message has the form "cause\nfix"; the cause is
// appended to the key's name.

import * as z from 'zod';
import { DURATION, parseDuration } from '../../lib/duration.ts';
import type { Json, JsonMap } from '../../lib/json.ts';
import type { Patch } from '../app.ts';
import { isTag, isValidRange } from '../version.ts';

const DNS_LABEL = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/;
const DNS_NAME = /^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$/;

/** Helm's limit for a release name. */
const MAX_APP_NAME_LENGTH = 53;

export function createPatternSchema(pattern: RegExp, cause: string, fix: string): z.ZodString {
  return z.string().regex(pattern, `${cause}\n${fix}`);
}

function createNameSchema(pattern: RegExp, maxLength: number): z.ZodString {
  const fix = 'Use lower-case letters, digits and hyphens, with a letter or digit at each end.';
  return createPatternSchema(pattern, 'is not a valid name', fix).max(
    maxLength,
    `is too long\nUse at most ${maxLength} characters.`,
  );
}

export const appName = createNameSchema(DNS_LABEL, MAX_APP_NAME_LENGTH);
export const namespaceName = createNameSchema(DNS_LABEL, 63);
export const objectName = createNameSchema(DNS_NAME, 253);
export const directoryName = createPatternSchema(
  /^\w[\w.-]{0,252}$/,
  'is not a valid name',
  'Use letters, digits, dots, hyphens and underscores.',
);

export const nonEmptyString = z.string().min(1, 'is empty\nGive it a value, or remove the key.');

export const webUrl = createPatternSchema(/^https?:\/\/[^\s<>]+$/i, 'is not a URL', 'Start it with https://.');

export const kindName = createPatternSchema(
  /^[A-Za-z][\w.-]*$/,
  'is not a kind',
  'Write Kind or Kind.group, such as Volume.longhorn.io.',
);

export function createExpressionIssue(error: Error, fix: string): string {
  return `is not valid CEL: ${error.message.replace(/\s+/g, ' ').replace(/\.$/, '')}\n${fix}`;
}

export const positiveInteger = z.int().min(1, 'is less than 1\nUse an integer of 1 or more.');

function stripVersionPrefix(version: string): string {
  const stripped = version.trim().replace(/^[vV](?=\d)/, '');
  return isValidRange(stripped) ? stripped : version.trim();
}

const INVALID_RANGE =
  'is not a version or a range\nWrite a version such as 1.4.0, or a range such as 1.4 or ">=1.2 <2".';

export const rawRange = z
  .string()
  .refine((value) => value.trim() !== '' && value.length <= 256 && isValidRange(value), INVALID_RANGE);
export const range = z.string().overwrite(stripVersionPrefix).pipe(rawRange);

/** Whether an image tag is allowed depends on the package, so `resolveTarget` checks that. */
export const rangeOrTag = z
  .string()
  .overwrite(stripVersionPrefix)
  .refine((value) => isTag(value) || rawRange.safeParse(value).success, INVALID_RANGE);

/** Rejects open ranges, so that a consent left in a file does not apply to later versions. */
export const rawVersion = z
  .string()
  .refine(
    (value) => isTag(value) || (/^v?\d[\w.+-]{0,255}$/.test(value) && isValidRange(value)),
    'is not a version\nWrite one version, such as 1.4.0.',
  );
export const version = z.string().overwrite(stripVersionPrefix).pipe(rawVersion);

export const duration = createPatternSchema(
  DURATION,
  'is not a duration',
  'Write a number with a unit, such as 90s, 10m, 1h30m or 2d.',
).transform((value) => parseDuration(value) ?? 0);

export const positiveDuration = duration.refine((ms) => ms > 0, 'is zero\nSet a positive duration, such as 10m.');

/** Any value, with map keys kept as source text. */
export const anyValue = z.unknown() as z.ZodType<Json>;
export const anyMap = z.record(z.string(), anyValue) as z.ZodType<JsonMap>;

/** A manifest fragment, whose map keys are resolved as kubectl resolves them. */
export const manifestValue = z.unknown() as z.ZodType<Json>;

export const target = createPatternSchema(
  /^[A-Za-z][\w.-]*(\/[^/\s]+){1,2}$/,
  'does not name an object',
  'Write Kind/name, such as Deployment/web.',
);

const pointer = createPatternSchema(/^(\/.*)?$/, 'is not a JSON pointer', 'Write a path such as /spec/replicas.');

const operation = z
  .strictObject({
    op: z.enum(['add', 'remove', 'replace', 'move', 'copy', 'test']),
    path: pointer,
    from: pointer.optional(),
    value: manifestValue.optional(),
  })
  .refine(
    ({ op, value }) => value !== undefined || !['add', 'replace', 'test'].includes(op),
    'has no value\nAdd the value key.',
  )
  .refine(({ op, from }) => from !== undefined || !['move', 'copy'].includes(op), 'has no from\nAdd the from key.');

export const patches = z
  .array(
    z
      .strictObject({
        target: target.describe('The object to change, as Kind/name.'),
        merge: z
          .record(z.string(), manifestValue)
          .optional()
          .describe('Fields to set. Named list items merge by name.'),
        json: z.array(operation).optional().describe('JSON Patch operations.'),
        remove: z.literal(true).optional().describe('Leaves the object out.'),
      })
      .refine(
        ({ merge, json, remove }) => [merge, json, remove].filter(Boolean).length === 1,
        'needs exactly one of merge, json and remove\nWrite one patch for each change.',
      )
      .transform((patch) => patch as Patch),
  )
  .default([])
  .describe('Changes to the rendered objects, applied in order.');
