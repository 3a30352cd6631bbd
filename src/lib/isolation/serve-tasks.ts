import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import { Script } from 'node:vm';
import workerpool from 'workerpool';
import type { TaskStart } from './worker-pool.ts';

/** Above this, a worker collects a task's garbage, so that it does not count towards the next task's memory limit. */
const MAX_IDLE_HEAP_BYTES = 64 * 2 ** 20;
/** Lets the parent's timeout expire first. */
const TIMEOUT_MARGIN_MS = 10_000;

const TIMED_CALL = new Script('run()');

/** Makes this process a worker of a WorkerPool. */
export function serveTasks<Request, Response>(handle: (request: Request) => Response): void {
  workerpool.worker({
    async run(request: Request, timeoutMs: number): Promise<Response> {
      const { user, system } = process.cpuUsage();
      workerpool.workerEmit({ pid: process.pid, cpuMs: (user + system) / 1000 } satisfies TaskStart);
      await yieldToEventLoop();
      setImmediate(() => process.memoryUsage().heapTotal > MAX_IDLE_HEAP_BYTES && globalThis.gc?.());
      // The timeout ends a task whose parent was killed, and can no longer enforce the limits.
      const timeout = timeoutMs + TIMEOUT_MARGIN_MS;
      return TIMED_CALL.runInNewContext({ run: () => handle(request) }, { timeout });
    },
  });
}
