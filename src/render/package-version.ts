import { LRUCache } from 'lru-cache';
import { readDeclarations } from '../api/files/declarations.ts';
import { MIB } from '../api/limits.ts';
import { type Declaration, deduplicateDeclarations, type Package, type Release } from '../api/package.ts';
import { collectProblems, type Problem, ValidationError } from '../api/problem.ts';
import type { Tree } from '../api/tree.ts';
import { resolveVersionRules } from '../api/version-rules.ts';
import type { JsonMap } from '../lib/json.ts';
import type { Document } from '../lib/yaml/documents.ts';
import { flatMapCollectingProblems } from './common/collect-problems.ts';
import { computeJsonDigest } from './common/digest.ts';
import { Directory, isManifestPath, type SourceFile } from './common/directory.ts';
import { FileCache, type ReadDocuments } from './common/file-cache.ts';
import type { RenderLimiter } from './common/render-limiter.ts';
import { READ_DOCUMENTS } from './common/task.ts';
import type { ChartSource, LocatedPatch, PackageVersion, RenderBase } from './common/types.ts';
import type { ChartLoader } from './helm/chart.ts';
import { findChart } from './helm/dependencies.ts';
import { findKustomization, KUSTOMIZATION_NAMES } from './kustomize/kustomization.ts';
import { INSPECT_TEMPLATES, type TemplateSummary } from './template/tasks.ts';

const PARAMS_FILE_NAMES = ['params.yaml', 'params.yml'];

