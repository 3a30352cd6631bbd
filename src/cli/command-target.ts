import type { CommandTarget } from '../reporting/index.ts';
import { DEFAULT_SYSTEM_NAMESPACE, type GlobalFlags } from './flags.ts';

/** The flags that a suggested command needs, to reach the same cluster and records as this one. */
export function getCommandTarget({ kubeconfig, context, systemNamespace }: GlobalFlags): CommandTarget {
  return {
    kubeconfig,
    context,
    systemNamespace: systemNamespace === DEFAULT_SYSTEM_NAMESPACE ? undefined : systemNamespace,
  };
}
