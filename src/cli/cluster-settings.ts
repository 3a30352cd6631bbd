import type { ClusterSettings } from '../manager/index.ts';
import type { GlobalFlags } from './flags.ts';

/** What a command needs to connect to the cluster and find the Installation records. */
export function buildClusterSettings({ kubeconfig, context, systemNamespace }: GlobalFlags): ClusterSettings {
  return { kubeconfig, context, systemNamespace, env: process.env };
}
