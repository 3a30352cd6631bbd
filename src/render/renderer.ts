import { join } from 'node:path';
import { MIB } from '../api/limits.ts';
import { formatGroupKind, getObjectRef, type KubeObject, type Manifest } from '../api/object.ts';
import type { Package, Release } from '../api/package.ts';
import { type Problem, ValidationError } from '../api/problem.ts';
import type { Tree } from '../api/tree.ts';
import { DiskCache } from '../lib/disk-cache.ts';
import { WorkerPool } from '../lib/isolation/worker-pool.ts';
import { collectScalars, type JsonMap } from '../lib/json.ts';
import { createSecretReplacer, listWords } from '../secrets/placeholders.ts';
import { Redactor } from '../secrets/redactor.ts';
import { flatMapCollectingProblems } from './common/collect-problems.ts';
import { CommandRunner, type CommandRunnerOptions } from './common/command-runner.ts';
import { computeJsonDigest } from './common/digest.ts';
import { Directory } from './common/directory.ts';
import { createRefusingDecryptor, type DecryptFile, FileDecryptor } from './common/file-decryptor.ts';
import { OutputMeter } from './common/output-size.ts';
import { RenderLimiter, runTask } from './common/render-limiter.ts';
import { ResultCache } from './common/result-cache.ts';
import { READ_DOCUMENTS } from './common/task.ts';
import type {
  BuildOutput,
  ChartSource,
  ClusterView,
  PackageVersion,
  ProcessedManifests,
  RenderBase,
  RenderRequest,
  RenderResult,
  SecretInputs,
} from './common/types.ts';
import { listDefinedApiVersions } from './helm/capabilities.ts';
import { ChartLoader } from './helm/chart.ts';
import { decryptChart } from './helm/decrypt-chart.ts';
import { type ChartRequest, Helm } from './helm/helm.ts';
import { isInCrdsDirectory } from './helm/output.ts';
import type { DiskAccess } from './helm/output-cache.ts';
import { type PostProcess, renderChart } from './helm/render-chart.ts';
import { findSecretValues } from './helm/secret-values.ts';
import { buildKustomization, readKustomizationFiles } from './kustomize/build.ts';
import { findKustomization } from './kustomize/kustomization.ts';
import { assembleObjects, checkObjectCount } from './objects/assemble.ts';
import { rejectCiphertext } from './objects/ciphertext.ts';
import { Normalizer } from './objects/normalizer.ts';
import { applyPatches } from './objects/patches.ts';
import { indexCrdsByKind, resolveScopes } from './objects/scope.ts';
import { registerChecksums, registerSecrets, registerTruncatedNames } from './objects/secrets.ts';
import { PackageVersionLoader } from './package-version.ts';
import { PlainManifestReader } from './plain-manifests.ts';
import { buildPlaceholderRequest, RenderSecrets, reproduceError } from './render-secrets.ts';
import { RENDER_TEMPLATES } from './template/tasks.ts';

const DISK_CACHE_BYTES = 512 * MIB;

interface RendererOptions extends CommandRunnerOptions {
  /** Where helm's output is kept between processes. Set it only if no render is applied or printed, since it fixes random values. */
  readonly cacheDirectory?: string;
  /** For requests that name no redactor. */
  readonly redactor: Redactor;
}

/** Renders a package version with an app's parameters. One instance is shared by all apps and owns the caches. */
export class Renderer {
  readonly #redactor: Redactor;
  readonly #decryptor: FileDecryptor;
  readonly #runner: CommandRunner;
  readonly #helm: Helm;
  readonly #disk?: DiskCache;
  readonly #limiter = new RenderLimiter(new WorkerPool('render-worker', import.meta.url));
  readonly #outputs = new ResultCache<BuildOutput>();
  readonly #charts = new ChartLoader();
  readonly #packageVersions = new PackageVersionLoader(this.#charts, this.#limiter);
  readonly #plain = new PlainManifestReader();
  readonly #normalizer = new Normalizer();

  constructor(options: RendererOptions) {
    this.#redactor = options.redactor;
    this.#decryptor = new FileDecryptor(options.env);
    this.#runner = new CommandRunner(options);
    this.#helm = new Helm(this.#runner, options.env);
    const { cacheDirectory } = options;
    this.#disk = cacheDirectory ? new DiskCache(join(cacheDirectory, 'renders'), DISK_CACHE_BYTES) : undefined;
  }

