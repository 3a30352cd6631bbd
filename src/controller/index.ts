export { AppRegistry } from './app-registry.ts';
export type { ControllerOptions } from './controller.ts';
export { Controller } from './controller.ts';
export type { StepApproval } from './execute-decision.ts';
export { describeSuspension } from './result.ts';
export { StatusCache } from './status-cache.ts';
