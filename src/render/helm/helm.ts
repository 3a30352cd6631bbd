import { devNull } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { isBuiltInApiVersion } from '../../api/built-in-kinds.ts';
import { getApiGroup, type Manifest } from '../../api/object.ts';
import { ValidationError } from '../../api/problem.ts';
import { serializeAsYamlJson } from '../../lib/yaml/json-subset.ts';
import type { CommandRunner } from '../common/command-runner.ts';
import { computeJsonDigest } from '../common/digest.ts';
import type { RenderRequest } from '../common/types.ts';
import { listDefinedApiVersions, rewriteCapabilityChecks } from './capabilities.ts';
import type { Chart } from './chart.ts';
import { type ChartFiles, isTemplatePath } from './chart-files.ts';
import { rewriteClock } from './clock.ts';
import { buildLargeIntegerArguments } from './large-integers.ts';
import { sortMapIteration } from './map-order.ts';
import { isInCrdsDirectory } from './output.ts';
import { type DiskAccess, type HelmOutput, HelmOutputCache, listOutputManifests } from './output-cache.ts';
import { rewriteReleaseRevision } from './release-revision.ts';
import { type ElidedChart, elideStaticSpecs } from './static-specs.ts';

export interface HelmRun {
  readonly upgrade: boolean;
  /** Lets `lookup` read the cluster. */
  readonly live: boolean;
  /** Numbers the further runs with the same inputs, from 1; comparing them reveals generated values. */
  readonly repeat?: number;
  /** Makes `now` in templates one second later, so that it differs from that of a run within the same second. */
  readonly advancesClock?: boolean;
  /** The time to wait before helm is started, if its output is not cached. */
  readonly delayMs?: number;
}

interface Invocation extends HelmRun {
  readonly isProbe: boolean;
}

class ProbeFailedError extends Error {}

export interface ChartRequest extends RenderRequest {
  readonly disk?: DiskAccess;
  /** `cluster.apiVersions`, called at most once for all runs of a render. */
  listServedApis(): Promise<readonly string[] | undefined>;
}

const CHART_DIRECTORY = 'chart';
const OUTPUT_DIRECTORY = 'output';
const KUBECONFIG_FILE = 'kubeconfig';
const LIVE_ARGUMENTS = [
  '--dry-run=server',
  // Helm 4 validates stdout output against the cluster, and fails on objects that it does not own and on kinds whose
  // CRD is not installed yet. It skips that validation with `--output-dir`.
  `--output-dir=${OUTPUT_DIRECTORY}`,
  `--kubeconfig=${KUBECONFIG_FILE}`,
];
const PROXY_VARIABLES = /^((https?|no)_proxy|SSL_CERT_(FILE|DIR))$/i;

/** Runs `helm template` with Helm 3 or 4. */
export class Helm {
  readonly #runner: CommandRunner;
  readonly #cache = new HelmOutputCache();
  readonly #env: NodeJS.ProcessEnv;
  #version?: Promise<string>;

  constructor(runner: CommandRunner, env: NodeJS.ProcessEnv) {
    this.#env = env;
    this.#runner = runner;
  }

  template(chart: Chart, request: ChartRequest, run: HelmRun): Promise<readonly Manifest[]> {
    return this.#template(chart, request, { ...run, isProbe: false });
  }

  /** Undefined if helm fails, as it does on a probe that generates a value. Unlike an error, that result is cached. */
  async probe(chart: Chart, request: ChartRequest, run: HelmRun): Promise<readonly Manifest[] | undefined> {
    try {
      return await this.#template(chart, request, { ...run, isProbe: true });
    } catch (error) {
      if (error instanceof ProbeFailedError) return undefined;
      throw error;
    }
  }

