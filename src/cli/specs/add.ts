import { PATH_FLAG, RENDER_FLAGS } from '../flags.ts';
import type { CommandSpec } from './command-spec.ts';

export const ADD_COMMANDS: readonly CommandSpec[] = [
  {
    usage: 'add <name> [source]',
    summary:
      'write the files for an app from the catalog, a chart, git URL or directory, importing an existing release',
    flags: [
      { usage: '--catalog <entry>', help: "the catalog entry to start from; default: the app's name, if there is one" },
      { usage: '--helm-repo <url>', help: 'a chart repository, HTTPS or oci://' },
      {
        usage: '--chart <name>',
        help: "the chart name in that repository (default: the app's), or oci://HOST/PATH/NAME",
      },
      { usage: '--git <url>', help: 'a git repository whose tags are the versions' },
      { usage: '--tag <pattern>', help: 'with --git; default: v{version}, else {version}' },
      {
        usage: '--folder <directory>',
        help: 'manifests, a kustomization, a chart, or version directories, to copy in',
      },
      { usage: '--package-path <directory>', help: 'the directory to build within each version' },
      { usage: '--version <version>', help: 'default: the running version, else the newest stable' },
      {
        usage: '-n, --namespace <name>',
        help: "default: the Helm release's, else the catalog entry's, else the app's name",
      },
      { usage: '--dir <directory>', help: 'the repository root', default: '.' },
      { usage: '--offline', help: 'do not query a cluster for an existing install' },
      PATH_FLAG,
      ...RENDER_FLAGS,
    ],
    load: async () => (await import('../commands/add.ts')).runAddCommand,
  },
  {
    usage: 'catalog [name]',
    summary: 'list the catalog of upgrade rules, or show one entry',
    flags: [],
    load: async () => (await import('../commands/catalog.ts')).runCatalogCommand,
  },
];
