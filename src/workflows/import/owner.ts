import type { KubeObject } from '../../api/object.ts';
import { FatalError, getErrorMessage, ValidationError } from '../../api/problem.ts';
import { hasStatus } from '../../kube/index.ts';
import type { JsonMap } from '../../lib/json.ts';
import { getObjectId } from '../gitops/parse-object.ts';
import type { Owner } from './types.ts';

/** Set by `--detach` when it suspends an owner. The value is the `spec.suspend` from before. */
export const DETACH_ANNOTATION = 'rungs.dev/suspended-before-detach';

/** Each translation may run kustomize or helm. */
export const TRANSLATION_CONCURRENCY = 8;

export function createOwner(object: KubeObject, cluster?: string, parent?: Owner): Owner {
  const lists = { dependsOn: [], apps: [], problems: [], notes: [] };
  return { id: getObjectId(object), object, cluster, parent, settings: {}, ...lists };
}

export function createUnsupportedError(message: string, fix = 'Write this app by hand.'): ValidationError {
  return new ValidationError({ code: 'Unsupported', message, fix });
}

/** Runs `operation`, and records its failure on `owner`, so that one object never stops the import of the others. */
export async function recordFailure<T>(owner: Owner, operation: () => T | Promise<T>): Promise<T | undefined> {
  try {
    return await operation();
  } catch (error) {
    if (error instanceof FatalError || hasStatus(error, 403)) owner.problems.push(getErrorMessage(error));
    else if (!(error instanceof ValidationError)) throw error;
    else
      for (const { at, message, fix } of error.problems)
        owner.problems.push(`${at ? `${at.file}${at.line ? `:${at.line}` : ''}: ` : ''}${message} ${fix}`);
    return undefined;
  }
}

/** Notes each key of `section` that is not in `known`, which lists the translated keys and those without effect. */
export function noteUnknownKeys(owner: Owner, prefix: string, section: object, known: readonly string[]): void {
  const keys = Object.keys(section as JsonMap).filter((key) => !known.includes(key));
  if (keys.length > 0) owner.notes.push(`Not translated: ${keys.map((key) => `${prefix}.${key}`).join(', ')}.`);
}

/** The parent, its parent and so on. A root may manage itself. */
export function listAncestors(owner: Owner): Owner[] {
  const chain = new Set([owner]);
  for (const { parent } of chain) if (parent) chain.add(parent);
  return [...chain].slice(1);
}
