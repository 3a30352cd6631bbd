import { type ChildProcessByStdio, spawn } from 'node:child_process';
import type { Readable, Writable } from 'node:stream';
import { MIB } from '../../api/limits.ts';
import { FatalError, getErrorMessage } from '../../api/problem.ts';
import type { Tree } from '../../api/tree.ts';
import { type ExecOptions, ExitError, execText } from '../../lib/exec.ts';
import { GitDirectoryNode, type ObjectReader } from './commit-tree.ts';
import { createTree } from './tree.ts';

/** `ls-remote` on a repository with many branches needs the large output limit. */
const EXEC_LIMITS: ExecOptions = { timeoutMs: 10 * 60_000, maxOutputBytes: 128 * MIB, killSignal: 'SIGTERM' };

interface GitObject {
  readonly oid: string;
  readonly content: Buffer;
}

/** Accesses a checkout through the git CLI, which supports every repository layout and needs no network. */
export class LocalGit implements ObjectReader {
  readonly dir: string;
  readonly directoryCache = new Map<string, GitDirectoryNode>();
  readonly #env: NodeJS.ProcessEnv;
  readonly #pendingReads: ((object: GitObject | undefined) => void)[] = [];
  #catFile?: ChildProcessByStdio<Writable, Readable, null>;
  #closed = false;

  constructor(dir: string, env: NodeJS.ProcessEnv) {
    this.dir = dir;
    this.#env = { ...env, GIT_TERMINAL_PROMPT: '0' };
  }

  /** Returns the trimmed stdout. `env` is merged over the constructor's. */
  async run(args: readonly string[], { input, env }: Pick<ExecOptions, 'input' | 'env'> = {}): Promise<string> {
    try {
      return (
        await execText('git', args, { ...EXEC_LIMITS, cwd: this.dir, env: { ...this.#env, ...env }, input })
      ).trim();
    } catch (error) {
      throw new FatalError(
        `git ${args[0]} failed: ${(error instanceof ExitError && error.stderr.trim()) || getErrorMessage(error)}`,
      );
    }
  }

  /** Resolves a revision such as `origin/main` or `HEAD~1`. */
  async resolveCommit(revision: string): Promise<string | undefined> {
    return (await this.#lookUpObject(`${revision}^{commit}`))?.oid;
  }

  /** The contents of `dir` at `commit`. Undefined if the checkout lacks the commit, as a shallow clone may. */
  async readCommitTree(commit: string): Promise<Tree | undefined> {
    const root = await this.#lookUpObject(`${commit}:./`);
    return root && createTree(GitDirectoryNode.open(this, root.oid));
  }

  async readObject(oid: string): Promise<Buffer> {
    const object = await this.#lookUpObject(oid);
    if (object) return object.content;
    throw new FatalError(`The checkout in ${this.dir} lacks the git object ${oid}. Fetch it again without a filter.`);
  }

  close(): void {
    this.#closed = true;
    this.#catFile?.stdin.end();
  }

  #lookUpObject(name: string): Promise<GitObject | undefined> {
    if (this.#closed || /[\r\n]/.test(name)) return Promise.resolve(undefined);
    this.#catFile ??= this.#spawnCatFile();
    const { stdin } = this.#catFile;
    // Batches the requests of one event loop iteration, often thousands, into one write.
    if (!stdin.writableCorked) {
      stdin.cork();
      setImmediate(() => stdin.uncork());
    }
    stdin.write(`${name}\n`);
    return new Promise((resolve) => this.#pendingReads.push(resolve));
  }

  /** Responses arrive in request order: `OID TYPE SIZE\nCONTENT\n`, or a single line for a missing object. */
  #spawnCatFile(): ChildProcessByStdio<Writable, Readable, null> {
    const child = spawn('git', ['cat-file', '--batch'], {
      cwd: this.dir,
      env: this.#env,
      stdio: ['pipe', 'pipe', 'ignore'],
    });
    // If `dir` is not a checkout or git is not installed, every object is reported as missing.
    const handleExit = (): void => {
      this.#closed = true;
      for (const resolve of this.#pendingReads.splice(0)) resolve(undefined);
    };
    child.on('error', handleExit).on('close', handleExit);
    child.stdin.on('error', () => undefined);
    let [chunks, bufferedBytes, requiredBytes]: [Buffer[], number, number] = [[], 0, 0];
    child.stdout.on('error', handleExit).on('data', (chunk: Buffer) => {
      chunks.push(chunk);
      bufferedBytes += chunk.length;
      if (bufferedBytes < requiredBytes) return;
      let rest = Buffer.concat(chunks);
      for (let eol = rest.indexOf('\n'); eol >= 0; eol = rest.indexOf('\n')) {
        const [, oid, size] = /^([\da-f]+) \w+ (\d+)$/.exec(rest.toString('latin1', 0, eol)) ?? [];
        requiredBytes = oid ? eol + Number(size) + 2 : eol + 1;
        if (rest.length < requiredBytes) break;
        this.#pendingReads.shift()?.(oid ? { oid, content: rest.subarray(eol + 1, requiredBytes - 1) } : undefined);
        [rest, requiredBytes] = [rest.subarray(requiredBytes), 0];
      }
      [chunks, bufferedBytes] = [[rest], rest.length];
    });
    return child;
  }
}
