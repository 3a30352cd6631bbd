import { createHmac, type Hmac } from 'node:crypto';

const BASE64_KEY_PREFIX = 'whsec_';

/** Creates a Standard Webhooks HMAC. Update it with the body; the header value is `v1,` and the base64 digest. */
export function createWebhookHmac(secret: string, id: string, timestamp: string): Hmac {
  const key = secret.startsWith(BASE64_KEY_PREFIX)
    ? Buffer.from(secret.slice(BASE64_KEY_PREFIX.length), 'base64')
    : secret;
  return createHmac('sha256', key).update(`${id}.${timestamp}.`);
}
