// Verifies cosign signatures with a public key, in both formats. The transparency log is not consulted.

import { createPublicKey, type KeyObject, verify } from 'node:crypto';
import { decodeBytes } from '../api/files/text.ts';
import { getNestedField, getNestedList, type Json, parseJson } from '../lib/json.ts';
import { DIGEST } from './digest.ts';
import { createInvalidSourceError } from './errors.ts';
import type { OciRepository } from './oci-client.ts';

const SIGNATURE_ANNOTATION = 'dev.cosignproject.cosign/signature';
const BUNDLE_MEDIA_TYPE = /^application\/vnd\.dev\.sigstore\.bundle/;
/** Any other predicate is an attestation, such as a scan report, which does not approve the chart. */
const SIGNATURE_PREDICATE = 'https://sigstore.dev/cosign/sign/v1';
const MAX_SIGNATURES = 100;

export function parsePublicKey(bytes: Uint8Array | undefined, file: string): KeyObject {
  try {
    return createPublicKey(decodeBytes(bytes ?? new Uint8Array()));
  } catch {
    const cause = bytes ? 'holds no public key in PEM form' : 'does not exist';
    throw createInvalidSourceError(`${file} ${cause}.`, 'Set publicKeyFile to cosign.pub, relative to package.yaml.');
  }
}

function isSignedBy(key: KeyObject, data: Uint8Array, signature: Json | undefined): boolean {
  const algorithm = key.asymmetricKeyType === 'ed25519' ? null : 'sha256';
  return typeof signature === 'string' && verify(algorithm, data, key, Buffer.from(signature, 'base64'));
}

/** A DSSE envelope, whose signatures cover the pre-authentication encoding of an in-toto statement. */
function isValidBundle(bundle: Buffer, key: KeyObject, digest: string): boolean {
  const envelope = getNestedField(parseJson(bundle), 'dsseEnvelope');
  const type = String(getNestedField(envelope, 'payloadType'));
  const payload = Buffer.from(String(getNestedField(envelope, 'payload')), 'base64');
  const signed = Buffer.concat([Buffer.from(`DSSEv1 ${Buffer.byteLength(type)} ${type} ${payload.length} `), payload]);
  const statement = parseJson(payload);
  return (
    getNestedList(envelope, 'signatures').some((entry) => isSignedBy(key, signed, getNestedField(entry, 'sig'))) &&
    getNestedField(statement, 'predicateType') === SIGNATURE_PREDICATE &&
    getNestedList(statement, 'subject').some(
      (subject) => `sha256:${getNestedField(subject, 'digest', 'sha256')}` === digest,
    )
  );
}

/** The manifests that may hold signatures of `digest`: its `.sig` tag, and its referrers by API or by tag. */
async function* listSignatureManifests(repository: OciRepository, digest: string): AsyncGenerator<unknown> {
  const tag = digest.replace(':', '-');
  yield await repository.readDocument(`manifests/${tag}.sig`);
  const index =
    (await repository.readDocument(`referrers/${digest}`)) ?? (await repository.readDocument(`manifests/${tag}`));
  for (const entry of getNestedList(index, 'manifests').slice(0, MAX_SIGNATURES))
    yield await repository.readDocument(`manifests/${encodeURIComponent(String(getNestedField(entry, 'digest')))}`);
}

/** Throws unless `key` has signed the manifest `digest`. `name` is the chart and its tag. */
export async function verifySignature(
  repository: OciRepository,
  digest: string,
  key: KeyObject,
  name: string,
): Promise<void> {
  let signatureCount = 0;
  for await (const manifest of listSignatureManifests(repository, digest)) {
    for (const layer of getNestedList(manifest, 'layers').slice(0, MAX_SIGNATURES)) {
      const signature = getNestedField(layer, 'annotations', SIGNATURE_ANNOTATION);
      if (signature === undefined && !BUNDLE_MEDIA_TYPE.test(String(getNestedField(layer, 'mediaType')))) continue;
      signatureCount++;
      const layerDigest = String(getNestedField(layer, 'digest'));
      if (!DIGEST.test(layerDigest)) continue;
      const blob = await repository.blob(layerDigest, `A signature of ${name}`);
      const isValid =
        signature === undefined
          ? isValidBundle(blob, key, digest)
          : isSignedBy(key, blob, signature) &&
            getNestedField(parseJson(blob), 'critical', 'image', 'docker-manifest-digest') === digest;
      if (isValid) return;
    }
  }
  throw createInvalidSourceError(
    signatureCount === 0 ? `${name} is not signed.` : `${name} has no valid signature by the key in publicKeyFile.`,
    'Have it signed with `cosign sign --key`, or list that version under upgrade.skip.',
  );
}
