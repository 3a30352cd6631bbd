import { createHash } from 'node:crypto';
import { expect } from 'vitest';

/** Everything that Rungs has published in `env`: Installations, Events, and every status commit. */
export async function collectPublishedText(env) {
  await env.repo.git('fetch', '--quiet', 'origin');
  const history = await env.repo.git('log', '--patch', 'origin/rungs-status');
  const objects = await Promise.all(['Installation', 'Event'].map((kind) => env.kube.list(kind, env.systemNamespace)));
  // A leak check on empty text would always pass.
  expect(history).toContain('phase:');
  expect(objects[0]).not.toEqual([]);
  return history + JSON.stringify(objects);
}

/** The `secretValues` that occur in `text`: in plain text, in base64 or as a SHA-256 digest. */
export function findLeaks(text, secretValues) {
  const listEncodings = (value) => [
    value,
    Buffer.from(value).toString('base64'),
    createHash('sha256').update(value).digest('hex'),
  ];
  return secretValues.flatMap(listEncodings).filter((encoded) => text.includes(encoded));
}
