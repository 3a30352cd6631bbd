import { createPrivateKey, type KeyObject, X509Certificate } from 'node:crypto';
import { detectTokenFormat } from './align.ts';
import type { GeneratedValue } from './pattern.ts';

/** Each bcrypt comparison takes about 100 ms. */
const MAX_PASSWORD_CANDIDATES = 20;

/**
 * A certificate is valid only with its key and its CA, so they are preserved or renewed together. They are renewed if
 * any of them is new, if the chart requests a subject name that the old certificate lacks, or if it has expired.
 */
export function renewInvalidCertificates(values: readonly GeneratedValue[]): void {
  const pems = values
    .filter(({ first }) => detectTokenFormat(first) === 'pem')
    .map((value) => ({ value, fresh: parsePem(value.first), preserved: parsePem(value.preserved ?? '') }));
  const links = pems.flatMap((one) =>
    pems.filter((other) => other !== one && dependsOn(one.fresh, other.fresh)).map((other) => [one, other] as const),
  );
  const invalid = new Set([
    ...pems.filter(
      ({ fresh, preserved }) => fresh instanceof X509Certificate && !canReuseCertificate(preserved, fresh),
    ),
    ...links.filter(([one, other]) => !dependsOn(one.preserved, other.preserved)).flat(),
  ]);
  // Iterating a Set also visits the elements added during the iteration.
  for (const pem of invalid) {
    pem.value.preserved = undefined;
    for (const linked of links.filter((link) => link.includes(pem)).flat()) invalid.add(linked);
  }
}

type Pem = X509Certificate | KeyObject | undefined;

function parsePem(text: string): Pem {
  try {
    return text.includes('PRIVATE KEY') ? createPrivateKey(text) : new X509Certificate(text);
  } catch {
    return undefined;
  }
}

/** Whether `other` is the certificate's key or its issuer. */
function dependsOn(certificate: Pem, other: Pem): boolean {
  if (!(certificate instanceof X509Certificate) || !other) return false;
  return other instanceof X509Certificate ? certificate.verify(other.publicKey) : certificate.checkPrivateKey(other);
}

function canReuseCertificate(preserved: Pem, fresh: X509Certificate): boolean {
  if (!(preserved instanceof X509Certificate) || Date.parse(preserved.validTo) < Date.now()) return false;
  const names = preserved.subjectAltName?.split(', ') ?? [];
  return (fresh.subjectAltName?.split(', ') ?? []).every((name) => names.includes(name));
}

/** `htpasswd` uses a random salt, so its hash is detected as generated, but it must change when the password does. */
export async function rehashChangedPasswords(
  values: readonly GeneratedValue[],
  userPasswords: readonly string[],
): Promise<void> {
  const hashes = values.filter(({ first }) => detectTokenFormat(first) === 'bcrypt');
  if (hashes.length === 0) return;
  const bcrypt = await import('bcryptjs');
  const generatedPasswords = values.filter(({ first }) => !detectTokenFormat(first));
  const passwords = [
    ...generatedPasswords,
    ...[...new Set(userPasswords)].map((first) => ({ first, preserved: undefined })),
  ];
  for (const hash of hashes) {
    for (const { first, preserved = first } of passwords.slice(0, MAX_PASSWORD_CANDIDATES)) {
      if (!hash.preserved && preserved === first) continue;
      if (!(await bcrypt.compare(first, hash.first))) continue;
      if (
        hash.preserved &&
        detectTokenFormat(hash.preserved) === 'bcrypt' &&
        (await bcrypt.compare(preserved, hash.preserved))
      )
        break;
      hash.preserved = await bcrypt.hash(
        preserved,
        bcrypt.genSaltSync(bcrypt.getRounds(hash.first)).replace('$2b$', '$2a$'),
      );
      break;
    }
  }
}
