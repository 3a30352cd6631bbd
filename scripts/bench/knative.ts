import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { readManifests } from '../../src/api/files/manifests.ts';
import { runCommand } from '../shell.ts';
import { timeCommands, withEnvironment } from './environment.ts';
import { findPeerProgram } from './peers.ts';
import { type Results, runInAlternatingOrder } from './results.ts';

const [START, ...STEPS] = ['1.19.0', '1.20.0', '1.21.3', '1.22.1', '1.23.0'] as const;

async function listReleaseFiles(releases: string, version: string): Promise<string[]> {
  return (await readdir(join(releases, version))).sort().map((name) => join(releases, version, name));
}

/** What an operator does by hand for one version: apply, wait for the rollouts, run the migrations, wait for them. */
async function buildKubectlCommands(kubectl: string, releases: string, version: string): Promise<string[][]> {
  const files = await listReleaseFiles(releases, version);
  const [definitions = '', ...rest] = files;
  const jobs = rest.pop() ?? '';
  const manifests = await Promise.all(rest.map(async (file) => readManifests(await readFile(file), file)));
  const deployments = manifests.flat().filter(({ object }) => object.kind === 'Deployment');
  // The one Certificate never changes, and applying it again would call a webhook that no sandbox serves.
  const selectorFlags = version === START ? [] : ['--selector=!networking.knative.dev/certificate-type'];
  const namespaced = [kubectl, '--namespace', 'knative-serving'];
  return [
    [kubectl, 'apply', '--server-side', '--filename', definitions],
    [kubectl, 'wait', '--for=condition=Established', '--filename', definitions],
    [
      kubectl,
      'apply',
      '--server-side',
      '--force-conflicts',
      ...selectorFlags,
      ...rest.flatMap((file) => ['--filename', file]),
    ],
    ...deployments.map(({ object }) => [...namespaced, 'rollout', 'status', `deployment/${object.metadata.name}`]),
    [kubectl, 'create', '--filename', jobs],
    [...namespaced, 'wait', '--for=condition=Complete', 'job', '--selector', `app.kubernetes.io/version=${version}`],
  ];
}

/** Knative's objects are cluster-wide, so each side gets a control plane of its own. */
export async function benchmarkKnative(results: Results, round: number, releases: string): Promise<void> {
  const timeRungs = (): Promise<number> =>
    withEnvironment(0, async (environment) => {
      const files: [string, string][] = [['apps/knative-serving.yaml', `version: ${START}\n`]];
      for (const version of await readdir(releases)) {
        for (const file of await listReleaseFiles(releases, version)) {
          files.push([`packages/knative-serving${file.slice(releases.length)}`, await readFile(file, 'utf8')]);
        }
      }
      const repository = await environment.createRepository('rungs', files);
      await runCommand(repository.processOptions, repository.sync);
      await repository.commit([['apps/knative-serving.yaml', `version: ${STEPS.at(-1)}\n`]]);
      return timeCommands(repository.processOptions, [repository.sync]);
    });
  const timeKubectl = (): Promise<number> =>
    withEnvironment(0, async (environment) => {
      const [processOptions, kubectl] = [
        await environment.createDirectory('kubectl'),
        await findPeerProgram('kubectl'),
      ];
      for (const command of await buildKubectlCommands(kubectl, releases, START))
        await runCommand(processOptions, command);
      return timeCommands(
        processOptions,
        (await Promise.all(STEPS.map((version) => buildKubectlCommands(kubectl, releases, version)))).flat(),
      );
    });
  const comparison = {
    job: 'Knative Serving 1.19 to 1.23',
    peerLabel: 'a script of `kubectl apply` and `rollout status`',
    target: 2,
  };
  results.compare(comparison, ...(await runInAlternatingOrder(round, timeRungs, timeKubectl)));
}
