import { CLUSTER_FLAG, type Flag, GIT_FLAGS, KUBE_VERSION_FLAG, PATH_FLAG, RENDER_FLAGS, REPO_FLAG } from '../flags.ts';
import type { CommandSpec } from './command-spec.ts';

const DIR_FLAG: Flag = { usage: '--dir <directory>', help: 'the repository root; default: the current directory' };
const ANY_PATH_FLAG: Flag = { usage: PATH_FLAG.usage, help: `${PATH_FLAG.help}; default: apps and clusters/*` };
const CAPABILITY_FLAGS: readonly Flag[] = [
  KUBE_VERSION_FLAG,
  { ...REPO_FLAG, help: "the remote that has the status branch; default: the checkout's" },
  ...GIT_FLAGS.filter(({ usage }) => /^--(status-branch|git-(token|username|auth-scheme))/.test(usage)),
];

export const LINT_COMMANDS: readonly CommandSpec[] = [
  {
    usage: 'lint [dir]',
    summary: 'check a repository or one package, without a cluster',
    flags: [
      { usage: '--fix', help: 'move unstable labels out of selectors and PVC templates' },
      { usage: '--remote', help: 'also fetch and check packages that have a remote source' },
      ANY_PATH_FLAG,
      CLUSTER_FLAG,
      ...CAPABILITY_FLAGS,
      ...RENDER_FLAGS,
    ],
    outputs: ['sarif'],
    load: async () => (await import('../commands/lint.ts')).runLintCommand,
  },
  {
    usage: 'health <file...>',
    summary: 'evaluate the health of the objects in YAML or JSON files, with no cluster; - is stdin',
    flags: [{ usage: '--package <file>', help: 'a package.yaml whose health rules take precedence' }],
    load: async () => (await import('../commands/health.ts')).runHealthCommand,
  },
  {
    usage: 'params <package>',
    summary: "list a package's parameters; also PACKAGE@VERSION",
    flags: [
      { usage: '--version <version>', help: 'a version or range; default: the newest' },
      DIR_FLAG,
      ...RENDER_FLAGS,
    ],
    load: async () => (await import('../commands/params.ts')).runParamsCommand,
  },
  {
    usage: 'render <app>',
    summary: 'print the objects of an app or app file, with secrets masked',
    flags: [
      { usage: '--version <version>', help: "a version or range; default: the app's own" },
      DIR_FLAG,
      ANY_PATH_FLAG,
      { usage: CLUSTER_FLAG.usage, help: "the cluster's name in templates; default: from clusters/NAME, else default" },
      ...CAPABILITY_FLAGS,
      ...RENDER_FLAGS,
    ],
    outputs: ['yaml'],
    load: async () => (await import('../commands/render.ts')).runRenderCommand,
  },
];
