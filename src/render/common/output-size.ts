import { LIMITS, MIB } from '../../api/limits.ts';
import type { KubeObject, Manifest } from '../../api/object.ts';
import { type Location, ValidationError } from '../../api/problem.ts';
import { chargeInlineBudget } from '../../lib/isolation/inline-budget.ts';
import { isList, type Json } from '../../lib/json.ts';

/** What a value counts for besides its text, since many small values cost more memory and time than one string. */
const VALUE_OVERHEAD_BYTES = 32;

const objectSizes = new WeakMap<KubeObject, number>();

function createError(at: Location | undefined, message: string): ValidationError {
  const fix = 'Look for a template or a patch that multiplies data, or split the package.';
  return new ValidationError({ code: 'LimitExceeded', at, message, fix });
}

export function createOutputSizeError(at?: Location): ValidationError {
  const limit = `${LIMITS.renderOutputBytes / MIB} MiB (renderOutputBytes)`;
  return createError(at, `The rendered objects exceed the limit of ${limit}.`);
}

/** Adds up the size of values, with shared subtrees expanded, and throws as soon as it exceeds `renderOutputBytes`. */
export class OutputMeter {
  readonly #at: Location | undefined;
  #totalBytes = 0;

  constructor(at?: Location) {
    this.#at = at;
  }

  addManifests(manifests: readonly Manifest[]): void {
    for (const { object } of manifests) {
      const size = objectSizes.get(object);
      if (size === undefined) objectSizes.set(object, this.addValue(object));
      else this.addBytes(size);
    }
  }

  /** Returns the size of `value`. `depth` is the number of maps and lists that contain it. */
  addValue(value: Json | undefined, depth = 0): number {
    const startBytes = this.#totalBytes;
    chargeInlineBudget(1);
    this.addBytes(VALUE_OVERHEAD_BYTES + (typeof value === 'string' ? value.length : 0));
    if (typeof value === 'object' && value !== null) {
      if (depth > LIMITS.nesting)
        throw createError(this.#at, `The rendered maps and lists are nested more than ${LIMITS.nesting} deep.`);
      if (!isList(value)) for (const key of Object.keys(value)) this.addBytes(key.length);
      for (const item of Object.values(value)) this.addValue(item, depth + 1);
    }
    return this.#totalBytes - startBytes;
  }

  addBytes(byteCount: number): void {
    this.#totalBytes += byteCount;
    if (this.#totalBytes > LIMITS.renderOutputBytes) throw createOutputSizeError(this.#at);
  }
}
