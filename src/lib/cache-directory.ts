import { homedir } from 'node:os';
import { join } from 'node:path';

/** The directory for cached git objects, releases and sandbox binaries. */
export function getDefaultCacheDirectory(env: NodeJS.ProcessEnv): string {
  return env.RUNGS_CACHE_DIR || join(env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'rungs');
}
