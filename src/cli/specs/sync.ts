import { type Flag, SYNC_FLAGS, WRITE_FLAGS } from '../flags.ts';
import type { CommandSpec } from './command-spec.ts';

const APPLY_FLAGS: readonly Flag[] = [{ usage: '-y, --yes', help: 'skip the confirmation prompt' }, ...WRITE_FLAGS];

export const SYNC_COMMANDS: readonly CommandSpec[] = [
  {
    usage: 'sync',
    summary: 'reconcile the cluster with a repository once, including upgrades and soaks',
    flags: [...SYNC_FLAGS, { usage: '--full-check', help: 'also fetch every object and check it for drift' }],
    load: async () => (await import('../commands/sync.ts')).runSyncCommand,
  },
  {
    usage: 'apply [dir]',
    summary: 'show the plan for a working tree, and apply it after confirmation',
    flags: APPLY_FLAGS,
    load: async () => (await import('../commands/apply.ts')).apply,
  },
  {
    usage: 'replace [dir]',
    summary: 'an alias of apply',
    flags: APPLY_FLAGS,
    load: async () => (await import('../commands/apply.ts')).replace,
  },
  {
    usage: 'suspend <app>',
    summary: 'pause upgrades and drift correction for an app, without a commit',
    flags: [{ usage: '--reason <text>', help: 'shown in status' }],
    load: async () => (await import('../commands/suspend.ts')).runSuspendCommand,
  },
  {
    usage: 'resume <app>',
    summary: 'resume a suspended app',
    flags: [],
    load: async () => (await import('../commands/resume.ts')).runResumeCommand,
  },
  {
    usage: 'retry <app>',
    summary: 'retry a failed step immediately',
    flags: [{ usage: '--skip-hook', help: 'mark the hook that the step stopped at as completed' }],
    load: async () => (await import('../commands/retry.ts')).runRetryCommand,
  },
  {
    usage: 'approve <app>',
    summary: 'allow the one version step that is waiting for approval',
    flags: [{ usage: '--to <version>', help: 'approve only if the step is to this version' }],
    load: async () => (await import('../commands/approve.ts')).runApproveCommand,
  },
  {
    usage: 'rollback <app>',
    summary: 'return to the installed version after a failed step',
    flags: [{ usage: '--force', help: 'also if the step is not reversible' }],
    load: async () => (await import('../commands/rollback.ts')).runRollbackCommand,
  },
  {
    usage: 'remove <app>',
    summary: 'confirm the uninstall of an app whose file was deleted',
    flags: [],
    load: async () => (await import('../commands/remove.ts')).runRemoveCommand,
  },
];
