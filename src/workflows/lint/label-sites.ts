import { type Document, isSeq, type ParsedNode } from 'yaml';
import { collectProblems, type Location } from '../../api/problem.ts';
import type { Tree } from '../../api/tree.ts';
import { canonicalJson } from '../../lib/json.ts';
import { getLabelValue, type Violation } from './label-rules.ts';
import { isKustomization, type LintTarget, listKustomizeInputs } from './lint-target.ts';
import {
  type Entry,
  findEntry,
  getNodeAtPath,
  getScalarText,
  type MapNode,
  resolveAlias,
  SourceText,
} from './source-text.ts';

/** The source location that adds one label to a selector or PVC template. */
export interface LabelSite {
  readonly source: SourceText;
  readonly document: Document.Parsed;
  /** The object or kustomization. `path` leads from it to the label map. */
  readonly root: MapNode;
  readonly path: readonly (string | number)[];
  readonly entry: Entry;
  readonly key: string;
  readonly value: string;
  readonly at: Required<Location>;
  /** `common`: a kustomization label that applies to selectors. `templates`: one that applies only to templates. */
  readonly kind: 'selector' | 'pvcTemplate' | 'common' | 'templates';
}

type ManifestNode = Pick<LabelSite, 'source' | 'document' | 'root'>;

function listSitesAtPath(manifest: ManifestNode, path: LabelSite['path'], kind: LabelSite['kind']): LabelSite[] {
  const { source, document, root } = manifest;
  const labels = resolveAlias(document, getNodeAtPath(document, root, path)) as MapNode | undefined;
  return (labels?.items ?? []).flatMap((entry) => {
    const [key, value = ''] = [getScalarText(entry?.key), getScalarText(resolveAlias(document, entry?.value))];
    if (key === undefined) return [];
    return {
      ...manifest,
      path,
      kind,
      entry,
      key,
      value,
      at: { file: source.file, line: source.getLineNumber(entry.key) },
    };
  });
}

function getSequenceItems(node: unknown): readonly unknown[] {
  return isSeq(node) ? node.items : [];
}

/** Returns the objects in `source`, including the items of a List. */
function listManifestNodes(source: SourceText): ManifestNode[] {
  return source.documents.flatMap((document) =>
    [document.contents, ...getSequenceItems(findEntry(document.contents, 'items')?.value)]
      .filter((root): root is MapNode => findEntry(root, 'kind') !== undefined)
      .map((root) => ({ source, document, root })),
  );
}

/** Locates labels in source files, which are parsed lazily. */
export class LabelSiteFinder {
  readonly #tree: Tree;
  readonly #sources = new Map<string, Promise<SourceText | undefined>>();
  readonly #manifests = new WeakMap<SourceText, readonly ManifestNode[]>();

  constructor(tree: Tree) {
    this.#tree = tree;
  }

