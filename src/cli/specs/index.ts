import { ADD_COMMANDS } from './add.ts';
import type { CommandSpec } from './command-spec.ts';
import { IMPORT_COMMANDS } from './import.ts';
import { INIT_COMMANDS } from './init.ts';
import { LINT_COMMANDS } from './lint.ts';
import { PLAN_COMMANDS } from './plan.ts';
import { RUN_COMMANDS } from './run.ts';
import { SCAN_COMMANDS } from './scan.ts';
import { SYNC_COMMANDS } from './sync.ts';

export const COMMANDS: readonly CommandSpec[] = [
  ...RUN_COMMANDS,
  ...SYNC_COMMANDS,
  ...PLAN_COMMANDS,
  ...LINT_COMMANDS,
  ...SCAN_COMMANDS,
  ...ADD_COMMANDS,
  ...IMPORT_COMMANDS,
  ...INIT_COMMANDS,
];
