import type { Results } from './results.ts';

/** Times `work`. Its output must match `pattern` exactly `count` times, which proves that the command did its work. */
export type OutputTimer = (label: string, work: () => Promise<string>, pattern: RegExp, count: number) => Promise<void>;

/** Records each time in `results` under `title`, which names the input. */
export function createOutputTimer(results: Results, title: string): OutputTimer {
  return async (label, work, pattern, count) => {
    const started = performance.now();
    const output = await work();
    const [seconds, found] = [(performance.now() - started) / 1000, output.match(pattern)?.length ?? 0];
    const name = `${title}: ${label}`;
    if (found !== count)
      throw new Error(`${name} has ${pattern} ${found} times, not ${count}:\n${output.slice(-2000)}`);
    results.record(name, seconds, 's');
  };
}
