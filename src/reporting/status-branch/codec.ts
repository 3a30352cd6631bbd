import { CORE_SCHEMA, DUMP_SCHEMA, defineScalarTag, dump, load, type ScalarTagDefinition, type Schema } from 'js-yaml';
import * as z from 'zod';
import type { Values } from '../../api/app.ts';
import type { AppStatus, CompletedStep } from '../../api/status.ts';
import { getNestedField, isMap } from '../../lib/json.ts';

const FORMAT = 1;
const INTEGER_TAG = 'tag:yaml.org,2002:int';

export type StatusFile =
  | { readonly kind: 'status'; readonly status: AppStatus }
  | { readonly kind: 'newer'; readonly format: number }
  | { readonly kind: 'invalid' };

const text = z.string().optional();
const values = z.custom<Values>(isMap).optional();

const backups = z
  .array(
    z.looseObject({
      version: z.string(),
      kind: z.string(),
      namespace: z.string(),
      name: z.string(),
      pvc: text,
      restore: z.string(),
    }),
  )
  .optional();
const migrations = z
  .array(z.looseObject({ crd: z.string(), from: z.array(z.string()), to: z.string(), objects: z.number().optional() }))
  .optional();

const rollback = z.looseObject({
  state: z.enum(['started', 'done', 'failed']),
  from: z.string(),
  to: z.string(),
  trigger: z.string(),
  cause: z.string(),
  error: text,
  started: z.string(),
  finished: text,
});

const stepSchema = z.looseObject({
  from: text,
  version: z.string(),
  commit: text,
  started: z.string(),
  finished: z.string(),
  reversible: z.boolean().optional(),
  ranHooks: z.boolean().optional(),
  rollback: z.boolean().optional(),
  approvedBy: text,
  approvedAt: text,
  backups,
  migrations,
});

const checkSchema = z.looseObject({
  name: z.string(),
  when: z.enum(['before', 'after']),
  version: z.string(),
  state: z.enum(['passed', 'failed', 'unknown']),
  message: text,
});

/** The released file format. Unknown keys are preserved, so that a key can be added without incrementing FORMAT. */
const fileSchema = z.looseObject({
  app: z.string(),
  phase: z.enum(['Synced', 'Progressing', 'Waiting', 'Blocked', 'Failed', 'Degraded', 'Suspended']),
  installed: text,
  attempted: text,
  reversible: z.boolean().optional(),
  irreversibleReasons: z.array(z.string()).optional(),
  rollback: rollback.optional(),
  failedAt: text,
  suspendedBy: text,
  removal: z.looseObject({ state: z.enum(['held', 'started', 'done']), installed: text, attempted: text }).optional(),
  newest: z.looseObject({ version: z.string(), behind: z.number() }).optional(),
  target: text,
  remaining: z.array(z.string()).default([]),
  commit: text,
  message: z.string().default(''),
  package: text,
  namespace: text,
  healthySince: text,
  soakConfirmedAt: text,
  wait: z.looseObject({ gate: z.string(), cluster: text, until: text, command: text }).optional(),
  approval: z
    .looseObject({ id: z.string(), from: z.string(), version: z.string(), approvedBy: text, approvedAt: text })
    .optional(),
  awaits: z.array(z.looseObject({ cluster: z.string(), version: z.string(), soakMs: z.number() })).optional(),
  content: text,
  pinned: values,
  parameters: values,
  unhealthy: z.array(z.string()).optional(),
  unverified: z.array(z.string()).optional(),
  checks: z.array(checkSchema).optional(),
  kept: z.array(z.string()).optional(),
  backups,
  steps: z.array(stepSchema).default([]),
});

type KeyMap = Readonly<Record<string, string>>;

/** Maps each AppStatus field to its key in the file. Renaming a field changes the left side only. */
const STATUS_KEYS = {
  app: 'app',
  phase: 'phase',
  installed: 'installed',
  attempted: 'attempted',
  reversible: 'reversible',
  irreversibleReasons: 'irreversibleReasons',
  rollback: 'rollback',
  failedAt: 'failedAt',
  suspendedBy: 'suspendedBy',
  removal: 'removal',
  newest: 'newest',
  target: 'target',
  remaining: 'remaining',
  commit: 'commit',
  message: 'message',
  package: 'package',
  namespace: 'namespace',
  healthySince: 'healthySince',
  soakConfirmedAt: 'soakConfirmedAt',
  wait: 'wait',
  approval: 'approval',
  awaits: 'awaits',
  content: 'content',
  pinned: 'pinned',
  parameters: 'parameters',
  unhealthy: 'unhealthy',
  unverified: 'unverified',
  checks: 'checks',
  kept: 'kept',
  backups: 'backups',
  steps: 'steps',
} satisfies Record<Exclude<keyof AppStatus, 'retryAt'>, keyof typeof fileSchema.shape>;

