import { expect, test } from 'vitest';
import { getRepositoryIdentity, isSameRepository } from '../../../src/clients/git/address.ts';

const AZURE_URL = 'https://dev.azure.com/acme/My%20Project/_git/fleet';

test.each([
  [AZURE_URL, 'git@ssh.dev.azure.com:v3/acme/My%20Project/fleet', true],
  [AZURE_URL, 'https://acme.visualstudio.com/My%20Project/_git/Fleet', true],
  [AZURE_URL, 'https://acme.visualstudio.com/DefaultCollection/My%20Project/_git/fleet', true],
  [AZURE_URL, 'acme@vs-ssh.visualstudio.com:v3/acme/My%20Project/fleet', true],
  [AZURE_URL, 'https://other.visualstudio.com/My%20Project/_git/fleet', false],
  ['https://acme.googlesource.com/fleet', 'https://acme.googlesource.com/a/fleet', true],
  ['https://git.example.com/ops/fleet', 'https://git.example.com/a/ops/fleet', false],
])('%s and %s are the same repository: %s', (left, right, expected) => {
  expect(isSameRepository(getRepositoryIdentity(left), getRepositoryIdentity(right))).toBe(expected);
});

test('the stored identity of an alias keeps its host and case', () => {
  expect(getRepositoryIdentity('https://acme.visualstudio.com/Ops/_git/fleet')).toBe(
    'acme.visualstudio.com/Ops/_git/fleet',
  );
});
