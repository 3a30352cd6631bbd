export { formatScanMarkdown, formatScanText } from './report.ts';
export { scanCluster } from './scan.ts';
