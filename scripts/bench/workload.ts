import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';

export const VERSIONS = ['1.0.0', '1.1.0', '1.2.0', '1.3.0'] as const;

export async function writeFiles(root: string, files: Iterable<readonly [string, string]>): Promise<void> {
  for (const [path, text] of files) {
    await mkdir(dirname(join(root, path)), { recursive: true });
    await writeFile(join(root, path), text);
  }
}

export function buildAppNames(prefix: string, count: number): string[] {
  return Array.from({ length: count }, (_, index) => `${prefix}-${index}`);
}

/** Five of an app's six objects. The ConfigMap and the Deployment change with the version. */
function buildNamespacedManifests(name: string, version: string): string {
  const head = (apiVersion: string, kind: string): string =>
    `---\napiVersion: ${apiVersion}\nkind: ${kind}\nmetadata:\n  name: app\n  namespace: ${name}\n`;
  return `${head('v1', 'ServiceAccount')}${head('v1', 'ConfigMap')}data:
  version: "${version}"
  level: info
${head('v1', 'Secret')}stringData:
  token: token-of-${name}
${head('v1', 'Service')}spec:
  selector: {app: app}
  ports:
    - {name: http, port: 80, targetPort: 8080}
${head('apps/v1', 'Deployment')}spec:
  replicas: 0
  selector:
    matchLabels: {app: app}
  template:
    metadata:
      labels: {app: app}
    spec:
      serviceAccountName: app
      containers:
        - name: app
          image: example.com/app:${version}
          envFrom:
            - configMapRef: {name: app}
            - secretRef: {name: app}
`;
}

export function buildManifests(name: string, version: string): string {
  return `apiVersion: v1\nkind: Namespace\nmetadata:\n  name: ${name}\n${buildNamespacedManifests(name, version)}`;
}

/** For kubectl and flux: a directory for each version, with a file for each app. */
export function* buildPlainTree(names: readonly string[], versions: readonly string[]): Iterable<[string, string]> {
  for (const version of versions)
    for (const name of names) yield [`${version}/${name}.yaml`, buildManifests(name, version)];
}

/** For Rungs: the same files, as a package of its own for each app, so that nothing is parsed once for all. */
export function* buildPackages(names: readonly string[], versions: readonly string[]): Iterable<[string, string]> {
  for (const version of versions)
    for (const name of names) yield [`packages/${name}/${version}/all.yaml`, buildManifests(name, version)];
}

export function* buildAppFiles(names: readonly string[], version: string): Iterable<[string, string]> {
  for (const name of names) yield [`apps/${name}.yaml`, `version: ${version}\n`];
}

/** For helmfile: one chart, and a release for each app. Helm creates the namespace. */
export function* buildHelmfileTree(names: readonly string[]): Iterable<[string, string]> {
  yield ['chart/Chart.yaml', `apiVersion: v2\nname: app\nversion: ${VERSIONS[0]}\n`];
  yield ['chart/templates/all.yaml', buildNamespacedManifests('{{ .Release.Namespace }}', '{{ .Chart.Version }}')];
  yield [
    'helmfile.yaml',
    `releases:\n${names.map((name) => `  - {name: ${name}, namespace: ${name}, chart: ./chart}\n`).join('')}`,
  ];
}

export function buildFluxKustomization(version: string): string {
  return `apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: fleet, namespace: default}
spec: {interval: 10m, path: ./${version}, prune: false, sourceRef: {kind: GitRepository, name: fleet}}
`;
}

/** `flux diff` reads its Kustomization's inventory from the cluster. No controller is needed. */
export const FLUX_CRD = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: kustomizations.kustomize.toolkit.fluxcd.io}
spec:
  group: kustomize.toolkit.fluxcd.io
  scope: Namespaced
  names: {kind: Kustomization, plural: kustomizations}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`;
