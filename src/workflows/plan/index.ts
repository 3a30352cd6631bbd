export { APP_CONCURRENCY, type RenderedApp } from './baseline.ts';
export type { ClusterPlanner } from './cluster-planner.ts';
export { openHistory } from './history.ts';
export { checkAppDirectory, checkIgnoredManifests } from './ignored-input.ts';
export { type PlanSettings, withClusterPlanners } from './open-planners.ts';
export { previewApps } from './preview.ts';
export { checkSkippedHooks } from './skipped-hooks.ts';
