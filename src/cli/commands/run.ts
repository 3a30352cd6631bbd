import { createTask } from 'node-cron';
import type { Listener } from '../../api/event.ts';
import { getShardIndex, Manager, readAppObjects } from '../../manager/index.ts';
import { Fleet } from '../../reporting/index.ts';
import { Metrics } from '../../reporting/metrics.ts';
import { createNotifier } from '../../reporting/notifications/notifier.ts';
import { createControllerRoutes, createMetricsRoutes, restrictAccess } from '../../server/index.ts';
import { getCommandTarget } from '../command-target.ts';
import { parseIntervalFlag, parseShardCount } from '../flag-values.ts';
import type { GitFlags, WriteFlags } from '../flags.ts';
import { createFleetListener } from '../fleet-listener.ts';
import { createCommitStatusListener } from '../forge.ts';
import { type ListenFlags, listen } from '../listen.ts';
import { redactor } from '../output.ts';
import { createRemoteRefresher } from '../remote-clusters.ts';
import { checkSchedule, type PollFlags } from '../schedule.ts';
import { buildGitSettings, buildWriteSettings } from '../settings.ts';

interface RunFlags extends WriteFlags, ListenFlags, PollFlags, Omit<GitFlags, 'path'> {
  readonly webhookSecret?: string;
  readonly fullCheckInterval: string;
  readonly shards: string;
  readonly notifySlack?: readonly string[];
  readonly notifyDiscord?: readonly string[];
  readonly notifyGoogleChat?: readonly string[];
  readonly notifyTeams?: readonly string[];
  readonly notifyWebhook?: readonly string[];
  readonly notifySecret?: string;
  readonly notifyOn: string;
}

/** Calls `poll` every `interval` or on the cron `schedule`, until the process exits. */
function schedulePolls({ interval, schedule }: PollFlags, poll: () => void): void {
  checkSchedule({ interval, schedule });
  if (schedule === undefined) {
    setInterval(poll, parseIntervalFlag('interval', interval ?? '15s'));
    return;
  }
  const task = createTask(schedule, poll);
  // A tick missed because the event loop was busy still triggers a poll.
  task.on('execution:missed', poll);
  void task.start();
}

/** Each shard sets its own commit status context, since shards would overwrite a shared one. */
async function createShardStatusListener(flags: RunFlags, shards: number, emit: Listener): Promise<Listener> {
  if (shards === 1) return createCommitStatusListener(flags, emit);
  const open = (index: number): Promise<Listener> =>
    createCommitStatusListener({ ...flags, cluster: `${flags.cluster ?? 'default'}/shard-${index}` }, emit);
  const listeners = await Promise.all([...Array(shards).keys()].map(open));
  return (event) => {
    if (event.type === 'commit') for (const listener of listeners) listener(event);
    if (event.type === 'status' || event.type === 'removed') listeners[getShardIndex(event.app, shards)]?.(event);
  };
}

export async function runRunCommand(flags: RunFlags): Promise<number> {
  const { notifySlack: slack = [], notifyWebhook: webhooks = [], allowHost: hosts = [] } = flags;
  const { notifyDiscord: discord = [], notifyGoogleChat: googleChat = [], notifyTeams: teams = [] } = flags;
  const [pushSecret, secret] = [flags.webhookSecret?.trim(), flags.notifySecret?.trim()];
  for (const value of [pushSecret, secret, ...slack, ...discord, ...googleChat, ...teams, ...webhooks])
    redactor.add(value);
  const shards = parseShardCount(flags.shards);
  const fleet = new Fleet(flags.cluster ?? 'default');
  const metrics = new Metrics(fleet, shards > 1 ? (app) => getShardIndex(app, shards) : undefined);
  const { logger, ...settings } = {
    ...(await buildWriteSettings(flags)),
    fullCheckMs: parseIntervalFlag('full-check-interval', flags.fullCheckInterval),
    onResponse: (method: string, code: number) => metrics.countResponse(method, code),
  };
  const notifier = await createNotifier({
    cluster: settings.clusterName,
    slack,
    discord,
    googleChat,
    teams,
    webhooks,
    secret,
    on: flags.notifyOn.split(','),
    caFile: flags.caFile,
    env: process.env,
    onResult: (result, count) => metrics.countNotifications(result, count),
    onError: (message) => logger.warn({ event: 'notification' }, message),
  });
  const listeners: Listener[] = [
    settings.emit,
    createFleetListener(fleet, settings, shards),
    (event) => metrics.record(event),
    notifier.record,
    await createShardStatusListener(flags, shards, settings.emit),
  ];
  const emit: Listener = (event) => {
    for (const listener of listeners) listener(event);
  };

  const controller = new Manager(buildGitSettings(flags), { ...settings, emit }, shards);
  schedulePolls(flags, () => controller.poll());
  const routes = {
    ...createControllerRoutes(controller, pushSecret),
    ...restrictAccess(createMetricsRoutes(metrics.registry), { from: 'anywhere', hosts }),
  };
  const readObjects = readAppObjects.bind(undefined, settings);
  const refreshRemote = createRemoteRefresher(fleet, () => controller.readRemoteReports());
  const commandTarget = getCommandTarget(flags);
  const server = await listen(flags, { fleet, commandTarget, readObjects, refreshRemote }, routes);
  logger.info({ event: 'listening', url: server.url }, `Listening at ${server.url}`);
  try {
    await controller.run();
    return 0;
  } finally {
    notifier.close();
    server.close();
  }
}