const STEP_KEYS = {
  from: 'from',
  version: 'version',
  commit: 'commit',
  started: 'started',
  finished: 'finished',
  reversible: 'reversible',
  ranHooks: 'ranHooks',
  rollback: 'rollback',
  approvedBy: 'approvedBy',
  approvedAt: 'approvedAt',
  backups: 'backups',
  migrations: 'migrations',
} satisfies Record<keyof CompletedStep, keyof typeof stepSchema.shape>;

/** Do not extend: this order applies at every depth, parameter names included. Other keys follow alphabetically. */
const KEY_ORDER = new Map(
  `format app phase installed attempted target remaining commit message package namespace healthySince content pinned
  parameters unhealthy kept steps from version started finished`
    .split(/\s+/)
    .map((key, index) => [key, index]),
);

function renameKeys(object: object, keys: KeyMap): object {
  return Object.fromEntries(
    Object.entries(object).map(([key, value]) => [Object.hasOwn(keys, key) ? keys[key] : key, value]),
  );
}

function invertKeyMap(keys: KeyMap): KeyMap {
  return Object.fromEntries(Object.entries(keys).map(([field, key]) => [key, field]));
}

const [STATUS_FIELDS, STEP_FIELDS] = [invertKeyMap(STATUS_KEYS), invertKeyMap(STEP_KEYS)];

/** Round-trips integers above 2^53 exactly, as bigint. */
function withBigIntegers(schema: Schema): Schema {
  const plain = schema.lookupScalarTag(INTEGER_TAG) as ScalarTagDefinition;
  const exact = defineScalarTag(INTEGER_TAG, {
    ...plain,
    resolve: (source, ...rest) =>
      /^-?\d{16,}$/.test(source) && !Number.isSafeInteger(Number(source))
        ? BigInt(source)
        : plain.resolve(source, ...rest),
    identify: (value) => typeof value === 'bigint' || plain.identify(value),
    represent: (value) => (typeof value === 'bigint' ? value.toString() : plain.represent(value)),
  });
  return schema.withTags(exact);
}

const LOAD_OPTIONS = { schema: withBigIntegers(CORE_SCHEMA), maxAliases: 0 };
const DUMP_OPTIONS = {
  // DUMP_SCHEMA quotes strings that YAML 1.1 or 1.2 would parse as another type, such as 1.10.
  schema: withBigIntegers(DUMP_SCHEMA),
  noRefs: true,
  skipInvalid: true,
  lineWidth: -1,
  // A deterministic key order makes equal statuses byte-identical, so they cause no commit.
  sortKeys: (left: string, right: string): number =>
    (KEY_ORDER.get(left) ?? KEY_ORDER.size) - (KEY_ORDER.get(right) ?? KEY_ORDER.size) || (left < right ? -1 : 1),
};

export function encodeStatus({ retryAt: _, ...status }: AppStatus): Uint8Array {
  const steps = status.steps.map((step) => renameKeys(step, STEP_KEYS));
  return Buffer.from(dump({ format: FORMAT, ...renameKeys(status, STATUS_KEYS), steps }, DUMP_OPTIONS));
}

export function decodeStatus(bytes: Uint8Array): StatusFile {
  let document: unknown;
  try {
    document = load(new TextDecoder().decode(bytes), LOAD_OPTIONS);
  } catch {
    return { kind: 'invalid' };
  }
  const format = getNestedField(document, 'format');
  if (typeof format === 'number' && format > FORMAT) return { kind: 'newer', format };
  const parsed = fileSchema.safeParse(document);
  if (!parsed.success) return { kind: 'invalid' };
  const { format: _format, ...file } = parsed.data;
  const steps = file.steps.map((step) => renameKeys(step, STEP_FIELDS));
  return { kind: 'status', status: renameKeys({ ...file, steps }, STATUS_FIELDS) as AppStatus };
}
