/** The value of an `Authorization` header for RFC 7617, in UTF-8. */
export function encodeBasicAuth(username: string, password: string): string {
  return `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`;
}

/** Parses `Retry-After`, which is a number of seconds or an HTTP date. Undefined if it is absent or invalid. */
export function parseRetryAfterMs(header: string | readonly string[] | null | undefined): number | undefined {
  const text = String(header ?? '').trim();
  if (/^\d+(\.\d+)?$/.test(text)) return Number(text) * 1000;
  // Date.parse also accepts text such as "-1", but an HTTP date starts with a weekday.
  const retryAt = /^[a-z]{3}/i.test(text) ? Date.parse(text) : Number.NaN;
  return Number.isNaN(retryAt) ? undefined : Math.max(retryAt - Date.now(), 0);
}
