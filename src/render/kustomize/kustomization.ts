import { type Location, ValidationError } from '../../api/problem.ts';
import { isList, isMap, type Json } from '../../lib/json.ts';
import { getCiphertextType } from '../../secrets/sops/ciphertext.ts';
import { computeJsonDigest } from '../common/digest.ts';
import type { Directory } from '../common/directory.ts';
import type { ReadDocuments } from '../common/file-cache.ts';
import { readSopsFile } from '../common/sops-task.ts';
import type { Kustomization } from '../common/types.ts';

export const KUSTOMIZATION_NAMES = ['kustomization.yaml', 'kustomization.yml', 'Kustomization'];

/** Lower case, because kustomize matches keys case-insensitively. */
const RESOURCE_KEYS = ['resources', 'bases', 'components'];
const PLUGIN_KEYS = ['generators', 'transformers', 'validators'];
const FILE_KEYS = ['crds', 'configurations', 'patchesstrategicmerge', 'patches', 'path', 'paths', 'targetfilepath'];
const ENV_KEYS = ['env', 'envs'];
const SECTION_KEYS = ['patches', 'patchesjson6902', 'replacements', 'openapi', 'configmapgenerator', 'secretgenerator'];
const HELM_KEYS = ['helmcharts', 'helmchartinflationgenerator'];
const REMOTE = /^([a-z][a-z0-9+.-]*:\/\/|git::|gh:|[\w.-]+@[\w.-]+:|(github\.com|gitlab\.com|bitbucket\.org)[/:])/i;

export async function findKustomization(directory: Directory, read: ReadDocuments): Promise<Kustomization> {
  const collector = new ReferenceCollector(read);
  const at = await collector.visitKustomization(directory, directory.locate(), false);
  const files = [...collector.files.values()];
  const id = computeJsonDigest(
    directory.path,
    await Promise.all(files.map(async (file) => [file.path, await file.getId()])),
  );
  const manifestFiles = files.filter(({ path }) => !collector.dataPaths.has(path));
  return { id, directory, at, files, manifestFiles, hasPlugins: collector.hasPlugins };
}

class ReferenceCollector {
  readonly files = new Map<string, Directory>();
  /** The paths in `files` that a generator reads. */
  readonly dataPaths = new Set<string>();
  hasPlugins = false;
  readonly #visited = new Set<string>();
  readonly #read: ReadDocuments;

  constructor(read: ReadDocuments) {
    this.#read = read;
  }

