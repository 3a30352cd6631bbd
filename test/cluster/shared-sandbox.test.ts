import { existsSync } from 'node:fs';
import { expect, test } from 'vitest';
import { createApiClient } from '../../src/kube/index.ts';
import { getSharedSandbox, readAuditLog } from '../support/sandbox.ts';

test("no test can reach the user's cluster by default", async () => {
  expect(existsSync(process.env.KUBECONFIG ?? '.')).toBe(false);
  await expect(createApiClient({ env: process.env })).rejects.toThrow('There is no kubeconfig');
});

// Tests that prove "no write was sent" would pass by accident if the log lagged.
test('a request is in the audit log as soon as its response is received', async ({ onTestFinished }) => {
  const { kubeconfig, auditLog } = getSharedSandbox();
  const client = await createApiClient({ kubeconfig });
  onTestFinished(() => client.close());
  for (let round = 0; round < 10; round++) {
    const name = `audited-${round}`;
    const body = { metadata: { name }, data: { large: 'x'.repeat(100_000) } };
    await client.request({ method: 'POST', path: '/api/v1/namespaces/default/configmaps', body });
    expect(await readAuditLog(auditLog, ({ objectRef }) => objectRef?.name === name)).toMatchObject([
      { verb: 'create', userAgent: 'rungs', write: true },
    ]);
  }
});
