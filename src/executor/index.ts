export { executeStep, reviseInstalled, storeRevisionSecrets } from './execute-step.ts';
export type { MaintenanceResult } from './maintain-app.ts';
export { maintainApp } from './maintain-app.ts';
export type { ExecutionContext, ExecutorCache } from './operation/context.ts';
export { StepError } from './operation/context.ts';
export { executeRetryRequest } from './requests.ts';
export type { PruneState } from './tasks/prune.ts';
export { getPruneState } from './tasks/prune.ts';
export { executeUninstall } from './uninstall.ts';
