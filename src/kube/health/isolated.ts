import { LIMITS, MIB } from '../../api/limits.ts';
import type { KubeObject } from '../../api/object.ts';
import { tryInline } from '../../lib/isolation/inline-budget.ts';
import { ResourceLimitError } from '../../lib/isolation/supervisor.ts';
import { WorkerExitError, WorkerPool } from '../../lib/isolation/worker-pool.ts';
import { evaluateHealth } from './index.ts';
import { type Health, progressing } from './result.ts';
import type { RuleExpressions } from './rule.ts';

export interface HealthRequest {
  readonly objects: readonly KubeObject[];
  readonly rule: RuleExpressions;
}

/** Added to the limit, so that a cheap rule with `all: true` passes in a cluster of any size. */
const CPU_MS_PER_OBJECT = 1;

const workers = new WorkerPool<HealthRequest, Health[]>('health-worker', import.meta.url);

/** The informer replaces an object when it changes, so a rule runs once for each version of it. */
const cachedResults = new WeakMap<RuleExpressions, WeakMap<KubeObject, Health>>();

/**
 * The health of each of `objects` by a package's `rule`, which is untrusted: it runs in a worker unless it is cheap. If
 * it exceeds a limit the objects are Progressing, because Unknown would let a step go on.
 */
export async function evaluateHealthByRule(objects: readonly KubeObject[], rule: RuleExpressions): Promise<Health[]> {
  const results = cachedResults.getOrInsertComputed(rule, () => new WeakMap());
  tryInline(() => {
    for (const object of objects) results.getOrInsertComputed(object, () => evaluateHealth(object, rule));
  });
  const remaining = objects.filter((object) => !results.has(object));
  let failure = progressing('was not evaluated, because the worker process for its health rule was stopped');
  if (remaining.length > 0) {
    const budget = {
      cpuMs: LIMITS.healthRuleCpuSeconds * 1000 + remaining.length * CPU_MS_PER_OBJECT,
      runTimeMs: LIMITS.renderSeconds * 1000,
      memoryBytes: LIMITS.processMemoryBytes,
    };
    try {
      const evaluated = await workers.run('a health rule', { objects: remaining, rule }, budget);
      for (const [index, health] of evaluated.entries()) results.set(remaining[index] as KubeObject, health);
    } catch (error) {
      if (!(error instanceof ResourceLimitError || error instanceof WorkerExitError)) throw error;
      const limit = error instanceof ResourceLimitError && describeLimit(error);
      // Any other cause may be gone at the next check.
      if (limit) {
        failure = progressing(`was not evaluated, because its health rule exceeded the limit of ${limit}`);
        for (const object of remaining) results.set(object, failure);
      }
    }
  }
  return objects.map((object) => results.get(object) ?? failure);
}

function describeLimit({ resource }: ResourceLimitError): string | undefined {
  if (resource === 'cpu') return `${LIMITS.healthRuleCpuSeconds} s of CPU time (healthRuleCpuSeconds)`;
  return resource === 'memory' ? `${LIMITS.processMemoryBytes / MIB} MiB of memory (processMemoryBytes)` : undefined;
}

/** The health of one object: by `rule` if a package has one for it, and otherwise by Rungs' own rules. */
export async function evaluateObjectHealth(object: KubeObject, rule: RuleExpressions | undefined): Promise<Health> {
  return rule ? ((await evaluateHealthByRule([object], rule))[0] as Health) : evaluateHealth(object);
}
