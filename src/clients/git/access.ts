// The identity and credentials shared by the in-process git client and the git CLI.
import { resolve } from 'node:path';
import { encodeBasicAuth } from '../../lib/http-headers.ts';
import type { HttpAddress } from './address.ts';
import type { RepositoryOptions } from './types.ts';

export const AUTHOR = { name: 'Rungs', email: 'rungs@localhost' } as const;

const TOKEN_USERNAME = 'x-access-token';

function buildAuthorizationHeader(
  address: HttpAddress,
  { token, username, authScheme }: RepositoryOptions,
): string | undefined {
  // A token read from a file or a Secret often ends in a newline.
  const password = token?.trim() || address.password;
  if (!password && !address.username) return undefined;
  if (authScheme === 'bearer') return password ? `Bearer ${password}` : undefined;
  return encodeBasicAuth(username || address.username || TOKEN_USERNAME, password);
}

/** Returns the `Authorization` header. After `invalidate`, the next call returns one with a new token. */
export async function resolveAuthorization(
  address: HttpAddress,
  options: RepositoryOptions,
): Promise<{ header?: string; invalidate?(): void }> {
  const { tokenSource } = options;
  if (!tokenSource) return { header: buildAuthorizationHeader(address, options) };
  const token = await tokenSource.getToken();
  return { header: encodeBasicAuth(TOKEN_USERNAME, token), invalidate: () => tokenSource.invalidateToken(token) };
}

/** Quotes `file` as an ssh option value: ssh splits values at spaces and expands `%` in paths. */
export function quoteSshPath(file: string): string {
  return `"${resolve(file).replace(/["\\]/g, '\\$&').replaceAll('%', '%%')}"`;
}
