import { ValidationError } from '../../api/problem.ts';
import { raceWithSignal } from '../../lib/abort.ts';
import { getScope } from '../../lib/isolation/scope.ts';

/**
 * Lets concurrent renders share one computation per key. It runs with the signal and the budget of the first of them,
 * so if that render is aborted or exceeds a limit, the others compute the result themselves.
 */
export class SingleFlight<Result> {
  readonly #running = new Map<string, { readonly result: Promise<Result>; readonly signal?: AbortSignal }>();

  async run(key: string, compute: () => Promise<Result>): Promise<Result> {
    const { signal } = getScope();
    const running = this.#running.get(key);
    if (running === undefined) {
      const result = compute().finally(() => this.#running.delete(key));
      this.#running.set(key, { result, signal });
      return result;
    }
    try {
      return await (signal ? raceWithSignal(running.result, signal) : running.result);
    } catch (error) {
      if (signal?.aborted || !running.signal?.aborted) throw error;
      // The limit will probably be exceeded again, and each render would wait for all earlier ones to reach it.
      return running.signal.reason instanceof ValidationError ? compute() : this.run(key, compute);
    }
  }
}
