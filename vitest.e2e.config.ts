import { defineConfig } from 'vitest/config';
import base from './vitest.config.ts';

export default defineConfig({
  test: {
    env: base.test?.env,
    include: ['test/e2e/**/*.test.ts'],
    globalSetup: 'test/e2e/node.ts',
    fileParallelism: false,
    reporters: 'verbose',
    testTimeout: 600_000,
    expect: { poll: { timeout: 180_000, interval: 500 } },
  },
});