  loadPackageVersion(repository: Tree, pkg: Package, release: Release): Promise<PackageVersion> {
    // A kustomization or a chart may refer to any file in the repository.
    const computeKey = async (): Promise<string> =>
      computeJsonDigest(await repository.id(''), pkg.name, release.version, release.id, release.directory);
    const load = (): Promise<PackageVersion> => this.#packageVersions.load(repository, pkg, release);
    return this.#redactErrors(this.#limiter.run({ file: pkg.directory }, computeKey, load));
  }

  /** The output of kustomize for `path`, neither decrypted nor normalized, and the paths of the files that it read. */
  buildKustomization(tree: Tree, path: string): Promise<{ objects: KubeObject[]; files: string[] }> {
    const build = async (): Promise<{ objects: KubeObject[]; files: string[] }> => {
      const kustomization = await findKustomization(new Directory(tree, path), (file) => runTask(READ_DOCUMENTS, file));
      const files = await readKustomizationFiles(kustomization, async (bytes) => ({ bytes }));
      const key = computeJsonDigest('undecrypted', kustomization.id, kustomization.at);
      const { manifests } = await this.#outputs.get(key, () => buildKustomization(kustomization, this.#runner, files));
      return { objects: manifests.map(({ object }) => object), files: [...files.files.keys()] };
    };
    const computeKey = async (): Promise<string> => computeJsonDigest(await tree.id(''), path);
    return this.#redactErrors(this.#limiter.run({ file: path }, computeKey, build));
  }

  /** The parameters that templates write to Secrets; '' means all. Throws a ValidationError for an invalid template. */
  async listSecretParameters({ id, at, templates }: PackageVersion): Promise<string[]> {
    if (templates.length === 0) return [];
    const inspect = () => this.#packageVersions.inspectTemplates(templates);
    const summaries = await this.#limiter.run(at, () => computeJsonDigest(id, at), inspect);
    return summaries.flatMap(({ secretReferences }) => secretReferences);
  }

  /** An error of a render that read secrets is reproduced with placeholders, since it may quote one in any form. */
  async render(request: RenderRequest): Promise<RenderResult> {
    const secrets = new RenderSecrets(request, request.redactor ?? this.#redactor);
    const reproduce = async (error: unknown): Promise<never> => {
      secrets.addCredentials();
      const inputs = secrets.getInputs();
      if (!inputs || !(error instanceof ValidationError)) throw error;
      throw await reproduceError(error, () => this.#renderWithPlaceholders(request, inputs));
    };
    const rendering = this.#limit(request, () => this.#render(request, secrets).catch(reproduce));
    const result = await this.#redactErrors(rendering, secrets.redactor);
    return { ...result, secretInputs: secrets.getInputs() };
  }

  /** Renders `request` with placeholders for `inputs`. Whatever differs from its real render comes from a secret. */
  renderWithPlaceholders(request: RenderRequest, inputs: SecretInputs): Promise<RenderResult> {
    return this.#limit(request, () => this.#renderWithPlaceholders(request, inputs), inputs);
  }

  #limit(request: RenderRequest, render: () => Promise<RenderResult>, replaced?: SecretInputs): Promise<RenderResult> {
    const { packageVersion, app, params, cluster } = request;
    const { id, at } = packageVersion;
    const computeKey = (): string =>
      computeJsonDigest(
        id,
        at,
        [app.name, app.releaseName],
        app.namespace,
        app.patches,
        params,
        cluster.name,
        cluster.version,
        replaced,
      );
    return this.#limiter.run(at, computeKey, render);
  }

  async #renderWithPlaceholders(request: RenderRequest, inputs: SecretInputs): Promise<RenderResult> {
    const replaceSecret = createSecretReplacer(await this.#listPackageWords(request.packageVersion));
    const replaced = buildPlaceholderRequest(request, inputs, replaceSecret);
    return this.#render(replaced, new RenderSecrets(replaced, new Redactor()));
  }

  /** The words in the templates, the chart and the declarations, which anyone who can read the package knows. */
  listPackageWords(packageVersion: PackageVersion): Promise<Set<string>> {
    const { id, at } = packageVersion;
    return this.#limiter.run(
      at,
      () => computeJsonDigest(id, at),
      () => this.#listPackageWords(packageVersion),
    );
  }

