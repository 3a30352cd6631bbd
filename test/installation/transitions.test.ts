import { describe, expect, test } from 'vitest';
import {
  acceptFindings,
  acknowledgeRetry,
  adoptRevision,
  announcePath,
  beginAttempt,
  beginHook,
  beginUninstall,
  completeHook,
  completeStep,
  completeUninstall,
  createInstallation,
  detectVersionMismatch,
  holdRemoval,
  recordAppFile,
  recordHealth,
  recordInvalidFile,
  recordLostVersions,
  recordObservedInputs,
  recordOrigin,
  setStatusBaseline,
  updateInstalledRevision,
} from '../../src/installation/transitions.ts';
import type { Installation, Revision } from '../../src/installation/types.ts';

const [T0, T1, T2] = ['01', '02', '03'].map((day) => `2027-01-${day}T00:00:00.000Z`);
const KEY_ID = 'key';
const APP = { name: 'web', file: 'apps/web.yaml', suspend: false };

/** Makes a transition that mutates its argument throw. */
function deepFreeze<T>(value: T): T {
  if (typeof value === 'object' && value !== null) Object.values(Object.freeze(value)).forEach(deepFreeze);
  return value;
}

function buildRevision(version: string, fields = {}): Revision {
  const parameters = { values: {}, immutable: [], pinned: [], secret: [] };
  return {
    id: `id-${version}`,
    version,
    inputs: 'inputs',
    settings: 'settings',
    content: 'content',
    upgrade: true,
    parameters,
    ...fields,
  };
}

function begin(record: Installation, version: string, fields = {}, now = T1): Installation {
  return deepFreeze(beginAttempt(record, buildRevision(version, fields), KEY_ID, now));
}

const EMPTY = deepFreeze(
  createInstallation('web', 'apps/web.yaml', { repository: 'fleet', branch: 'main', path: 'apps' }),
);
const INSTALLED = deepFreeze(completeStep(begin(EMPTY, '1.0.0', {}, T0), buildRevision('1.0.0'), T0));
/** The first hook of 1.1.0 has succeeded, and the second is running. */
const MID_HOOK = deepFreeze(beginHook(completeHook(beginHook(begin(INSTALLED, '1.1.0'), 'first'), 'first'), 'second'));

describe('a step', () => {
  test('changes the installed version only when it completes', () => {
    expect(MID_HOOK).toMatchObject({
      installed: { version: '1.0.0' },
      attempt: { version: '1.1.0' },
      digestKeyId: KEY_ID,
    });
    const record = completeStep(MID_HOOK, buildRevision('1.1.0'), T2);
    expect(record).toMatchObject({ installed: { version: '1.1.0', healthySince: T2 }, attempt: undefined });
    expect(record.history).toEqual([
      { id: 'id-1.0.0', version: '1.0.0', started: T0, finished: T0, ranHooks: false },
      { id: 'id-1.1.0', from: '1.0.0', version: '1.1.0', started: T1, finished: T2, ranHooks: true },
    ]);
  });

  test('that is resumed keeps its start time and hook progress', () => {
    expect(begin(MID_HOOK, '1.1.0', {}, T2).attempt).toMatchObject({
      started: T1,
      completedHooks: ['first'],
      currentHook: 'second',
    });
  });

  test('with another revision id inherits no hook progress', () => {
    expect(begin(MID_HOOK, '1.1.1', {}, T2).attempt).toMatchObject({
      started: T2,
      completedHooks: [],
      currentHook: undefined,
    });
  });

  test('that reverts an unfinished one remembers the highest attempted version until it is reached again', () => {
    const reverting = begin(begin(INSTALLED, '1.2.0'), '1.1.0');
    expect(reverting.attempt.revertingFrom).toBe('1.2.0');
    expect(begin(reverting, '1.0.0').attempt.revertingFrom).toBe('1.2.0');
    expect(begin(reverting, '1.2.0').attempt).toHaveProperty('revertingFrom', undefined);
  });

  test('is attributed to the commit that introduced its inputs', () => {
    const observed = recordObservedInputs(recordObservedInputs(MID_HOOK, 'inputs', 'first'), 'inputs', 'second');
    expect(completeStep(observed, buildRevision('1.1.0', { commit: 'second' }), T2).history.at(-1).commit).toBe(
      'first',
    );
    expect(begin(observed, '1.1.0', { inputs: 'fixed', commit: 'third' }).observed).toEqual({
      inputs: 'fixed',
      commit: 'third',
    });
  });

  test('removes only the announced versions that it has reached', () => {
    const record = completeStep(announcePath(MID_HOOK, ['1.1.0', '1.2.0']), buildRevision('1.1.1'), T2);
    expect(record.announced).toEqual(['1.2.0']);
    expect(completeStep(record, buildRevision('1.2.0'), T2)).toHaveProperty('announced', undefined);
  });

  test('keeps the latest 20 history entries', () => {
    const versions = Array.from({ length: 25 }, (_, index) => `1.${index + 1}.0`);
    const { history } = versions.reduce(
      (record, version) => completeStep(record, buildRevision(version), T1),
      INSTALLED,
    );
    expect(history.map(({ version }) => version)).toEqual(versions.slice(5));
  });
});

