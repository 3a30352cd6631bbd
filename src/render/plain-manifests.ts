import { hash } from 'node:crypto';
import { posix } from 'node:path';
import type { Manifest } from '../api/object.ts';
import { collectProblems, type Problem, ValidationError } from '../api/problem.ts';
import { getNestedField } from '../lib/json.ts';
import { type Directory, isManifestPath } from './common/directory.ts';
import { FileCache } from './common/file-cache.ts';
import type { DecryptFile } from './common/file-decryptor.ts';
import { OutputMeter } from './common/output-size.ts';
import { runTask } from './common/render-limiter.ts';
import { READ_DOCUMENTS, READ_MANIFESTS } from './common/task.ts';
import { KUSTOMIZATION_NAMES } from './kustomize/kustomization.ts';
import { checkObjectCount } from './objects/assemble.ts';

const NOT_MANIFESTS = /^(templates\/|params\.ya?ml)$/;

export function isPlainManifestPath(path: string): boolean {
  return isManifestPath(path) && !NOT_MANIFESTS.test(path);
}

/** Reads a directory of manifests that are applied without templating. */
export class PlainManifestReader {
  readonly #cache = new FileCache<Manifest>();

  async read(directory: Directory, decryptFile: DecryptFile, warnings: Problem[]): Promise<Manifest[]> {
    const paths = await directory.listFiles(isPlainManifestPath);
    rejectNestedBuilds(directory, paths);
    const problems: Problem[] = [];
    const files: (readonly Manifest[])[] = [];
    const meter = new OutputMeter(directory.locate());
    let count = 0;
    for (const path of paths) {
      const manifests =
        (await collectProblems(problems, () => this.#readFile(directory, path, decryptFile, warnings))) ?? [];
      files.push(manifests);
      count += manifests.length;
      checkObjectCount(count, directory.locate());
      meter.addManifests(manifests);
    }
    if (problems.length > 0) throw new ValidationError(...problems);
    return files.flat();
  }

  async #readFile(
    directory: Directory,
    path: string,
    decryptFile: DecryptFile,
    warnings: Problem[],
  ): Promise<readonly Manifest[]> {
    const cached = this.#cache.find((await directory.getId(path)) ?? '', directory.locate(path).file);
    const source = cached ? undefined : await directory.readFile(path);
    if (!source) return cached ?? [];
    // operator.yaml is package metadata in KUDO, but a regular manifest in other projects.
    const isKudo =
      path === 'operator.yaml' &&
      (await runTask(READ_DOCUMENTS, source)).every(({ value }) => !getNestedField(value, 'kind'));
    if (isKudo) return [];
    const { bytes, warning } = await decryptFile(source.bytes, source.file);
    if (warning) warnings.push(warning);
    // A decrypted file is cached under another id, so that each app decrypts it and so registers its secrets.
    const id = bytes === source.bytes ? source.id : hash('sha256', bytes);
    return warning ? [] : this.#cache.load({ ...source, id, bytes }, READ_MANIFESTS);
  }
}

/** A nested kustomization's patches or a chart's templates must not be applied as plain manifests. */
function rejectNestedBuilds(directory: Directory, paths: readonly string[]): void {
  const builds = paths.filter((path) => [...KUSTOMIZATION_NAMES, 'Chart.yaml'].includes(posix.basename(path)));
  if (builds.length === 0) return;
  throw new ValidationError({
    code: 'InvalidPackage',
    at: directory.locate(),
    message: 'This version has a kustomization or chart in a subdirectory, but none at its root.',
    fix: `Set \`path\` in package.yaml to the directory to build: ${builds.slice(0, 10).map(posix.dirname).join(', ')}.`,
  });
}
