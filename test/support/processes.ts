import { execText } from '../../src/lib/exec.ts';

/** The command lines of this process's children that match the regular expression `pattern`. */
export async function listChildProcesses(pattern: string): Promise<string[]> {
  const lines = (await execText('ps', ['-A', '-ww', '-o', 'ppid=', '-o', 'args='])).split('\n');
  return lines.filter((line) => Number.parseInt(line, 10) === process.pid && new RegExp(pattern).test(line));
}
