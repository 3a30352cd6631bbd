import { posix } from 'node:path';
import * as z from 'zod';
import type { App, AppSpec, BrokenApp, Locate } from '../api/app.ts';
import { checkList, checkName } from '../api/files/checks.ts';
import {
  type ConfigNode,
  getChild,
  hasNonCanonicalText,
  isAbsent,
  listEntriesInFileOrder,
  locatePath,
  type Path,
  walkScalars,
} from '../api/files/config-node.ts';
import {
  anyMap,
  appName,
  directoryName,
  duration,
  namespaceName,
  nonEmptyString,
  objectName,
  patches,
  positiveDuration,
  positiveInteger,
  range,
  rangeOrTag,
  rawRange,
  target,
  version,
} from '../api/files/fields.ts';
import { sortProblems, validateNode } from '../api/files/validate.ts';
import type { Problem } from '../api/problem.ts';
import { UNVERSIONED } from '../api/version.ts';
import { freezeKey, windowKey } from './schedule-keys.ts';

const parameters = anyMap.default({}).describe("Values for the package's parameters, or for its chart.");

export const appFile = z.strictObject({
  version: rangeOrTag.optional().describe('The version to run: exact, or a range. 1.10 means 1.10.x.'),
  path: nonEmptyString
    .overwrite((path) => posix.normalize(path.replaceAll('\\', '/')).replace(/(?<=.)\/$/, ''))
    .refine(
      (path) => !/^(\/|[a-z]+:|\.\.?$|\.\.\/)/i.test(path),
      "is not a directory inside the repository\nGive it from the repository's root, such as manifests/web.",
    )
    .optional()
    .describe("In place of version: a directory that has no versions, from the repository's root."),
  releaseName: objectName
    .max(53, 'is too long\nUse at most 53 characters, which is the limit of Helm.')
    .optional()
    .describe("The Helm release name. Default: the app's name."),
  name: appName.optional().describe("The app's identity. Default: the file's name."),
  package: directoryName.optional().describe("The directory under packages/. Default: the app's name."),
  namespace: namespaceName.optional().describe("For objects that name none. Default: the app's name."),
  parameters,
  versions: z
    .record(
      rawRange,
      z.strictObject({
        parameters,
        prune: z.array(target).optional().describe('Protected objects that a step into these versions may delete.'),
      }),
    )
    .default({})
    .describe('Parameter overrides by version range.'),
  extends: nonEmptyString
    .optional()
    .describe('A file to start from, relative to this one. Maps merge and patches append.'),
  valuesFiles: z
    .array(nonEmptyString)
    .optional()
    .describe('Files of parameters, relative to this one. Later files win, and `parameters` wins over all.'),
  patches,
  dependsOn: z
    .array(z.union([appName, z.strictObject({ app: appName, version: range.optional() })]))
    .default([])
    .describe('Apps that must be healthy first.'),
  window: windowKey,
  freeze: freezeKey,
  approval: z.boolean().optional().describe('Hold each version step until `rungs approve`.'),
  after: z
    .strictObject({
      cluster: z.union([directoryName, z.array(directoryName).min(1, 'is empty\nName a cluster, or remove after.')]),
      soak: duration.prefault('0s'),
      match: z.array(nonEmptyString).default([]),
    })
    .optional()
    .describe('Start only once other clusters have run the target, with the same match parameters, for the soak.'),
  checks: checkList,
  skipChecks: z.array(checkName).optional().describe("The package's checks that do not run for this app, by name."),
  timeout: positiveDuration.prefault('10m').describe('How long one step may take to become healthy.'),
  onFailure: z
    .enum(['retry', 'rollback'])
    .optional()
    .describe('With rollback, a reversible step that fails returns to the installed version. Default: retry.'),
  suspend: z.boolean().default(false).describe('Stop reconciling the app.'),
  allowUninstall: z
    .boolean()
    .optional()
    .describe('Deleting this file uninstalls the app even if it is suspended, adopted or stateful.'),
  backup: z
    .strictObject({
      volumeSnapshotClass: objectName.describe('The VolumeSnapshotClass to use.'),
      keep: positiveInteger.optional().describe('The number of snapshots to keep for each PVC. Default: all.'),
    })
    .optional()
    .describe("Snapshot the app's PVCs before each version step."),
  serviceAccount: objectName.optional().describe('Apply as this account.'),
  acceptImmutable: version
    .optional()
    .describe('Consent, for this target, to the values of newly immutable parameters.'),
  acceptDowngrade: version.optional().describe('Consent to going back to this version.'),
  acceptContent: nonEmptyString
    .optional()
    .describe('Consent to the content with this id, served under the installed version.'),
  replace: z.array(target).default([]).describe('Objects that may be replaced when an immutable field changes.'),
  adopt: z
    .strictObject({
      version: version.optional().describe('The version that runs.'),
      objects: z.array(target).optional().describe('Existing objects that the app may overwrite.'),
    })
    .refine((adopt) => adopt.version ?? adopt.objects, 'is empty\nSet version or objects.')
    .optional()
    .describe('Consent to taking over what exists in the cluster.'),
});

