import { describe, expect, test } from 'vitest';
import { formatObjectKey, getObjectRef } from '../../src/api/object.ts';
import { OwnershipIndex } from '../../src/controller/ownership-index.ts';

const CONFIG_MAP = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { namespace: 'shop', name: 'shared' } };
const CRD = {
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: 'widgets.example.com' },
  spec: { group: 'example.com', names: { kind: 'Widget' } },
};
const REF = getObjectRef(CONFIG_MAP);
const KEY = formatObjectKey(REF);

function buildEntry(digest: string, role = 'applied', object = CONFIG_MAP) {
  const { kind, namespace, name } = getObjectRef(object);
  return { apiVersion: object.apiVersion, kind, namespace, name, role, digest };
}

/** One step for each digest. A step whose digest is null lacks the object. */
function buildSteps(digests: readonly (string | null)[], object = CONFIG_MAP, fields = {}) {
  const ref = getObjectRef(object);
  return digests.map((digest, index) => ({
    version: `1.${index}.0`,
    objects: digest ? [{ key: formatObjectKey(ref), ref, object, digest, at: { file: 'a.yaml' }, ...fields }] : [],
  }));
}

describe('inventories', () => {
  test('co-owners are the other apps that still desire the object', () => {
    const index = new OwnershipIndex();
    const roles = { self: 'applied', applied: 'applied', finished: 'finished', stale: 'stale', kept: 'kept' };
    for (const [app, role] of Object.entries(roles)) index.setInventory(app, [buildEntry('a', role)]);
    expect(index.listOwners(KEY).map(({ app }) => app)).toEqual(Object.keys(roles));
    expect(index.listCoOwners('self', KEY).map(({ app }) => app)).toEqual(['applied', 'finished']);
    expect(index.listMatchingOwners('self', ({ kind }) => kind === 'ConfigMap')).toEqual(
      index.listCoOwners('self', KEY),
    );
    expect(index.listMatchingOwners('self', ({ kind }) => kind === 'Secret')).toEqual([]);
  });

  test('a new inventory replaces the previous one', () => {
    const index = new OwnershipIndex();
    index.setInventory('web', [buildEntry('a')]);
    index.setInventory('web', [buildEntry('b')]);
    expect(index.listOwners(KEY)).toEqual([{ app: 'web', entry: buildEntry('b') }]);
    index.setInventory('web', undefined);
    expect(index.listOwners(KEY)).toEqual([]);
  });

  test('a kept object is accounted for only to the app that kept it', () => {
    const index = new OwnershipIndex();
    expect(index.isAccounted('web', KEY)).toBe(false);
    index.setInventory('old', [buildEntry('a', 'kept')]);
    expect(['old', 'web'].map((app) => index.isAccounted(app, KEY))).toEqual([true, false]);
    index.setInventory('old', [buildEntry('a')]);
    expect(index.isAccounted('web', KEY)).toBe(true);
  });
});

describe('plans', () => {
  test('the next owner is another app that has the object in any step, until its plan is replaced', () => {
    const index = new OwnershipIndex();
    index.setPlan('new', buildSteps([null, 'a', null]));
    expect(['old', 'new'].map((app) => index.findNextOwner(app, KEY))).toEqual(['new', undefined]);
    index.setPlan('new', buildSteps([null]));
    expect(index.findNextOwner('old', KEY)).toBeUndefined();
  });

  test("a chart's CRD provides its kind, and is desired only by an app that already has it", () => {
    const index = new OwnershipIndex();
    const [crdKey, steps] = [formatObjectKey(getObjectRef(CRD)), buildSteps(['a'], CRD, { isChartCrd: true })];
    index.setPlan('chart', steps);
    expect(['Widget.example.com', crdKey].map((key) => index.findNextOwner('web', key))).toEqual(['chart', undefined]);
    index.setInventory('chart', [buildEntry('a', 'applied', CRD)]);
    index.setPlan('chart', steps);
    expect(index.findNextOwner('web', crdKey)).toBe('chart');
  });

  test('an unrendered app desires the objects that its files name', async () => {
    const index = new OwnershipIndex();
    index.setUnrendered('broken', async ({ name }) => name === 'shared');
    expect(await index.findMentioningApp('web', REF)).toBe('broken');
    expect(await index.findMentioningApp('web', { ...REF, name: 'other' })).toBeUndefined();
    expect(await index.findMentioningApp('broken', REF)).toBeUndefined();
    index.setUnrendered('broken', undefined);
    expect(await index.findMentioningApp('web', REF)).toBeUndefined();
  });

  test.each([
    ['has no plan', undefined, false],
    ['keeps the API version', buildSteps(['b']), false],
    ['changes the API version', buildSteps(['b'], { ...CONFIG_MAP, apiVersion: 'v2' }), true],
    ['drops the object', buildSteps(['a', null]), true],
    ['is uninstalled', [], true],
  ])('an owner that %s is moving off its API version only with evidence', (_, steps, expected) => {
    const index = new OwnershipIndex();
    const owner = { app: 'web', entry: buildEntry('a') };
    index.setPlan('web', steps);
    expect(index.isMovingOff(owner)).toBe(expected);
    index.setUnrendered('web', async () => false);
    expect(index.isMovingOff(owner)).toBe(false);
  });
});

describe('conflicts', () => {
  test.each([
    ['another app has the same content', { b: 'x' }, { a: ['x'] }, []],
    ['another app has other content', { b: 'x' }, { a: ['y'] }, ['a']],
    ['both install other content', {}, { a: ['x'], b: ['y'] }, ['a', 'b']],
    ['both change it together', { a: 'x', b: 'x' }, { a: ['y'], b: ['y'] }, []],
    ['one of two owners changes it', { a: 'x', b: 'x' }, { a: ['y'] }, ['a']],
    ['a new app differs from the owner', { a: 'x' }, { a: ['x'], b: ['y'] }, ['b']],
    ['the owner drops it as another app takes it', { a: 'x' }, { a: [null], b: ['y'] }, []],
    ['a step keeps the content that the other has', { a: 'x', b: 'x' }, { a: ['x', 'z'], b: ['z'] }, []],
    ['a step has content that the other never has', { a: 'x', b: 'x' }, { a: ['y', 'z'], b: ['z'] }, ['a']],
  ])('when %s', (_, inventories, plans, expectedBlocked) => {
    const index = new OwnershipIndex();
    for (const [app, digest] of Object.entries(inventories)) index.setInventory(app, [buildEntry(digest)]);
    for (const [app, digests] of Object.entries(plans)) index.setPlan(app, buildSteps(digests));
    const blocked = Object.keys(plans).filter((app) => index.findConflicts(app, buildSteps(plans[app])).length > 0);
    expect(blocked).toEqual(expectedBlocked);
  });

  test('an object is reported once, with the other app and the patch that removes it', () => {
    const index = new OwnershipIndex();
    index.setInventory('db', [buildEntry('x')]);
    expect(index.findConflicts('web', buildSteps(['y', 'z']))).toEqual([
      {
        code: 'Conflict',
        at: { file: 'a.yaml' },
        message: 'ConfigMap/shared in web 1.0.0 differs from the one that the app db renders.',
        fix: expect.stringContaining('{target: ConfigMap/shared, remove: true}'),
      },
    ]);
  });
});
