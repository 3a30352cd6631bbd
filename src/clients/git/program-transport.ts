import { setMaxListeners } from 'node:events';
import { FatalError } from '../../api/problem.ts';
import { DEFAULT_TIMEOUT_MS } from '../http/dispatcher.ts';
import { readSettingFile } from '../setting-file.ts';
import { quoteSshPath } from './access.ts';
import { formatAddress, type SshAddress } from './address.ts';
import { FLUSH, readSection, toSingleLine } from './pkt-line.ts';
import { isV2Advertisement } from './protocol-v2.ts';
import { runProgram } from './run-program.ts';
import { type ProtocolVersion, type Service, type Transport, V2_PARAMETER } from './transport.ts';
import type { RepositoryOptions } from './types.ts';

/** ssh exits with 255 for all of its own failures, so the advice is selected by its stderr. */
const SSH_ADVICE: readonly (readonly [pattern: RegExp, advice: string])[] = [
  [/host key/i, "Check the server's host key, and put it in the known hosts file."],
  [/permission denied/i, 'Check that the SSH key has no passphrase, is private to its owner, and has access.'],
  [/resolve hostname/i, 'Check the spelling of the host name, and DNS.'],
];

interface ServiceProgram {
  readonly displayUrl: string;
  readonly command: string;
  /** The highest version to request. */
  readonly version: ProtocolVersion;
  args(service: Service): string[];
  advice(stderr: string): string;
}

/** Inside a git hook, GIT_* variables refer to the hook's repository and would redirect the child git. */
function omitRepositoryVariables(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  const isRepositoryVariable = (name: string): boolean => /^GIT_(?!CONFIG|EXEC_PATH)/.test(name);
  return Object.fromEntries(Object.entries(env).filter(([name]) => !isRepositoryVariable(name)));
}

/** Starts the service once per request. Its output is the ref advertisement, followed by the response. */
function createProgramTransport(
  program: ServiceProgram,
  { env, timeoutMs = DEFAULT_TIMEOUT_MS }: RepositoryOptions,
): Transport {
  const closing = new AbortController();
  setMaxListeners(0, closing.signal);

  /** A version 2 advertisement has no refs, so reusing it until a request fails saves a connection in each poll. */
  let v2Advertisement: Buffer | undefined;

  async function runService(
    service: Service,
    input: Buffer,
    version?: ProtocolVersion,
  ): Promise<{ refs: Buffer; response: Buffer }> {
    const serviceEnv = { ...omitRepositoryVariables(env), GIT_PROTOCOL: version === 2 ? V2_PARAMETER : undefined };
    const run = { input, idleTimeoutMs: timeoutMs, env: serviceEnv, signal: closing.signal };
    const { stdout, stderr, succeeded } = await runProgram(program.command, program.args(service), run);
    const { rest } = readSection(stdout);
    if (!succeeded) v2Advertisement = undefined;
    if (rest && (succeeded || rest.length > 0))
      return { refs: stdout.subarray(0, stdout.length - rest.length), response: rest };
    const verb = service === 'git-receive-pack' ? 'push to' : 'read';
    const cause = toSingleLine(stderr.replace(/@{2,}/g, '').slice(-400)) || 'its output is not the git protocol';
    throw new FatalError(`Cannot ${verb} ${program.displayUrl}: ${cause}. ${program.advice(stderr)}`);
  }

  return {
    async advertise() {
      const advertised =
        v2Advertisement ?? (await runService('git-upload-pack', Buffer.from(FLUSH), program.version)).refs;
      if (isV2Advertisement(advertised)) v2Advertisement = advertised;
      return advertised;
    },
    exchange: async (service, request, version) => (await runService(service, request, version)).response,
    close: async () => closing.abort(new Error('the repository was closed')),
  };
}

export function createLocalTransport(path: string, options: RepositoryOptions): Transport {
  const settings = ['-c', 'uploadpack.allowAnySHA1InWant=true', '-c', 'uploadpack.allowFilter=true'];
  const args = (service: Service): string[] => [...settings, service.slice('git-'.length), path];
  const advice = (): string => 'Check that the path is the root of a git repository, and its permissions.';
  return createProgramTransport({ displayUrl: path, command: 'git', version: 0, args, advice }, options);
}

async function checkSshFile(description: string, file: string): Promise<string> {
  await readSettingFile(description, file);
  return quoteSshPath(file);
}

export async function createSshTransport(address: SshAddress, options: RepositoryOptions): Promise<Transport> {
  const { sshKeyFile, knownHostsFile } = options;
  const settings = [
    'BatchMode=yes',
    'StrictHostKeyChecking=yes',
    'NoHostAuthenticationForLocalhost=no',
    'UpdateHostKeys=no',
    'ClearAllForwardings=yes',
    'ConnectTimeout=10',
    'SendEnv=GIT_PROTOCOL',
  ];
  if (sshKeyFile) settings.push(`IdentityFile=${await checkSshFile('SSH key file', sshKeyFile)}`, 'IdentitiesOnly=yes');
  if (knownHostsFile) {
    const file = await checkSshFile('known hosts file', knownHostsFile);
    settings.push(`UserKnownHostsFile=${file}`, `GlobalKnownHostsFile=${file}`);
  }
  const connection = [
    ...['-T', '-a', '-x'],
    ...(sshKeyFile && knownHostsFile ? ['-F', 'none'] : []),
    ...settings.flatMap((setting) => ['-o', setting]),
    ...(address.user ? ['-l', address.user] : []),
    ...(address.port ? ['-p', address.port] : []),
    ...['--', address.host.replace(/[[\]]/g, '')],
  ];
  const args = (service: Service): string[] => [
    ...connection,
    `${service} '${address.path.replace(/['!]/g, "'\\$&'")}'`,
  ];
  const advice = (stderr: string): string =>
    SSH_ADVICE.find(([pattern]) => pattern.test(stderr))?.[1] ?? 'Check the URL, and that the server is up.';
  return createProgramTransport(
    { displayUrl: formatAddress(address), command: 'ssh', version: 2, args, advice },
    options,
  );
}
