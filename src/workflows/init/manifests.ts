import { readManifestFile } from '../../../config/manifests.ts';
import { readManifests } from '../../api/files/manifests.ts';
import type { KubeObject } from '../../api/object.ts';
import { isList, isMap, type Json, type JsonMap } from '../../lib/json.ts';
import { buildFileSettings } from './credentials.ts';
import { formatRunArguments, type InstallSpec } from './install-spec.ts';

const PLACEHOLDER = /^\$\{\{ (\w+) \}\}$/;

function parseManifests(text: string, file: string): KubeObject[] {
  return readManifests(Buffer.from(text), file).map(({ object }) => object);
}

/** Omits a key whose placeholder has no entry in `values`. */
function substitutePlaceholders(node: Json | undefined, values: JsonMap): Json | undefined {
  if (isList(node)) return node.map((item) => substitutePlaceholders(item, values) ?? null);
  if (isMap(node)) {
    const filled = Object.entries(node).map(([key, value]) => [key, substitutePlaceholders(value, values)]);
    return Object.fromEntries(filled.filter(([, value]) => value !== undefined));
  }
  const name = typeof node === 'string' ? PLACEHOLDER.exec(node)?.[1] : undefined;
  return name === undefined ? node : values[name];
}

export function loadCrdManifests(): KubeObject[] {
  return parseManifests(readManifestFile('crd.yaml'), 'crd.yaml');
}

/** Builds every object except the Secret. A new `secretVersion` restarts the Pod, to reload its environment. */
export function buildManifests(
  installSpec: InstallSpec,
  secretKeys: readonly string[],
  secretVersion?: string,
): KubeObject[] {
  const { namespace, image, replicas, memory, secret, imagePullSecret, settings } = installSpec;
  const values = {
    namespace,
    image,
    replicas,
    memory,
    secret,
    secretVersion,
    binding: `rungs:${namespace}`,
    args: formatRunArguments({ ...settings, ...buildFileSettings(secretKeys) }),
    imagePullSecrets: imagePullSecret === undefined ? undefined : [{ name: imagePullSecret }],
  };
  return [
    ...loadCrdManifests(),
    ...parseManifests(readManifestFile('install.yaml'), 'install.yaml').map(
      (object) => substitutePlaceholders(object, values) as KubeObject,
    ),
  ];
}