  /** Returns the labels that the target's kustomizations add to selectors or templates. */
  async findInKustomizations({ kustomizations }: LintTarget): Promise<LabelSite[]> {
    const sources = await Promise.all(kustomizations.map((file) => this.#loadSource(file)));
    return sources.flatMap((source) => {
      const [document] = source?.documents ?? [];
      if (!source || !document) return [];
      const manifest = { source, document, root: document.contents as MapNode };
      const listed = getSequenceItems(findEntry(manifest.root, 'labels')?.value).flatMap((item, index) => {
        const isOn = (key: string): boolean =>
          /^(true|yes|on)$/i.test(getScalarText(findEntry(item, key)?.value) ?? '');
        if (!isOn('includeSelectors') && !isOn('includeTemplates')) return [];
        return listSitesAtPath(manifest, ['labels', index, 'pairs'], isOn('includeSelectors') ? 'common' : 'templates');
      });
      return [...listSitesAtPath(manifest, ['commonLabels'], 'common'), ...listed];
    });
  }

  /** Returns every site that adds `key` to `labelSet`, kustomizations first. */
  async findSites({ lintTarget, labelSet, key }: Violation): Promise<LabelSite[]> {
    const { at, ref, role, path } = labelSet;
    const kind = role === 'pvcTemplate' ? 'pvcTemplate' : 'selector';
    const findInManifest = (manifest: ManifestNode): LabelSite[] =>
      listSitesAtPath(manifest, path, kind).filter((site) => site.key === key);
    if (at.line !== undefined) {
      const manifest = await this.#findManifest(lintTarget, labelSet.at);
      return manifest ? findInManifest(manifest) : [];
    }
    const commonSites = (await this.findInKustomizations(lintTarget)).filter(
      (site) =>
        site.key === key &&
        site.value === getLabelValue(labelSet, key) &&
        (site.kind === 'common' || role === 'pvcTemplate'),
    );
    const files = listKustomizeInputs(lintTarget.packageVersion).filter((file) => !isKustomization(file));
    const named = (await Promise.all(files.map((file) => this.#listManifests(file)))).flat().flatMap((manifest) => {
      const name = getScalarText(getNodeAtPath(manifest.document, manifest.root, ['metadata', 'name'])) ?? '';
      const isSame = getScalarText(findEntry(manifest.root, 'kind')?.value) === ref.kind && ref.name.includes(name);
      return isSame ? { manifest, name } : [];
    });
    // Kustomize adds name prefixes and suffixes, so the longest matching name identifies the object.
    const longest = Math.max(...named.map(({ name }) => name.length));
    return [
      ...commonSites,
      ...named.filter(({ name }) => name.length === longest).flatMap(({ manifest }) => findInManifest(manifest)),
    ];
  }

  /** For a label with no site, returns the patch that adds it, otherwise the nearest known line. */
  async findNearestLocation({ lintTarget, labelSet, key }: Violation): Promise<Location> {
    const { packageVersion, usage } = lintTarget;
    const mentions = (patch: unknown): boolean => canonicalJson(patch).replaceAll('~1', '/').includes(key);
    const own = usage?.app.patches.findLastIndex(mentions) ?? -1;
    const patch =
      own >= 0
        ? usage?.app.locate('patches', own)
        : packageVersion?.patches.findLast((one) => mentions(one.patch))?.locate();
    if (patch) return patch;
    const { file } = labelSet.at;
    const manifest = await this.#findManifest(lintTarget, labelSet.at);
    const nodes = labelSet.path.map(
      (_, index) => manifest && getNodeAtPath(manifest.document, manifest.root, labelSet.path.slice(0, index + 1)),
    );
    const deepest = nodes.findLast(Boolean) as ParsedNode | undefined;
    if (manifest && deepest) return { file, line: manifest.source.getLineNumber(deepest) };
    // A chart template is not valid YAML, so search its text for the selector.
    const lines = (await this.#loadSource(file))?.text.split('\n') ?? [];
    const start = lines.findIndex((line) => line.trimStart().startsWith(`${labelSet.path[1]}:`));
    const exact = lines.findIndex((line, index) => index >= start && line.includes(`${key}:`));
    return start < 0 ? labelSet.at : { file, line: Math.max(start, exact) + 1 };
  }

  async #findManifest({ packageVersion }: LintTarget, { file, line }: Location): Promise<ManifestNode | undefined> {
    const isChart =
      packageVersion?.kind === 'chart' && !packageVersion.templates.some((template) => template.file === file);
    if (isChart || line === undefined) return undefined;
    return (await this.#listManifests(file)).find(({ source, root }) => source.getLineNumber(root) >= line);
  }

  async #listManifests(file: string): Promise<readonly ManifestNode[]> {
    const source = await this.#loadSource(file);
    return source ? this.#manifests.getOrInsertComputed(source, listManifestNodes) : [];
  }

  #loadSource(file: string): Promise<SourceText | undefined> {
    return this.#sources.getOrInsertComputed(file, () =>
      collectProblems([], () => this.#tree.read(file)).then((bytes) => bytes && new SourceText(file, bytes)),
    );
  }
}
