import type { Repository, RepositoryOptions } from './types.ts';

export { AUTHOR, quoteSshPath, resolveAuthorization } from './access.ts';
export { getRepositoryIdentity, isSameRepository, parseAddress } from './address.ts';
export { describeCheckout } from './checkout.ts';
export { LocalGit } from './local-git.ts';
export { createMemoryTree } from './memory-tree.ts';
export { computeBlobId } from './object-id.ts';
export { signCommit } from './sign-commit.ts';
export { PushRejectedError, type Refs, type Repository, type RepositoryOptions } from './types.ts';
export { openWorkingTree } from './working-tree.ts';

/** Validates `options` and sends no request. isomorphic-git is imported lazily to keep `lint` startup fast. */
export async function openRepository(options: RepositoryOptions): Promise<Repository> {
  const { CachedRepository } = await import('./repository.ts');
  return CachedRepository.open(options);
}
