export { type ClusterIdentity, ClusterMismatchError } from './cluster-id.ts';
export { type ClusterReports, readClusterReports } from './cluster-reports.ts';
export { checkClusterName, checkStatusBranch } from './names.ts';
export { StatusBranch, type StatusBranchOptions } from './status-branch.ts';
