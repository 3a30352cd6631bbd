import { posix } from 'node:path';
import * as z from 'zod';
import { checkList } from '../api/files/checks.ts';
import {
  type ConfigNode,
  getChild,
  listEntriesInFileOrder,
  locatePath,
  parseConfigFile,
  toJson,
} from '../api/files/config-node.ts';
import { declarationList, toDeclarations } from '../api/files/declarations.ts';
import {
  appName,
  createExpressionIssue,
  createPatternSchema,
  directoryName,
  duration,
  kindName,
  nonEmptyString,
  patches,
  positiveInteger,
  range,
  rawRange,
  rawVersion,
  target,
  webUrl,
} from '../api/files/fields.ts';
import { sortProblems, validateNode } from '../api/files/validate.ts';
import type { Package, Source } from '../api/package.ts';
import { type Problem, ValidationError } from '../api/problem.ts';
import { normalizeVersion } from '../api/version.ts';
import { checkPredicate } from '../lib/cel/expression.ts';
import { mergeOverEntry, readEntryNode } from './catalog-merge.ts';

const PLACEHOLDER = '{version}';

const cel = nonEmptyString.superRefine((source, context) => {
  const error = checkPredicate(source);
  if (error) context.addIssue(createExpressionIssue(error, 'Correct the expression.'));
});

const source = z
  .strictObject({
    helm: z
      .strictObject({
        repo: createPatternSchema(
          /^(https?|oci):\/\/\S+$/i,
          'is not a repository URL',
          'Start it with https:// or oci://.',
        ),
        chart: createPatternSchema(/^\w[\w./-]*$/, 'is not a chart name', 'Use the name that the repository lists.'),
        verify: z
          .strictObject({ publicKeyFile: nonEmptyString.describe('A cosign public key, relative to this file.') })
          .optional()
          .describe('Accept only the charts that this key has signed.'),
        digests: z
          .record(
            rawVersion,
            createPatternSchema(/^sha256:[0-9a-f]{64}$/, 'is not a digest', 'Write sha256: and 64 hexadecimal digits.'),
          )
          .transform((digests) =>
            Object.fromEntries(
              Object.entries(digests).map(([name, digest]) => [normalizeVersion(name) ?? name, digest]),
            ),
          )
          .optional()
          .describe("The digest of a version's archive, where the index lists a wrong one."),
      })
      .refine(
        ({ repo, digests }) => !digests || !/^oci:/i.test(repo),
        'has digests, which needs a repository with an index\nRemove digests: a registry addresses each chart by its digest.',
      )
      .refine(
        ({ repo, verify }) => !verify || /^oci:/i.test(repo),
        'has verify, which needs an oci:// repo\nUse the registry address, or remove verify.',
      )
      .optional()
      .describe('A chart in a Helm repository or an OCI registry.'),
    git: z
      .strictObject({
        url: createPatternSchema(/^[^-\s].*$/, 'is not a git URL', 'Use an HTTPS or SSH URL.'),
        tag: z
          .string()
          .refine(
            (tag) => tag.split(PLACEHOLDER).length === 2,
            `must contain ${PLACEHOLDER} once\nWrite a pattern such as "v${PLACEHOLDER}".`,
          )
          .default(`v${PLACEHOLDER}`),
      })
      .optional()
      .describe('The tags of a git repository.'),
    urls: z
      .array(createPatternSchema(/^https?:\/\/\S+$/i, 'is not a URL', 'Start it with https://.'))
      .min(1, 'is empty\nList at least one URL.')
      .optional()
      .describe(`Files to download, with ${PLACEHOLDER} in their URLs.`),
    versions: z
      .array(rawVersion)
      .min(1, 'is empty\nList at least one version.')
      .optional()
      .describe('The versions that urls has.'),
    any: z.literal(true).optional().describe('Every version exists, rendered from the shared templates.'),
  })
  .refine(
    ({ helm, git, urls, any }) => [helm, git, urls, any].filter(Boolean).length <= 1,
    'has more than one of helm, git, urls and any\nKeep one.',
  )
  .refine(({ urls, versions }) => !urls === !versions, 'needs urls and versions together\nAdd the one that is missing.')
  .transform(({ helm, git, urls, versions = [], any }): Source => {
    if (helm) return { kind: 'helm', ...helm };
    if (git) return { kind: 'git', ...git };
    if (urls) return { kind: 'urls', urls, versions };
    return { kind: any ? 'any' : 'directory' };
  });

const upgrade = z.strictObject({
  step: z
    .enum(['minor', 'major', 'every', 'direct'])
    .optional()
    .describe('Which versions an upgrade path includes. Default: minor, or direct with source.any.'),
  maxJump: positiveInteger.default(1).describe('How many minors, or majors, one step may cross.'),
  stops: z.array(range).default([]).describe('The path always includes the newest match of each range.'),
  skip: z.array(range).default([]).describe('The path never includes these versions.'),
  shortcuts: z
    .array(z.strictObject({ from: range, to: range }))
    .default([])
    .describe('Tested jumps beyond the step rule.'),
  latestPatchFirst: z.boolean().default(false).describe('Finish the current minor before leaving it.'),
  onSkip: z.enum(['walk', 'refuse']).default('walk').describe('What to do when the target is more than one step away.'),
  supports: positiveInteger.optional().describe('Refuse to start more than this many minors behind the target.'),
  downgrade: z
    .enum(['patch', 'walk', 'never'])
    .default('patch')
    .describe('How far back a change may go without consent.'),
  soak: duration.prefault('0s').describe('How long a step stays healthy before the next.'),
  rulesOn: z
    .enum(['version', 'appVersion'])
    .optional()
    .describe("Which of a chart's versions the keys under upgrade and versions count. Default: version."),
  minAge: duration.optional().describe('A range selects a release only once it is this old.'),
  lockstep: z.array(directoryName).optional().describe('The packages that move together, in upgrade order.'),
});

