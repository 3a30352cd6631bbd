import { expect, test } from 'vitest';
import { importValues } from '../../../src/workflows/add/import-values.ts';

const SECRETS = [{ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'db-login' }, data: { 'admin-key': 'eA==' } }];

function importRelease(values) {
  return importValues({ name: 'web', namespace: 'web', values }, [], SECRETS);
}

test.each([
  { dbPwd: 'planted' },
  { signingKey: 'planted' },
  { tls: { key: 'planted' } },
  { sentry: { dsn: 'https://planted@example.com/1' } },
  { credentials: { s3: 'planted' } },
  { env: [{ name: 'LICENSE', value: 'planted' }] },
  { args: ['--password=planted'] },
  { config: 'host = db\napi_token = planted\n' },
  { alerts: { url: 'https://hooks.example.com/T01/planted7f3a9c1e5b2d' } },
  { apiRef: { key: 'planted7f3a9c1e5b2d' } },
  { opaque: 'planted7f3a9c1e5b2d' },
])('%j becomes a secretRef', (values) => {
  const imported = importRelease(values);
  expect(JSON.stringify(imported)).not.toContain('planted');
  expect(JSON.stringify(imported.parameters)).toContain('"secretRef":{"name":"web-values"');
});

test.each([
  { image: { repository: 'example.com/web', tag: '7f3a9c1e5b2d7f3a9c1e' }, replicas: 3 },
  { auth: { enabled: true, existingSecret: 'other', type: 'ldap', username: 'admin' } },
  { dbSecret: 'db-login', adminKey: 'admin-key' },
  { env: [{ name: 'PASSWORD', valueFrom: { secretKeyRef: { name: 'other', key: 'password' } } }] },
  { tolerations: [{ key: 'dedicated', value: 'web' }], topologyKey: 'zone' },
  { imagePullSecrets: [{ name: 'registry' }], tls: { secretName: 'web-tls' }, maxTokens: 4096 },
])('%j is written as it is', (values) => {
  expect(importRelease(values)).toEqual({ parameters: values, create: undefined });
});
