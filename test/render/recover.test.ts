import { createHash } from 'node:crypto';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { fillPattern, findPattern } from '../../src/render/helm/generated/pattern.ts';
import { recoverValues } from '../../src/render/helm/generated/recover.ts';

const ALPHANUMERIC = 'abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789';
const ALPHABETS = {
  randAlphaNum: ALPHANUMERIC,
  randBytes: `${ALPHANUMERIC}+/`,
  randAscii: String.fromCharCode(...Array.from({ length: 95 }, (_, index) => 32 + index)),
};

const TEXTS: Record<string, (one: string, two: string, setting: string) => string> = {
  'on its own': (one) => one,
  'in a URL': (one, _, setting) => `db://app:${one}@${setting}/db`,
  'in a file': (one, two, setting) => `level = ${setting}\n[a]\nkey = ${one}\n[b]\nkey = ${two}\n`,
  'in quotes': (one, two, setting) => `a: "${one}"\nlevel: ${setting}\nb: "${two}"`,
};

/** Coincidental matches need thousands of samples, which is too slow with real helm. */
test.each(Object.keys(ALPHABETS).flatMap((alphabet) => Object.keys(TEXTS).map((text) => [alphabet, text])))(
  'any %s value %s is recovered after a setting changes',
  async (name, context) => {
    const alphabet = ALPHABETS[name as keyof typeof ALPHABETS];
    const write = TEXTS[context] ?? String;
    const generateValue = (seed: string): string =>
      Array.from(
        createHash('sha256').update(seed).digest().subarray(0, 20),
        (byte) => alphabet[byte % alphabet.length],
      ).join('');
    await fc.assert(
      fc.property(fc.noBias(fc.nat()), (seed) => {
        const text = (run: number, setting: string): string =>
          write(generateValue(`${seed} ${run} a`), generateValue(`${seed} ${run} b`), setting);
        const pattern = findPattern({ first: text(1, 'new'), second: text(2, 'new') }, []);
        expect(fillPattern(recoverValues(text(0, 'older'), pattern))).toBe(text(0, 'new'));
      }),
      { numRuns: 1000, seed: 1 },
    );
  },
);
