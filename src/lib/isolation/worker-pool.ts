import { addAbortListener } from 'node:events';
import { extname } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Pool } from 'workerpool';
import { killProcess, type ResourceBudget, runSupervised } from './supervisor.ts';

const IDLE_TIMEOUT_MS = 5000;
/** Above the supervisor's limit on running processes, so that the pool never queues a task. */
const MAX_WORKERS = 64;

/** What a worker emits before it starts a task. */
export interface TaskStart {
  readonly pid: number;
  readonly cpuMs: number;
}

/** The worker exited for a reason other than a limit or an abort, such as the kernel's OOM killer. */
export class WorkerExitError extends Error {}

/**
 * Runs tasks in child processes, which start on demand and exit when the pool is idle. They are not threads, because
 * one large allocation past a thread's heap limit aborts the whole process.
 */
export class WorkerPool<Request, Response> {
  readonly #script: string;
  #pool?: Pool;
  #taskCount = 0;
  #idleTimer?: NodeJS.Timeout;

  /** `name` is a sibling of the module at `moduleUrl` that calls `serveTasks`, and an entry point in scripts/build.ts. */
  constructor(name: string, moduleUrl: string) {
    this.#script = fileURLToPath(new URL(`${name}${extname(moduleUrl)}`, moduleUrl));
  }

  /** `request` and the response are copied by the structured clone algorithm. */
  run(description: string, request: Request, budget: ResourceBudget): Promise<Response> {
    return runSupervised(description, budget, async ({ signal, attach }) => {
      const { pool: createPool, TerminateError } = (await import('workerpool')).default;
      this.#pool ??= createPool(this.#script, {
        workerType: 'process',
        maxWorkers: MAX_WORKERS,
        forkOpts: {
          serialization: 'advanced',
          // A worker needs no credential, and V8's report of a crash must not reach the log.
          env: {},
          silent: true,
          execArgv: ['--expose-gc', `--max-old-space-size=${Math.ceil(budget.memoryBytes / 2 ** 20)}`],
        },
      });
      using cleanup = new DisposableStack();
      cleanup.use(this.#retain());
      const on = ({ pid, cpuMs }: TaskStart): void => {
        attach(pid, cpuMs);
        cleanup.use(addAbortListener(signal, () => killProcess(pid)));
      };
      try {
        return await this.#pool.exec('run', [request, budget.runTimeMs], { on });
      } catch (error) {
        signal.throwIfAborted();
        throw error instanceof TerminateError ? new WorkerExitError('The worker process exited unexpectedly.') : error;
      }
    });
  }

  #retain(): Disposable {
    this.#taskCount++;
    clearTimeout(this.#idleTimer);
    const terminate = (): void => {
      void this.#pool?.terminate(true);
      this.#pool = undefined;
    };
    return {
      [Symbol.dispose]: () => {
        if (--this.#taskCount === 0) this.#idleTimer = setTimeout(terminate, IDLE_TIMEOUT_MS);
      },
    };
  }
}