  async #template(chart: Chart, request: ChartRequest, run: Invocation): Promise<readonly Manifest[]> {
    const capabilityActions = chart.features.capabilityActions;
    const served = capabilityActions ? await request.listServedApis() : undefined;
    const listPendingVersions = (manifests: readonly Manifest[]): string[] =>
      listDefinedApiVersions(manifests).filter(
        (version) => capabilityActions.includes(getApiGroup(version)) && !served?.includes(version),
      );
    const pending = [
      ...listPendingVersions(request.previous?.objects ?? []),
      ...(request.cluster.pendingApiVersions ?? []),
    ];
    const manifests = await this.#run(chart, request, run, served, pending);
    // `helm install` creates the CRDs in crds/ before it runs API discovery.
    const fromOwnCrds = listPendingVersions(
      manifests.filter(({ at }) => isInCrdsDirectory(at.file.slice(chart.directory.locate().file.length + 1))),
    );
    if (fromOwnCrds.every((version) => pending.includes(version))) return manifests;
    return this.#run(chart, request, run, served, [...pending, ...fromOwnCrds]);
  }

  /** `pending` lists the API versions that are not served yet but will be when this step is applied. */
  async #run(
    chart: Chart,
    request: ChartRequest,
    run: Invocation,
    served: readonly string[] | undefined,
    pending: readonly string[],
  ): Promise<readonly Manifest[]> {
    const { app, params, cluster } = request;
    const args = [
      ...[
        'template',
        app.releaseName ?? app.name,
        `./${CHART_DIRECTORY}`,
        `--namespace=${app.namespace}`,
        '--include-crds',
        '--values=-',
      ],
      ...buildLargeIntegerArguments(params, request.hidden),
      ...(run.upgrade ? ['--is-upgrade'] : []),
      ...(cluster.version ? [`--kube-version=${cluster.version}`] : []),
      ...(run.live ? LIVE_ARGUMENTS : []),
    ];
    const input = serializeAsYamlJson(params);
    const revision = (chart.features.usesRevision && request.releaseRevision) || 1;
    const rewriteFile = (path: string, bytes: Uint8Array): Uint8Array => {
      if (isTemplatePath(path)) {
        const template = rewriteClock(bytes, request.nowMs, run.advancesClock);
        return rewriteReleaseRevision(rewriteCapabilityChecks(template, served, pending), revision);
      }
      return /^(charts\/[^/]+\/)*values\.yaml$/.test(path) ? rewriteReleaseRevision(bytes, revision) : bytes;
    };
    const execute = async (chartFiles: ChartFiles): Promise<Buffer> => {
      const files = new Map(
        [...sortMapIteration(chartFiles)].map(([path, bytes]) => [
          `${CHART_DIRECTORY}/${path}`,
          rewriteFile(path, bytes),
        ]),
      );
      await using proxy = run.live ? await cluster.startProxy?.(request.onLookup) : undefined;
      if (proxy) files.set(KUBECONFIG_FILE, buildKubeconfig(proxy.url));
      return await this.#runner.run({
        program: 'helm',
        args: [...args, ...[...(served ?? []), ...pending].map((version) => `--api-versions=${version}`)],
        files,
        input,
        buildEnv: (directory) => buildEnvironment(this.#env, directory),
        // The proxy's URL differs in each run, and an identical failure must give an identical message.
        createError: (stderr) => createHelmError(proxy ? stderr.replaceAll(proxy.url, '') : stderr, chart, request),
        outputDirectory: run.live ? OUTPUT_DIRECTORY : undefined,
        at: chart.directory.locate('Chart.yaml'),
      });
    };
    const runElided = async ({ files, restoreOutput }: ElidedChart): Promise<HelmOutput | undefined> => {
      const stdout = restoreOutput(await execute(files));
      return stdout && this.#cache.parse(stdout, chart.directory.locate());
    };
    const runHelm = async (): Promise<HelmOutput> => {
      if (run.delayMs) await sleep(run.delayMs);
      const elided = elideStaticSpecs(chart.files);
      // Only an error of the original files has the right cause and line.
      const output = elided && (await runElided(elided).catch(ignoreRenderError));
      return output ?? this.#cache.parse(await execute(chart.files), chart.directory.locate());
    };
    const runProbe = async (): Promise<HelmOutput> => (await runHelm().catch(ignoreRenderError)) ?? { bytes: 0 };
    const { checkedApis, computesApis } = chart.features;
    // Another app's new CRD must not invalidate the output of a chart that does not test for it.
    const relevantApis = served?.filter((api) => computesApis || isBuiltInApiVersion(api) || checkedApis.includes(api));
    const disk = chart.encryptedPaths.length === 0 ? request.disk : undefined;
    const build = disk && [import.meta.url, await this.#getVersion(chart)];
    const key = computeJsonDigest(
      chart.id,
      args,
      relevantApis,
      pending,
      input,
      run.repeat,
      revision,
      request.nowMs,
      build,
    );
    const compute = run.isProbe ? runProbe : runHelm;
    const { segments } = await (run.live ? compute() : this.#cache.get(key, compute, disk));
    if (segments === undefined) throw new ProbeFailedError();
    return listOutputManifests(segments, chart.directory.locate());
  }

  #getVersion({ directory }: Chart): Promise<string> {
    const at = directory.locate('Chart.yaml');
    const readVersion = async (): Promise<string> =>
      `${await this.#runner.run({
        program: 'helm',
        args: ['version'],
        files: new Map(),
        buildEnv: (workingDirectory) => buildEnvironment(this.#env, workingDirectory),
        createError: (stderr) =>
          new ValidationError({
            code: 'RenderFailed',
            at,
            message: `helm failed: ${stderr.trim()}`,
            fix: 'Check that `helm version` runs.',
          }),
        at,
      })}`;
    this.#version ??= readVersion().catch((error) => {
      this.#version = undefined;
      throw error;
    });
    return this.#version;
  }
}

