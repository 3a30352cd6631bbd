import { afterEach, expect, test, vi } from 'vitest';
import { findOptionalProgram } from './programs.ts';

afterEach(() => vi.unstubAllEnvs());

test('a missing program is undefined outside CI, so that its tests can skip', () => {
  vi.stubEnv('CI', undefined);
  expect(findOptionalProgram('no-such-program')).toBeUndefined();
});

test('a missing program is an error under CI=true, unless an alternative is installed', () => {
  vi.stubEnv('CI', 'true');
  expect(() => findOptionalProgram('no-such-program')).toThrow('no-such-program is not on PATH');
  expect(findOptionalProgram('no-such-program', 'git')).toMatch(/\/git$/);
});
