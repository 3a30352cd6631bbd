import { formatKindName, getObjectRef, isSecret, type KubeObject, type Manifest } from '../../api/object.ts';
import { ValidationError } from '../../api/problem.ts';
import { collectScalars } from '../../lib/json.ts';
import { ALLOW_CIPHERTEXT_ANNOTATION, allowsCiphertext, CIPHERTEXT } from '../../secrets/sops/ciphertext.ts';

/** Objects are immutable and shared between renders, so each is scanned once. */
const verifiedObjects = new WeakSet<KubeObject>();

/** Throws if an object contains a SOPS-encrypted value. Every render passes through this check last. */
export function rejectCiphertext(manifests: readonly Manifest[]): void {
  const problems = manifests.flatMap(({ object, at }) => {
    const field = verifiedObjects.has(object) ? undefined : findCiphertextField(object);
    if (field === undefined) {
      verifiedObjects.add(object);
      return [];
    }
    // A fully encrypted document has no readable name.
    const name = formatKindName(getObjectRef(object));
    return {
      code: 'InvalidManifest',
      at,
      message: `${CIPHERTEXT.test(name) ? 'This object' : name} contains SOPS ciphertext in ${field}.`,
      fix: `Keep the value in a complete SOPS file that Rungs has the key for. If the cluster decrypts it, annotate the object with ${ALLOW_CIPHERTEXT_ANNOTATION}: "true".`,
    } as const;
  });
  if (problems.length > 0) throw new ValidationError(...problems);
}

function findCiphertextField(object: KubeObject): string | undefined {
  // The schema descriptions of a SOPS operator's CRD can quote ciphertext.
  if (allowsCiphertext(object) || object.kind === 'CustomResourceDefinition') return undefined;
  const base64Field = isSecret(object) ? 'data' : 'binaryData';
  return Object.keys(object).find((field) =>
    collectScalars(object[field]).some(
      (text) => CIPHERTEXT.test(text) || (field === base64Field && CIPHERTEXT.test(`${Buffer.from(text, 'base64')}`)),
    ),
  );
}
