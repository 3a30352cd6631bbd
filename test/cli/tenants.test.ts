import { expect, test } from 'vitest';
import { parseTenants } from '../../src/cli/tenants.ts';

const TENANT = { path: 'apps/a', namespaces: ['a'], serviceAccount: 'deployer' };

function parseText(tenants: string) {
  return parseTenants({ tenants, systemNamespace: 'rungs-system', path: 'apps' });
}

test.each([
  '[{path: apps/a, namespaces: [a], serviceAccount: deployer}]',
  '- path: ./apps//a/\n  namespaces:\n    - a\n  serviceAccount: deployer\n',
  JSON.stringify([TENANT]),
])('parses %j', (text) => expect(parseText(text)).toEqual([TENANT]));

test.each([
  [{ path: undefined }, /tenants\[0\].*path|path.*tenants\[0\]/],
  [{ path: '../a' }, /tenants\[0\]\.path \.\.\/a leaves the repository/],
  [{ path: 'a' }, /outside --path apps.*such as apps\/a/],
  [{ path: 'apps/team-*' }, /one directory, not a file or a pattern/],
  [{ path: 'apps/a.yaml' }, /one directory, not a file or a pattern/],
  [{ namespaces: [] }, /namespaces is empty/],
  [{ namespaces: 'a' }, /namespaces.*a list/],
  [{ namespaces: ['team-*'] }, /namespaces\[0\]/],
  [{ namespaces: ['a', 'rungs-system'] }, /names the system namespace rungs-system/],
  [{ serviceAccount: undefined }, /serviceAccount/],
  [{ serviceAccount: 'system:admin' }, /is not a service account/],
  [{ serviceAccount: 'rungs-system/rungs' }, /names the system namespace/],
  [{ namespace: 'a' }, /Unknown key namespace.*Did you mean namespaces\?/],
])('a mistake in an entry is fatal: %j', (overrides, message) => {
  expect(() => parseText(JSON.stringify([{ ...TENANT, ...overrides }]))).toThrow(message);
});

test.each([
  ['', /--tenants is invalid/],
  ['tenants.yaml', /--tenants is invalid\. Write a list such as/],
  ['[{path: apps/a', /--tenants is invalid/],
  [JSON.stringify([TENANT, { ...TENANT, path: 'apps/a/' }]), /tenants\[1\]\.path is apps\/a, as in an earlier entry/],
])('a mistake in the list is fatal: %j', (text, message) => expect(() => parseText(text)).toThrow(message));
