import { availableParallelism, setPriority, totalmem } from 'node:os';
import { sleepUnlessAborted } from '../abort.ts';
import { FairQueue } from './fair-queue.ts';
import { readProcessUsage } from './process-usage.ts';
import { getScope, trackOperation } from './scope.ts';

const MIB = 2 ** 20;
const SAMPLE_INTERVAL_MS = 50;
const CONCURRENCY = Math.min(availableParallelism(), 8);
/** A process that has used this much CPU time gets LOW_PRIORITY, so that it cannot slow the controller down. */
const LOW_PRIORITY_CPU_MS = 3000;
const LOW_PRIORITY = 5;
/** For all supervised processes together: half of the container's memory limit, or of the machine's memory. */
const TOTAL_MEMORY_BYTES = Math.min(process.constrainedMemory() || totalmem(), totalmem()) / 2;
/** Most of a smaller process is its executable, which all instances share, so killing it would free little. */
const MIN_EVICTED_BYTES = 256 * MIB;

/** The limits for the processes of one job. */
export interface ResourceBudget {
  /** The CPU time that is left. Each process subtracts what it uses. */
  cpuMs: number;
  /** The limit on each process's wall time, without the time spent queued. */
  readonly runTimeMs: number;
  /** The limit on each process's resident set. */
  readonly memoryBytes: number;
}

/** `totalMemory` depends on the other processes. The other resources are those of the ResourceBudget. */
export type Resource = 'cpu' | 'runTime' | 'memory' | 'totalMemory';

export class ResourceLimitError extends Error {
  readonly resource: Resource;
  /** The `description` that was given to `runSupervised`. */
  readonly consumer: string;

  constructor(resource: Resource, consumer: string) {
    super(`${consumer} exceeded the ${resource} limit.`);
    this.resource = resource;
    this.consumer = consumer;
  }
}

export interface Supervision {
  /** Aborts with a ResourceLimitError, or when the scope's signal does. The process must then be killed. */
  readonly signal: AbortSignal;
  /** Starts measuring `pid`. `initialCpuMs` is the CPU time that it used for earlier tasks. */
  attach(pid: number, initialCpuMs?: number): void;
}

interface SupervisedProcess {
  readonly pid: number;
  memoryBytes: number;
  abort(resource: Resource): void;
}

// Cores and memory belong to the whole process, so every renderer and worker pool shares this state.
const processes = new Set<SupervisedProcess>();
const queue = new FairQueue({
  concurrency: CONCURRENCY,
  stallTimeoutMs: 500,
  maxRunning: CONCURRENCY + 10,
  canOvercommit: () => sumMemoryBytes() < TOTAL_MEMORY_BYTES * 0.75,
});

process.on('exit', () => {
  for (const { pid } of processes) killProcess(pid);
});

function sumMemoryBytes(): number {
  return processes.values().reduce((sum, { memoryBytes }) => sum + memoryBytes, 0);
}

export function killProcess(pid: number): void {
  try {
    process.kill(pid, 'SIGKILL');
  } catch {
    // It has already exited.
  }
}

function lowerPriority(pid: number): void {
  try {
    setPriority(pid, LOW_PRIORITY);
  } catch {
    // It has exited, or inherited a lower priority.
  }
}

function enforceTotalMemory(): void {
  if (sumMemoryBytes() <= TOTAL_MEMORY_BYTES) return;
  const [largest] = [...processes].sort((left, right) => right.memoryBytes - left.memoryBytes);
  if (largest && largest.memoryBytes >= MIN_EVICTED_BYTES) largest.abort('totalMemory');
}

/** Samples `child` until `signal` aborts. */
async function monitorProcess(
  child: SupervisedProcess,
  budget: ResourceBudget,
  initialCpuMs: number,
  signal: AbortSignal,
): Promise<void> {
  let chargedCpuMs = initialCpuMs;
  while (await sleepUnlessAborted(SAMPLE_INTERVAL_MS, signal)) {
    const usage = await readProcessUsage(child.pid);
    if (!usage || signal.aborted) continue;
    budget.cpuMs -= usage.cpuMs - chargedCpuMs;
    chargedCpuMs = usage.cpuMs;
    child.memoryBytes = usage.memoryBytes;
    if (usage.memoryBytes > budget.memoryBytes) child.abort('memory');
    else if (budget.cpuMs < 0) child.abort('cpu');
    else if (chargedCpuMs - initialCpuMs > LOW_PRIORITY_CPU_MS) lowerPriority(child.pid);
    enforceTotalMemory();
    queue.dispatch();
  }
}

/** Waits for a slot of the current scope's owner, and calls `run`, which starts a process or gives one a task. */
export function runSupervised<Result>(
  description: string,
  budget: ResourceBudget,
  run: (supervision: Supervision) => Promise<Result>,
): Promise<Result> {
  const { owner, signal: scopeSignal } = getScope();
  const supervise = async (): Promise<Result> => {
    const controller = new AbortController();
    const signal = scopeSignal ? AbortSignal.any([scopeSignal, controller.signal]) : controller.signal;
    const abort = (resource: Resource): void => controller.abort(new ResourceLimitError(resource, description));
    using cleanup = new DisposableStack();
    cleanup.use(trackOperation(description));
    cleanup.use(setTimeout(abort, budget.runTimeMs, 'runTime'));
    cleanup.defer(() => controller.abort());
    const attach = (pid: number, initialCpuMs = 0): void => {
      const child = { pid, memoryBytes: 0, abort };
      processes.add(child);
      cleanup.defer(() => processes.delete(child));
      void monitorProcess(child, budget, initialCpuMs, signal);
    };
    return await run({ signal, attach });
  };
  return queue.add(owner, supervise, scopeSignal);
}