/** Rethrows an exceeded limit, which ends the whole render. */
function ignoreRenderError(error: unknown): undefined {
  if (error instanceof ValidationError && error.problems.every(({ code }) => code !== 'LimitExceeded'))
    return undefined;
  throw error;
}

function buildKubeconfig(server: string): Buffer {
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name: 'proxy', cluster: { server } }],
    contexts: [{ name: 'proxy', context: { cluster: 'proxy' } }],
    'current-context': 'proxy',
  };
  return Buffer.from(JSON.stringify(config));
}

/** Excludes the user's credentials, and their Helm plugins, repositories and settings. */
function buildEnvironment(env: NodeJS.ProcessEnv, directory: string): NodeJS.ProcessEnv {
  const isInherited = (name: string): boolean => name === 'PATH' || PROXY_VARIABLES.test(name);
  const home = join(directory, 'home');
  return {
    ...Object.fromEntries(Object.entries(env).filter(([name]) => isInherited(name))),
    HOME: home,
    KUBECONFIG: devNull,
    HELM_CACHE_HOME: home,
    HELM_CONFIG_HOME: home,
    HELM_DATA_HOME: home,
    HELM_NO_PLUGINS: '1',
  };
}

function createHelmError(stderr: string, chart: Chart, { app }: RenderRequest): ValidationError {
  const [cause = ''] = stderr.slice(Math.max(0, stderr.search(/^Error: /m))).split(/\n+Use --debug/);
  const message = `helm failed: ${cause.replace(/^Error: /, '').trim()}`;
  // helm reports errors only as text on stderr, so they are classified here.
  const renderCause = cause.includes('parse error at') ? ({ kind: 'syntax' } as const) : undefined;
  const [, path, line] = /[\w.-]+\/((?:charts\/[^/\s]+\/)*templates\/[^\s:)"]+)(?::(\d+))?/.exec(cause) ?? [];
  if (path) {
    const at = { ...chart.directory.locate(path), ...(line && { line: Number(line) }) };
    return new ValidationError({
      code: 'RenderFailed',
      at,
      message,
      fix: "Correct the app's parameters, or the chart.",
      renderCause,
    });
  }
  const isSchema = cause.includes("values don't meet the specifications");
  return new ValidationError({
    code: isSchema ? 'InvalidParameter' : 'RenderFailed',
    at: (isSchema && app.locate?.('parameters')) || chart.directory.locate('Chart.yaml'),
    message,
    fix: isSchema
      ? "Set values that the chart's values.schema.json allows."
      : 'Correct the chart, or use another version.',
    renderCause,
  });
}
