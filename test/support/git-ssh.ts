import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdir, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir, userInfo } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { findOptionalProgram } from './programs.ts';

/** Undefined where no SSH server is installed: skip with `test.skipIf(!SSHD)`. */
export const SSHD = findOptionalProgram('sshd', '/usr/sbin/sshd');

export interface SshServer {
  /** `ssh://user@127.0.0.1:port`. Add a repository's absolute path. */
  readonly url: string;
  readonly port: number;
  readonly sshKeyFile: string;
  readonly knownHostsFile: string;
  stop(): Promise<void>;
}

/** Writes a private key to `file`, and returns the public key. */
export async function createSshKey(file: string): Promise<string> {
  await promisify(execFile)('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-C', '', '-f', file]);
  return (await readFile(`${file}.pub`, 'utf8')).trim();
}

/** A real sshd for each connection to a loopback port, which lets in the current user with one new key. */
export async function serveSsh({ acceptsProtocolV2 = false } = {}): Promise<SshServer> {
  if (SSHD === undefined) throw new Error('sshd is not installed');
  const directory = await mkdtemp(join(tmpdir(), 'rungs-ssh-'));
  const { username, uid } = userInfo();
  const [hostKey] = await Promise.all([createSshKey(join(directory, 'host')), createSshKey(join(directory, 'user'))]);
  // Run as root, Debian's sshd needs this directory, which only its service unit creates.
  if (uid === 0 && process.platform === 'linux') await mkdir('/run/sshd', { recursive: true, mode: 0o755 });
  const settings = [
    `HostKey=${join(directory, 'host')}`,
    `AuthorizedKeysFile=${join(directory, 'user.pub')}`,
    'AuthenticationMethods=publickey',
    ...(acceptsProtocolV2 ? ['AcceptEnv=GIT_PROTOCOL'] : []),
    'StrictModes=no',
    'PermitUserRC=no',
    'DisableForwarding=yes',
    'SetEnv=GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1',
  ];
  const args = ['-i', '-q', '-f', '/dev/null', ...settings.flatMap((setting) => ['-o', setting])];
  const server = createServer({ pauseOnConnect: true, noDelay: true }, (socket) => {
    spawn(SSHD, args, { stdio: [socket, socket, 'ignore'] }).on('close', () => socket.destroy());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;
  const knownHostsFile = join(directory, 'known hosts');
  await writeFile(knownHostsFile, `[127.0.0.1]:${port} ${hostKey}\n`);
  return {
    url: `ssh://${username}@127.0.0.1:${port}`,
    port,
    sshKeyFile: join(directory, 'user'),
    knownHostsFile,
    async stop() {
      await new Promise((resolve) => server.close(resolve));
      await rm(directory, { recursive: true, force: true });
    },
  };
}
