import * as z from 'zod';
import { listCatalogNames } from '../../config/catalog-files.ts';
import type { CatalogEntry } from '../api/catalog.ts';
import { type MapNode, toJson } from '../api/files/config-node.ts';
import { anyMap, appName, namespaceName, nonEmptyString, rawRange, version, webUrl } from '../api/files/fields.ts';
import { sortProblems, validateNode } from '../api/files/validate.ts';
import { type Problem, ValidationError } from '../api/problem.ts';
import { compareVersions, normalizeVersion } from '../api/version.ts';
import type { JsonMap } from '../lib/json.ts';
import { readEntryNode, selectPackageKeys } from './catalog-merge.ts';
import { buildPackageSettings, packageFile, versionRule } from './package-file.ts';

const normalizedVersion = version.transform((name) => normalizeVersion(name) ?? name);
const names = z.array(nonEmptyString).default([]);

/**
 * The package keys are those that select versions and gate steps, and the location of the releases. A key that
 * changes rendered objects or consents to a deletion is an unknown key here.
 */
export const entryFile = z.strictObject({
  description: nonEmptyString.describe('What the software is, in one line.'),
  url: webUrl.describe("The project's home page."),
  ...packageFile.omit({ catalog: true, declare: true, crds: true }).shape,
  versions: z
    .record(rawRange, versionRule.omit({ declare: true, patches: true, replace: true, prune: true }))
    .default({})
    .describe('Rules by version range.'),
  detect: z
    .strictObject({
      charts: names.describe('The chart names of its Helm releases.'),
      images: names.describe('Image repositories, without a tag.'),
      crds: names.describe('CRD names.'),
      labels: z.record(z.string(), z.string()).default({}).describe('Labels that one of its workloads has.'),
      version: z.enum(['imageTag', 'versionLabel', 'crd']).default('imageTag').describe('Where its appVersion is.'),
      crdVersionKey: nonEmptyString.optional().describe('With version: crd, the label or annotation to read.'),
    })
    .refine(
      ({ version: location, crdVersionKey }) => (location === 'crd') === (crdVersionKey !== undefined),
      'needs `version: crd` and crdVersionKey together\nAdd the one that is missing.',
    )
    .describe('What identifies the software in a cluster.'),
  install: z
    .strictObject({
      namespace: namespaceName,
      parameters: anyMap.default({}),
      dependsOn: z.array(appName).default([]),
      notes: nonEmptyString.optional(),
    })
    .describe('What `rungs add` writes into a new app file.'),
  releases: z
    .array(z.strictObject({ version: normalizedVersion, appVersion: normalizedVersion.optional() }))
    .min(1, 'is empty\nList the newest patch of each minor.')
    .describe('The newest known patch of each minor.'),
  references: z.record(z.string(), webUrl).default({}).describe('The upstream page behind each rule, by its key.'),
  edges: z
    .array(
      z.strictObject({
        from: normalizedVersion,
        to: normalizedVersion,
        how: z.enum(['rendered', 'walked']),
        kubernetes: version.optional(),
      }),
    )
    .default([])
    .describe('The steps that were verified, written by `npm run catalog:walk`.'),
});

const entries = new Map<string, CatalogEntry>();

export function buildCatalogEntry(name: string, root: MapNode): CatalogEntry {
  const problems: Problem[] = [];
  const read = validateNode(root, entryFile, 'InvalidPackage', problems);
  if (read === undefined || problems.length > 0) throw new ValidationError(...sortProblems(problems));
  const { description, url, detect, install, references, edges } = read;
  const settings = buildPackageSettings(selectPackageKeys(root), problems);
  const pkg = { ...settings, name, directory: `packages/${name}`, catalog: { name, ownKeys: { catalog: name } } };
  const releases = read.releases
    .map((release) => ({ version: release.version, appVersion: release.appVersion ?? release.version }))
    .sort((left, right) => compareVersions(left.version, right.version));
  return { name, description, url, pkg, detect, install, releases, references, edges };
}

/** Parses the entry on first use. Throws a ValidationError, with the closest name, if there is none. */
export function loadCatalogEntry(name: string): CatalogEntry {
  return entries.getOrInsertComputed(name, () => buildCatalogEntry(name, readEntryNode(name)));
}

/** Every entry, sorted by name. */
export function loadCatalog(): CatalogEntry[] {
  return listCatalogNames().map(loadCatalogEntry);
}

/** The entry's package keys as they are written, without defaults. */
export function readPackageKeys(name: string): JsonMap {
  return toJson(selectPackageKeys(readEntryNode(name))) as JsonMap;
}
