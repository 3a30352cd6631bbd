import { expect } from 'vitest';
import type { Patch } from '../../src/api/app.ts';
import { formatKindName, formatObjectKey, getObjectRef, type KubeObject } from '../../src/api/object.ts';
import { type Problem, ValidationError } from '../../src/api/problem.ts';
import type { Tree } from '../../src/api/tree.ts';
import { createMemoryTree } from '../../src/clients/git/index.ts';
import { ConfigReader } from '../../src/config/index.ts';
import { getNestedField, type Json, type JsonMap } from '../../src/lib/json.ts';
import {
  type ClusterView,
  createOfflineClusterView,
  type PackageVersion,
  Renderer,
  type RenderResult,
} from '../../src/render/index.ts';
import { Redactor } from '../../src/secrets/redactor.ts';
import { Sources } from '../../src/source/index.ts';

export type Files = Readonly<Record<string, string | Uint8Array>>;

export interface RenderOptions {
  readonly renderer?: Renderer;
  readonly sources?: Sources;
  readonly version?: string;
  readonly namespace?: string;
  readonly params?: JsonMap;
  readonly patches?: readonly Patch[];
  readonly replace?: readonly string[];
  readonly cluster?: ClusterView;
  readonly upgrade?: boolean;
  readonly previous?: RenderResult;
}

export function createRenderer(options: Partial<ConstructorParameters<typeof Renderer>[0]> = {}): Renderer {
  return new Renderer({ redactor: new Redactor(), env: process.env, ...options });
}

/** A repository. Paths are within packages/web, unless they start with a slash. */
function createRepository(files: Files): Tree {
  const resolvePath = (path: string): string => (path.startsWith('/') ? path.slice(1) : `packages/web/${path}`);
  return createMemoryTree(
    new Map(Object.entries(files).map(([path, content]) => [resolvePath(path), Buffer.from(content)])),
  );
}

export function prefixPaths(directory: string, files: Files): Files {
  return Object.fromEntries(Object.entries(files).map(([path, content]) => [`${directory}/${path}`, content]));
}

export async function loadPackageVersion(
  files: Files,
  {
    renderer = createRenderer(),
    version = '1.0.0',
    sources = new Sources({ env: process.env, cacheDirectory: '', redactor: new Redactor() }),
  }: RenderOptions = {},
): Promise<PackageVersion> {
  const tree = createRepository(files);
  const pkg = await new ConfigReader().readPackage(tree, 'web');
  const packageSource = sources.getPackageSource(tree, pkg);
  return renderer.loadPackageVersion(tree, pkg, await packageSource.loadRelease(version));
}

export async function renderPackage(files: Files, options: RenderOptions = {}): Promise<RenderResult> {
  const { renderer = createRenderer(), namespace = 'shop', params = {}, patches = [], upgrade = false } = options;
  return renderer.render({
    packageVersion: await loadPackageVersion(files, { ...options, renderer }),
    app: { name: 'web', namespace, package: 'web', patches, replace: options.replace },
    cluster: options.cluster ?? createOfflineClusterView('prod'),
    previous: options.previous,
    params,
    upgrade,
  });
}

/** A fake cluster that contains `objects`. test/cluster/helm-render.test.ts uses a real one. */
export function createFakeCluster({ objects }: RenderResult): ClusterView {
  const read: ClusterView['read'] = async (_, ref) =>
    objects.find(({ object }) => formatObjectKey(getObjectRef(object)) === formatObjectKey(ref))?.object;
  return { ...createOfflineClusterView('prod'), read };
}

export async function getProblems(work: Promise<unknown>): Promise<readonly Problem[]> {
  const error = await work.catch((thrown: unknown) => thrown);
  expect(error).toBeInstanceOf(ValidationError);
  return (error as ValidationError).problems;
}

export function listNames({ objects }: RenderResult): string[] {
  return objects.map(({ object }) => formatKindName(getObjectRef(object)));
}

export function listObjects({ objects }: RenderResult): KubeObject[] {
  return objects.map(({ object }) => object);
}

export function getField(rendered: RenderResult, name: string, ...keys: string[]): Json | undefined {
  const all = [...rendered.objects, ...rendered.hooks];
  return getNestedField(all.find(({ object }) => formatKindName(getObjectRef(object)) === name)?.object, ...keys);
}

export function getSecretValue(rendered: RenderResult, name: string, key: string): string {
  return Buffer.from(String(getField(rendered, `Secret/${name}`, 'data', key) ?? ''), 'base64').toString();
}

export function buildConfigMap(name: string, rest = ''): string {
  return `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\n${rest}\n`;
}

export function buildChartYaml(version = '1.0.0', rest = '', name = 'web'): string {
  return `apiVersion: v2\nname: ${name}\nversion: ${version}\n${rest}\n`;
}
