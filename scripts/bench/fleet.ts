import { listAllPages } from '../../src/kube/index.ts';
import { getNestedField } from '../../src/lib/json.ts';
import { RUNGS, runCommand } from '../shell.ts';
import { type BenchEnvironment, timeCommands, withEnvironment } from './environment.ts';
import { findPeerProgram } from './peers.ts';
import { type Results, runInAlternatingOrder } from './results.ts';
import {
  buildAppFiles,
  buildAppNames,
  buildFluxKustomization,
  buildHelmfileTree,
  buildPackages,
  buildPlainTree,
  FLUX_CRD,
  VERSIONS,
  writeFiles,
} from './workload.ts';

const KUBECTL = '`kubectl apply --server-side`';

export interface FleetOptions {
  readonly apps: number;
  readonly latencyMs: number;
}

/** Throws unless `count` Deployments are at `version`, so that a tool that returns early cannot appear faster. */
export async function expectDeployed(
  { client }: BenchEnvironment,
  prefix: string,
  count: number,
  version: string,
): Promise<void> {
  const { items } = await listAllPages(client, { path: '/apis/apps/v1/deployments' });
  const deployed = items.filter(
    (item) =>
      item.metadata.namespace?.startsWith(`${prefix}-`) &&
      JSON.stringify(getNestedField(item, 'spec')).includes(`app:${version}`),
  );
  if (deployed.length !== count)
    throw new Error(`${prefix} deployed ${deployed.length} of ${count} apps at ${version}.`);
}

/** Install, unchanged sync, plan and a three-step walk, each beside its peer on the same API server. */
export function benchmarkFleet(results: Results, round: number, { apps, latencyMs }: FleetOptions): Promise<void> {
  return withEnvironment(latencyMs, async (environment) => {
    const [first, second, , last] = VERSIONS;
    const [rungsApps, peerApps] = [buildAppNames('rungs', apps), buildAppNames('kubectl', apps)];
    const repository = await environment.createRepository('rungs', [
      ...buildPackages(rungsApps, VERSIONS),
      ...buildAppFiles(rungsApps, first),
    ]);
    const plain = await environment.createDirectory('kubectl');
    await writeFiles(plain.cwd, [
      ...buildPlainTree(peerApps, VERSIONS),
      ['flux.yaml', buildFluxKustomization(second)],
      ['flux-crd.yaml', FLUX_CRD],
    ]);
    const [kubectl, flux] = [await findPeerProgram('kubectl'), await findPeerProgram('flux')];
    await runCommand(plain, [kubectl, 'apply', '--filename', 'flux-crd.yaml']);
    await runCommand(plain, [kubectl, 'wait', '--for=condition=Established', '--filename', 'flux-crd.yaml']);
    await runCommand(plain, [kubectl, 'apply', '--server-side', '--filename', 'flux.yaml']);
    const sync = (): Promise<number> => timeCommands(repository.processOptions, [repository.sync]);
    const apply =
      (...versions: readonly string[]) =>
      (): Promise<number> =>
        timeCommands(
          plain,
          versions.map((version) => [kubectl, 'apply', '--server-side', '--filename', version]),
        );
    const latencySuffix = latencyMs > 0 ? `, ${latencyMs} ms away` : '';
    const compare = (job: string, peerLabel: string, target: number, [rungs, other]: [number, number]): void =>
      results.compare({ job: job + latencySuffix, peerLabel, target }, rungs, other);

    compare(`Install ${apps} apps`, KUBECTL, 1.2, await runInAlternatingOrder(round, sync, apply(first)));
    compare('`sync` with nothing changed', KUBECTL, 8, await runInAlternatingOrder(round, sync, apply(first)));

    await writeFiles(repository.processOptions.cwd, buildAppFiles(rungsApps, second));
    const plan = (): Promise<number> => timeCommands(repository.processOptions, [[...RUNGS, 'plan', '--live']]);
    // flux exits 1 when it finds a difference.
    const diff = [
      flux,
      'diff',
      'kustomization',
      'fleet',
      '--namespace=default',
      '--progress-bar=false',
      '--path',
      second,
    ];
    const fluxDiff = (): Promise<number> => timeCommands(plain, [[...diff, '--kustomization-file', 'flux.yaml']], [1]);
    compare(
      `\`plan --live\` of one step for ${apps} apps`,
      '`flux diff kustomization`',
      3,
      await runInAlternatingOrder(round, plan, fluxDiff),
    );

    await repository.commit(buildAppFiles(rungsApps, last));
    compare(
      `Walk ${apps} apps three steps`,
      `three runs of ${KUBECTL}`,
      2,
      await runInAlternatingOrder(round, sync, apply(...VERSIONS.slice(1))),
    );
    for (const prefix of ['rungs', 'kubectl']) await expectDeployed(environment, prefix, apps, last);
  });
}

export function benchmarkHelmfile(results: Results, round: number, { apps, latencyMs }: FleetOptions): Promise<void> {
  return withEnvironment(latencyMs, async (environment) => {
    const [version] = VERSIONS;
    const rungsApps = buildAppNames('rungs', apps);
    const repository = await environment.createRepository('rungs', [
      ...buildPackages(rungsApps, [version]),
      ...buildAppFiles(rungsApps, version),
    ]);
    const charts = await environment.createDirectory('helmfile');
    await writeFiles(charts.cwd, buildHelmfileTree(buildAppNames('helmfile', apps)));
    const helmfile = [
      await findPeerProgram('helmfile'),
      '--helm-binary',
      await findPeerProgram('helm'),
      'sync',
      '--skip-deps',
      '--concurrency',
      '8',
    ];
    const [rungs, other] = await runInAlternatingOrder(
      round,
      () => timeCommands(repository.processOptions, [repository.sync]),
      () => timeCommands(charts, [helmfile]),
    );
    for (const prefix of ['rungs', 'helmfile']) await expectDeployed(environment, prefix, apps, version);
    results.compare({ job: `Install ${apps} apps`, peerLabel: '`helmfile sync`', target: 10 }, rungs, other);
  });
}
