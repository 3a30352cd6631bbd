export interface Comparison {
  readonly job: string;
  readonly peerLabel: string;
  /** The target ratio: the peer's measurement divided by Rungs'. */
  readonly target?: number;
  readonly unit?: string;
}

function computeMedian(values: readonly number[]): number {
  const sorted = values.toSorted((left, right) => left - right);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? Number.NaN) + (sorted[Math.ceil(middle)] ?? Number.NaN)) / 2;
}

function formatMeasurement(value: number, unit: string): string {
  return `${Number(value.toPrecision(3))} ${unit}`;
}

/** Gathers the rounds' measurements, and prints their medians. */
export class Results {
  readonly #pairs = new Map<string, Comparison & { rungs: number[]; peer: number[] }>();
  readonly #singles = new Map<string, { unit: string; values: number[] }>();

  compare(comparison: Comparison, rungs: number, peer: number): void {
    const key = `${comparison.job} | ${comparison.peerLabel}`;
    const pair = this.#pairs.get(key) ?? { ...comparison, rungs: [], peer: [] };
    pair.rungs.push(rungs);
    pair.peer.push(peer);
    this.#pairs.set(key, pair);
    console.error(
      `${key}: ${formatMeasurement(rungs, pair.unit ?? 's')} against ${formatMeasurement(peer, pair.unit ?? 's')}`,
    );
  }

  record(label: string, value: number, unit: string): void {
    this.#singles.set(label, { unit, values: [...(this.#singles.get(label)?.values ?? []), value] });
    console.error(`${label}: ${formatMeasurement(value, unit)}`);
  }

  toString(): string {
    const pairs = [...this.#pairs.values()].map(({ job, peerLabel, target, unit = 's', rungs, peer }) => {
      const ratio = computeMedian(peer) / computeMedian(rungs);
      const verdict = target === undefined ? '' : `${target}x, ${ratio >= target ? 'met' : 'not met'}`;
      return `| ${job} | ${formatMeasurement(computeMedian(rungs), unit)} | ${peerLabel} | ${formatMeasurement(computeMedian(peer), unit)} | ${ratio.toFixed(2)}x | ${verdict} |`;
    });
    const singles = [...this.#singles].map(
      ([label, { unit, values }]) => `| ${label} | ${formatMeasurement(computeMedian(values), unit)} |`,
    );
    return [
      ...(pairs.length > 0
        ? ['| Job | Rungs | Beside | Peer | Ratio | Target |', '|---|---|---|---|---|---|', ...pairs, '']
        : []),
      ...(singles.length > 0 ? ['| Measure | Rungs |', '|---|---|', ...singles, ''] : []),
    ].join('\n');
  }
}

/** Runs `first` before `second` in even rounds and after it in odd ones, so neither always gets the emptier cluster. */
export async function runInAlternatingOrder<T>(
  round: number,
  first: () => Promise<T>,
  second: () => Promise<T>,
): Promise<[T, T]> {
  if (round % 2 === 0) return [await first(), await second()];
  const secondResult = await second();
  return [await first(), secondResult];
}
