import * as fc from 'fast-check';

const SAMPLE_COUNT = 2 ** 16;

export interface Random {
  /** From `min` to `max`, inclusive. */
  pickInteger(min: number, max: number): number;
  pickBoolean(): boolean;
  pickItem<T>(items: readonly T[]): T;
  shuffleItems<T>(items: readonly T[]): T[];
}

/** Deterministic in `seed`, for scenarios in which each choice depends on the previous ones. */
export async function createRandom(seed: number): Promise<Random> {
  const samples = await fc.sample(fc.nat(), { seed, numRuns: SAMPLE_COUNT, unbiased: true });
  let index = 0;
  const pickInteger = (min: number, max: number) => min + (samples[index++ % SAMPLE_COUNT] % (max - min + 1));
  return {
    pickInteger,
    pickBoolean: () => pickInteger(0, 1) === 1,
    pickItem: (items) => items[pickInteger(0, items.length - 1)],
    shuffleItems(items) {
      const remaining = [...items];
      return items.flatMap(() => remaining.splice(pickInteger(0, remaining.length - 1), 1));
    },
  };
}

/** Yields `items` in random order, endlessly. None repeats until all have been yielded. */
export function* cycleShuffled<T>(random: Random, items: readonly T[]): Generator<T, never> {
  while (true) yield* random.shuffleItems(items);
}
