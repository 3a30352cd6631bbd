import { createDispatcher, type DispatcherOptions } from '../http/dispatcher.ts';
import { createSender } from './send.ts';
import type { Forge, ProviderRepository } from './types.ts';

/** Sends no request. Imports only the client library for `repository.kind`. */
export async function connectForge(repository: ProviderRepository, options?: DispatcherOptions): Promise<Forge> {
  const create =
    repository.kind === 'gitlab'
      ? (await import('./gitlab.ts')).createGitlabForge
      : (await import('./github.ts')).createGithubForge;
  return create(repository, createSender(repository, await createDispatcher(options)));
}
