import { expect, test } from 'vitest';
import { lintFiles, summarizeProblems } from './support.ts';

const WIDGETS = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec: {group: example.com, names: {kind: Widget}}
`;

test.each([
  ['apps/v1', 'DEPLOYMENT', 'Deployment'],
  ['v1', 'Configmap', 'ConfigMap'],
  ['rbac.authorization.k8s.io/v1', 'role', 'Role'],
  ['example.com/v1', 'widget', 'Widget'],
  ['example.com/v1', 'JOB', undefined],
])('in %s, the kind %s is a misspelling of %s', async (apiVersion, kind, expectedKind) => {
  const report = await lintFiles({
    'apps/web.yaml': 'version: 1.0.0',
    'packages/web/1.0.0/a.yaml': `apiVersion: ${apiVersion}\nkind: ${kind}\nmetadata: {name: a}\n`,
    'packages/web/1.0.0/crd.yaml': WIDGETS,
  });
  expect(summarizeProblems(report)).toEqual(expectedKind ? ['error InvalidManifest packages/web/1.0.0/a.yaml:1'] : []);
  expect(report.problems[0]?.fix).toEqual(expectedKind && expect.stringContaining(`kind: ${expectedKind}`));
});
