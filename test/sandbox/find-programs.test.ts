import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { mkdir, mkdtemp, readdir, readFile, rm, stat, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createSync } from 'tar';
import { expect, onTestFinished, test } from 'vitest';
import { FatalError } from '../../src/api/problem.ts';
import { type FindOptions, findProgram, resolveKubernetesRelease } from '../../src/sandbox/programs.ts';

// The release sites and the conda tool are local fakes here. Every other sandbox test uses real programs.

const API_SERVER = '/kubernetes/v1.34.3/bin/linux/arm64/kube-apiserver';
const ETCD = 'etcd-v3.6.5-linux-arm64';

function sha256(content: string | Buffer): string {
  return createHash('sha256').update(content).digest('hex');
}

async function machine() {
  const directory = await mkdtemp(join(tmpdir(), 'rungs-programs-'));
  const files = new Map<string, string | Buffer>([
    [API_SERVER, 'released'],
    [`${API_SERVER}.sha256`, sha256('released')],
  ]);
  const asked: string[] = [];
  // Both projects redirect their downloads.
  const site = createServer(({ url = '' }, response) => {
    if (!url.startsWith('/mirror')) return response.writeHead(302, { location: `/mirror${url}` }).end();
    asked.push(url.slice('/mirror'.length));
    const content = files.get(url.slice('/mirror'.length));
    return response.writeHead(content === undefined ? 404 : 200).end(content);
  }).listen(0, '127.0.0.1');
  await once(site, 'listening');
  onTestFinished(async () => {
    site.close();
    await rm(directory, { recursive: true });
  });

  const origin = `http://127.0.0.1:${(site.address() as AddressInfo).port}`;
  const bin = join(directory, 'bin');
  await mkdir(bin);
  const options: FindOptions = {
    cacheDirectory: join(directory, 'cache'),
    env: { PATH: bin },
    platform: 'linux',
    arch: 'arm64',
    releaseSites: { kubernetes: `${origin}/kubernetes`, etcd: `${origin}/etcd` },
  };
  const putOnPath = (name: string, script: string): Promise<void> =>
    writeFile(join(bin, name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  return { directory, bin, files, asked, options, putOnPath };
}

test('a program on PATH is used as it is', async () => {
  const { bin, asked, options, putOnPath } = await machine();
  await putOnPath('etcd', '');
  expect(await findProgram('etcd', options)).toBe(join(bin, 'etcd'));
  expect(asked).toEqual([]);
});

test.each(['micromamba', 'mamba', 'conda'])(
  '%s installs the pinned package once for concurrent callers',
  async (tool) => {
    const { directory, asked, options, putOnPath } = await machine();
    await putOnPath(tool, `echo "$@" >> '${directory}/calls'; mkdir -p "$5/bin"`);
    const paths = await Promise.all([
      findProgram('kube-apiserver', options),
      findProgram('kube-controller-manager', options),
    ]);
    const prefix = join(directory, 'cache/programs/kubernetes-server-1.34.3');
    expect(paths).toEqual([`${prefix}/bin/kube-apiserver`, `${prefix}/bin/kube-controller-manager`]);
    expect((await readFile(join(directory, 'calls'), 'utf8')).trim().split('\n')).toEqual([
      expect.stringContaining('--channel conda-forge kubernetes-server=1.34.3'),
    ]);
    expect(asked).toEqual([]);
  },
);

test('the official release is used when the conda tool fails, and then comes from the cache', async () => {
  const { asked, options, putOnPath } = await machine();
  await putOnPath('conda', 'exit 1');
  const path = await findProgram('kube-apiserver', options);
  expect(await readFile(path, 'utf8')).toBe('released');
  expect((await stat(path)).mode & 0o100).toBe(0o100);
  expect(await findProgram('kube-apiserver', options)).toBe(path);
  expect(asked).toEqual([`${API_SERVER}.sha256`, API_SERVER]);
});

test('etcd is unpacked from its archive, checked against its own line of the checksum list', async () => {
  const { directory, files, options } = await machine();
  await mkdir(join(directory, ETCD));
  await writeFile(join(directory, ETCD, 'etcd'), 'released etcd', { mode: 0o755 });
  const archive = Buffer.concat([...createSync({ gzip: true, cwd: directory }, [ETCD])]);
  files.set(`/etcd/v3.6.5/${ETCD}.tar.gz`, archive);
  files.set('/etcd/v3.6.5/SHA256SUMS', `${sha256('other')}  other.zip\n${sha256(archive)}  ${ETCD}.tar.gz\n`);
  expect(await readFile(await findProgram('etcd', options), 'utf8')).toBe('released etcd');
});

test.each([
  ['a wrong checksum', sha256('something else'), /Refused .*kube-apiserver: its SHA-256/],
  ['a page in place of the checksum', '<html>Sign in</html>', /has no checksum for kube-apiserver/],
  ['no checksum', undefined, /responded with status 404/],
])('a download with %s is refused and not kept', async (_, published, cause) => {
  const { directory, files, options } = await machine();
  if (published) files.set(`${API_SERVER}.sha256`, published);
  else files.delete(`${API_SERVER}.sha256`);
  await expect(findProgram('kube-apiserver', options)).rejects.toThrow(cause);
  expect(await readdir(join(directory, 'cache/programs'))).toEqual([]);
});

test('what an interrupted install left behind is replaced', async () => {
  const { options } = await machine();
  const path = await findProgram('kube-apiserver', options);
  await writeFile(path, 'rele');
  await rm(join(path, '../../.complete'));
  expect(await readFile(await findProgram('kube-apiserver', options), 'utf8')).toBe('released');
});

test.each([
  ['darwin', 'arm64', /no servers for macOS.*brew install etcd/],
  ['linux', 'riscv64', /linux riscv64\.\nPut etcd.* on PATH, or install micromamba/],
  ['win32', 'x64', /WSL/],
] as const)('on %s %s, with no way to install, it says what to do', async (platform, arch, advice) => {
  const { options } = await machine();
  const finding = findProgram('kube-apiserver', { ...options, platform, arch });
  await expect(finding).rejects.toThrow(FatalError);
  await expect(finding).rejects.toThrow(advice);
});

test('a requested Kubernetes minor is installed, even if another API server is on PATH', async () => {
  const { files, options, putOnPath } = await machine();
  const path = API_SERVER.replace('1.34.3', '1.33.4');
  files.set(path, 'older').set(`${path}.sha256`, sha256('older'));
  await putOnPath('kube-apiserver', '');
  const kubernetesRelease = resolveKubernetesRelease('v1.33.9');
  expect(await readFile(await findProgram('kube-apiserver', { ...options, kubernetesRelease }), 'utf8')).toBe('older');
});

test.each(['1.28', '1.36', 'latest'])('--kube-version %s is refused with the installable minors', (version) => {
  expect(() => resolveKubernetesRelease(version)).toThrow('one of 1.29, 1.30, 1.31, 1.32, 1.33, 1.34.');
});