describe('hook progress', () => {
  test('lists a run once, and keeps another run current', () => {
    expect(completeHook(MID_HOOK, 'first').attempt).toMatchObject({ completedHooks: ['first'], currentHook: 'second' });
  });

  test.each([
    ['second', ['first', 'second']],
    ['earlier', ['first']],
  ])('a request to skip the run "%s" completes it only if it is current', (skipHook, expected) => {
    const record = acknowledgeRetry({ ...MID_HOOK, requests: { retry: T1, skipHook, suspend: T0 } });
    expect(record.attempt.completedHooks).toEqual(expected);
    expect(record.requests).toEqual({ suspend: T0 });
  });

  test('belongs to the uninstall once that has started, and survives its restart', () => {
    const record = beginUninstall(completeHook(beginUninstall(MID_HOOK), 'delete'));
    expect(record.removal).toEqual({ state: 'started', completedHooks: ['delete'] });
    expect(record.attempt).toEqual(MID_HOOK.attempt);
  });
});

describe('`healthySince`', () => {
  test('is kept while the app is healthy, and restarts after it was unhealthy', () => {
    expect(recordHealth(INSTALLED, true, T1).installed.healthySince).toBe(T0);
    expect(recordHealth(recordHealth(INSTALLED, false, T1), true, T2).installed.healthySince).toBe(T2);
  });

  test.each([
    [{ inputs: 'other' }, T0],
    [{ content: 'other' }, T1],
    [{ parameters: { values: { size: 2 }, immutable: [], pinned: [], secret: [] } }, T1],
  ])('after a revision update with %j is %s', (fields, expected) => {
    expect(updateInstalledRevision(INSTALLED, buildRevision('1.0.0', fields), KEY_ID, T1).installed.healthySince).toBe(
      expected,
    );
  });

  test('is not set by a revision update of an unhealthy app', () => {
    const record = updateInstalledRevision(
      recordHealth(INSTALLED, false, T1),
      buildRevision('1.0.0', { content: 'other' }),
      KEY_ID,
      T2,
    );
    expect(record.installed).toHaveProperty('healthySince', undefined);
  });
});

describe('a removal', () => {
  test('is cancelled by a valid app file only before it starts', () => {
    expect(recordAppFile(holdRemoval(INSTALLED, 'renamed'), APP, false)).toHaveProperty('removal', undefined);
    expect(recordAppFile(beginUninstall(INSTALLED), APP, false).removal.state).toBe('started');
  });

  test('clears the installed inputs and its requests, so that a restored file is applied again', () => {
    const record = beginUninstall({ ...announcePath(INSTALLED, ['1.1.0']), requests: { remove: T1, suspend: T0 } });
    expect(record).toMatchObject({
      installed: { version: '1.0.0', inputs: '', settings: undefined },
      announced: undefined,
    });
    expect(record.requests).toEqual({});
    expect(begin(completeUninstall(record), '1.0.0')).toHaveProperty('removal', undefined);
  });
});

