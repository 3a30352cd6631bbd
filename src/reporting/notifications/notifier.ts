import { randomUUID } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import type { Event } from '../../api/event.ts';
import { FatalError } from '../../api/problem.ts';
import { createDispatcher } from '../../clients/http/dispatcher.ts';
import { describeTransition } from '../transitions.ts';
import { type DeliveryOptions, DeliveryQueue, type Receiver } from './delivery-queue.ts';
import {
  createSignedFormat,
  DISCORD_FORMAT,
  GOOGLE_CHAT_FORMAT,
  type NotificationKind,
  type PayloadFormat,
  SLACK_FORMAT,
  TEAMS_FORMAT,
} from './formats.ts';

const KINDS: readonly NotificationKind[] = [
  'started',
  'finished',
  'failed',
  'blocked',
  'degraded',
  'recovered',
  'rolled-back',
  'approval',
  'frozen',
  'halted',
  'held',
];
const MAX_TEXT_LENGTH = 4000;

export interface NotifierSettings extends Pick<DeliveryOptions, 'onResult' | 'onError'> {
  readonly cluster: string;
  readonly slack: readonly string[];
  readonly discord?: readonly string[];
  readonly googleChat?: readonly string[];
  readonly teams?: readonly string[];
  readonly webhooks: readonly string[];
  readonly secret?: string;
  readonly on: readonly string[];
  readonly caFile?: string;
  /** The source of the proxy variables. */
  readonly env?: NodeJS.ProcessEnv;
  readonly initialDelayMs?: number;
}

export interface Notifier {
  /** Only enqueues, so a receiver can neither block the caller nor make it throw. */
  record(event: Event): void;
  /** Discards undelivered notifications. */
  close(): void;
}

function formatReceiverName(flag: string, index: number, count: number): string {
  return count > 1 ? `Receiver ${index + 1} of --${flag}` : `The receiver of --${flag}`;
}

export function parseReceiverUrls(flag: string, urls: readonly string[]): URL[] {
  return urls.map((text, index) => {
    const url = URL.parse(text);
    if (url && /^https?:$/.test(url.protocol)) return url;
    const name = formatReceiverName(flag, index, urls.length);
    throw new FatalError(`${name} is not an HTTP or HTTPS URL. Give the full URL, starting with https://.`);
  });
}

function parseReceivers(flag: string, urls: readonly string[], format: PayloadFormat): Receiver[] {
  return parseReceiverUrls(flag, urls).map((url, index) => ({
    name: formatReceiverName(flag, index, urls.length),
    url,
    format,
  }));
}

export function parseNotificationKinds(words: readonly string[]): NotificationKind[] {
  return words.map((word) => {
    const kind = KINDS.find((known) => known === word.trim());
    if (kind) return kind;
    throw new FatalError(`--notify-on names ${JSON.stringify(word)}. Choose from ${KINDS.join(', ')}.`);
  });
}

export async function createNotifier(settings: NotifierSettings): Promise<Notifier> {
  const { cluster, slack, webhooks, secret = '', caFile, initialDelayMs = 1000, onResult, onError } = settings;
  const kinds = parseNotificationKinds(settings.on);
  if (webhooks.length > 0 && !secret) {
    throw new FatalError('--notify-webhook needs a secret to sign with. Set RUNGS_NOTIFY_SECRET, or --notify-secret.');
  }
  const receivers = [
    ...parseReceivers('notify-slack', slack, SLACK_FORMAT),
    ...parseReceivers('notify-discord', settings.discord ?? [], DISCORD_FORMAT),
    ...parseReceivers('notify-google-chat', settings.googleChat ?? [], GOOGLE_CHAT_FORMAT),
    ...parseReceivers('notify-teams', settings.teams ?? [], TEAMS_FORMAT),
    ...parseReceivers('notify-webhook', webhooks, createSignedFormat(secret)),
  ];
  if (receivers.length === 0) return { record: () => undefined, close: () => undefined };

  const stop = new AbortController();
  setMaxListeners(0, stop.signal);
  const dispatcher = await createDispatcher({ caFile, env: settings.env });
  const delivery = { dispatcher, signal: stop.signal, initialDelayMs, onResult, onError };
  const queues = receivers.map((receiver) => new DeliveryQueue(receiver, delivery));
  return {
    record(event) {
      if (event.type !== 'transition') return;
      const type = kinds.find((kind) => kind === event.transition.kind);
      if (type === undefined) return;
      const { app, phase, installed, attempted, target, remaining, commit } = event.status;
      const text = describeTransition(event.transition, event.status).slice(0, MAX_TEXT_LENGTH);
      const envelope = { id: randomUUID(), type, timestamp: new Date().toISOString(), cluster, app };
      const notification = { ...envelope, phase, installed, attempted, target, remaining, commit, text };
      for (const queue of queues) queue.add(notification);
    },
    close() {
      const unsent = queues.reduce((sum, { pending }) => sum + pending, 0);
      if (unsent > 0) onError(`Shutting down with undelivered notifications: ${unsent}.`);
      stop.abort();
      dispatcher.destroy().catch(() => undefined);
    },
  };
}
