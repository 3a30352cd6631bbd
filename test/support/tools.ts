import { execFile } from 'node:child_process';
import { requireProgram } from './programs.ts';

/** Runs kubectl or helm against the test's cluster, and returns its stdout. */
export async function runTool(env, name, args, input = '') {
  const file = await requireProgram(name);
  const options = { env: { HOME: env.repo.root, KUBECONFIG: env.kubeconfig }, maxBuffer: 2 ** 26 };
  return new Promise((resolve, reject) => {
    const child = execFile(file, args, options, (error, stdout) => (error ? reject(error) : resolve(stdout)));
    child.stdin.on('error', () => undefined).end(input);
  });
}

export function applyWithKubectl(env, text, ...flags) {
  return runTool(env, 'kubectl', ['apply', '-n', env.id, '--validate=false', '-f', '-', ...flags], text);
}
