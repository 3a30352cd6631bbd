import { existsSync } from 'node:fs';
import { cp } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { writeYaml } from '../../src/lib/yaml/write.ts';

const CORPUS = fileURLToPath(new URL('../../../shared/corpus', import.meta.url));

export const hasCorpus = existsSync(CORPUS);

export function copyCorpusPackage(repo, name) {
  return cp(join(CORPUS, name), join(repo.dir, 'packages', name), { recursive: true });
}

/** Runs a command that has no kubeconfig to find. */
export function runWithoutCluster(env, ...args) {
  return env.startCli(args, { env: { KUBECONFIG: undefined } }).done;
}

/** `rungs plan -o json` of the work tree, with no cluster unless `--live` is given. `apps` are the first cluster's. */
export async function runPlan(env, ...args) {
  const command = ['plan', env.repo.dir, '-o', 'json', ...args];
  const result = await (args.includes('--live') ? env.runCli(...command) : runWithoutCluster(env, ...command));
  const { clusters = [] } = result.stdout ? JSON.parse(result.stdout) : {};
  return { ...result, clusters, apps: Object.fromEntries((clusters[0]?.apps ?? []).map((app) => [app.app, app])) };
}

/** Puts statuses on the remote's status branch, by `cluster/app`, as if each cluster had synced the tip. */
export async function pushStatusFiles(repo, statuses) {
  const commit = await repo.git('rev-parse', 'HEAD');
  const { openRepository } = await import('../../src/clients/git/index.ts');
  const remote = await openRepository({
    url: repo.url,
    env: process.env,
    cacheDirectory: join(repo.root, 'status-cache'),
  });
  const files = Object.entries(statuses).map(([path, status]) => [
    `${path}.yaml`,
    Buffer.from(writeYaml({ app: path.split('/')[1], phase: 'Synced', commit, ...status })),
  ]);
  await remote.push('rungs-status', (await remote.readBranch('rungs-status'))?.commit, new Map(files), 'Status');
  await remote.close();
}

/** A step's changes as `action Kind/name`, sorted. */
export function listChanges(step) {
  return step.changes.map(({ action, ref }) => `${action} ${ref.kind}/${ref.name}`).sort();
}
