import { AsyncLocalStorage } from 'node:async_hooks';
import { setMaxListeners } from 'node:events';
import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { createLimitError } from '../../api/files/text.ts';
import { LIMITS, MIB } from '../../api/limits.ts';
import { type Location, ValidationError } from '../../api/problem.ts';
import { tryInline } from '../../lib/isolation/inline-budget.ts';
import { getScope, runInScope } from '../../lib/isolation/scope.ts';
import { type ResourceBudget, ResourceLimitError } from '../../lib/isolation/supervisor.ts';
import { WorkerExitError, type WorkerPool } from '../../lib/isolation/worker-pool.ts';
import { executeTask, type Task, type TaskRequest, type TaskResponse } from './task.ts';

/** After this much CPU time on the event loop, a render sends even its small tasks to a worker. */
const MAX_INLINE_CPU_MS = 250;
/** A render yields to the event loop each time its tasks have used this much. */
const TIME_SLICE_MS = 10;
/** How long a render that exceeded a limit is not repeated with the same inputs. */
const FAILURE_TTL_MS = 10 * 60_000;

type RenderWorkers = WorkerPool<TaskRequest, TaskResponse>;

interface RenderState {
  readonly at: Location;
  readonly workers: RenderWorkers;
  readonly budget: ResourceBudget;
  /** Aborted with a ValidationError when the budget is exceeded, which kills the render's other processes. */
  readonly controller: AbortController;
  inlineCpuMs: number;
}

const currentRender = new AsyncLocalStorage<RenderState>();

/** Gives all tasks and processes of one render a common budget, and remembers the renders that exceeded a limit. */
export class RenderLimiter {
  readonly #workers: RenderWorkers;
  readonly #failures = new LRUCache<string, ValidationError>({ max: 1000, ttl: FAILURE_TTL_MS, ttlAutopurge: true });

  constructor(workers: RenderWorkers) {
    this.#workers = workers;
  }

  /** `computeKey` identifies the inputs. It is called only when a render has failed. */
  async run<Result>(
    at: Location,
    computeKey: () => string | Promise<string>,
    render: () => Promise<Result>,
  ): Promise<Result> {
    const failure = this.#failures.size > 0 ? this.#failures.get(await computeKey()) : undefined;
    if (failure) throw failure;
    const controller = new AbortController();
    const outerSignal = getScope().signal;
    const signal = outerSignal ? AbortSignal.any([controller.signal, outerSignal]) : controller.signal;
    setMaxListeners(0, signal);
    const budget = {
      cpuMs: LIMITS.renderCpuSeconds * 1000,
      runTimeMs: LIMITS.renderSeconds * 1000,
      memoryBytes: LIMITS.processMemoryBytes,
    };
    const state = { at, workers: this.#workers, budget, controller, inlineCpuMs: 0 };
    try {
      // A render may have caught the error of a run that it treats as optional.
      return await runInScope({ signal }, () => currentRender.run(state, render)).finally(() =>
        controller.signal.throwIfAborted(),
      );
    } catch (error) {
      controller.abort();
      // Other problems may quote secrets, which a render that is skipped does not register with its redactor.
      const problems = error instanceof ValidationError ? error.problems : [];
      const exceeded = problems.filter(({ code }) => code === 'LimitExceeded');
      if (exceeded.length > 0) this.#failures.set(await computeKey(), new ValidationError(...exceeded));
      throw error;
    }
  }
}

function getRenderState(): RenderState {
  const state = currentRender.getStore();
  if (state === undefined) throw new Error('Render work was started outside RenderLimiter.run.');
  return state;
}

/** Calls `operation`, which starts a process, with the running render's budget. An exceeded limit ends the render. */
export async function spendBudget<Result>(
  at: Location,
  operation: (budget: ResourceBudget) => Promise<Result>,
): Promise<Result> {
  const { budget, controller } = getRenderState();
  try {
    return await operation(budget);
  } catch (error) {
    if (!(error instanceof ResourceLimitError || error instanceof WorkerExitError)) throw error;
    controller.abort(createResourceError(error, at));
    throw controller.signal.reason;
  }
}

/** Runs `task` on the event loop if it is small, and otherwise in a worker. `at` locates an exceeded limit. */
export async function runTask<Input, Output>(task: Task<Input, Output>, input: Input, at?: Location): Promise<Output> {
  const state = getRenderState();
  getScope().signal?.throwIfAborted();
  const response =
    (await runInline(state, () => executeTask(task, input))) ??
    (await spendBudget(at ?? state.at, (budget) =>
      state.workers.run(task.description, { name: task.name, input }, budget),
    ));
  if ('output' in response) return response.output as Output;
  throw new ValidationError(...response.problems.map((problem) => ({ ...problem, at: problem.at ?? at ?? state.at })));
}

async function runInline(state: RenderState, execute: () => TaskResponse): Promise<TaskResponse | undefined> {
  const previousCpuMs = state.inlineCpuMs;
  if (previousCpuMs > MAX_INLINE_CPU_MS) return undefined;
  const start = process.threadCpuUsage();
  const attempt = tryInline(execute);
  const { user, system } = process.threadCpuUsage(start);
  const cpuMs = (user + system) / 1000;
  state.inlineCpuMs += cpuMs;
  state.budget.cpuMs -= cpuMs;
  if ((previousCpuMs % TIME_SLICE_MS) + cpuMs >= TIME_SLICE_MS) await yieldToEventLoop();
  return attempt?.result;
}

/** RenderFailed, unlike LimitExceeded, is retried without a commit. */
function createResourceError(error: ResourceLimitError | WorkerExitError, at: Location): ValidationError {
  if (error instanceof WorkerExitError || error.resource === 'totalMemory') {
    const message =
      error instanceof WorkerExitError
        ? error.message
        : `Rendering was stopped in ${error.consumer}, because all renders together used half of the available memory.`;
    const fix = 'Rungs retries it. If it recurs, give Rungs more memory.';
    return new ValidationError({ code: 'RenderFailed', at, message, fix });
  }
  const limit = {
    cpu: `${LIMITS.renderCpuSeconds} s of CPU time (renderCpuSeconds)`,
    runTime: `${LIMITS.renderSeconds} s of run time (renderSeconds)`,
    memory: `${LIMITS.processMemoryBytes / MIB} MiB of memory (processMemoryBytes)`,
  }[error.resource];
  const fix = 'Look for an unbounded loop or for YAML aliases that multiply, or split the package.';
  return createLimitError(at, `Rendering exceeded the limit of ${limit} in ${error.consumer}.`, fix);
}
