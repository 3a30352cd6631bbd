import { readFile } from 'node:fs/promises';

/** The unit of the times in /proc is USER_HZ, which is 100 on every architecture that Node supports. */
const TICK_MS = 10;

export interface ProcessUsage {
  readonly cpuMs: number;
  /** The resident set size. */
  readonly memoryBytes: number;
}

/**
 * Undefined once the process has exited, and on a system without /proc. The pidusage library is not used: it can close
 * a cached file descriptor twice when the event loop is delayed, which makes libuv abort the process.
 */
export async function readProcessUsage(pid: number): Promise<ProcessUsage | undefined> {
  const files = await Promise.all(['stat', 'status'].map((name) => readFile(`/proc/${pid}/${name}`, 'utf8'))).catch(
    () => undefined,
  );
  if (files === undefined) return undefined;
  const [stat = '', status = ''] = files;
  // The command name, in parentheses, can contain spaces. utime and stime are the 12th and 13th fields after it.
  const [userTicks, systemTicks] = stat
    .slice(stat.lastIndexOf(')') + 2)
    .split(' ')
    .slice(11);
  return {
    cpuMs: (Number(userTicks) + Number(systemTicks)) * TICK_MS,
    memoryBytes: Number(/^VmRSS:\s*(\d+)/m.exec(status)?.[1] ?? 0) * 1024,
  };
}
