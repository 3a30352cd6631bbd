export { listFacts, summarizeApp } from './app-summary.ts';
export { getStepDurationMs } from './duration.ts';
export { createEventRecorder } from './event-recorder.ts';
export { Fleet, type FleetEntry } from './fleet.ts';
export { createEventLogger, createLogger } from './log.ts';
export { escapeInline } from './markdown.ts';
export { type CommandTarget, listNextActions } from './next-actions.ts';
export { formatMarkdown } from './plan-markdown.ts';
export { formatClusterPlans, formatPlans } from './plan-text.ts';
export { formatMigrationLines, listBackups } from './preparation-text.ts';
export {
  formatChange,
  formatPhaseCounts,
  formatPinnedLines,
  formatStatus,
  formatStatuses,
  type StatusView,
} from './status-text.ts';
export { buildLabelledSteps, buildStepList } from './step-list.ts';
export { formatTable, pluralize, stripControlCharacters } from './text.ts';
export { TransitionDetector } from './transitions.ts';
