const UNIT_MS: Readonly<Record<string, number>> = {
  ms: 1,
  s: 1000,
  m: 60_000,
  h: 3_600_000,
  d: 86_400_000,
  w: 604_800_000,
};

export const DURATION = /^(\d{1,12}(\.\d{1,9})?(ms|[smhdw]) ?){1,6}$/;

/** Milliseconds in text such as `90s`, `1h30m` or `2d`; undefined for anything else, a bare number included. */
export function parseDuration(text: string): number | undefined {
  if (!DURATION.test(text)) return undefined;
  let total = 0;
  for (const [, amount, unit = ''] of text.matchAll(/([\d.]+)([a-z]+)/g))
    total += Number(amount) * (UNIT_MS[unit] ?? 0);
  return Math.round(total);
}

/** Formats `ms` in app file syntax, such as `2.5s` or `1h30m`. From one minute up, rounds to seconds. */
export function formatDuration(ms: number): string {
  if (Number.isNaN(ms)) return '-';
  const tenths = Math.round(ms / 100);
  if (tenths < 600) return `${tenths / 10}s`;
  const seconds = Math.round(ms / 1000);
  const counts = { h: Math.floor(seconds / 3600), m: Math.floor(seconds / 60) % 60, s: seconds % 60 };
  return Object.entries(counts)
    .map(([unit, count]) => (count > 0 ? `${count}${unit}` : ''))
    .join('');
}
