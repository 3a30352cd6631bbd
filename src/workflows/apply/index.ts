export { applyWorkingTree, openWorkingSnapshot } from './apply.ts';