export const versionRule = z.strictObject({
  avoid: z.string().optional().describe('Why the path never includes these versions.'),
  tested: z
    .strictObject({ kubernetes: range.optional() })
    .optional()
    .describe('What upstream tests these versions on. Anything else gets a warning.'),
  notes: z.string().optional().describe('Shown in a plan that enters or passes these versions.'),
  url: webUrl.optional().describe('The page behind these rules.'),
  from: range.optional().describe('The versions that a step to these may start from.'),
  requires: z
    .strictObject({ kubernetes: range.optional(), apps: z.record(appName, range).default({}) })
    .prefault({})
    .describe('Prerequisites of a step to these versions.'),
  declare: declarationList,
  patches,
  replace: z.array(target).default([]).describe('Objects that may be replaced when an immutable field changes.'),
  prune: z.array(target).optional().describe('Protected objects that a step into these versions may delete.'),
  checks: checkList,
});

const healthRule = z.strictObject({
  kind: kindName,
  all: z.boolean().default(false).describe("Check every live object of the kind, not only the app's."),
  ready: cel.describe('CEL that is true of a healthy object.'),
  failed: cel.optional().describe('CEL that is true of an object that will not recover.'),
});

export const packageFile = z.strictObject({
  catalog: nonEmptyString.optional().describe('The catalog entry that these keys are merged over.'),
  source: source.prefault({}).describe('Where versions come from. Default: the directories beside this file.'),
  path: z
    .string()
    .overwrite((path) => posix.normalize(path.replaceAll('\\', '/')).replace(/^\.\/?$|(?<=.)\/$/, ''))
    .refine(
      (path) => !/^(\/|\.\.(\/|$))/.test(path),
      'is outside the version directory\nName a directory inside it, such as overlays/prod.',
    )
    .default('')
    .describe('The directory to build within each version.'),
  versionLabel: createPatternSchema(
    /^([a-z0-9.-]+\/)?[A-Za-z0-9][\w.-]*$/,
    'is not a label key',
    'Write one such as app.kubernetes.io/version.',
  )
    .default('app.kubernetes.io/version')
    .describe('The label that tells which version is running, for adoption.'),
  crds: z.literal('skip').optional().describe("Leave out the chart's crds/ directory."),
  reversibleHooks: z
    .array(
      createPatternSchema(
        /^([A-Za-z][\w.-]*\/)?[^/\s]+$/,
        'does not name a hook',
        'Write Kind/name, such as Job/warm-cache.',
      ),
    )
    .optional()
    .describe('Upgrade hooks that change nothing which the previous version cannot run with.'),
  upgrade: upgrade.prefault({}).describe('The rules for the path between two versions.'),
  declare: declarationList,
  versions: z.record(rawRange, versionRule).default({}).describe('Rules by version range.'),
  health: z.array(healthRule).default([]).describe('When objects of a custom kind are healthy.'),
  checks: checkList,
});

/** The contents of a package.yaml, without the package's identity. */
export type PackageSettings = Omit<Package, 'name' | 'directory'>;

/** Reads package.yaml. Empty text gives the defaults. */
export function parsePackage(content: string, file: string): PackageSettings {
  const problems: Problem[] = [];
  const root = parseConfigFile(content, file, problems) ?? { kind: 'map', entries: new Map(), at: { file } };
  const catalog = getChild(root, 'catalog');
  if (catalog?.kind !== 'scalar' || catalog.value === null) return buildPackageSettings(root, problems);
  const merged = mergeOverEntry(readEntryNode(catalog.text, catalog.at), root, catalog.at);
  return { ...buildPackageSettings(merged, problems), catalog: { name: catalog.text, ownKeys: toJson(root) } };
}

/** Throws a ValidationError with `problems` and those of `root`, if there are any. */
export function buildPackageSettings(root: ConfigNode, problems: Problem[]): PackageSettings {
  const read = validateNode(root, packageFile, 'InvalidPackage', problems);
  const declare = toDeclarations(read?.declare ?? [], getChild(root, 'declare'), problems);
  const versions = listEntriesInFileOrder(read?.versions ?? {}, getChild(root, 'versions')).map(([key, rule]) => ({
    ...rule,
    range: key,
    declare: toDeclarations(rule.declare, getChild(root, 'versions', key, 'declare'), problems),
  }));
  if (read === undefined || problems.length > 0) throw new ValidationError(...sortProblems(problems));

  const { step = read.source.kind === 'any' ? 'direct' : 'minor', soak, minAge, ...rules } = read.upgrade;
  return {
    ...read,
    catalog: undefined,
    upgrade: { step, ...rules, soakMs: soak, minAgeMs: minAge },
    declare,
    versions,
    locate: (...keys) => locatePath(root, keys),
  };
}
