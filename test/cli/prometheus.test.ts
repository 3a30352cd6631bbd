import { mkdtempDisposableSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { redactor } from '../../src/cli/output.ts';
import { buildPrometheusOptions } from '../../src/cli/prometheus.ts';

test('credentials move from the URL to the header, and are redacted', () => {
  const options = buildPrometheusOptions({ prometheusUrl: 'https://reader:long-p%40ssword@example.com/a?b=c' });
  expect(options.url).toBe('https://example.com/a?b=c');
  expect(options.getAuthorization()).toBe(`Basic ${btoa('reader:long-p@ssword')}`);
  expect(redactor.redact('long-p@ssword')).not.toContain('ssword');
});

test('a token file is read for each query, and must be readable at the start', () => {
  using directory = mkdtempDisposableSync(join(tmpdir(), 'rungs-test-'));
  const flags = { prometheusUrl: 'http://example.com', prometheusTokenFile: join(directory.path, 'token') };
  expect(() => buildPrometheusOptions(flags)).toThrow('--prometheus-token-file cannot be read');
  writeFileSync(flags.prometheusTokenFile, 'first-token\n');
  const options = buildPrometheusOptions(flags);
  writeFileSync(flags.prometheusTokenFile, 'rotated-token\n');
  expect(options.getAuthorization()).toBe('Bearer rotated-token');
});

test('an invalid URL is refused without being quoted', () => {
  expect(() => buildPrometheusOptions({ prometheusUrl: 'reader:hidden@example.com' })).toThrow(
    /^(?!.*hidden).*not an HTTP/,
  );
});
