import { hash } from 'node:crypto';
import { posix } from 'node:path';
import { type Problem, ValidationError } from '../../api/problem.ts';
import { ALLOW_CIPHERTEXT_ANNOTATION, OPERATOR_KINDS } from '../../secrets/sops/ciphertext.ts';
import { computeJsonDigest } from '../common/digest.ts';
import type { DecryptFile } from '../common/file-decryptor.ts';
import type { Chart } from './chart.ts';
import { detectChartFeatures } from './chart-features.ts';
import { isTemplatePath } from './chart-files.ts';

const ALWAYS_READ_PATH = /^(charts\/[^/]+\/)*(values\.yaml$|templates\/|crds\/)/;

/**
 * Returns `chart` with its SOPS files decrypted. A file that fails to decrypt is an error if helm always reads it or a
 * template names it. Any other one, such as another environment's values, stays encrypted; if a template reads it
 * anyway, `rejectCiphertext` reports the object.
 */
export async function decryptChart(chart: Chart, decryptFile: DecryptFile, warnings: Problem[]): Promise<Chart> {
  if (chart.encryptedPaths.length === 0) return chart;
  const files = new Map(chart.files);
  const templates = [...files].flatMap(([path, bytes]) => (isTemplatePath(path) ? `${Buffer.from(bytes)}` : []));
  for (const path of chart.encryptedPaths) {
    const isAlwaysRead = ALWAYS_READ_PATH.test(path);
    const readers = templates.filter((template) => template.includes(posix.basename(path)));
    if (!isAlwaysRead && readers.some(rendersEncryptedObject)) continue;
    try {
      const { bytes, warning } = await decryptFile(files.get(path) as Uint8Array, chart.directory.locate(path).file);
      files.set(path, bytes);
      if (warning) warnings.push(warning);
    } catch (error) {
      if (isAlwaysRead || readers.length > 0 || !(error instanceof ValidationError)) throw error;
    }
  }
  // The id keys the cache of helm's output, where placeholder and plaintext renders must not mix.
  const hashes = chart.encryptedPaths.map((path) => hash('sha256', files.get(path) as Uint8Array));
  return { ...chart, id: computeJsonDigest(chart.id, hashes), files, features: detectChartFeatures(files) };
}

/** A file that is embedded in such an object is decrypted in the cluster. */
function rendersEncryptedObject(template: string): boolean {
  const markers = [...OPERATOR_KINDS.map((kind) => `kind: ${kind}`), ALLOW_CIPHERTEXT_ANNOTATION];
  return markers.some((marker) => template.includes(marker));
}
