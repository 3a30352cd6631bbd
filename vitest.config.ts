import { availableParallelism } from 'node:os';
import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

/** The cluster tests of `npm test`. The others wait for Leases, timeouts and controllers, or start servers of their own. */
const FAST = [
  'add',
  'admission-webhooks',
  'adopt-kubectl',
  'apply',
  'argo-annotations',
  'chart-crds',
  'convergence',
  'custom-health',
  'drift',
  'earlier-failure',
  'example-fleet',
  'failed-step',
  'format-1',
  'helm-render',
  'hooks',
  'immutable-parameters',
  'immutable-table',
  'init',
  'installation-store',
  'invalid-input',
  'kube-events',
  'kubeconfig',
  'manifest-fidelity',
  'notifications',
  'ordering',
  'path-checks',
  'permissions',
  'prune',
  'recreated-objects',
  'redaction-restart',
  'removal',
  'replace',
  'requests',
  'reserved-objects',
  'run-server',
  'same-version',
  'server-warnings',
  'service-account',
  'shared-objects',
  'shared-sandbox',
  'status-command',
  'upgrade',
].map((name) => `test/cluster/${name}.test.ts`);

const CLUSTER_OPTIONS = {
  globalSetup: 'test/support/global-setup.ts',
  testTimeout: 300_000,
  expect: { poll: { timeout: 90_000, interval: 100 } },
};

export default defineConfig({
  test: {
    // No test may reach the cluster of whoever runs it.
    env: { KUBECONFIG: fileURLToPath(new URL('test/no-such-directory/kubeconfig', import.meta.url)) },
    // The first use of a program installs it.
    hookTimeout: 300_000,
    // Most of a cluster test is waiting for controllers, so more workers than cores still pays.
    maxWorkers: Math.min(8, availableParallelism() + 2),
    projects: [
      {
        extends: true,
        test: {
          name: 'unit',
          include: ['test/**/*.test.ts'],
          exclude: ['test/cluster/**', 'test/e2e/**', 'test/package/**'],
          testTimeout: 180_000,
          expect: { poll: { timeout: 60_000 } },
        },
      },
      {
        extends: true,
        test: { ...CLUSTER_OPTIONS, name: 'cluster', include: FAST },
      },
      { extends: true, test: { ...CLUSTER_OPTIONS, name: 'slow', include: ['test/cluster/*.test.ts'], exclude: FAST } },
    ],
  },
});
