import { expect, test } from 'vitest';
import { locateProviderRepository } from '../../../src/clients/forge/index.ts';

function locate(remote, { token, gitToken, env = {}, ...options } = {}) {
  return locateProviderRepository({ remote, token: () => token, gitToken: () => gitToken, env, ...options });
}

test.each([
  ['git@github.com:acme/fleet.git', {}, 'https://api.github.com', 'acme/fleet'],
  ['https://gitlab.com/acme/infra/fleet', {}, 'https://gitlab.com/api/v4', 'acme/infra/fleet'],
  ['ssh://git@git.example.com:2222/acme/fleet.git', { kind: 'github' }, 'https://git.example.com/api/v3', 'acme/fleet'],
  [
    'https://example.com/git/acme/fleet.git',
    { kind: 'gitea', url: 'https://example.com/git/' },
    'https://example.com/git/api/v1',
    'acme/fleet',
  ],
  [
    'https://ci:job@example.com/lab/a/b.git',
    { env: { CI_SERVER_URL: 'https://example.com/lab' } },
    'https://example.com/lab/api/v4',
    'a/b',
  ],
])('%s with %j is at %s', (remote, options, api, project) => {
  expect(locate(remote, { token: 't', ...options })).toMatchObject({ api, project });
});

test.each([
  ['https://github.com/a/b', { env: { GITHUB_TOKEN: 't' } }],
  ['https://git.example.com/a/b', { env: { GITHUB_TOKEN: 't', GITHUB_SERVER_URL: 'https://git.example.com' } }],
  ['https://git.example.com/a/b', { kind: 'gitea', gitToken: 't' }],
])('%s gets the token of %j', (remote, options) => {
  expect(locate(remote, options).token()).toBe('t');
});

test.each([
  ['https://git.example.com/a/b', { kind: 'github', env: { GITHUB_TOKEN: 't' } }],
  ['https://github.com/a/b', { env: { GITHUB_TOKEN: 't', GITHUB_SERVER_URL: 'https://git.example.com' } }],
  ['https://git.example.com/a/b', { kind: 'gitlab', env: { GITLAB_TOKEN: 't' } }],
  ['https://git.example.com/a/b', { kind: 'gitea', url: 'https://other.example.com', gitToken: 't' }],
])("%s never gets another host's token from %j", (remote, options) => {
  expect(() => locate(remote, options)).toThrow('RUNGS_FORGE_TOKEN');
});