  async #listPackageWords({ base, templates, declarations }: PackageVersion): Promise<Set<string>> {
    const chartFiles = base.kind === 'chart' ? [...(await this.#charts.load(base.chart)).files] : [];
    const files = [
      ...templates.map(({ bytes }) => bytes),
      ...chartFiles.flatMap(([path, bytes]) => (isInCrdsDirectory(path) ? [] : [bytes])),
    ];
    const choices = collectScalars(declarations.map((declaration) => declaration.enum ?? []));
    return new Set([...choices, ...files.flatMap((bytes) => listWords(Buffer.from(bytes).toString()))]);
  }

  async #render(request: RenderRequest, secrets: RenderSecrets): Promise<RenderResult> {
    const { packageVersion, params } = request;
    const templates = await this.#packageVersions.inspectTemplates(packageVersion.templates);
    const secretNames: string[] = [];
    const registerSecretParameters = (references: readonly string[]): void => {
      const names = references.flatMap((reference) => (reference ? [reference] : Object.keys(params)));
      secretNames.push(...names);
      secrets.addParameters(names);
    };
    registerSecretParameters(templates.flatMap(({ secretReferences }) => secretReferences));

    const variables = buildTemplateVariables(request);
    const templateOutput = await runTask(RENDER_TEMPLATES, { files: packageVersion.templates, variables });
    registerSecretParameters(templateOutput.secretReferences);
    if (templateOutput.problems.length > 0) throw new ValidationError(...templateOutput.problems);
    const fromTemplates = templateOutput.manifests;
    const postProcess = (own: readonly Manifest[]): Promise<ProcessedManifests> => {
      // Most generated chart values are replaced by preserved ones, and would only grow the redactor.
      registerSecrets(packageVersion.kind === 'chart' ? fromTemplates : [...own, ...fromTemplates], secrets.redactor);
      return this.#postProcess([...own, ...fromTemplates], request);
    };
    const { base } = packageVersion;
    const disk =
      this.#disk && !request.cluster.read
        ? { cache: this.#disk, pendingWrites: [] as DiskAccess['pendingWrites'] }
        : undefined;
    const warnings: Problem[] = [];
    const result =
      base.kind === 'chart'
        ? await this.#renderChart(base.chart, { ...request, disk }, secrets, postProcess, warnings)
        : {
            ...(await postProcess(
              await this.#readBaseManifests(base, this.#bindDecryptor(request, secrets), warnings),
            )),
            generated: new Set<string>(),
            secretValues: [],
          };

    const manifests = [...result.objects, ...result.hooks];
    registerSecrets(manifests, secrets.redactor);
    secrets.addCredentials(manifests);
    registerTruncatedNames(result.hooks, secrets.redactor);
    rejectCiphertext(manifests);
    if (disk && secrets.getInputs() === undefined) await Promise.all(disk.pendingWrites.map((write) => write()));
    const secretParameters = [...new Set([...secretNames, ...result.secretValues.map(({ name }) => name)])].sort();
    return { ...result, secretParameters, warnings };
  }

  async #renderChart(
    source: ChartSource,
    request: Omit<ChartRequest, 'listServedApis'>,
    secrets: RenderSecrets,
    postProcess: PostProcess,
    warnings: Problem[],
  ): Promise<Omit<RenderResult, 'secretParameters' | 'warnings'>> {
    const chart = await decryptChart(await this.#charts.load(source), this.#bindDecryptor(request, secrets), warnings);
    const onLookup: RenderRequest['onLookup'] = (secret) => secrets.addLookup(secret);
    let servedApis: Promise<readonly string[]> | undefined;
    const listServedApis = async (): Promise<readonly string[] | undefined> =>
      (servedApis ??= request.cluster.apiVersions?.());
    // Read before the render, so that an API which appears during it counts as missing.
    const { checkedApis } = chart.features;
    const served = checkedApis.length > 0 ? await listServedApis() : undefined;
    const result = await renderChart(
      this.#helm,
      chart,
      { ...request, onLookup, listServedApis },
      postProcess,
      warnings,
    );
    const all = [...result.objects, ...result.hooks];
    const secretValues = findSecretValues(request.params, all, chart);
    secrets.addChartValues(secretValues);
    registerChecksums(all, secrets.redactor);
    const found = new Set([...(served ?? []), ...listDefinedApiVersions(request.previous?.objects ?? [])]);
    return { ...result, secretValues, missingApis: checkedApis.filter((api) => !found.has(api)) };
  }

  async #readBaseManifests(
    base: Exclude<RenderBase, { kind: 'chart' }>,
    decryptFile: DecryptFile,
    warnings: Problem[],
  ): Promise<readonly Manifest[]> {
    if (base.kind === 'manifests') return base.directory ? this.#plain.read(base.directory, decryptFile, warnings) : [];
    const { kustomization } = base;
    const getKey = (decryptedHashes: readonly string[]): string =>
      computeJsonDigest(kustomization.id, kustomization.at, decryptedHashes);
    // With encrypted files the key is known only after decryption, so each app registers their secrets.
    const cached = this.#outputs.find(getKey([]));
    if (cached) return cached.manifests;
    const files = await readKustomizationFiles(kustomization, decryptFile);
    const output = await this.#outputs.get(getKey(files.decryptedHashes), () =>
      buildKustomization(kustomization, this.#runner, files),
    );
    warnings.push(...files.warnings);
    return output.manifests;
  }

