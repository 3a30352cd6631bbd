import type { Flag } from '../flags.ts';

/** Returns the exit code. `flags` is untyped here: `CommandSpec.flags` must match the command's own flags type. */
type Action = (flags: never, args: string[]) => Promise<number>;

export interface CommandSpec {
  /** In commander syntax, such as `apply [dir]`. */
  readonly usage: string;
  readonly summary: string;
  readonly flags: readonly Flag[];
  /** Output formats besides text and json. */
  readonly outputs?: readonly string[];
  /** Tunes V8 for low memory use instead of throughput. */
  readonly longRunning?: boolean;
  /** Imports the implementation lazily, to keep start-up fast. */
  load(): Promise<Action>;
}
