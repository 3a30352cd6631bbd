import type { Transition } from '../../api/event.ts';
import type { Phase } from '../../api/status.ts';
import { createWebhookHmac } from '../../lib/webhook-signature.ts';

const SLACK_BATCH_SIZE = 10;
/** A full batch stays under Slack's limit of 40,000 characters per message, even after escaping. */
const MAX_SLACK_TEXT_LENGTH = 700;

export type NotificationKind = Exclude<
  Transition['kind'],
  'step-started' | 'step-finished' | 'rollback-started' | 'rollback-failed'
>;

/** Also the body of a generic webhook. */
export interface Notification {
  /** Constant across retries, so that a receiver can deduplicate. */
  readonly id: string;
  readonly type: NotificationKind;
  readonly timestamp: string;
  readonly cluster: string;
  readonly app: string;
  readonly phase: Phase;
  readonly installed?: string;
  readonly attempted?: string;
  readonly target?: string;
  readonly remaining: readonly string[];
  readonly commit?: string;
  readonly text: string;
}

export type Batch = readonly [Notification, ...Notification[]];

export interface PayloadFormat {
  readonly batchSize: number;
  buildRequest(batch: Batch): { readonly body: string; readonly headers?: Readonly<Record<string, string>> };
}

const ICONS: Readonly<Record<NotificationKind, string>> = {
  started: '▶️',
  finished: '✅',
  failed: '❌',
  blocked: '⛔',
  degraded: '⚠️',
  recovered: '✅',
  'rolled-back': '↩️',
  approval: '✋',
  frozen: '❄️',
  halted: '🛑',
  held: '⏸️',
};

/** Entity escapes disable Slack's links and mentions. Code spans disable Markdown and `@all` on compatible services. */
function formatSlackCode(text: string): string {
  const escaped = text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;').replaceAll('`', "'");
  return /[\r\n]/.test(escaped) ? `\n\`\`\`\n${escaped}\n\`\`\`` : `\`${escaped}\``;
}

/** Slack rate-limits webhooks to about one message per second, so queued notifications are batched. */
export const SLACK_FORMAT: PayloadFormat = {
  batchSize: SLACK_BATCH_SIZE,
  buildRequest(batch) {
    const lines = batch.map(({ type, cluster, app, text }) => {
      const short = text.length > MAX_SLACK_TEXT_LENGTH ? `${text.slice(0, MAX_SLACK_TEXT_LENGTH)}…` : text;
      return `${ICONS[type]} ${formatSlackCode(`${cluster}/${app}`)} ${formatSlackCode(short)}`;
    });
    return { body: JSON.stringify({ text: lines.join('\n'), unfurl_links: false, unfurl_media: false }) };
  },
};

/** Batch sizes below are chosen so that a full batch of summaries fits the service's message limit. */
const MAX_SUMMARY_LENGTH = 600;

function formatSummary({ cluster, app, text }: Notification): string {
  const summary = `${cluster}/${app}: ${text}`;
  return summary.length > MAX_SUMMARY_LENGTH ? `${summary.slice(0, MAX_SUMMARY_LENGTH).toWellFormed()}…` : summary;
}

/** A code block disables markup. Backticks are replaced so that the text cannot close it. */
function formatCodeBlocks(batch: Batch): string {
  const fence = '```';
  return batch
    .map((item) => `${ICONS[item.type]}\n${fence}\n${formatSummary(item).replaceAll('`', "'")}\n${fence}`)
    .join('\n');
}

const DISCORD_SUPPRESS_EMBEDS = 4;

/** Discord allows 2,000 characters in `content`. */
export const DISCORD_FORMAT: PayloadFormat = {
  batchSize: 3,
  buildRequest(batch) {
    const content = formatCodeBlocks(batch);
    return { body: JSON.stringify({ content, allowed_mentions: { parse: [] }, flags: DISCORD_SUPPRESS_EMBEDS }) };
  },
};

/** Google Chat rejects unknown keys. Angle brackets delimit its mentions and links, so they are replaced. */
export const GOOGLE_CHAT_FORMAT: PayloadFormat = {
  batchSize: 6,
  buildRequest(batch) {
    return { body: JSON.stringify({ text: formatCodeBlocks(batch).replaceAll('<', '‹').replaceAll('>', '›') }) };
  },
};

/** Teams allows 28 KB. It renders Markdown in a TextBlock, but not in a TextRun. */
export const TEAMS_FORMAT: PayloadFormat = {
  batchSize: 6,
  buildRequest(batch) {
    const body = batch.map((item) => ({
      type: 'RichTextBlock',
      inlines: [{ type: 'TextRun', text: `${ICONS[item.type]} ${formatSummary(item)}` }],
    }));
    const content = { type: 'AdaptiveCard', version: '1.2', body };
    const attachments = [{ contentType: 'application/vnd.microsoft.card.adaptive', content }];
    return { body: JSON.stringify({ type: 'message', attachments }) };
  },
};

export function createSignedFormat(secret: string): PayloadFormat {
  return {
    batchSize: 1,
    buildRequest([notification]) {
      const body = JSON.stringify(notification);
      const timestamp = String(Math.floor(Date.now() / 1000));
      const signature = createWebhookHmac(secret, notification.id, timestamp).update(body).digest('base64');
      return {
        body,
        headers: {
          'webhook-id': notification.id,
          'webhook-timestamp': timestamp,
          'webhook-signature': `v1,${signature}`,
        },
      };
    },
  };
}
