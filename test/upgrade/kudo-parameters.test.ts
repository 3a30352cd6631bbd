import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describe, expect, it } from 'vitest';
import type { App } from '../../src/api/app.ts';
import { readDeclarations } from '../../src/api/files/declarations.ts';
import { formatProblems } from '../../src/api/problem.ts';
import { type ParameterState, planParameters } from '../../src/upgrade/index.ts';
import { createApp } from './fixtures.ts';

const corpus = fileURLToPath(new URL('../../../shared/corpus', import.meta.url));

function step(name: string, version: string, keys: Partial<App> = {}, installed?: ParameterState) {
  const declarations = readDeclarations(readFileSync(join(corpus, name, version, 'params.yaml')), 'params.yaml');
  const steps = [{ version, declarations, allowsUndeclared: false }];
  const plan = planParameters({ app: createApp(keys), steps, target: version, installed, secretPaths: [] });
  return { text: formatProblems(plan.problems), count: plan.problems.length, state: plan.steps[0]?.state };
}

describe.skipIf(!existsSync(corpus))("KUDO's own parameter files", () => {
  const upgrade = (keys: Partial<App>, installed = step('kudo-cassandra', '1.0.1').state) =>
    step('kudo-cassandra', '1.0.3', keys, installed);

  it.each(['kudo-cassandra', 'kudo-zookeeper'])('install every version of %s with its defaults', (name) => {
    const problems = readdirSync(join(corpus, name)).map((version) => step(name, version).text);
    expect(new Set(problems)).toEqual(new Set(['']));
  });

  it('block Cassandra 1.0.1 to 1.0.3 on NUM_TOKENS alone', () => {
    expect(upgrade({})).toMatchObject({ count: 1, text: expect.stringContaining('Add `NUM_TOKENS: 256`') });
  });

  it.each([{ acceptImmutable: '1.0.3' }, { parameters: { NUM_TOKENS: '256' } }])('pin NUM_TOKENS after %o', (keys) => {
    const { text, state } = upgrade(keys);
    expect([text, state?.values.NUM_TOKENS]).toEqual(['', 256]);
    expect(upgrade({ parameters: { NUM_TOKENS: 256 } }, state).text).toBe('');
    expect(upgrade({ parameters: { NUM_TOKENS: 16 } }, state).text).toContain('installed with 256, now 16');
  });
});
