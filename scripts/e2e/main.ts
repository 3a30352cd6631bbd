// Installs what the end-to-end tests need and builds the images, then runs the tests where there is no route out.
import { execFileSync, spawnSync } from 'node:child_process';
import { delimiter, dirname, join } from 'node:path';
import { getDefaultCacheDirectory } from '../../src/lib/cache-directory.ts';
import { findOnPath, installCondaProgram } from '../../src/sandbox/install.ts';
import { findProgram, KUBERNETES_VERSION } from '../../src/sandbox/programs.ts';
import { requireProgram } from '../../test/support/programs.ts';

const DEBIAN_PACKAGES = [
  ...['buildah', 'busybox-static', 'ca-certificates', 'containernetworking-plugins', 'debootstrap', 'git'],
  ...['iproute2', 'iptables', 'openssh-server', 'prometheus'],
  // Docker's own package of containerd brings runc, and conflicts with Debian's.
  ...(findOnPath('containerd') ? [] : ['containerd', 'runc']),
];

function runCommand(command: string, ...args: string[]): void {
  execFileSync(command, args, { stdio: 'inherit', env: { ...process.env, DEBIAN_FRONTEND: 'noninteractive' } });
}

function isInstalled(name: string): boolean {
  return spawnSync('dpkg-query', ['--status', name]).stdout.includes('ok installed');
}

if (process.getuid?.() !== 0 || !findOnPath('apt-get') || !findOnPath('micromamba')) {
  console.error('The end-to-end tests run real containers. They need root on Debian, and micromamba on the PATH.');
  process.exit(2);
}

const missing = DEBIAN_PACKAGES.filter((name) => !isInstalled(name));
if (missing.length > 0) {
  runCommand('apt-get', 'update');
  runCommand('apt-get', 'install', '--yes', '--no-install-recommends', ...missing);
}
const kubelet = await installCondaProgram('kubelet', { name: 'kubernetes-server', version: KUBERNETES_VERSION });
const programs = [
  kubelet ?? '',
  await findProgram('etcd', { env: process.env }),
  await requireProgram('sops'),
  await requireProgram('age-keygen'),
];
const cache = join(getDefaultCacheDirectory(process.env), 'e2e');
runCommand('scripts/e2e/build-images.sh', cache);

// Every process of the cluster ends with the first one in the new process namespace, however that ends.
const namespaceFlags = ['--net', '--mount', '--uts', '--pid', '--mount-proc', '--kill-child'];
const vitest = ['node_modules/vitest/vitest.mjs', 'run', '--config', 'vitest.e2e.config.ts', ...process.argv.slice(2)];
// Node does not reap the orphans that the first process inherits; a shell does.
const shell = ['sh', '-c', 'ip link set lo up && "$@"; exit $?', 'sh', process.execPath];
const PATH = [...programs.map((path) => dirname(path)), process.env.PATH].join(delimiter);
const { status } = spawnSync('unshare', [...namespaceFlags, ...shell, ...vitest], {
  stdio: 'inherit',
  env: { ...process.env, PATH, E2E_IMAGES: join(cache, 'images') },
});
process.exit(status ?? 1);
