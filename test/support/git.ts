import { execFile } from 'node:child_process';
import { mkdir, mkdtemp, realpath, rm, writeFile } from 'node:fs/promises';
import { devNull, tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';

/** Text to write by path; null deletes the file or directory. */
export type Files = Record<string, string | null>;

export interface TestRepo {
  /** Holds `remote.git` and the work tree. Give it to `serveGit`. */
  readonly root: string;
  /** The bare remote, as a local path. */
  readonly url: string;
  /** The work tree, on `main`. */
  readonly dir: string;
  /** Commits the files, and whatever else changed in the work tree, and pushes to `main`. Returns the commit. */
  commit(files: Files, message?: string): Promise<string>;
  /** Rewrites history: `main` becomes one new root commit, of the work tree with these changes. */
  forcePush(files?: Files, message?: string): Promise<string>;
  /** Runs git in the work tree and returns its trimmed output. */
  git(...args: string[]): Promise<string>;
  /** A file on the remote; undefined when it or the branch is missing. */
  show(branch: string, path: string): Promise<string | undefined>;
  /** Commit subjects on the remote, newest first; empty when the branch is missing. */
  log(branch: string): Promise<string[]>;
  remove(): Promise<void>;
}

/** An environment in which git reads none of the user's configuration. */
export function buildGitEnv(): NodeJS.ProcessEnv {
  return {
    PATH: process.env.PATH,
    GIT_CONFIG_GLOBAL: devNull,
    GIT_CONFIG_NOSYSTEM: '1',
    GIT_TERMINAL_PROMPT: '0',
    GIT_AUTHOR_NAME: 'Test',
    GIT_AUTHOR_EMAIL: 'test@example.com',
    GIT_COMMITTER_NAME: 'Test',
    GIT_COMMITTER_EMAIL: 'test@example.com',
  };
}

async function runGit(cwd: string, ...args: string[]): Promise<string> {
  const { stdout } = await promisify(execFile)('git', args, { cwd, env: buildGitEnv(), maxBuffer: 2 ** 28 });
  return stdout;
}

async function writeFiles(dir: string, files: Files): Promise<void> {
  for (const [path, text] of Object.entries(files)) {
    const file = join(dir, path);
    if (text === null) {
      await rm(file, { recursive: true, force: true });
      continue;
    }
    await mkdir(dirname(file), { recursive: true });
    await writeFile(file, text);
  }
}

/** A temporary bare remote with no commits, and a work tree that pushes to it. */
export async function createRepo(): Promise<TestRepo> {
  const root = await realpath(await mkdtemp(join(tmpdir(), 'rungs-repo-')));
  const url = join(root, 'remote.git');
  const dir = join(root, 'work');
  const git = async (...args: string[]): Promise<string> => (await runGit(dir, ...args)).trim();
  await runGit(root, 'init', '--bare', '--template=', '--initial-branch=main', url);
  await runGit(root, 'init', '--template=', '--initial-branch=main', dir);
  await git('remote', 'add', 'origin', url);

  async function commitAndPush(files: Files, message: string, refspec: string): Promise<string> {
    await writeFiles(dir, files);
    await git('add', '--all');
    await git('commit', '--quiet', '--allow-empty', '--message', message);
    await git('push', '--quiet', 'origin', refspec);
    return git('rev-parse', 'HEAD');
  }

  return {
    root,
    url,
    dir,
    git,
    commit: (files, message = 'Change files') => commitAndPush(files, message, 'HEAD:refs/heads/main'),
    async forcePush(files = {}, message = 'Rewrite history') {
      await git('update-ref', '-d', 'HEAD');
      return commitAndPush(files, message, '+HEAD:refs/heads/main');
    },
    show: (branch, path) => runGit(url, 'show', `${branch}:${path}`).catch(() => undefined),
    async log(branch) {
      const subjects = await runGit(url, 'log', '--format=%s', '--ignore-missing', branch, '--');
      return subjects.split('\n').filter(Boolean);
    },
    remove: () => rm(root, { recursive: true, force: true, maxRetries: 3 }),
  };
}
