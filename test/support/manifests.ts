import { writeYaml } from '../../src/lib/yaml/write.ts';

export function buildConfigMap(name, data = {}, metadata = {}) {
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, ...metadata }, data };
}

/** `pod` is the Pod template's annotations, which tell the sandbox how its Pods behave. */
export function buildDeployment(name, image, { replicas = 1, selector = { app: name }, pod = {} } = {}) {
  const template = { metadata: { labels: selector, annotations: pod }, spec: { containers: [{ name, image }] } };
  return {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name },
    spec: { replicas, selector: { matchLabels: selector }, template },
  };
}

export function buildJob(metadata, image, { pod = {}, spec = {} } = {}) {
  const template = {
    metadata: { annotations: pod },
    spec: { restartPolicy: 'Never', containers: [{ name: 'job', image }] },
  };
  return { apiVersion: 'batch/v1', kind: 'Job', metadata, spec: { backoffLimit: 0, template, ...spec } };
}

export function serializeManifests(...objects) {
  return objects.map(writeYaml).join('---\n');
}

/** The files of a package: one directory for each of `versions`, with the objects that `render` returns for it. */
export function buildPackageFiles(name, versions, render) {
  return Object.fromEntries(
    versions.map((version) => [`packages/${name}/${version}/all.yaml`, serializeManifests(...render(version))]),
  );
}

/** A schemaless CRD. `group` must be unique to the test. The last of `versions` is the storage version. */
export function buildCrd(kind, group, versions = ['v1'], { metadata = {}, spec = {} } = {}) {
  const plural = `${kind.toLowerCase()}s`;
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}`, ...metadata },
    spec: {
      group,
      scope: 'Namespaced',
      names: { kind, plural },
      versions: versions.map((name) => ({
        name,
        served: true,
        storage: name === versions.at(-1),
        subresources: { status: {} },
        schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
      })),
      ...spec,
    },
  };
}

export function buildWidgetCrd(group, versions = ['v1'], overrides = {}) {
  return buildCrd('Widget', group, versions, overrides);
}

export function buildWidget(apiVersion, name, spec = {}, metadata = {}) {
  return { apiVersion, kind: 'Widget', metadata: { name, ...metadata }, spec };
}

export function buildNamespace(name, metadata = {}) {
  return { apiVersion: 'v1', kind: 'Namespace', metadata: { name, ...metadata } };
}

export function buildPvc(name, metadata = {}) {
  const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
  return { apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata: { name, ...metadata }, spec };
}

export function buildStatefulSet(name, image, { spec = {}, ...options } = {}) {
  const base = buildDeployment(name, image, options);
  return { ...base, kind: 'StatefulSet', spec: { ...base.spec, serviceName: name, ...spec } };
}

/** A copy of `workload` with `fields` merged into its first container. */
export function patchContainer(workload, fields) {
  const copy = structuredClone(workload);
  Object.assign(copy.spec.template.spec.containers[0], fields);
  return copy;
}

/** The files of a package, from each version's objects. */
export function buildPackage(name, objectsByVersion) {
  return buildPackageFiles(name, Object.keys(objectsByVersion), (version) => objectsByVersion[version]);
}

export function buildSecret(name, stringData, overrides = {}) {
  return { apiVersion: 'v1', kind: 'Secret', metadata: { name }, stringData, ...overrides };
}

/** A package whose every version is one ConfigMap, called `name`, that holds the version. */
export function buildVersionedPackage(name, versions = ['1.0.0', '1.1.0', '1.2.0']) {
  return buildPackageFiles(name, versions, (version) => [buildConfigMap(name, { version })]);
}

/** App files to commit as deleted. */
export function deleteAppFiles(...apps) {
  return Object.fromEntries(apps.map((app) => [`apps/${app}.yaml`, null]));
}

/** A StatefulSet whose Pods each get a PVC, `data-NAME-ORDINAL`. */
export function buildStatefulSetWithPvcs(name, image, { spec = {}, ...options } = {}) {
  const volumeClaimTemplates = [{ metadata: { name: 'data' }, spec: buildPvc('data').spec }];
  return buildStatefulSet(name, image, { ...options, spec: { volumeClaimTemplates, ...spec } });
}

export function buildLoadBalancer(name, selector = { app: name }) {
  const spec = { type: 'LoadBalancer', selector, ports: [{ port: 80 }] };
  return { apiVersion: 'v1', kind: 'Service', metadata: { name }, spec };
}
