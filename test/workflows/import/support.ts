import { mkdir, mkdtemp, readdir, readFile, rm, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';
import { parse } from 'yaml';
import { openWorkingTree } from '../../../src/clients/git/index.ts';
import { createServices } from '../../../src/manager/index.ts';
import { renderUpgradePath, resolveAppTarget } from '../../../src/planner/index.ts';
import { Redactor } from '../../../src/secrets/redactor.ts';
import { importApps } from '../../../src/workflows/import/index.ts';
import { serializeManifests } from '../../support/manifests.ts';
import { requireProgram } from '../../support/programs.ts';

/** Each value of `files` is text, an object or a list of objects. */
async function writeDirectory(directory: string, files: Record<string, unknown>): Promise<void> {
  for (const [path, content] of Object.entries(files)) {
    await mkdir(dirname(join(directory, path)), { recursive: true });
    await writeFile(
      join(directory, path),
      typeof content === 'string' ? content : serializeManifests(...[content].flat()),
    );
  }
}

/** Writes `files` to a temporary directory, and imports it into another. */
export async function importFiles(tool, files, { existing = {}, isInPlace = false, symlinks = {}, ...request } = {}) {
  const root = await mkdtemp(join(tmpdir(), 'rungs-import-'));
  onTestFinished(() => rm(root, { recursive: true, force: true }));
  const input = join(root, 'fleet');
  const outputDirectory = isInPlace ? input : join(root, 'output');
  await writeDirectory(input, files);
  for (const [path, target] of Object.entries<string>(symlinks)) await symlink(target, join(input, path));
  await writeDirectory(outputDirectory, existing);
  const env = { PATH: process.env.PATH };
  const settings = {
    clusterName: 'default',
    systemNamespace: 'rungs-system',
    redactor: new Redactor(),
    env,
    sources: { env, cacheDirectory: join(root, 'cache'), allowLocal: true },
    helm: await requireProgram('helm'),
    kustomize: await requireProgram('kustomize'),
  };
  const runImport = async () =>
    (await importApps(settings, { tool, input, outputDirectory, willDetach: false, ...request })).report;
  const readText = (path) => readFile(join(outputDirectory, path), 'utf8');
  return {
    report: await runImport(),
    runImport,
    readText,
    readYaml: async (path) => parse(await readText(path)),
    async readAllText() {
      const entries = await readdir(outputDirectory, { recursive: true, withFileTypes: true });
      const paths = entries.filter((entry) => entry.isFile()).map(({ parentPath, name }) => join(parentPath, name));
      return (await Promise.all(paths.map((path) => readFile(path, 'utf8')))).join('\n');
    },
    /** The objects that Rungs renders for an imported app, by `Kind/name`. */
    async render(file, overrides = {}) {
      const services = createServices({ ...settings, ...overrides });
      const tree = openWorkingTree(outputDirectory);
      const { apps } = await services.reader.readApps(tree, dirname(file));
      const resolved = await resolveAppTarget(
        services,
        tree,
        apps.find((app) => app.file === file),
      );
      const { steps, problems } = await renderUpgradePath(services, resolved).finally(() => services.sources.close());
      if (steps.length === 0) throw new Error(JSON.stringify(problems));
      return Object.fromEntries(
        steps[0].rendered.objects.map(({ object }) => [`${object.kind}/${object.metadata.name}`, object]),
      );
    },
  };
}
