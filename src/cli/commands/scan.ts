import { FatalError } from '../../api/problem.ts';
import { loadCatalog } from '../../config/index.ts';
import { ClusterContext } from '../../installation/index.ts';
import { ApiError, createApiClient } from '../../kube/index.ts';
import { createServices } from '../../manager/index.ts';
import { formatScanMarkdown, formatScanText, scanCluster } from '../../workflows/scan/index.ts';
import { buildClusterSettings } from '../cluster-settings.ts';
import { parseKubeVersionFlag } from '../flag-values.ts';
import type { RenderFlags } from '../flags.ts';
import { print } from '../output.ts';
import { buildRenderSettings } from '../settings.ts';

interface ScanFlags extends RenderFlags {
  readonly kubeVersion?: string;
  readonly ignore?: readonly string[];
  readonly offline?: boolean;
  readonly namespace?: readonly string[];
}

export async function runScanCommand(flags: ScanFlags): Promise<number> {
  const kubeVersion = parseKubeVersionFlag(flags.kubeVersion);
  if (flags.namespace?.includes('')) throw new FatalError('--namespace is empty. Omit it to scan all namespaces.');
  const namespaces = flags.namespace && [...new Set(flags.namespace)];
  const services = createServices(buildRenderSettings(flags));
  const client = await createApiClient(buildClusterSettings(flags));
  const cluster = new ClusterContext(client, flags.systemNamespace);
  try {
    const request = {
      catalog: loadCatalog(),
      offline: flags.offline,
      kubeVersion,
      namespaces,
      ignoredApps: flags.ignore,
    };
    const report = await scanCluster({ ...services, cluster: cluster.createReader() }, request);
    print(flags, report, () => (flags.output === 'markdown' ? formatScanMarkdown : formatScanText)(report));
    return 0;
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    throw new FatalError(`Cannot read the cluster's version: ${error.message}. Check the kubeconfig's user.`);
  } finally {
    await Promise.all([cluster.close(), client.close(), services.sources.close()]);
  }
}