  #bindDecryptor({ app, cluster, packageVersion, replaceSecret }: RenderRequest, secrets: RenderSecrets): DecryptFile {
    // Unlike a package, the directory that `path` names is the tenant's choice.
    if (app.path !== undefined && app.tenant && !app.tenant.allowSops) return createRefusingDecryptor(app.tenant);
    const isTransformable = packageVersion.kind !== 'manifests';
    return (bytes, file) =>
      this.#decryptor.decrypt(bytes, file, {
        allowPlaceholders: isOffline(cluster),
        replaceSecret: isTransformable ? replaceSecret : undefined,
        onDecrypt: (values) => secrets.addDecryptedValues(values, isTransformable),
      });
  }

  async #postProcess(manifests: readonly Manifest[], request: RenderRequest): Promise<ProcessedManifests> {
    const { packageVersion, app, cluster, previous } = request;
    checkObjectCount(manifests.length, packageVersion.at);
    const own = app.patches.map((patch, index) => ({ patch, locate: () => app.locate?.('patches', index) }));
    const patched = await applyPatches(manifests, [...packageVersion.patches, ...own], app.namespace);
    const meter = new OutputMeter(packageVersion.at);
    meter.addManifests(patched.manifests);
    const definitions = indexCrdsByKind([...(previous?.objects ?? []), ...patched.manifests]);
    const isNamespaced = await resolveScopes(patched.manifests, definitions, cluster);
    const normalized = flatMapCollectingProblems(patched.manifests, (manifest) => {
      const namespace = isNamespaced(manifest.object) ? app.namespace : undefined;
      const definition = definitions.get(formatGroupKind(getObjectRef(manifest.object)));
      return [this.#normalizer.normalize(manifest, namespace, definition, meter)];
    });
    const unmatchedPatches = patched.unmatched
      .map((index) => index - packageVersion.patches.length)
      .filter((index) => index >= 0);
    return { ...assembleObjects(normalized, packageVersion.at), unmatchedPatches };
  }

  /** Expressions, helm and kustomize all quote values in their errors. */
  async #redactErrors<Result>(work: Promise<Result>, redactor = this.#redactor): Promise<Result> {
    try {
      return await work;
    } catch (error) {
      if (!(error instanceof ValidationError)) throw error;
      const redactProblem = (problem: Problem): Problem => ({
        ...problem,
        message: redactor.redactFreeText(problem.message),
      });
      throw new ValidationError(...error.problems.map(redactProblem));
    }
  }
}

function isOffline({ read, apiVersions, version }: ClusterView): boolean {
  return !read && !apiVersions && !version;
}

function buildTemplateVariables({ params, app, packageVersion, cluster }: RenderRequest): JsonMap {
  return {
    params,
    app: { name: app.name, namespace: app.namespace, package: app.package },
    version: packageVersion.version,
    cluster: { name: cluster.name, version: cluster.version ?? null },
  };
}
