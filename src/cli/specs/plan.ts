import { type Flag, GIT_FLAGS, KUBE_VERSION_FLAG, PROMETHEUS_FLAGS, RENDER_FLAGS, REPO_FLAG } from '../flags.ts';
import type { CommandSpec } from './command-spec.ts';

const FORGE_FLAGS: readonly Flag[] = [
  {
    usage: '--forge <kind>',
    help: "default: detected from the remote's host, or the CI job",
    choices: ['github', 'gitlab', 'gitea'],
  },
  { usage: '--forge-url <url>', help: "the forge's web URL; default: the remote's host" },
  { usage: '--forge-token <token>', help: 'prefer RUNGS_FORGE_TOKEN; default: the git token' },
  { usage: '--forge-token-file <file>', help: 'file with the token; reread on each use, for rotation' },
];

export const COMMIT_STATUS_FLAGS: readonly Flag[] = [
  { usage: '--commit-status', help: 'set a status on the forge for each commit that changes an app' },
  ...FORGE_FLAGS,
];

const REVIEW_FLAGS: readonly Flag[] = [
  { usage: '--cluster <name>', help: 'only this cluster; default: every one in the repository' },
  { usage: '--path <directory>', help: 'only this directory of app files; default: apps and clusters/*' },
  { ...REPO_FLAG, help: "default: the checkout's remote" },
  ...GIT_FLAGS.filter(({ usage }) => !usage.startsWith('--allowed-signers-file')),
  ...FORGE_FLAGS,
  ...RENDER_FLAGS,
];

export const PLAN_COMMANDS: readonly CommandSpec[] = [
  {
    usage: 'plan [dir]',
    summary: 'show the steps, diffs and problems that merging a working tree would cause',
    outputs: ['markdown'],
    flags: [
      { usage: '--base <ref>', help: 'git ref to diff against; default: the commit that each app was applied from' },
      { usage: '--live', help: 'query the cluster instead of the status branch' },
      { usage: '--full', help: 'print whole diffs, including labels and CRD schemas' },
      { usage: '--rehearse', help: 'also execute the steps in a sandbox, where containers do not run' },
      { usage: '--comment', help: 'create or update a pull request comment with the plan' },
      { usage: '--pr-number <number>', help: "default: the CI job's pull request, or the current branch's" },
      ...PROMETHEUS_FLAGS,
      KUBE_VERSION_FLAG,
      ...REVIEW_FLAGS,
    ],
    load: async () => (await import('../commands/plan.ts')).runPlanCommand,
  },
  {
    usage: 'bump [app]',
    summary: 'update the version in app files',
    flags: [
      { usage: '--to <version>', help: 'this version or range; default: the newest that the upgrade rules allow' },
      { usage: '--patch', help: 'allow only patch updates' },
      { usage: '--minor', help: 'allow only minor and patch updates' },
      { usage: '--pr', help: 'open or update a pull request for each app instead of editing local files' },
      { usage: '--dry-run', help: 'print the updates without applying them' },
      { usage: '--dir <directory>', help: 'the repository root', default: '.' },
      ...REVIEW_FLAGS,
    ],
    load: async () => (await import('../commands/bump.ts')).runBumpCommand,
  },
];
