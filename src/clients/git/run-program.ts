import { FatalError, getErrorMessage } from '../../api/problem.ts';
import { type ExecOptions, type ExecOutput, ExitError, execCommand, SpawnError } from '../../lib/exec.ts';
import { DEADLINE_MS, MAX_RESPONSE_BYTES } from './transport.ts';

const EXEC_LIMITS: ExecOptions = {
  timeoutMs: DEADLINE_MS,
  maxOutputBytes: MAX_RESPONSE_BYTES,
  stderrTailLength: 4000,
  killSignal: 'SIGTERM',
};

/** Runs git, ssh or ssh-keygen, and throws only if it cannot be started. On a timeout or abort, `stderr` is the reason. */
export async function runProgram(
  command: string,
  args: readonly string[],
  options: ExecOptions,
): Promise<ExecOutput & { readonly succeeded: boolean }> {
  try {
    return { succeeded: true, ...(await execCommand(command, args, { ...EXEC_LIMITS, ...options })) };
  } catch (error) {
    if (error instanceof SpawnError) throw new FatalError(`${error.message} Install it, and put it on the PATH.`);
    if (error instanceof ExitError) return { succeeded: false, stdout: error.stdout, stderr: error.stderr };
    return { succeeded: false, stdout: Buffer.alloc(0), stderr: getErrorMessage(error) };
  }
}
