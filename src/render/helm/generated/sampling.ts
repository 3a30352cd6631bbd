// A value from a small range can be equal in two renders by chance, so its chart is rendered more often.
import { isSecret, type KubeObject, type Manifest } from '../../../api/object.ts';
import { collectLeaves, joinPath, type Leaf, type LeafPath, mapLeaves } from '../../objects/leaves.ts';
import { tokenize } from './align.ts';
import { fromBase64 } from './pattern.ts';

/** The accepted probability that a generated value is equal in every render. */
const MISS_PROBABILITY = 1e-6;
const ALPHABET_SIZES: Readonly<Record<string, number>> = {
  Numeric: 10,
  Alpha: 52,
  AlphaNum: 62,
  Ascii: 95,
  Bytes: 256,
};
const SMALLEST_RANGE = 2;

/** A lower bound on the number of values that the template `action` can produce, if it is random. */
function estimateRange(action: string): number {
  const isReduced = /\brand[A-Z]/.test(action) && /\b(mod|trunc \d|substr \d \d)\b/.test(action);
  if (isReduced || /\bshuffle\s+".{0,9}"|"[^"]{0,9}"\s*\|\s*shuffle\b/.test(action)) return SMALLEST_RANGE;
  const integerRanges = action
    .matchAll(/\brandInt\b(?:\s+(-?\d+)\s+(-?\d+))?/g)
    .map(([, min, max]) => (max === undefined ? SMALLEST_RANGE : Number(max) - Number(min)));
  // A length that is not a literal is a setting such as a password's length, which is long.
  const stringRanges = action
    .matchAll(/\brand(Numeric|AlphaNum|Alpha|Ascii|Bytes)\s+(\d+)/g)
    .map(([, alphabet = '', length]) => (ALPHABET_SIZES[alphabet] ?? SMALLEST_RANGE) ** Number(length))
    .toArray();
  const stringRange = stringRanges.length > 0 ? stringRanges.reduce((product, range) => product * range) : Infinity;
  return Math.max(SMALLEST_RANGE, Math.min(stringRange, ...integerRanges));
}

/** How many renders must be compared with the first one to reveal each value that `actions` generate. */
export function countRepeats(actions: readonly string[]): number {
  const range = actions.reduce((smallest, action) => Math.min(smallest, estimateRange(action)), Infinity);
  return Math.max(1, Math.ceil(Math.log(MISS_PROBABILITY) / -Math.log(range)));
}

function countDifferingTokens(object: KubeObject, path: LeafPath, first: Leaf, second: Leaf | undefined): number {
  if (second === undefined || first === second) return 0;
  const isEncoded = isSecret(object) && path.startsWith(joinPath('data', ''));
  const [left = [], right = []] = [first, second].map((leaf) =>
    tokenize(isEncoded ? fromBase64(String(leaf)) : String(leaf)),
  );
  return Math.max(1, left.filter((token, index) => token !== right[index]).length);
}

/**
 * Merges `repeats` into one render that differs from `first` wherever any of them does. Fields come from the same
 * repeat where possible, so that a value which occurs in several can still be recognized.
 */
export function mergeRepeats(
  first: readonly Manifest[],
  repeats: readonly (readonly Manifest[])[],
): readonly Manifest[] {
  const comparable = repeats.filter((repeat) => repeat.length === first.length);
  if (comparable.length < 2) return repeats[0] ?? first;
  const firstLeaves = first.map(({ object }) => collectLeaves(object));
  const ranked = comparable
    .map((manifests) => {
      const fields = manifests.map(({ object }, index) => {
        const score = ([path, leaf]: [LeafPath, Leaf]) =>
          [path, { leaf, score: countDifferingTokens(object, path, leaf, firstLeaves[index]?.get(path)) }] as const;
        return new Map(
          collectLeaves(object)
            .entries()
            .map(score)
            .filter(([, field]) => field.score > 0),
        );
      });
      const total = fields.flatMap((map) => [...map.values()]).reduce((sum, { score }) => sum + score, 0);
      return { manifests, fields, total };
    })
    .sort((left, right) => right.total - left.total);
  return (ranked[0]?.manifests ?? first).map((manifest, index) => {
    const selectLeaf = (leaf: Leaf, path: LeafPath): Leaf =>
      ranked.flatMap(({ fields }) => fields[index]?.get(path) ?? []).sort((left, right) => right.score - left.score)[0]
        ?.leaf ?? leaf;
    return { ...manifest, object: mapLeaves(manifest.object, selectLeaf) };
  });
}