/** The remainder of `path` inside a `parameters` map; undefined for other paths. */
export function getParameterPath(path: Path): Path | undefined {
  if (path[0] === 'parameters') return path.slice(1);
  return path[0] === 'versions' && path[2] === 'parameters' ? path.slice(3) : undefined;
}

export function isPatchContent(path: Path): boolean {
  return path[0] === 'patches' && (path[2] === 'merge' || path[4] === 'value');
}

function collectScalarMetadata(root: ConfigNode): Pick<App, 'typed' | 'encrypted' | 'patchSecrets'> {
  const typed: Record<string, string> = {};
  const encrypted = new Map<string, string[]>();
  const patchSecrets = [];
  for (const [path, scalar] of walkScalars(root)) {
    if (scalar.encrypted && isPatchContent(path)) patchSecrets.push(scalar.value);
    const parameterPath = getParameterPath(path);
    if (parameterPath === undefined) continue;
    if (hasNonCanonicalText(scalar)) typed[JSON.stringify(path)] = scalar.text;
    if (!scalar.encrypted) continue;
    // A list with an encrypted item is secret as a whole.
    const index = parameterPath.findIndex((key) => typeof key === 'number');
    const keys = (index < 0 ? parameterPath : parameterPath.slice(0, index)).map(String);
    encrypted.set(JSON.stringify(keys), keys);
  }
  return { typed, encrypted: [...encrypted.values()], ...(patchSecrets.length > 0 && { patchSecrets }) };
}

/**
 * False if `version` is empty or any key is unknown, such as a misspelled `version`: treating that file as a base would
 * uninstall the app.
 */
export function isVersionless(root: ConfigNode): boolean {
  return (
    root.kind === 'map' &&
    [...root.entries.keys()].every(
      (key) => key !== 'version' && key !== 'path' && (key in appFile.shape || key === '$schema'),
    )
  );
}

function getFileStem(file: string): string {
  return posix.parse(file).name;
}

/** `complete` means that `root` includes the file and all its bases, so an absent `name` is really absent. */
export function createBrokenApp(
  file: string,
  root: ConfigNode | undefined,
  complete: boolean,
  problems: readonly Problem[],
): BrokenApp {
  const nameNode = getChild(root, 'name');
  const absent = isAbsent(nameNode);
  // An invalid name does not identify an app.
  const name = nameNode?.kind === 'scalar' && !absent ? appName.safeParse(nameNode.text).data : undefined;
  return {
    name: name ?? getFileStem(file),
    named: name !== undefined || (absent && complete),
    file,
    problems: sortProblems(problems),
  };
}

function toAppSpec(parsed: z.output<typeof appFile>, name: string, root: ConfigNode): AppSpec {
  const { extends: _base, valuesFiles: _valuesFiles, window, after, timeout, ...rest } = parsed;
  return {
    ...rest,
    version: parsed.version ?? UNVERSIONED,
    name,
    package: parsed.package ?? name,
    namespace: parsed.namespace ?? name,
    versions: listEntriesInFileOrder(parsed.versions, getChild(root, 'versions')).map(([key, entry]) => ({
      range: key,
      ...entry,
    })),
    dependsOn: parsed.dependsOn.map((dependency) =>
      typeof dependency === 'string' ? { app: dependency } : dependency,
    ),
    ...(window && { window: { cron: window.cron, durationMs: window.duration, timezone: window.timezone } }),
    ...(after && { after: { clusters: [...new Set([after.cluster].flat())], soakMs: after.soak, match: after.match } }),
    timeoutMs: timeout,
  };
}

/** An app has either `version` or `path`. */
function checkVersionOrPath(root: ConfigNode): Problem[] {
  const hasKey = (key: string): boolean => !isAbsent(getChild(root, key));
  if (root.kind !== 'map' || hasKey('version') !== hasKey('path')) return [];
  if (hasKey('path')) {
    const fix = 'Keep `version` for a package, or `path` for a directory that has no versions.';
    return [{ code: 'InvalidFile', at: locatePath(root, ['path']), message: 'version and path are both set.', fix }];
  }
  const message = `version is ${getChild(root, 'version') ? 'empty' : 'missing'}.`;
  const fix = 'Give it a value, as in "version: 1.4.0".';
  return [{ code: 'InvalidFile', at: locatePath(root, ['version']), message, fix }];
}

/** Validates an app file. `root` has `extends` already merged. */
export function toApp(
  file: string,
  root: ConfigNode,
  locate: Locate,
  previousProblems: readonly Problem[],
): App | BrokenApp {
  const problems = [...previousProblems, ...checkVersionOrPath(root)];
  const parsed = validateNode(root, appFile, 'InvalidFile', problems);
  const name = parsed?.name ?? getFileStem(file);
  if (isAbsent(getChild(root, 'name')) && !appName.safeParse(name).success) {
    const fix = 'Rename the file or set name, using up to 53 lower-case letters, digits and hyphens.';
    problems.push({
      code: 'InvalidFile',
      at: { file },
      message: `The file's name, ${name}, is not a valid app name.`,
      fix,
    });
  }
  if (parsed === undefined || problems.length > 0) return createBrokenApp(file, root, true, problems);
  return { ...toAppSpec(parsed, name, root), file, locate, ...collectScalarMetadata(root) };
}
