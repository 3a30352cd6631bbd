import { isAlias, isScalar, parseDocument } from 'yaml';
import { ValidationError } from '../../api/problem.ts';

/** Safe without quotes in block and flow style alike. */
const PLAIN = /^[\w^~][\w.+^~*-]*$/;
const JSON_NUMBER = /^(0|[1-9]\d*)(\.\d+)?$/;

/** Replaces `version` in an app file's `text`, keeping every other byte and a leading v. */
export function editVersion(text: string, file: string, version: string): string {
  // Rungs treats a lone CR as a line break and this parser does not. The replacement keeps the offsets.
  const document = parseDocument(text.replace(/\r(?!\n)/g, '\n'), { schema: 'failsafe' });
  const createError = (message: string, fix: string): ValidationError =>
    new ValidationError({ code: 'InvalidFile', at: { file }, message, fix });
  const found = document.get('version', true);
  const node = isAlias(found) ? found.resolve(document) : found;
  if (!isScalar(node) || !node.range || node.type?.startsWith('BLOCK')) {
    throw createError('The version is not written as one value under `version`.', `Set it to ${version} by hand.`);
  }
  const isCoveredByMac = document.has('sops') && document.getIn(['sops', 'mac_only_encrypted']) !== 'true';
  if (isCoveredByMac || String(node.value).startsWith('ENC[')) {
    throw createError(
      'sops protects this file, and an edit to its version would break that check.',
      `Run: sops set ${file} '["version"]' '${JSON.stringify(version)}'. Or keep the secrets in a file that this one extends.`,
    );
  }
  const value = /^v\d/.test(String(node.value)) && /^\d/.test(version) ? `v${version}` : version;
  const bare = node.type === 'PLAIN' && (/\.json$/i.test(file) ? JSON_NUMBER : PLAIN).test(value);
  const written = node.type === 'QUOTE_SINGLE' ? `'${value}'` : bare ? value : JSON.stringify(value);
  return text.slice(0, node.range[0]) + written + text.slice(node.range[1]);
}
