import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import {
  decodeInstallation,
  decodeRevisionSecrets,
  encodeInstallation,
  encodeRevisionSecrets,
} from '../../src/installation/codec.ts';

function readFixture(name: string) {
  return parse(readFileSync(new URL(`../fixtures/format-1/${name}.yaml`, import.meta.url), 'utf8'));
}

/** Encodes as a request body does, which drops undefined fields. */
function encodeAsJson(record) {
  return JSON.parse(JSON.stringify(encodeInstallation(record)));
}

/** Compressed bytes may differ between zlib versions, so tests compare the text. */
function decompress(base64: string): string {
  return gunzipSync(Buffer.from(base64, 'base64')).toString();
}

function withSpec(fields) {
  const fixture = readFixture('record');
  return { ...fixture, spec: { ...fixture.spec, ...fields } };
}

const { installed: INSTALLED, attempt: ATTEMPT, history: HISTORY } = readFixture('record').spec;

describe('a released record', () => {
  test.each(['record', 'record-compressed'])('%s.yaml round-trips, and gains only `adopted`', (name) => {
    const expand = ({ spec, ...object }) => ({
      ...object,
      spec: { ...spec, inventoryGzip: spec.inventoryGzip && decompress(spec.inventoryGzip) },
    });
    const fixture = readFixture(name);
    expect(expand(encodeAsJson(decodeInstallation(fixture)))).toEqual(
      expand({
        ...fixture,
        metadata: { ...fixture.metadata, annotations: {} },
        spec: { ...fixture.spec, adopted: false },
      }),
    );
  });

  test('is decoded to the in-memory names', () => {
    expect(decodeInstallation(readFixture('record'))).toMatchObject({
      observed: { inputs: 'YMWANU8Lxwq0k_qh' },
      installed: { version: '1.1.0', hasSecrets: true },
      attempt: { version: '1.2.0', currentHook: 'c24e1ee9d7', completedHooks: ['51b8cbb9e4'] },
      stored: { format: 1, ready: false, readySince: '2027-01-04T19:38:09Z' },
    });
  });

  test.each([
    ['a first install', {}, false],
    ['an adopted revision', { installed: { ...INSTALLED, adopted: true } }, true],
    ['a consumed `adopt.version`', { usedAdopt: '1.0.0' }, true],
    ['a history that starts with an upgrade', { history: HISTORY.slice(1) }, true],
  ])('with %s infers `adopted`', (_, fields, expected) => {
    expect(decodeInstallation(withSpec(fields)).adopted).toBe(expected);
  });
});

