import type { Json } from '../lib/json.ts';

const QUANTITY = /^([+-]?)(\d{0,40})(?:\.(\d{0,40}))?(?:([KMGTPE])i|[eE]([+-]?\d{1,2})|([numkMGTPE]))?$/;
const BINARY_PREFIXES = 'KMGTPE';
const DECIMAL_EXPONENTS: Readonly<Record<string, number>> = {
  n: -9,
  u: -6,
  m: -3,
  k: 3,
  M: 6,
  G: 9,
  T: 12,
  P: 15,
  E: 18,
};

/** Maps in which every value is a quantity. */
const QUANTITY_MAPS = new Set([
  'capacity',
  'default',
  'defaultRequest',
  'hard',
  'limits',
  'max',
  'maxLimitRequestRatio',
  'min',
  'overhead',
  'podFixed',
  'requests',
]);
const QUANTITY_KEYS = new Set(['averageValue', 'divisor', 'maximumVolumeSize', 'sizeLimit']);

/** Whether the API server parses the field as a quantity. In other fields, `1000m` and `1` are different strings. */
export function isQuantityField(parent: string, key: string): boolean {
  return QUANTITY_MAPS.has(parent) || QUANTITY_KEYS.has(key) || (parent === 'target' && key === 'value');
}

/** Returns nano-units, rounded up as in Kubernetes. A float would make distinct large quantities compare equal. */
export function parseQuantity(value: Json | undefined): bigint | undefined {
  if (value === undefined || typeof value === 'object') return undefined;
  const [, sign, whole = '', fraction = '', binary, exponent, decimal = ''] = QUANTITY.exec(String(value).trim()) ?? [];
  if (whole + fraction === '') return undefined;
  const digits = BigInt(whole + fraction) * 1024n ** BigInt(binary ? BINARY_PREFIXES.indexOf(binary) + 1 : 0);
  const power = 9 + Number(exponent ?? DECIMAL_EXPONENTS[decimal] ?? 0) - fraction.length;
  const scale = 10n ** BigInt(Math.abs(power));
  const size = power < 0 ? (digits + scale - 1n) / scale : digits * scale;
  return sign === '-' ? -size : size;
}

export function isSameQuantity(left: Json | undefined, right: Json | undefined): boolean {
  const size = parseQuantity(left);
  return size !== undefined && size === parseQuantity(right);
}
