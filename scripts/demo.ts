// Walks the app in examples/demo on a throwaway control plane. With --keep, leaves `rungs run` and its page up.
import { once } from 'node:events';
import { cp, readFile, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { parseArgs, styleText } from 'node:util';
import { FatalError } from '../src/api/problem.ts';
import { type Sandbox, startSandbox } from '../src/sandbox/index.ts';
import { startMetrics } from './demo-metrics.ts';
import { buildIsolatedEnv, commitAll, initRepository, RUNGS, runCommand, startProcess } from './shell.ts';

const { keep } = parseArgs({ options: { keep: { type: 'boolean' } } }).values;

function printHeading(text: string): void {
  console.log(`\n${process.stdout.isTTY ? styleText('bold', text) : `== ${text}`}`);
}

/** Returns the write requests in the API server's audit log. */
async function listAuditedWrites({ auditLog = '' }: Sandbox): Promise<string[]> {
  const events = (await readFile(auditLog, 'utf8'))
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line));
  return events
    .filter(({ verb }) => !['get', 'list', 'watch'].includes(verb))
    .map(({ verb, objectRef }) => `${verb} ${objectRef.resource}/${objectRef.name}`);
}

async function runDemo(sandbox: Sandbox): Promise<void> {
  // Inside the sandbox's directory, everything is removed with it however the demo ends.
  const home = dirname(sandbox.kubeconfig);
  const [remote, cwd] = [join(home, 'remote.git'), join(home, 'checkout')];
  await using metrics = await startMetrics(sandbox.kubeconfig);
  const settings = { RUNGS_LOG_FORMAT: 'text', RUNGS_PROMETHEUS_URL: metrics.url };
  const processOptions = { cwd, env: { ...buildIsolatedEnv(home, sandbox.kubeconfig), ...settings } };
  const git = async (...args: string[]): Promise<string> =>
    (await runCommand(processOptions, ['git', '--git-dir', remote, ...args])).stdout.trimEnd();
  const sync = (code: number): Promise<unknown> =>
    runCommand(processOptions, [...RUNGS, 'sync', '--repo', remote], { codes: [code], output: 'inherit' });
  const edit = async (app: string, from: string, to: string, message: string): Promise<void> => {
    const file = join(cwd, `apps/${app}.yaml`);
    await writeFile(file, (await readFile(file, 'utf8')).replace(from, to));
    await commitAll(processOptions, message);
    console.log(
      (await git('show', '--format=', '--unified=0'))
        .split('\n')
        .filter((line) => /^[-+]/.test(line))
        .slice(2)
        .join('\n'),
    );
  };

  await cp('examples/demo', cwd, { recursive: true });
  await initRepository(processOptions, remote);
  await commitAll(processOptions, 'Add the shop and its search');
  printHeading('1. `rungs sync` installs what the repository asks for: search first, since the shop depends on it.');
  await sync(0);

  printHeading('2. One commit asks for 1.3.0. Rungs goes through each minor on the way, and runs its migration.');
  await edit('shop', 'version: 1.0.0', 'version: 1.3.0', 'Upgrade the shop to 1.3.0');
  await sync(0);

  printHeading('3. What happened is on the branch rungs-status.');
  console.log(await git('log', '--reverse', '--format=%h %s', 'rungs-status'));
  console.log(`\n${await git('show', 'rungs-status:default/README.md')}`);

  printHeading('4. A second pass changes nothing.');
  const [tip, earlier] = [await git('rev-parse', 'rungs-status'), (await listAuditedWrites(sandbox)).length];
  await sync(0);
  const writes = (await listAuditedWrites(sandbox)).slice(earlier);
  const commits = await git('rev-list', '--count', `${tip}..rungs-status`);
  console.log(`\nWrites in the API server's audit log: ${writes.join(', ')}\nNew status commits: ${commits}`);
  if (commits !== '0' || writes.some((write) => !write.includes('leases/')))
    throw new Error('The second pass changed something.');

  printHeading(
    '5. A release that starts, but raises the error rate in Prometheus, fails its check and is rolled back.',
  );
  console.log('No container runs here, so the demo itself exports that metric for the Pods of 2.5.0.');
  await edit('search', '"2.4"', '"2.5"', 'Upgrade the search to 2.5');
  await sync(1);
  const { stdout } = await runCommand(processOptions, [...RUNGS, 'status', 'search', '-o', 'json'], { codes: [0, 1] });
  const { rollback } = JSON.parse(stdout);
  if (rollback?.state !== 'done' || !rollback.cause.includes('"error-ratio" failed'))
    throw new Error('The check did not roll the search back.');

  printHeading('6. The search stays Failed at 2.4.0 until git changes. Going back there needs no consent.');
  await edit('search', '"2.5"', '"2.4"', 'Revert the search to 2.4');
  await sync(0);

  printHeading('7. A change that is known to fail is refused before its first write.');
  await edit('shop', 'replicas: 2', 'replicas: 2\n  shards: 8', 'Use more shards');
  await sync(1);
  if (!keep) {
    printHeading('Done. `npm run demo -- --keep` leaves it running, with its page.');
    return;
  }

  printHeading('8. `rungs run` now follows the repository. Open the address below. Ctrl-C ends the demo.');
  console.log(`Edit, commit and push in ${cwd}; take out \`shards: 8\` to unblock the shop.`);
  console.log(`For kubectl: export KUBECONFIG=${sandbox.kubeconfig}`);
  const running = startProcess(processOptions, [...RUNGS, 'run', '--repo', remote, '--interval', '1s'], 'inherit');
  for (const signal of ['SIGINT', 'SIGTERM'] as const) process.on(signal, () => running.kill('SIGTERM'));
  await once(running, 'close');
}

try {
  const sandbox = await startSandbox({ env: process.env, audit: true, onProgress: console.error });
  await runDemo(sandbox).finally(sandbox.stop);
} catch (error) {
  if (!(error instanceof FatalError)) throw error;
  console.error(error.message);
  process.exitCode = 2;
}