describe('the status branch', () => {
  test.each([
    ['1.1.0', INSTALLED, '1.1.0'],
    ['1.0.0', INSTALLED, undefined],
    ['1.1.0', MID_HOOK, undefined],
    ['latest', INSTALLED, undefined],
    ['1.1.0', EMPTY, undefined],
  ])('at %s is a mismatch only if that is newer than every recorded version (%#)', (published, record, expected) => {
    expect(detectVersionMismatch(record, APP, published)).toHaveProperty('versionMismatch', expected);
  });

  test('is no mismatch after a downgrade from its version', () => {
    const downgraded = completeStep(INSTALLED, buildRevision('0.9.0'), T1);
    expect(detectVersionMismatch(downgraded, APP, '1.0.0')).toHaveProperty('versionMismatch', undefined);
  });

  test('stays a mismatch until an adoption resolves it', () => {
    const mismatched = detectVersionMismatch(detectVersionMismatch(INSTALLED, APP, '2.0.0'), APP, '1.0.0');
    expect(mismatched.versionMismatch).toBe('2.0.0');
    const adopted = adoptRevision(
      mismatched,
      { revision: buildRevision('1.0.0'), inventory: [], consent: '1.0.0' },
      T1,
    );
    expect(adopted).toMatchObject({ adopted: true, installed: { adopted: true, inputs: '' }, usedAdopt: '1.0.0' });
    expect(detectVersionMismatch(adopted, { ...APP, adopt: { version: '1.0.0' } }, '2.0.0')).toMatchObject({
      versionMismatch: undefined,
      usedAdopt: '1.0.0',
    });
    expect(detectVersionMismatch(adopted, APP, undefined)).toHaveProperty('usedAdopt', undefined);
  });

  test('supplies the valid versions of a lost record, and of no stored one', () => {
    const status = { installed: '1.0.0', attempted: 'not a version' };
    expect(recordLostVersions(EMPTY, status, '0.9.0')).toMatchObject({
      lostVersions: { installed: '1.0.0', attempted: undefined },
      usedAdopt: '0.9.0',
    });
    const stored = { ...EMPTY, stored: {} };
    expect(recordLostVersions(stored, status, undefined)).toBe(stored);
  });
});

test('a revision that was applied from a working tree gets the first commit with the same inputs', () => {
  const applied = recordObservedInputs(INSTALLED, 'inputs', undefined);
  expect(recordObservedInputs(applied, 'inputs', 'abc').installed.commit).toBe('abc');
  expect(recordObservedInputs(applied, 'other', 'abc').installed).toEqual(INSTALLED.installed);
});

test('an origin without a branch keeps the recorded branch', () => {
  expect(recordOrigin(EMPTY, { repository: 'other', path: 'apps' }).source).toEqual({
    repository: 'other',
    branch: 'main',
    path: 'apps',
  });
});

test('an invalid file does not replace the file of an installed app', () => {
  expect(recordInvalidFile(INSTALLED, 'apps/other.yaml', false).file).toBe('apps/web.yaml');
  expect(recordInvalidFile(EMPTY, 'apps/other.yaml', false).file).toBe('apps/other.yaml');
});

test('accepting a planned record keeps the requests and storage metadata that arrived during planning', () => {
  const current = { ...INSTALLED, requests: { suspend: T1 }, stored: { format: 1 } };
  expect(acceptFindings(current, MID_HOOK)).toEqual({ ...MID_HOOK, requests: { suspend: T1 }, stored: { format: 1 } });
});

test('removing the last status baseline removes the field', () => {
  const record = setStatusBaseline(INSTALLED, 'key', { generation: 1, status: 'digest' });
  expect(record.statusBaselines).toEqual({ key: { generation: 1, status: 'digest' } });
  expect(setStatusBaseline(record, 'key', undefined)).toHaveProperty('statusBaselines', undefined);
});
