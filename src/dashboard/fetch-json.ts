import { useEffect, useState } from 'preact/hooks';
import type { AppRow } from '../api/dashboard.ts';

const REQUEST_TIMEOUT_MS = 60_000;
const RETRY_DELAY_MS = 2000;

/** An authenticating proxy has rejected the request, or redirected it to its sign-in page. */
export class SignInError extends Error {}

/** `path` is relative, so that a proxy can serve the page under any prefix. */
export async function fetchJson<T>(path: string, query: Record<string, string>): Promise<T> {
  const signal = AbortSignal.timeout(REQUEST_TIMEOUT_MS);
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, { redirect: 'manual', signal });
  if (response.type === 'opaqueredirect' || [401, 403].includes(response.status)) throw new SignInError();
  if (!response.ok) throw new Error(`GET ${path} returned HTTP ${response.status}.`);
  return response.json();
}

/** Fetches `path` for an app: again whenever `row` changes, after a failure, and every `refreshMs` if that is given. */
export function useAppResource<T>(path: string, row: AppRow, refreshMs?: number): { value?: T; hasFailed?: boolean } {
  const [result, setResult] = useState<{ value?: T; hasFailed?: boolean }>({});
  useEffect(() => {
    let isCurrent = true;
    let timer: number | undefined;
    const load = async (): Promise<void> => {
      const value = await fetchJson<T>(path, { key: row.key }).catch(() => undefined);
      if (!isCurrent) return;
      setResult((before) => (value === undefined ? { ...before, hasFailed: true } : { value }));
      const delayMs = refreshMs ?? (value === undefined ? RETRY_DELAY_MS : undefined);
      if (delayMs !== undefined) timer = setTimeout(load, delayMs);
    };
    void load();
    return () => {
      isCurrent = false;
      clearTimeout(timer);
    };
  }, [row]);
  return result;
}
