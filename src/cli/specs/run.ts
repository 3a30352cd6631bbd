import { CLUSTER_FLAG, type Flag, GIT_FLAGS, REPO_FLAG, SYNC_FLAGS } from '../flags.ts';
import type { CommandSpec } from './command-spec.ts';
import { COMMIT_STATUS_FLAGS } from './plan.ts';

const LISTEN_FLAGS: readonly Flag[] = [
  { usage: '--listen <host:port>', help: 'default: 127.0.0.1:8080, or all interfaces in a cluster' },
  {
    usage: '--page <from>',
    help: 'clients that may open the dashboard; local includes kubectl port-forward',
    default: 'local',
    choices: ['local', 'anywhere', 'off'],
  },
  {
    usage: '--allow-host <name>',
    help: 'additional Host header to accept, for a local reverse proxy',
    repeatable: true,
  },
];

export const NOTIFY_FLAGS: readonly Flag[] = [
  {
    usage: '--notify-slack <url>',
    help: 'a Slack-compatible webhook; prefer RUNGS_NOTIFY_SLACK',
    repeatable: true,
  },
  { usage: '--notify-discord <url>', help: 'a Discord webhook; prefer RUNGS_NOTIFY_DISCORD', repeatable: true },
  {
    usage: '--notify-google-chat <url>',
    help: 'a Google Chat webhook; prefer RUNGS_NOTIFY_GOOGLE_CHAT',
    repeatable: true,
  },
  { usage: '--notify-teams <url>', help: 'a Teams webhook; prefer RUNGS_NOTIFY_TEAMS', repeatable: true },
  {
    usage: '--notify-webhook <url>',
    help: 'a webhook that receives signed JSON; prefer RUNGS_NOTIFY_WEBHOOK',
    repeatable: true,
  },
  { usage: '--notify-secret <secret>', help: 'signing key for --notify-webhook; prefer RUNGS_NOTIFY_SECRET' },
  {
    usage: '--notify-on <kinds>',
    help: 'transitions to notify about; also degraded, recovered, rolled-back, frozen',
    default: 'started,finished,failed,blocked,approval,halted,held',
  },
];

export const RUN_COMMANDS: readonly CommandSpec[] = [
  {
    usage: 'run',
    longRunning: true,
    summary: 'continuously reconcile the cluster with a repository',
    flags: [
      ...SYNC_FLAGS,
      { usage: '--interval <duration>', help: 'time between polls; default: 15s' },
      { usage: '--schedule <cron>', help: 'poll on a cron schedule instead' },
      ...LISTEN_FLAGS,
      { usage: '--webhook-secret <secret>', help: 'enables POST /webhook; prefer RUNGS_WEBHOOK_SECRET' },
      {
        usage: '--full-check-interval <duration>',
        help: 'time between full drift checks of modified objects',
        default: '1h',
      },
      { usage: '--shards <count>', help: 'distribute the apps across this many processes', default: '1' },
      ...NOTIFY_FLAGS,
      ...COMMIT_STATUS_FLAGS,
    ],
    load: async () => (await import('../commands/run.ts')).runRunCommand,
  },
  {
    usage: 'status [app]',
    summary: "show every app, or one in detail, from the cluster or a repository's status branch",
    flags: [
      { ...REPO_FLAG, help: 'read the status branch instead of the cluster' },
      { usage: CLUSTER_FLAG.usage, help: 'one cluster of the status branch; default: all' },
      { usage: '-w, --watch', help: 'watch for changes' },
      { usage: '--web', help: "serve the status branch as a dashboard; default --repo: this checkout's remote" },
      { usage: '--interval <duration>', help: 'time between reads of the status branch; default: 5s' },
      ...LISTEN_FLAGS,
      ...GIT_FLAGS,
    ],
    load: async () => (await import('../commands/status.ts')).runStatusCommand,
  },
];
