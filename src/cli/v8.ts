import { enableCompileCache } from 'node:module';
import { getHeapStatistics, setFlagsFromString } from 'node:v8';

const LARGE_HEAP_BYTES = 160 * 2 ** 20;
const HEAP_CHECK_MS = 10_000;

/** By default V8 sizes the heap from system memory, and the controller's heap grows to three times its live data. */
function limitMemoryGrowth(): void {
  setFlagsFromString('--semi-space-growth-factor=1 --heap-growing-percent=10');
  // Optimizing undici's WebAssembly HTTP parser takes memory that the allocator does not return.
  setFlagsFromString('--no-wasm-tier-up --no-wasm-dynamic-tiering');
  const timer = setInterval(() => {
    if (getHeapStatistics().used_heap_size < LARGE_HEAP_BYTES) return;
    // With thousands of apps, a mark phase after every 10% of heap growth uses over a third of the CPU.
    setFlagsFromString('--heap-growing-percent=50');
    clearInterval(timer);
  }, HEAP_CHECK_MS).unref();
}

/** Must be called before the command's module is imported. */
export function configureV8({ longRunning }: { readonly longRunning?: boolean }): void {
  if (longRunning) limitMemoryGrowth();
  enableCompileCache();
}
