import { RENDER_FLAGS } from '../flags.ts';
import type { CommandSpec } from './command-spec.ts';

export const IMPORT_COMMANDS: readonly CommandSpec[] = [
  {
    usage: 'import <tool> [directory]',
    summary: 'write app and package files from flux or argocd objects, in a directory or else in the cluster',
    flags: [
      { usage: '--dir <directory>', help: 'the repository to write to', default: '.' },
      { usage: '--path <directory>', help: 'the directory of app files (default: apps, or clusters/NAME)' },
      { usage: '--cluster <name>', help: "import one of a repository's clusters, or name the only one" },
      { usage: '--detach', help: 'then release the objects from the old controller, leaving them running' },
      { usage: '-y, --yes', help: 'detach without asking' },
      ...RENDER_FLAGS,
    ],
    load: async () => (await import('../commands/import.ts')).runImportCommand,
  },
];
