import { readFileSync } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { flattenLists, parseFile } from '../../api/files/manifests.ts';
import { createFileError, decodeText } from '../../api/files/text.ts';
import { LIMITS } from '../../api/limits.ts';
import type { KubeObject } from '../../api/object.ts';
import type { HealthRule } from '../../api/package.ts';
import { collectProblems, formatProblems, getErrorMessage, type Problem } from '../../api/problem.ts';
import { evaluateHealth, findPackageRule, type Health } from '../../kube/health/index.ts';
import { getNestedMap, isMap } from '../../lib/json.ts';
import { formatTable } from '../../reporting/text.ts';
import type { GlobalFlags } from '../flags.ts';
import { print, printError } from '../output.ts';

type HealthFlags = GlobalFlags & { readonly package?: string };

interface ObjectHealth {
  readonly file: string;
  readonly kind: string;
  readonly name: string;
  readonly health: Health['state'];
  /** Empty for a healthy object. */
  readonly message: string;
}

async function readInput(file: string): Promise<Uint8Array> {
  try {
    return file === '-' ? await buffer(process.stdin) : readFileSync(file);
  } catch (error) {
    const message = `The file cannot be read: ${getErrorMessage(error)}.`;
    throw createFileError({ file }, message, 'Pass the path of a file, or - for stdin.');
  }
}

/** The parser is imported on demand, because it loads the schemas of every configuration file. */
async function readPackageRules(file: string): Promise<readonly HealthRule[]> {
  const { parsePackage } = await import('../../config/package-file.ts');
  return parsePackage(decodeText(await readInput(file), file, LIMITS.settingsFileBytes), file).health;
}

/**
 * Appends each invalid document to `problems` and returns the others. Unlike a manifest, an object needs no name here:
 * a sample written to try a rule often has only a status.
 */
async function readObjects(file: string, problems: Problem[]): Promise<KubeObject[]> {
  const { documents, problems: syntaxProblems } = parseFile(await readInput(file), file, 'kubectl');
  problems.push(...syntaxProblems);
  const fix = 'Pass objects as `kubectl get -o yaml` prints them.';
  if (documents.length === 0 && syntaxProblems.length === 0) {
    problems.push({ code: 'InvalidManifest', at: { file }, message: 'The file is empty.', fix });
  }
  return documents
    .flatMap((document) => [...flattenLists(document)])
    .flatMap(({ value, at }) => {
      if (isMap(value) && typeof value.apiVersion === 'string' && typeof value.kind === 'string') {
        return { ...value, metadata: getNestedMap(value, 'metadata') } as KubeObject;
      }
      problems.push({
        code: 'InvalidManifest',
        at,
        message: 'This document is not an object with apiVersion and kind.',
        fix,
      });
      return [];
    });
}

function formatResults(results: readonly ObjectHealth[]): string {
  const rows = results.map(({ file, kind, name, health, message }) => [
    file,
    name ? `${kind}/${name}` : kind,
    health,
    message,
  ]);
  return rows.length > 0 ? formatTable([['FILE', 'OBJECT', 'HEALTH', 'MESSAGE'], ...rows]) : 'No objects.';
}

/** Exits 0 whatever the health of the objects, and 1 if some input is invalid. */
export async function runHealthCommand(flags: HealthFlags, files: string[]): Promise<number> {
  const rules = flags.package === undefined ? [] : await readPackageRules(flags.package);
  const unusedRules = new Set(rules);
  const results: ObjectHealth[] = [];
  const problems: Problem[] = [];
  for (const file of files) {
    for (const object of (await collectProblems(problems, () => readObjects(file, problems))) ?? []) {
      const rule = findPackageRule(rules, object);
      if (rule) unusedRules.delete(rule);
      const result = evaluateHealth(object, rule);
      const message = result.state === 'Healthy' ? '' : result.reason;
      results.push({
        file,
        kind: object.kind,
        name: String(object.metadata.name ?? ''),
        health: result.state,
        message,
      });
    }
  }
  print(flags, { objects: results }, () => formatResults(results));
  for (const { kind } of unusedRules) {
    printError(`${flags.package}  warning: The health rule for ${kind} was applied to no object.`);
  }
  if (problems.length > 0) printError(formatProblems(problems));
  return problems.length > 0 ? 1 : 0;
}
