import type { Level, Logger } from 'pino';
import type { Event, Listener } from '../api/event.ts';
import { isSettled } from '../api/status.ts';
import { describeVersion, UNVERSIONED } from '../api/version.ts';
import { formatDuration } from '../lib/duration.ts';
import { summarizeNames } from '../lib/summarize-names.ts';
import { stripControlCharacters } from './text.ts';
import { describeRepair } from './transitions.ts';

const MAX_LISTED_OBJECTS = 5;

/** An outage produces the same error for every app, so repeats within this time are dropped. */
const ERROR_DEDUP_MS = 5000;

export interface LogSettings {
  readonly level: Level | 'silent';
  readonly format: 'auto' | 'text' | 'json';
}

export async function createLogger({ level, format }: LogSettings): Promise<Logger> {
  const { default: pino } = await import('pino');
  const options = { level, base: undefined, timestamp: pino.stdTimeFunctions.isoTime };
  if (format === 'json' || (format === 'auto' && !process.stderr.isTTY)) {
    return pino({ ...options, formatters: { level: (label) => ({ level: label }) } }, process.stderr);
  }
  const { default: pretty } = await import('pino-pretty');
  const messageFormat = (line: Record<string, unknown>): string =>
    stripControlCharacters(`${line.app ? `${line.app}: ` : ''}${line.msg}`);
  const colorize = process.stderr.isTTY === true && process.stderr.hasColors();
  return pino(
    options,
    pretty({ destination: 2, sync: true, colorize, hideObject: true, translateTime: 'SYS:HH:MM:ss', messageFormat }),
  );
}

function describeEvent(event: Event): readonly [Level, string] | undefined {
  switch (event.type) {
    case 'status': {
      const { status, before } = event;
      const same = before?.phase === status.phase && before.message === status.message;
      if (status.phase === 'Progressing') return undefined;
      return [isSettled(status.phase) ? (same ? 'debug' : 'info') : 'warn', `${status.phase}: ${status.message}`];
    }
    case 'step-started': {
      const change = event.version === UNVERSIONED ? 'Applying changes' : `Step ${event.from} → ${event.version}`;
      const step = event.from === undefined ? `Installing ${describeVersion(event.version)}` : change;
      return ['info', event.later.length > 0 ? `${step}, then ${event.later.join(', ')}` : step];
    }
    case 'step-finished': {
      const { version, durationMs, applied, unchanged, deleted, retained } = event;
      const suffix =
        retained.length > 0 ? `, ${retained.length} not deleted: ${summarizeNames(retained, MAX_LISTED_OBJECTS)}` : '';
      return [
        'info',
        `${describeVersion(version, 'The app')} is healthy after ${formatDuration(durationMs)}: ${applied} applied, ${unchanged} unchanged, ${deleted} deleted${suffix}`,
      ];
    }
    case 'records':
    case 'transition':
      return undefined;
    case 'progress':
      return ['info', event.message];
    case 'repaired':
      return ['info', describeRepair(event.objects)];
    case 'removed':
      return ['info', 'Removed'];
    case 'commit':
      return ['info', `${event.branch} is at ${event.commit.slice(0, 8)}`];
    case 'lease':
      if (event.state === 'waiting') return ['info', `Standing by: ${event.holder} holds the Lease`];
      return event.state === 'held' ? ['debug', 'Holding the Lease'] : ['warn', 'Lost the Lease, and stopped writing'];
    case 'shard':
      return [
        'info',
        `${event.state === 'held' ? 'Serving' : 'No longer serving'} shard ${event.index} of ${event.of}`,
      ];
    case 'warning':
      return ['warn', event.message];
    case 'error':
      return ['error', event.message];
  }
}

/** Logs each event, with its attributes as structured fields. */
export function createEventLogger(logger: Logger): Listener {
  let lastError = { text: '', at: 0 };
  return (event) => {
    const [level, text] = describeEvent(event) ?? [];
    if (level === undefined || text === undefined) return;
    if (event.type === 'error') {
      if (lastError.text === text && Date.now() - lastError.at < ERROR_DEDUP_MS) return;
      lastError = { text, at: Date.now() };
    }
    const { type, ...attributes } = event;
    const fields =
      event.type === 'status' ? { app: event.app, phase: event.status.phase } : { ...attributes, message: undefined };
    // Released logs name an error event `trouble`.
    logger[level]({ event: type === 'error' ? 'trouble' : type, ...fields }, '%s', text);
  };
}
