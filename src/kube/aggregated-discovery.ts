import type { ApiClient } from './client.ts';
import type { DiscoveredResource } from './resource.ts';

const ACCEPT = 'application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json';

interface VersionDiscovery {
  readonly version: string;
  /** `Stale` while an aggregated API server is down. */
  readonly freshness?: string;
  readonly resources?: readonly {
    readonly resource: string;
    /** Empty for a resource that has only subresources. */
    readonly responseKind?: { readonly kind?: string };
    readonly scope: string;
    readonly verbs: readonly string[] | null;
  }[];
}

interface GroupDiscoveryList {
  /** Absent before Kubernetes 1.30, which answers with a list of group names. */
  readonly items?: readonly { readonly metadata: { readonly name: string }; readonly versions?: VersionDiscovery[] }[];
}

/**
 * The resources of every API version outside the core group, in one request. Never rejects: a version that is missing
 * from the result has to be requested by itself, which also reveals its error.
 */
export async function fetchAggregatedResources(client: ApiClient): Promise<Map<string, DiscoveredResource[]>> {
  const list = await client
    .request<GroupDiscoveryList>({ method: 'GET', path: '/apis', accept: ACCEPT, bypassQueue: true })
    .catch(() => undefined);
  const byVersion = new Map<string, DiscoveredResource[]>();
  for (const { metadata, versions = [] } of list?.items ?? []) {
    for (const { version, resources = [] } of versions.filter(({ freshness }) => freshness === 'Current')) {
      const apiVersion = `${metadata.name}/${version}`;
      byVersion.set(
        apiVersion,
        resources.flatMap(({ resource: plural, responseKind: { kind } = {}, scope, verbs }) =>
          kind ? { apiVersion, kind, plural, namespaced: scope === 'Namespaced', verbs: verbs ?? [] } : [],
        ),
      );
    }
  }
  return byVersion;
}
