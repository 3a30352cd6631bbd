import { gzipSync } from 'node:zlib';
import type { KubeObject } from '../../src/api/object.ts';
import type { JsonMap } from '../../src/lib/json.ts';

interface RecordOptions {
  readonly revision?: number;
  readonly status?: string;
  readonly kind?: 'Secret' | 'ConfigMap';
  readonly manifest?: string;
  readonly hooks?: readonly string[];
  readonly values?: JsonMap;
  readonly notes?: string;
  /** Further keys of Chart.yaml. */
  readonly metadata?: JsonMap;
}

/** One revision as Helm stores it, for states that helm reaches only by crashing or by waiting for a timeout. */
export function buildReleaseStorage(
  name: string,
  chart: string,
  version: string,
  { revision = 1, status = 'deployed', kind = 'Secret', manifest = '', ...options }: RecordOptions = {},
): KubeObject {
  const record = {
    name,
    info: { status, description: JSON.stringify(options.values), notes: options.notes },
    chart: { metadata: { name: chart, version, ...options.metadata }, lock: null, templates: [] },
    config: options.values,
    manifest,
    hooks: options.hooks?.map((text) => ({ manifest: text })),
    version: revision,
  };
  const text = gzipSync(JSON.stringify(record)).toString('base64');
  return {
    apiVersion: 'v1',
    kind,
    metadata: {
      name: `sh.helm.release.v1.${name}.v${revision}`,
      labels: { owner: 'helm', name, status, version: String(revision) },
    },
    data: { release: kind === 'Secret' ? btoa(text) : text },
  };
}
