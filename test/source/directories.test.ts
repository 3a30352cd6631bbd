import { describe, expect, it, vi } from 'vitest';
import type { PackageSource } from '../../src/api/package.ts';
import { createMemoryTree } from '../../src/clients/git/index.ts';
import { catchProblem, createPackage, openPackageSource, startSources } from './fixtures.ts';

function directories(paths: readonly string[], path = ''): PackageSource {
  const tree = createMemoryTree(new Map(paths.map((file) => [`packages/web/${file}`, Buffer.from(file)])));
  return startSources().getPackageSource(tree, createPackage({ kind: 'directory' }, path));
}

describe('version directories', () => {
  it('are listed oldest first, however they are spelled', async () => {
    const names = ['1.10.0', 'v1.2.0', '1.3', '1.10.0-rc.1', '2.0.0+k3s1', 'templates', 'base'];
    const packageSource = directories([...names.map((name) => `${name}/a.yaml`), 'package.yaml', '1.4.0.md']);
    expect(await packageSource.listVersions()).toEqual(['1.2.0', '1.3.0', '1.10.0-rc.1', '1.10.0', '2.0.0+k3s1']);
    expect((await packageSource.loadRelease('1.3.0')).directory).toBe('packages/web/1.3');
    expect((await packageSource.loadRelease('2.0.0')).directory).toBe('packages/web/2.0.0+k3s1');
  });

  it.each([
    [['1.2.0/a.yaml', 'v1.2.0/a.yaml'], 'are both version 1.2.0'],
    [['1.2/a.yaml', '1.2.0+b/a.yaml'], 'are both version 1.2.0'],
    [['1.2.0/a.yaml', '1.3.x/a.yaml'], '1.3.x is not a version'],
    [['1.2.0/a.yaml', '1.2.0.1.1/a.yaml'], '1.2.0.1.1 is not a version'],
    [['1.2.0/a.yaml', '1.3.0.yaml'], 'is a file, but a version must be a directory'],
    [[], 'has no versions'],
  ])('%j is rejected instead of ignored', async (paths, message) => {
    expect((await catchProblem(directories(paths).listVersions()))?.message).toContain(message);
  });

  it('have the package path applied, and a version without it is a problem', async () => {
    const packageSource = directories(['1.0.0/overlays/prod/a.yaml', '1.1.0/base/a.yaml'], 'overlays/prod');
    expect((await packageSource.loadRelease('1.0.0')).directory).toBe('packages/web/1.0.0/overlays/prod');
    expect(await catchProblem(packageSource.loadRelease('1.1.0'))).toMatchObject({
      at: { line: 2 },
      message: expect.stringContaining('has no directory overlays/prod'),
    });
  });

  it('keep their id while other versions change', async () => {
    const before = await directories(['1.0.0/a.yaml']).loadRelease('1.0.0');
    expect((await directories(['1.0.0/a.yaml', '1.1.0/a.yaml']).loadRelease('1.0.0')).id).toBe(before.id);
    expect((await directories(['1.0.0/a.yaml', '1.0.0/b.yaml']).loadRelease('1.0.0')).id).not.toBe(before.id);
  });

  it('name the newest versions when asked for one that is missing', async () => {
    expect(await catchProblem(directories(['1.0.0/a.yaml']).loadRelease('2.0.0'))).toMatchObject({
      code: 'UnknownVersion',
      message: expect.stringContaining('1.0.0'),
    });
  });

  it('are read once for all the apps of a commit', async () => {
    const sources = startSources();
    const tree = createMemoryTree(new Map([['packages/web/1.0.0/a.yaml', Buffer.from('')]]));
    const ask = () => sources.getPackageSource(tree, createPackage({ kind: 'directory' })).loadRelease('1.0.0');
    const [list, id] = [vi.spyOn(tree, 'list'), vi.spyOn(tree, 'id')];
    await Promise.all([ask(), ask()]);
    expect([list.mock.calls, id.mock.calls]).toEqual([[['packages/web']], [['packages/web/1.0.0']]]);
  });
});

it('source any has every version, with no directory of its own', async () => {
  const packageSource = openPackageSource({ kind: 'any' });
  expect(await packageSource.listVersions()).toBe('any');
  expect(await packageSource.loadRelease('7.1.0')).not.toHaveProperty('directory');
});
