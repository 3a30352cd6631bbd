import type { PlanContext } from '../../planner/index.ts';
import type { GitSources } from './git-sources.ts';
import type { SecretTokens } from './secret-tokens.ts';

/** The dependencies of one import. */
export interface ImportContext {
  readonly services: PlanContext;
  readonly git: GitSources;
  readonly tokens: SecretTokens;
}
