// Plain scalar resolution as in go-yaml 2, which kubectl and helm use. It matches neither YAML 1.1 nor 1.2.

export type Scalar = null | boolean | number | bigint | string;

const KEYWORDS: ReadonlyMap<string, Scalar> = new Map(
  (
    [
      [true, 'y Y yes Yes YES true True TRUE on On ON'],
      [false, 'n N no No NO false False FALSE off Off OFF'],
      [null, ' ~ null Null NULL'],
      [Number.NaN, '.nan .NaN .NAN'],
      [Number.POSITIVE_INFINITY, '.inf .Inf .INF +.inf +.Inf +.INF'],
      [Number.NEGATIVE_INFINITY, '-.inf -.Inf -.INF'],
    ] as const
  ).flatMap(([value, words]) => words.split(' ').map((word) => [word, value] as const)),
);
const MAX_KEYWORD_LENGTH = 5;

const INTEGER = /^([-+]?)(0x[\da-f]+|0o?[0-7]+|0b[01]+|0|[1-9]\d*)$/i;
const FLOAT = /^[-+]?(\.\d+|\d+(\.\d*)?)(e[-+]?\d+)?$/i;
const FRACTION = /^\.\d+(_\d+)*(e[-+]?\d+(_\d+)*)?$/i;
const MAX_NUMBER_LENGTH = 1000;

function parseInteger(text: string): number | bigint | undefined {
  const [, sign, digits] = INTEGER.exec(text.replace(/^0b([-+])/, '$10b')) ?? [];
  if (digits === undefined) return undefined;
  const value = BigInt(digits.replace(/^0(?=\d)/, '0o')) * (sign === '-' ? -1n : 1n);
  if (Number.isSafeInteger(Number(value))) return Number(value);
  if (BigInt.asIntN(64, value) === value) return value;
  return sign === '' && BigInt.asUintN(64, value) === value ? Number(value) : undefined;
}

export function resolvePlain(text: string): Scalar {
  const word = text.length <= MAX_KEYWORD_LENGTH ? KEYWORDS.get(text) : undefined;
  if (word !== undefined) return word;
  if (text.charAt(0) > '9' || text.length > MAX_NUMBER_LENGTH || !/^[-+.\d]/.test(text)) return text;
  if (text.startsWith('.') && !FRACTION.test(text)) return text;
  const bare = text.replaceAll('_', '');
  const integer = parseInteger(bare);
  if (integer !== undefined) return integer;
  // Adding 0 turns -0 into 0.
  return FLOAT.test(bare) && Number.isFinite(Number(bare)) ? Number(bare) + 0 : text;
}

/** The value of a scalar with a tag such as `!!str`; undefined where the text does not fit the tag. */
export function resolveTagged(tag: string, text: string): Scalar | undefined {
  const value = resolvePlain(text);
  switch (tag.replace(/^!<tag:yaml\.org,2002:(.*)>$/, '!!$1')) {
    case '!!binary': {
      const packed = text.replaceAll('\n', '');
      const valid = packed.length % 4 === 0 && /^[A-Za-z\d+/]*={0,2}$/.test(packed);
      return valid ? Buffer.from(packed, 'base64').toString() : undefined;
    }
    case '!!null':
      return value === null ? value : undefined;
    case '!!bool':
      return typeof value === 'boolean' ? value : undefined;
    case '!!int':
      return parseInteger(text.replaceAll('_', ''));
    case '!!float':
      return typeof value === 'number' || typeof value === 'bigint' ? Number(value) : undefined;
    default:
      return text;
  }
}

/** Converts a YAML key to a JSON key. Go formats a float key with the shortest digits that round-trip as float32. */
export function formatKey(text: string, value: Exclude<Scalar, null>): string {
  if (typeof value !== 'number' || parseInteger(text.replaceAll('_', '')) !== undefined) return String(value);
  const single = Math.fround(value);
  if (Number.isNaN(single)) return '.nan';
  if (!Number.isFinite(single)) return single > 0 ? '.inf' : '-.inf';
  if (single === 0) return text.startsWith('-') ? '-0' : '0';
  let digits = 1;
  while (Math.fround(Number(single.toPrecision(digits))) !== single) digits++;
  const short = Number(single.toPrecision(digits));
  const fixed = Math.abs(short) >= 1e-4 && Math.abs(short) < 1e6;
  return fixed ? String(short) : short.toExponential().replace(/(?<=e[-+])\d$/, '0$&');
}
