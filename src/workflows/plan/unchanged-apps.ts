import { decodeBytes } from '../../api/files/text.ts';
import type { ObjectRef } from '../../api/object.ts';
import { collectProblems } from '../../api/problem.ts';
import { listFilesRecursively } from '../../api/tree-listing.ts';
import { resolveVersionRules } from '../../api/version-rules.ts';
import type { Installation } from '../../installation/index.ts';
import type { PlanContext } from '../../planner/index.ts';
import { loadVersion } from '../../planner/index.ts';
import type { InstalledApp } from './baseline.ts';

const WORD = /[\w.-]+/g;
/** YAML escapes, tags and SOPS ciphertext can encode a name that a text search would miss. */
const ENCODED_TEXT = /\\[xuU\r\n]|!!|!<|%TAG|ENC\[/;

/** The record of an app that is Synced at its target, with the `requires` that other apps are checked against. */
export function getUnchangedRecord({ status, record, resolved }: InstalledApp): Installation | undefined {
  const { installed, attempt, removal } = record;
  if (status.phase !== 'Synced' || !installed || attempt || removal) return undefined;
  if (resolved?.path.target !== installed.version || resolved.problems.length > 0) return undefined;
  return {
    ...record,
    installed: { ...installed, requires: resolveVersionRules(resolved.pkg, installed.version).requires.apps },
  };
}

/** The words in a version's plain manifests. Undefined if object names are known only after rendering. */
async function collectManifestWords(
  context: PlanContext,
  { resolved, version }: InstalledApp,
): Promise<Set<string> | undefined> {
  if (resolved === undefined || resolved.app.patches.length > 0) return undefined;
  const { kind, templates, patches } = (await loadVersion(context, resolved, version)).packageVersion;
  const { tree, directory } = await resolved.source.loadRelease(version);
  if (kind !== 'manifests' || templates.length + patches.length > 0 || directory === undefined) return undefined;
  const words = new Set([resolved.app.namespace]);
  for (const file of (await listFilesRecursively(tree, directory)).filter((path) => /\.(ya?ml|json)$/i.test(path))) {
    const text = decodeBytes((await tree.read(file)) ?? new Uint8Array());
    if (ENCODED_TEXT.test(text)) return undefined;
    for (const word of text.match(WORD) ?? []) words.add(word);
  }
  return words;
}

/** Returns a test, far cheaper than a render, of whether an app may own one of `refs`. It has no false negatives. */
export function createOwnerFilter(
  context: PlanContext,
  refs: readonly ObjectRef[],
): (app: InstalledApp) => Promise<boolean> {
  const names = new Set(refs.map(({ namespace, name }) => `${namespace} ${name}`));
  const wordLists = [...names].map((name): string[] => name.match(WORD) ?? []);
  return async (app) => {
    if (wordLists.length === 0) return false;
    const words = await collectProblems([], () => collectManifestWords(context, app));
    return words === undefined || wordLists.some((wordList) => wordList.every((word) => words.has(word)));
  };
}
