import { randomBytes, randomUUID } from 'node:crypto';
import { expect, test } from 'vitest';
import { LIMITS, MIB } from '../../src/api/limits.ts';
import { decodeInstallation, encodeInstallation } from '../../src/installation/codec.ts';
import { createInstallation } from '../../src/installation/transitions.ts';

test('the largest app fits one etcd value, even in a step that renames every object', () => {
  const random = (length) => randomBytes(length).toString('base64url').slice(0, length);
  const buildEntries = (more) =>
    Array.from({ length: LIMITS.objectsPerApp }, (_, index) => ({
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      namespace: 'shop',
      name: `storefront-${index}-${randomBytes(4).toString('hex')}`,
      uid: randomUUID(),
      ...more(),
    }));
  const inventory = [
    ...buildEntries(() => ({ role: 'applied', digest: random(16), fields: 'Zm9vYmFyYmF' })),
    ...buildEntries(() => ({ role: 'stale' })),
  ];
  const text = JSON.stringify(
    encodeInstallation({
      ...createInstallation('web', 'apps/web.yaml', { repository: 'fleet', path: 'apps' }),
      inventory,
    }),
  );
  expect(text.length).toBeLessThan(1.4 * MIB);
  expect(decodeInstallation(JSON.parse(text)).inventory).toEqual(inventory);
});
