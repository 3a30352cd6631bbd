import { isBuiltInApiVersion } from '../../api/built-in-kinds.ts';
import type { Manifest } from '../../api/object.ts';
import { getNestedField, getNestedList } from '../../lib/json.ts';

const CAPABILITY_CHECK = /(APIVersions\.Has\s+")([\w./-]+)(?=")/g;

/** A built-in group/version, which Helm reports as available whether or not the cluster serves it. */
const BUILT_IN_API_VERSION = /^(\w+|[\w.]+\.k8s\.io)\/v\w+$/;

const QUOTED_API = /"([a-z\d.-]+\/v\w+)(\/\w+)?"/g;

/** The custom APIs that template `actions` test for, directly or through a helper such as `apiVersions.has`. */
export function listCheckedApis(actions: readonly string[]): string[] {
  return actions
    .filter((action) => /apiVersions/i.test(action))
    .flatMap((action) => [...action.matchAll(QUOTED_API)])
    .flatMap(([, apiVersion = '', kind = '']) => (isBuiltInApiVersion(apiVersion) ? [] : apiVersion + kind));
}

/** The API versions that the CRDs in `manifests` serve, as `group/version` and as `group/version/Kind`. */
export function listDefinedApiVersions(manifests: readonly Manifest[]): string[] {
  return manifests.flatMap(({ object: { kind, spec } }) => {
    const versions = kind === 'CustomResourceDefinition' ? getNestedList(spec, 'versions') : [];
    return versions
      .filter((version) => getNestedField(version, 'served') === true)
      .map((version) => `${getNestedField(spec, 'group')}/${getNestedField(version, 'name')}`)
      .flatMap((apiVersion) => [apiVersion, `${apiVersion}/${getNestedField(spec, 'names', 'kind')}`]);
  });
}

/**
 * Rewrites `APIVersions.Has` calls so that they return what they would under `helm install`. `--api-versions` is not
 * enough: it only adds to Helm's compiled-in list, so a chart would pick policy/v1beta1 on a cluster that removed it,
 * and Helm 4 ignores it when connected. A `pending` version becomes `v1`, and a built-in one that is not `served`
 * becomes one that never exists.
 */
export function rewriteCapabilityChecks(
  template: Uint8Array,
  served: readonly string[] | undefined,
  pending: readonly string[],
): Uint8Array {
  if (served === undefined && pending.length === 0) return template;
  const text = Buffer.from(template).toString('latin1');
  const changed = text.replace(CAPABILITY_CHECK, (check, call: string, version: string) => {
    if (pending.includes(version)) return `${call}v1`;
    return served && BUILT_IN_API_VERSION.test(version) && !served.includes(version)
      ? `${call}unserved/${version}`
      : check;
  });
  return changed === text ? template : Buffer.from(changed, 'latin1');
}
