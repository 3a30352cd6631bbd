// Warnings about input that has no effect, probably because of a typo. Only `lint` and `plan` search for it.

import { posix } from 'node:path';
import type { App } from '../../api/app.ts';
import { decodeBytes } from '../../api/files/text.ts';
import type { Package } from '../../api/package.ts';
import { collectProblems, type Problem } from '../../api/problem.ts';
import type { Tree } from '../../api/tree.ts';
import { formatSuggestion } from '../../lib/suggest.ts';
import type { PlanContext } from '../../planner/index.ts';
import { isRemote } from '../../planner/index.ts';
import type { PackageVersion } from '../../render/index.ts';

const READ_EXTENSION = /\.(ya?ml|json)$/i;
/** Documentation and scripts often quote manifests. */
const QUOTING_FILE = /^readme|\.(md|markdown|rst|adoc|html|sh|py|patch|diff)$/i;
const SNIFFED_BYTES = 16_384;

const MANIFEST_KEYS = [/(^|[{,]\s*)"?apiVersion"?:/m, /(^|[{,]\s*)"?kind"?:/m];
const APP_KEYS = [/(^|[{,]\s*)"?(version|extends)"?:/m];

/** Searches `directory`, except its hidden entries and `packages/`, for files whose text matches all of `keys`. */
async function findIgnoredFiles(tree: Tree, directory: string, keys: readonly RegExp[]): Promise<string[]> {
  const files: string[] = [];
  for (const { name, kind } of (await collectProblems([], () => tree.list(directory))) ?? []) {
    const path = posix.join(directory, name);
    if (name.startsWith('.') || path === 'packages') continue;
    if (kind === 'directory') files.push(...(await findIgnoredFiles(tree, path, keys)));
    else if (!READ_EXTENSION.test(name) && !QUOTING_FILE.test(name)) {
      const bytes = await collectProblems([], () => tree.read(path));
      const text = decodeBytes(bytes?.subarray(0, SNIFFED_BYTES) ?? new Uint8Array());
      if (keys.every((key) => key.test(text))) files.push(path);
    }
  }
  return files;
}

function buildWarning(file: string, description: string): Problem {
  return {
    code: 'InvalidFile',
    at: { file },
    message: `${posix.basename(file)} looks like ${description}, and is ignored because of its extension.`,
    fix: 'End its name with .yaml, .yml or .json. To keep it ignored, start its name with a dot.',
    warning: true,
  };
}

/** Kustomize reads the files that it is given, and Helm every template, whatever their extensions. */
export async function checkIgnoredManifests(tree: Tree, pkg: Package, { base }: PackageVersion): Promise<Problem[]> {
  const own = base.kind === 'manifests' && !isRemote(pkg) ? base.directory?.path : undefined;
  const directories = [own ?? [], `${pkg.directory}/templates`].flat();
  const manifests = await Promise.all(directories.map((path) => findIgnoredFiles(tree, path, MANIFEST_KEYS)));
  const names = ((await tree.list(pkg.directory)) ?? []).map(({ name }) => name);
  const packageFiles = names.filter(
    (name) => /^package\.\w+$/i.test(name) && !READ_EXTENSION.test(name) && !QUOTING_FILE.test(name),
  );
  return [
    ...manifests.flat().map((file) => buildWarning(file, 'a manifest')),
    ...packageFiles.map((name) => ({
      ...buildWarning(`${pkg.directory}/${name}`, 'package.yaml'),
      fix: 'Rename it to package.yaml. To keep it ignored, start its name with a dot.',
    })),
  ];
}

function checkDependencyNames({ name, dependsOn, locate }: App, names: ReadonlySet<string>): Problem[] {
  return dependsOn.flatMap(({ app }, index) =>
    names.has(app)
      ? []
      : {
          code: 'Requirement',
          at: locate('dependsOn', index),
          message: `${name} depends on ${app}, and no app file defines an app of that name.`,
          fix: formatSuggestion(
            app,
            [...names].filter((other) => other !== name),
            'Add that app, or correct the name.',
          ),
          warning: true,
        },
  );
}

/**
 * Checks the app files under `path`, including those of apps with no step to take, for which the planner checks no
 * dependency. Omits what `reported` has already.
 */
export async function checkAppDirectory(
  { reader }: PlanContext,
  tree: Tree,
  path: string,
  reported: readonly Problem[],
): Promise<Problem[]> {
  const { apps, broken, bases } = await reader.readApps(tree, path);
  const names = new Set([...apps, ...broken].map(({ name }) => name));
  const ignored = await findIgnoredFiles(tree, path, APP_KEYS);
  const isReported = ({ code, at }: Problem): boolean =>
    reported.some((other) => other.code === code && other.at?.file === at?.file && other.at?.line === at?.line);
  return [
    ...ignored.filter((file) => !bases?.has(file)).map((file) => buildWarning(file, 'an app file')),
    ...apps.flatMap((app) => checkDependencyNames(app, names)).filter((problem) => !isReported(problem)),
  ];
}
