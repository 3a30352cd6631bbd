import { createHash, createHmac, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { LIMITS } from '../api/limits.ts';
import { createWebhookHmac } from '../lib/webhook-signature.ts';

function isEqualConstantTime(actual: string | string[] | undefined, expected: string): boolean {
  const digest = (text: string): Buffer => createHash('sha256').update(text).digest();
  return typeof actual === 'string' && timingSafeEqual(digest(actual), digest(expected));
}

/** The password of a Basic `authorization` header. The user name is ignored. */
function parseBasicPassword(authorization = ''): string | undefined {
  const encoded = /^Basic +(\S+)$/i.exec(authorization)?.[1] ?? '';
  return /:(.*)/s.exec(Buffer.from(encoded, 'base64').toString())?.[1];
}

/**
 * Verifies a forge's push webhook and returns the HTTP status. The body is hashed but never parsed: the webhook only
 * triggers a poll, so a replayed request is harmless.
 */
export async function verifyWebhook(request: IncomingMessage, secret: string): Promise<202 | 401 | 413> {
  const { headers } = request;
  if (Number(headers['content-length']) > LIMITS.webhookBodyBytes) return 413;
  const bodyHmac = createHmac('sha256', secret);
  const standardHmac = createWebhookHmac(secret, String(headers['webhook-id']), String(headers['webhook-timestamp']));
  let size = 0;
  for await (const chunk of request.iterator({ destroyOnReturn: false })) {
    size += chunk.length;
    if (size > LIMITS.webhookBodyBytes) return 413;
    bodyHmac.update(chunk);
    standardHmac.update(chunk);
  }
  const [hex, signed] = [bodyHmac.digest('hex'), `v1,${standardHmac.digest('base64')}`];
  const valid =
    isEqualConstantTime(headers['x-hub-signature-256'], `sha256=${hex}`) ||
    isEqualConstantTime(headers['x-hub-signature'], `sha256=${hex}`) ||
    isEqualConstantTime(parseBasicPassword(headers.authorization), secret) ||
    isEqualConstantTime(headers['x-gitea-signature'], hex) ||
    isEqualConstantTime(headers['x-gitlab-token'], secret) ||
    String(headers['webhook-signature'])
      .split(' ')
      .some((actual) => isEqualConstantTime(actual, signed));
  return valid ? 202 : 401;
}