describe('round-trips', () => {
  /** Stored fields, and their in-memory form where that differs. */
  const FIELDS = [
    [{ adopted: true }],
    [{ announced: ['1.2.0', '1.3.0'] }],
    [{ statusBaselines: { key: { generation: 3, status: 'digest' } } }],
    [{ lostVersions: { installed: '1.0.0', attempted: '1.1.0' } }],
    [{ usedAdopt: '1.0.0' }],
    [{ suspendedByFile: true }],
    [{ allowUninstall: true }],
    [{ successor: true }],
    [{ digestKeyId: 'key' }],
    [{ serviceAccount: 'deployer' }],
    [{ history: [{ ...HISTORY[1], ranHooks: true }] }],
    [{ disputed: '2.0.0' }, { versionMismatch: '2.0.0' }],
    [{ attempt: { ...ATTEMPT, undoing: '1.3.0' } }, { attempt: { revertingFrom: '1.3.0' } }],
    [
      { removal: { state: 'started', reason: 'renamed', hooksDone: ['a'], hook: 'b' } },
      { removal: { state: 'started', reason: 'renamed', completedHooks: ['a'], currentHook: 'b' } },
    ],
    [
      {
        installed: {
          ...INSTALLED,
          adopted: true,
          release: { source: 's', id: 'i' },
          dependencies: { k: 'i' },
          chartValues: { tag: 'v1' },
          requires: { db: '>=2' },
        },
      },
      {
        installed: {
          adopted: true,
          release: { source: 's', id: 'i' },
          dependencies: { k: 'i' },
          chartValues: { tag: 'v1' },
          requires: { db: '>=2' },
        },
      },
    ],
  ];

  test.each(FIELDS.map(([stored, decoded = stored]) => [Object.keys(stored)[0], stored, decoded]))(
    'spec.%s',
    (_, stored, decoded) => {
      const object = withSpec({ adopted: false, ...stored });
      const record = decodeInstallation(object);
      expect(record).toMatchObject(decoded);
      expect(encodeAsJson(record).spec).toEqual(object.spec);
    },
  );

  test.each([
    ['remnant v1 Pod shop db-0 u - - key', { role: 'orphan', uid: 'u', digest: undefined, note: 'key' }],
    ['leaving v1 Pod shop db-0 u - - in use', { role: 'stale', note: 'in use' }],
    ['leaving v1 Pod shop db-0 u - - cannot be deleted: denied', { deleteFailed: true, note: 'denied' }],
    ['applied v1 Pod shop db-0 u d f not taken over yet', { takeoverPending: true }],
    ['applied+generated+adopted v1 Secret shop db u d f', { role: 'applied', generated: true, adopted: true }],
    ['applied v1 Role - a%20b%25 - - -', { namespace: '', name: 'a b%', uid: undefined }],
    ['applied v1 Role shop %2D - - -', { name: '-' }],
  ])('the inventory line "%s"', (line, expected) => {
    const record = decodeInstallation(withSpec({ inventory: [line] }));
    expect(record.inventory).toMatchObject([expected]);
    expect(encodeAsJson(record).spec.inventory).toEqual([line]);
  });

  test('status.unverified and status.blockedBy', () => {
    const fixture = readFixture('record');
    const status = { ...fixture.status, unverified: ['Widget/a: no status'], blockedBy: ['db'] };
    expect(encodeAsJson(decodeInstallation({ ...fixture, status })).status).toEqual(status);
  });

  test('request annotations, and keeps the other annotations when a request is removed', () => {
    const annotations = {
      'rungs.dev/suspend': 's',
      'rungs.dev/retry': 'r',
      'rungs.dev/skip-hook': 'h',
      'rungs.dev/remove': 'x',
      team: 'a',
    };
    const record = decodeInstallation({ ...readFixture('record'), metadata: { name: 'web', annotations } });
    expect(record.requests).toEqual({ suspend: 's', retry: 'r', skipHook: 'h', remove: 'x' });
    expect(encodeAsJson(record).metadata.annotations).toEqual(annotations);
    expect(encodeAsJson({ ...record, requests: {} }).metadata.annotations).toEqual({ team: 'a' });
  });
});

describe('an unreadable record is decoded as empty', () => {
  test.each([
    [{ installed: { version: 1 } }, 'spec.installed'],
    [{ inventory: ['unknown v1 Pod shop a - - -'] }, 'unknown role "unknown"'],
    [{ inventoryGzip: 'AAAA' }, 'spec.inventory'],
  ])('with the error, for %j', (fields, expected) => {
    const { installed, inventory, stored } = decodeInstallation(withSpec(fields));
    expect({ installed, inventory }).toEqual({ inventory: [] });
    expect(stored.decodeError).toContain(expected);
  });

  test('with its format, if that is newer', () => {
    const { installed, inventory, stored } = decodeInstallation(withSpec({ format: 2 }));
    expect({ installed, inventory, format: stored.format }).toEqual({ inventory: [], format: 2 });
  });
});

test.each(Object.entries(readFixture('vault').data))('the released revision Secret %s round-trips', (_, encoded) => {
  const secrets = decodeRevisionSecrets(encoded);
  expect(secrets).toMatchObject({
    values: { password: 'example-password' },
    deleteHooks: [{ events: ['pre-delete'], object: { kind: 'Job', metadata: { name: 'backup' } } }],
  });
  expect(decompress(encodeRevisionSecrets(secrets))).toBe(decompress(encoded));
});

test('integers past 2^53 in stored hooks and values keep every digit', () => {
  const spec = { max: 9223372036854775807n, min: -9007199254740993n, count: 3, float: 1e20, text: '9007199254740993' };
  const secrets = { values: { id: 9007199254740993n }, deleteHooks: [{ object: { spec } }] };
  expect(decodeRevisionSecrets(encodeRevisionSecrets(secrets))).toEqual(secrets);
});
