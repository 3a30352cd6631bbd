export { upsertComment } from './comment.ts';
export { createStatusPublisher } from './commit-status.ts';
export { connectForge } from './connect.ts';
export { createGithubAppTokenSource, type GithubAppOptions } from './github-app.ts';
export { detectCiPullRequest, getApiUrl, locateForge, locateProviderRepository } from './locate.ts';
export { ProposalBranches } from './proposal-branch.ts';
export { type ProposalResult, proposeBump } from './propose.ts';
export type { Forge, ForgeKind, ProviderRepository } from './types.ts';
