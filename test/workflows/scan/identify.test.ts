import { expect, test } from 'vitest';
import { loadCatalog } from '../../../src/config/index.ts';
import { createWorkloadMatcher, findChartEntry } from '../../../src/workflows/scan/identify.ts';
import { createVersionResolver, formatVersion } from '../../../src/workflows/scan/versions.ts';

const catalog = loadCatalog();

test.each([
  ['base', '1.25.5', '', 'istio-base'],
  ['base', '1.10.0', 'https://github.com/istio/istio', 'istio-base'],
  ['base', '0.1.0', 'our shared objects', undefined],
  ['cert-manager', '1.4.0', 'https://bitnami.com', undefined],
  ['cert-manager', '1.4.0', '', 'cert-manager'],
])('the chart %s %s from "%s" is the entry %s', (chart, version, chartOrigin, expected) => {
  expect(findChartEntry(catalog, { chart, version, chartOrigin })?.name).toBe(expected);
});

test.each([
  ['quay.io/cilium/cilium:v1.17.3@sha256:abc', 'cilium', '1.17.3'],
  ['mirror.example.com:5000/quay/cilium/cilium:v1.17.3', 'cilium', '1.17.3'],
  ['quay.io/cilium/cilium@sha256:abc', 'cilium', undefined],
  ['traefik:v3.4.3', 'traefik', '3.4.3'],
  ['istio/pilot:1.25.5-distroless', 'istiod', '1.25.5'],
  ['quay.io/notcilium/cilium:v1.17.3', undefined, undefined],
])('the image %s is %s %s', (image, name, appVersion) => {
  const match = createWorkloadMatcher(catalog)({ image, labels: {} } as never);
  expect([match?.entry.name, match?.appVersion]).toEqual([name, appVersion]);
});

test.each([
  ['argo-cd', '3.1.5', ['3.2.6', '3.3.9']],
  ['argo-cd', '3.1.12', ['3.2.6', '3.3.9']],
  ['ingress-nginx', '1.11.2', ['1.12.8', '1.13.9']],
])("%s %s without a chart gets a path in the software's own versions", async (name, appVersion, expected) => {
  const entry = catalog.find((candidate) => candidate.name === name);
  const versions = await createVersionResolver()({
    name,
    namespace: '',
    manager: 'none',
    problems: [],
    entry,
    appVersion,
  });
  expect(versions.plan.path.slice(0, 2).map((version) => formatVersion(versions, version))).toEqual(expected);
});

test("a chart below the catalog's oldest, with no known appVersion, gets no path that could skip a minor", async () => {
  const entry = catalog.find(({ name }) => name === 'kyverno');
  const resolveVersions = (version) =>
    createVersionResolver()({ name: 'kyverno', namespace: '', manager: 'argocd', problems: [], entry, version });
  expect(await resolveVersions('2.7.0')).toBeUndefined();
  expect((await resolveVersions('3.2.0')).plan.path).toContain('3.3.9');
});
