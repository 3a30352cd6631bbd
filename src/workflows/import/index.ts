export { executeDetach } from './detach.ts';
export { planDetach } from './detach-plan.ts';
export { importApps } from './import.ts';
export { formatCheckCommand, formatDetachSummary, formatImportReport, summarizeDetach } from './report-text.ts';
