/** Issues short-lived tokens. Every failure is a FatalError. */
export interface TokenSource {
  /** Returns the cached token, or a new one if that is about to expire. */
  getToken(): Promise<string>;
  /** Drops `token` from the cache after a server has refused it. */
  invalidateToken(token: string): void;
}
