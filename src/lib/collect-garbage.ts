import { getHeapStatistics, setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

/** A full collection of a larger heap would pause the process noticeably. */
const MAX_HEAP_BYTES = 128 * 2 ** 20;

let runCollection: (() => void) | undefined;

/** V8 lets a small heap grow severalfold before a full collection, so a long loop's memory would rise with its length. */
export function collectGarbage(): void {
  if (getHeapStatistics().used_heap_size > MAX_HEAP_BYTES) return;
  // The young generation would grow too, and is not shrunk by a collection.
  if (runCollection === undefined) setFlagsFromString('--expose-gc --semi-space-growth-factor=1');
  runCollection ??= runInNewContext('gc') as () => void;
  runCollection();
}
