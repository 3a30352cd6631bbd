import type { Forge } from './types.ts';

/** Forges trim stored text and change its line endings. */
export function isSameText(left: string, right: string): boolean {
  return left.replaceAll('\r\n', '\n').trim() === right.replaceAll('\r\n', '\n').trim();
}

/**
 * Creates or updates one comment on pull request `number`. `scope` distinguishes it from the comments of jobs that plan
 * other clusters. `write` receives the maximum body size in bytes.
 */
export async function upsertComment(
  forge: Forge,
  number: number,
  scope: string,
  write: (limit: number) => string,
): Promise<'created' | 'updated' | 'unchanged'> {
  const marker = `<!-- rungs plan ${scope.replace(/[^\w./]/g, '_')} -->\n\n`;
  const body = marker + write(forge.textLimit - marker.length);
  const previous = (await forge.ownComments(number)).find((comment) => comment.body.startsWith(marker.trim()));
  if (previous && isSameText(previous.body, body)) return 'unchanged';
  await (previous ? forge.editComment(number, previous.id, body) : forge.addComment(number, body));
  return previous ? 'updated' : 'created';
}
