export type { ParameterState } from '../api/app.ts';
export { isSameQuantity } from '../api/quantity.ts';
export { satisfies } from '../api/version.ts';
export { intersectRanges, resolveVersionRules } from '../api/version-rules.ts';
export { checkKubernetesVersion, checkPathRules, findTestedRule, listReleaseNotes } from './advice.ts';
export { bindReleases, planCatalogPath } from './catalog-path.ts';
export { findDependencyCycles } from './cycles.ts';
export { type AppUpgrade, type BlockReason, findBlockReason, findDeadlocks } from './deadlocks.ts';
export { type Difference, findDifferences } from './differences.ts';
export { reportUnorderedTags } from './gaps.ts';
export { findImmutableChanges, getReplacementPolicy, type ImmutableChange } from './immutable.ts';
export { findNewestRelease } from './newest-release.ts';
export {
  type DeclaredStep,
  planAdoptedParameters,
  planParameters,
  type StepParameters,
} from './parameters.ts';
export type { PathRequest } from './path.ts';
export { planPath, type UpgradePath } from './path.ts';
export { describeMinAge, hasMinAge } from './release-age.ts';
export { listRemovedApis, type RemovedApi } from './removed-apis.ts';
export { findNextFreezeStart, findScheduleBlock, type ScheduleBlock } from './schedule.ts';
export { planSequence, type SequenceApp, type SequenceRelease } from './sequence.ts';
export { isSkipped } from './target.ts';
export { listLeafPaths } from './user-values.ts';
export { VersionGraph } from './version-graph.ts';
export { getWindowState } from './window.ts';