  /** `isPluginConfig` means that its resources configure generators or transformers. */
  async visitKustomization(directory: Directory, from: Location, isPluginConfig: boolean): Promise<Location> {
    const names = (await directory.listNames()) ?? [];
    const name = KUSTOMIZATION_NAMES.find((known) => names.includes(known));
    if (!name)
      throw createKustomizationError(
        from,
        `${directory.locate().file} has no kustomization.yaml.`,
        'Add one, or list its files.',
      );
    const at = directory.locate(name);
    const visitKey = `${isPluginConfig} ${directory.path}`;
    if (this.#visited.has(visitKey)) return at;
    this.#visited.add(visitKey);
    for (const document of await this.#readDocuments(directory, name, at)) {
      if (HELM_KEYS.some((key) => getValues(document, key).length > 0)) {
        throw createKustomizationError(
          at,
          'Rungs does not let kustomize inflate Helm charts.',
          'Make the chart a package, and patch it.',
        );
      }
      await this.#visitSettings(document, directory, at);
      for (const path of RESOURCE_KEYS.flatMap((key) => getStrings(document, key))) {
        await this.#visitResource(directory, path, at, isPluginConfig);
      }
      for (const entry of PLUGIN_KEYS.flatMap((key) => getStrings(document, key))) {
        this.hasPlugins = true;
        await this.#visitResource(directory, entry, at, true);
      }
    }
    return at;
  }

  async #visitResource(directory: Directory, path: string, at: Location, isPlugin: boolean): Promise<void> {
    if (isPlugin && isInline(path)) {
      const inline = await this.#read({ id: computeJsonDigest(path), file: at.file, bytes: Buffer.from(path) });
      for (const { value } of inline) await this.#visitSettings(value, directory, at);
      return;
    }
    checkLocalPath(directory, path, at);
    if (await directory.getChild(path).listNames()) {
      await this.visitKustomization(directory.getChild(path), at, isPlugin);
      return;
    }
    if (!isPlugin) return this.#addFile(directory, path, at);
    for (const document of await this.#readDocuments(directory, path, at))
      await this.#visitSettings(document, directory, at);
  }

  /** Adds the files referenced by a kustomization's fields or by a built-in plugin's configuration. */
  async #visitSettings(document: Json, directory: Directory, at: Location): Promise<void> {
    const sections = [document, ...SECTION_KEYS.flatMap((key) => getValues(document, key))];
    const named = sections.flatMap((section) => FILE_KEYS.flatMap((key) => getStrings(section, key)));
    const keyed = sections.flatMap((section) => getStrings(section, 'files'));
    if (keyed.some(getCiphertextType)) throw createEncryptedPathError(at);
    const data = [
      ...sections.flatMap((section) => ENV_KEYS.flatMap((key) => getStrings(section, key))),
      ...keyed.map((file) => file.slice(file.indexOf('=') + 1)),
    ];
    for (const path of data) this.dataPaths.add(directory.resolve(path));
    for (const path of [...named, ...data]) {
      if (!isInline(path)) await this.#addFile(directory, path, at);
    }
  }

  async #readDocuments(directory: Directory, path: string, at: Location): Promise<Json[]> {
    await this.#addFile(directory, path, at);
    const file = await directory.readFile(path);
    if (!file) return [];
    const encrypted = await readSopsFile(file.bytes, file.file);
    if (encrypted && !('documents' in encrypted)) throw createEncryptedPathError({ file: file.file });
    return (await this.#read(file)).map(({ value }) => value);
  }

  async #addFile(directory: Directory, path: string, at: Location): Promise<void> {
    checkLocalPath(directory, path, at);
    const file = directory.getChild(path);
    if ((await file.getId()) === undefined)
      throw createKustomizationError(at, `${path} does not exist.`, 'Add it, or correct the path.');
    this.files.set(file.path, file);
  }
}

function checkLocalPath(directory: Directory, path: string, at: Location): void {
  if (getCiphertextType(path)) throw createEncryptedPathError(at);
  if (REMOTE.test(path)) {
    const fix = 'Copy it into the package, or make it a package with a git or urls source.';
    throw createKustomizationError(at, `${path} is remote, so it could change while the version stays the same.`, fix);
  }
  if (!directory.isWithinTree(path))
    throw createKustomizationError(at, `${path} is outside the repository.`, 'Copy it into the package.');
}

/** Some lists accept either a path or inline YAML. */
function isInline(entry: string): boolean {
  return /\n|^\s*[{[]/.test(entry) && !REMOTE.test(entry);
}

function getValues(section: Json, key: string): Json[] {
  if (!isMap(section)) return [];
  return Object.entries(section)
    .filter(([written]) => written.normalize('NFKC').toLowerCase() === key)
    .flatMap(([, value]) => (isList(value) ? value : (value ?? [])));
}

function getStrings(section: Json, key: string): string[] {
  return getValues(section, key).filter((value): value is string => typeof value === 'string' && value !== '');
}

/** Paths are checked before decryption, so an encrypted one could point anywhere. */
function createEncryptedPathError(at: Location): ValidationError {
  const fix = "Encrypt only the generator's input files, or only its literals with --encrypted-regex '^literals$'.";
  return createKustomizationError(at, 'The paths in this kustomize configuration are encrypted.', fix);
}

function createKustomizationError(at: Location, message: string, fix: string): ValidationError {
  return new ValidationError({ code: 'InvalidPackage', at, message, fix });
}
