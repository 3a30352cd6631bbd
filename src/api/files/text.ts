import { type YamlError, YamlLimitError } from '../../lib/yaml/error.ts';
import { MIB } from '../limits.ts';
import { type Location, type Problem, ValidationError } from '../problem.ts';

const ENCODING_BY_BOM: Readonly<Record<string, string>> = { '255,254': 'utf-16le', '254,255': 'utf-16be' };

/** Decodes UTF-8 or, as kubectl does, UTF-16 with a byte order mark. */
export function decodeBytes(
  bytes: Uint8Array,
  options?: { readonly fatal?: boolean; readonly ignoreBOM?: boolean },
): string {
  const encoding = ENCODING_BY_BOM[`${bytes[0]},${bytes[1]}`];
  return new TextDecoder(encoding, options).decode(bytes);
}
/** UTF-8, UTF-16LE and UTF-16BE. */
const BYTE_ORDER_MARKS = [
  [0xef, 0xbb, 0xbf],
  [0xff, 0xfe],
  [0xfe, 0xff],
];

/** `message` must not quote the file, which may contain a secret. */
export function createFileError(at: Location, message: string, fix: string): ValidationError {
  return new ValidationError({ code: 'InvalidFile', at, message, fix });
}

export function createUnreadableError(file: string): ValidationError {
  return createFileError({ file }, 'The file cannot be read.', 'If it is a symlink, point it at a file.');
}

export function createLimitError(at: Location, message: string, fix: string): ValidationError {
  return new ValidationError({ code: 'LimitExceeded', at, message, fix });
}

export function toProblem(error: YamlError): Problem {
  const { at, message, fix } = error;
  return { code: error instanceof YamlLimitError ? 'LimitExceeded' : 'InvalidFile', at, message, fix };
}

function checkSize(bytes: Uint8Array, file: string, maxBytes: number): void {
  if (bytes.length <= maxBytes) return;
  throw createLimitError({ file }, `The file is larger than the limit of ${maxBytes / MIB} MiB.`, 'Split it up.');
}

/** Normalizes line endings to \n. */
export function decodeText(bytes: Uint8Array, file: string, maxBytes: number): string {
  checkSize(bytes, file, maxBytes);
  try {
    return decodeBytes(bytes, { fatal: true }).replace(/\r\n?/g, '\n');
  } catch {
    throw createFileError({ file }, 'The file is not UTF-8 text.', 'Save it as UTF-8.');
  }
}

/** Whether the file has only whitespace after a byte order mark, if any. A failed download or redirect leaves that. */
export function isBlankFile(bytes: Uint8Array): boolean {
  const bomLength = BYTE_ORDER_MARKS.find((mark) => mark.every((byte, index) => bytes[index] === byte))?.length ?? 0;
  return bytes.subarray(bomLength).every((byte) => byte === 0x20 || (byte >= 0x09 && byte <= 0x0d));
}
