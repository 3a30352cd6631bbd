import { expect, test } from 'vitest';
import { isInNoProxyRange } from '../../src/lib/no-proxy.ts';

test.each([
  ['10.96.0.1', '.svc, 10.96.0.0/12', true],
  ['10.111.255.255', '10.96.0.0/12', true],
  ['10.112.0.0', '10.96.0.0/12', false],
  ['[fd00::1]', 'fd00::/8', true],
  ['[fe00::1]', 'fd00::/8', false],
  ['example.com', '0.0.0.0/0', false],
  ['10.96.0.1', '10.96.0.0/33,10.96.0.0/,host/8', false],
])('%s in NO_PROXY=%s: %s', (host, noProxy, expected) => {
  expect(isInNoProxyRange(`https://${host}:6443`, noProxy)).toBe(expected);
});