/** Resolves the inputs of a package version without parsing its manifests. */
export class PackageVersionLoader {
  readonly #charts: ChartLoader;
  readonly #limiter: RenderLimiter;
  readonly #templateDirectories = new LRUCache<string, readonly SourceFile[]>({
    maxSize: 16 * MIB,
    sizeCalculation: (files) => files.reduce((size, { bytes }) => size + bytes.length, 512),
  });
  readonly #templates = new FileCache<TemplateSummary>();
  readonly #declarations = new FileCache<Declaration>();
  readonly #documents = new FileCache<Document>();

  constructor(charts: ChartLoader, limiter: RenderLimiter) {
    this.#limiter = limiter;
    this.#charts = charts;
  }

  async load(repository: Tree, pkg: Package, release: Release): Promise<PackageVersion> {
    const { version } = release;
    const shared = new Directory(repository, pkg.directory);
    const prefix = pkg.source.kind === 'directory' || pkg.source.kind === 'path' ? '' : `${pkg.name}@${version}`;
    const directory =
      release.directory === undefined ? undefined : new Directory(release.tree, release.directory, prefix);
    const base = await this.#detectBase(directory, pkg.source.kind === 'helm', release);
    // The root of a third-party repository may have an unrelated templates/ or params.yaml, so only local versions use
    // it.
    const versionRoot =
      pkg.source.kind === 'directory' && pkg.path
        ? directory?.getChild(pkg.path.replace(/[^/]*[^/.][^/]*/g, '..'))
        : undefined;
    const versionDirectories = [versionRoot, directory].filter((parent) => parent !== undefined);
    // A kustomization may reference its own params.yaml or templates/, as Kubeflow's do.
    const kustomizeFiles = new Set(
      base.kind === 'kustomize' ? base.kustomization.files.map((file) => file.locate().file) : [],
    );
    const isOutsideKustomization = ({ file }: SourceFile): boolean => !kustomizeFiles.has(file);

    const templateParents = [
      ...versionDirectories.filter((parent) => base.kind !== 'chart' || parent !== directory),
      shared,
    ];
    const templates = (await Promise.all(templateParents.map((parent) => this.#readTemplateFiles(parent))))
      .flat()
      .filter(isOutsideKustomization);
    const found = await Promise.all(
      [shared, ...versionDirectories].flatMap((parent) => PARAMS_FILE_NAMES.map((name) => parent.readFile(name))),
    );
    const paramsFiles = found.filter((file) => file !== undefined).filter(isOutsideKustomization);

    const rules = resolveVersionRules(pkg, version, release.appVersion);
    const fromParamsFiles = flatMapCollectingProblems(paramsFiles, (file) =>
      this.#declarations.read(file, readDeclarations),
    );
    const declared = deduplicateDeclarations([...fromParamsFiles, ...rules.declare]);
    const templateProblems: Problem[] = [];
    const summaries =
      declared.length > 0 ? [] : await collectProblems(templateProblems, () => this.inspectTemplates(templates));
    const inferDeclarations = (): Declaration[] => {
      if (summaries === undefined) throw new ValidationError(...templateProblems);
      return declareReferencedParameters(summaries);
    };
    const baseId = base.kind === 'kustomize' ? base.kustomization.id : base.kind === 'chart' && base.chart.id;
    return {
      id: computeJsonDigest(
        [version, release.id, pkg.path, baseId],
        templates.map(({ id }) => id),
        declared.map((declaration) => ({ ...declaration, at: undefined })),
        rules.patches,
      ),
      version,
      kind: base.kind,
      get declarations() {
        return declared.length > 0 ? declared : inferDeclarations();
      },
      ...(base.kind === 'chart' && { readChartValues: () => this.#readChartValues(base.chart) }),
      at: (directory ?? shared).locate(),
      base,
      templates,
      patches: rules.patches.map((patch) => locatePatch(pkg, patch)),
    };
  }

  async inspectTemplates(files: readonly SourceFile[]): Promise<TemplateSummary[]> {
    const problems: Problem[] = [];
    const summaries: (readonly TemplateSummary[])[] = [];
    for (const file of files)
      summaries.push((await collectProblems(problems, () => this.#templates.load(file, INSPECT_TEMPLATES))) ?? []);
    if (problems.length > 0) throw new ValidationError(...problems);
    return summaries.flat();
  }

  #readChartValues(chart: ChartSource): Promise<JsonMap> {
    const at = chart.directory.locate();
    return this.#limiter.run(
      at,
      () => computeJsonDigest('values', chart.id, at),
      () => this.#charts.readValues(chart),
    );
  }

  async #detectBase(
    directory: Directory | undefined,
    isPublished: boolean,
    { loadChart }: Release,
  ): Promise<RenderBase> {
    if (!directory) return { kind: 'manifests' };
    const read: ReadDocuments = (file) => this.#documents.load(file, READ_DOCUMENTS);
    const names = (await directory.listNames()) ?? [];
    if (names.includes('Chart.yaml'))
      return {
        kind: 'chart',
        chart: { ...(await findChart(directory, read, isPublished ? undefined : loadChart)), isPublished },
      };
    if (!KUSTOMIZATION_NAMES.some((name) => names.includes(name))) return { kind: 'manifests', directory };
    return { kind: 'kustomize', kustomization: await findKustomization(directory, read) };
  }

  async #readTemplateFiles(parent: Directory): Promise<readonly SourceFile[]> {
    const directory = parent.getChild('templates');
    const id = await directory.getId();
    if (id === undefined) return [];
    const key = `${id} ${directory.locate().file}`;
    const cached = this.#templateDirectories.get(key);
    if (cached) return cached;
    const read = await Promise.all((await directory.listFiles(isManifestPath)).map((path) => directory.readFile(path)));
    const files = read.filter((file) => file !== undefined);
    this.#templateDirectories.set(key, files);
    return files;
  }
}

function declareReferencedParameters(templates: readonly TemplateSummary[]): Declaration[] {
  const references = templates.flatMap(({ references, at }) =>
    references.filter(Boolean).map((name) => ({ name, at })),
  );
  const names = new Set(references.map(({ name }) => name));
  const outermost = references.filter(
    ({ name }) => !name.matchAll(/\./g).some(({ index }) => names.has(name.slice(0, index))),
  );
  return deduplicateDeclarations(
    outermost.map((reference) => ({ ...reference, required: false, immutable: false, secret: false })),
  );
}

function locatePatch(pkg: Package, patch: LocatedPatch['patch']): LocatedPatch {
  const rule = pkg.versions.find(({ patches }) => patches.includes(patch));
  return {
    patch,
    locate: () => pkg.locate('versions', rule?.range ?? '', 'patches', rule?.patches.indexOf(patch) ?? 0),
  };
}
