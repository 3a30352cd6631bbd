import { defineConfig } from 'vitest/config';

// Apart from `npm test`, since these tests download the libraries and build the package several times.
export default defineConfig({ test: { testTimeout: 600_000, hookTimeout: 120_000 } });
