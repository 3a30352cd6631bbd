import { type ChildProcess, execFile, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished } from 'vitest';
import { reservePort } from '../../src/lib/reserve-port.ts';
import { requireProgram } from './programs.ts';

/** A real Gitea on loopback, with one private repository, `ops/fleet`. It ends with the test. */
export async function startGitea() {
  const [gitea, home, port] = [
    await requireProgram('gitea'),
    await mkdtemp(join(tmpdir(), 'rungs-gitea-')),
    await reservePort(),
  ];
  const origin = `http://127.0.0.1:${port}`;
  const config = join(home, 'app.ini');
  await writeFile(
    config,
    `RUN_MODE = prod
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
WORK_PATH = ${home}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = ${port}
ROOT_URL = ${origin}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = MEMORY
[security]
INSTALL_LOCK = true
[oauth2]
ENABLED = false
[cron]
ENABLED = false
[actions]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[log]
LEVEL = error
`,
  );
  const env = { PATH: process.env.PATH, HOME: home, USER: process.env.USER ?? 'git' };
  const runGitea = (...args) => promisify(execFile)(gitea, ['--config', config, ...args], { env });
  let server: ChildProcess | undefined;
  onTestFinished(async () => {
    if (server?.kill('SIGKILL')) await once(server, 'exit');
    await rm(home, { recursive: true, force: true, maxRetries: 5 });
  });
  await runGitea('migrate');
  const account = ['--username', 'ops', '--email', 'ops@example.com', '--password', randomBytes(12).toString('hex')];
  const { stdout } = await runGitea(
    'admin',
    'user',
    'create',
    ...account,
    '--must-change-password=false',
    '--access-token',
  );
  const [token] = /[\da-f]{40}/.exec(stdout);
  server = spawn(gitea, ['--config', config, 'web'], { env, stdio: 'ignore' });

  async function api(method, path, body = undefined) {
    const headers = { authorization: `token ${token}`, 'content-type': 'application/json' };
    const response = await fetch(`${origin}/api/v1${path}`, { method, headers, body: body && JSON.stringify(body) });
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${text}`);
    return /json/.test(response.headers.get('content-type')) && text ? JSON.parse(text) : text;
  }
  await expect.poll(() => api('GET', '/version')).toBeDefined();
  await api('POST', '/user/repos', { name: 'fleet', private: true, default_branch: 'main' });
  return {
    token,
    api,
    url: `${origin}/ops/fleet.git`,
    /** Makes the test's own git commands sign in. */
    header: ['-c', `http.extraHeader=Authorization: token ${token}`],
    repo: (method, path, body) => api(method, `/repos/ops/fleet${path}`, body),
  };
}
