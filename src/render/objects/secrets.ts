import { getBackupNamePrefix, getHookNamePrefix, type Hook } from '../../api/hook.ts';
import { isSecret, type Manifest } from '../../api/object.ts';
import { collectScalars, getNestedField, getNestedMap, type JsonMap } from '../../lib/json.ts';
import { listCredentials } from '../../secrets/credential-names.ts';
import type { Redactor } from '../../secrets/redactor.ts';

/** A Secret's values, both encoded and decoded. */
export function listSecretStrings(secret: JsonMap): string[] {
  const data = collectScalars(secret.data);
  const decoded = data.map((text) => Buffer.from(text, 'base64').toString());
  return [...data, ...decoded, ...collectScalars(secret.stringData)];
}

export function registerSecrets(manifests: readonly Pick<Manifest, 'object'>[], redactor: Redactor): void {
  for (const { object } of manifests) {
    if (object.kind !== 'Secret') continue;
    redactor.add(listSecretStrings(object));
    for (const [key, encoded] of Object.entries(getNestedMap(object, 'data')))
      redactor.addCredential(listCredentials(Buffer.from(String(encoded), 'base64').toString(), key));
    // A Secret exported from a cluster has another, possibly older, copy of its values in this annotation.
    redactor.add(getNestedField(object.metadata, 'annotations', 'kubectl.kubernetes.io/last-applied-configuration'));
  }
}

/** A run's name has only the start of its hook's name. If that ends within a secret, `redactor` would not find the secret. */
export function registerTruncatedNames(hooks: readonly Hook[], redactor: Redactor): void {
  for (const hook of hooks) {
    const { generateName = '', name = generateName } = hook.object.metadata;
    const prefix = name === generateName ? (getHookNamePrefix(hook) ?? '') : getBackupNamePrefix(name);
    if (prefix !== name && !redactor.redact(name).startsWith(redactor.redact(prefix))) redactor.add(prefix);
  }
}

/** A checksum over a Secret allows offline guessing of its values, so it is redacted too. */
export function registerChecksums(manifests: readonly Manifest[], redactor: Redactor): void {
  if (!manifests.some(({ object }) => isSecret(object))) return;
  for (const { object } of manifests) {
    const annotations = collectScalars(getNestedField(object, 'spec', 'template', 'metadata', 'annotations'));
    redactor.add(annotations.filter((text) => /^[0-9a-f]{32,128}$/.test(text)));
  }
}
