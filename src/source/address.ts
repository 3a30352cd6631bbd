import { createInvalidSourceError } from './errors.ts';

export function isLoopback({ hostname }: URL): boolean {
  return hostname === 'localhost' || hostname === '[::1]' || /^127(\.\d+){3}$/.test(hostname);
}

/** Returns `address` unchanged if it is not a URL. */
export function stripUserinfo(address: string): string {
  const url = URL.parse(address);
  if (!url?.host) return address;
  url.username = '';
  url.password = '';
  return url.href;
}

/** Formats a URL for messages, without userinfo or query: a signed URL has its credentials in the query. */
export function formatUrl({ protocol, host, pathname }: URL): string {
  return `${protocol}//${host}${pathname}`;
}

export function parseSourceUrl(address: string, schemes: readonly string[]): URL {
  const url = URL.parse(address);
  if (url?.host && schemes.includes(url.protocol.slice(0, -1))) return url;
  // The message omits `address`, because the password cannot be located in a URL that does not parse.
  throw createInvalidSourceError(
    'The source URL is invalid or has an unsupported scheme.',
    `Start it with ${schemes.map((scheme) => `${scheme}://`).join(' or ')}, and percent-encode any password in it.`,
  );
}
