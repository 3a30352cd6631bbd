import type { Redactor } from '../secrets/redactor.ts';

export interface SourcesOptions {
  readonly cacheDirectory: string;
  readonly redactor: Redactor;
  /** The environment of git and ssh, and the proxy variables. */
  readonly env: NodeJS.ProcessEnv;
  /** The TTL of a source's cached responses. Default: 5 minutes. */
  readonly refreshMs?: number;
  /** The idle timeout of a request. The total timeout is ten times as long. Default: 30 seconds. */
  readonly timeoutMs?: number;
  /** The size limit of the disk cache. Default: 2 GiB. */
  readonly cacheBytes?: number;
  /** Credentials by host: YAML, or a Docker config.json. */
  readonly credentialsFile?: string;
  readonly caFile?: string;
  readonly sshKeyFile?: string;
  readonly knownHostsFile?: string;
  /** Allows a git source to be a local path. Set it only if the repository that declares the source is local. */
  readonly allowLocal?: boolean;
}
