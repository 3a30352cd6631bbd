import { describe, expect, it } from 'vitest';
import type { App } from '../../src/api/app.ts';
import type { Declaration } from '../../src/api/package.ts';
import { formatProblems } from '../../src/api/problem.ts';
import type { Json, JsonMap } from '../../src/lib/json.ts';
import { listLeafPaths, type ParameterState, planAdoptedParameters, planParameters } from '../../src/upgrade/index.ts';
import { createApp, declared } from './fixtures.ts';

interface Options extends Partial<App> {
  readonly installed?: ParameterState;
  readonly allowsUndeclared?: boolean;
  readonly secretPaths?: string[][];
  readonly unknown?: string[];
  readonly otherNames?: string[];
}

/** Plans steps to 2.0.0, 3.0.0 and so on. */
function plan(declarations: Declaration[][], parameters: JsonMap = {}, options: Options = {}) {
  const { installed, allowsUndeclared = false, secretPaths = [], unknown, otherNames, ...keys } = options;
  const steps = declarations.map((list, index) => ({
    version: `${index + 2}.0.0`,
    declarations: list,
    allowsUndeclared,
  }));
  const app = createApp({ parameters, ...keys });
  const found = planParameters({
    app,
    steps,
    target: `${steps.length + 1}.0.0`,
    installed,
    secretPaths,
    unknown,
    otherNames,
  });
  return {
    ...found,
    params: found.steps.map(({ params }) => params),
    state: found.steps.at(-1)?.state,
    codes: found.problems.map(({ code }) => code),
    text: formatProblems(found.problems),
  };
}

function createInstalledState(declaration: Declaration, parameters: JsonMap = {}): Options {
  return { installed: plan([[declaration]], parameters).state };
}

const loose = (value: Json): Declaration => declared('size', { default: value });
const fixed = (value: Json): Declaration => declared('size', { default: value, immutable: true });

describe('an immutable parameter', () => {
  const installed = createInstalledState(fixed(8));

  it('needs a default or to be required', () => {
    expect(plan([[declared('size', { immutable: true })]], { size: 1 }).codes).toEqual(['InvalidPackage']);
  });

  it.each([{}, { size: 8 }, { size: '8' }, { size: null }])('keeps its pin under a new default, given %o', (given) => {
    expect(plan([[fixed(16)]], given, installed)).toMatchObject({ params: [{ size: 8 }], problems: [] });
  });

  it('may be left out once pinned, even if required', () => {
    const required = declared('size', { immutable: true, required: true });
    expect(plan([[required]], {}, createInstalledState(required, { size: 3 }))).toMatchObject({
      params: [{ size: 3 }],
      problems: [],
    });
  });

  it('cannot change, and is reported once for the whole upgrade', () => {
    expect(plan([[fixed(8)], [fixed(8)]], { size: 16 }, { ...installed, acceptImmutable: '3.0.0' }).text).toBe(
      'apps/web.yaml#parameters/size  size is immutable: installed with 8, now 16.\n' +
        '  Restore 8, or install a new app and move the data.',
    );
  });

  it('cannot change through a versions entry', () => {
    const versions = [{ range: '>=3', parameters: { size: 2 } }];
    expect(plan([[fixed(1)], [fixed(1)]], {}, { ...installed, versions }).text).toContain(
      '#versions/>=3/parameters/size',
    );
  });

  it.each([
    ['becomes immutable', createInstalledState(loose(8)), 8],
    ['is added', createInstalledState(declared('other')), 16],
  ])('needs consent when it %s', (_, before, value) => {
    const blocked = plan([[fixed(16)]], {}, before);
    expect(blocked.codes).toEqual(['ImmutableParameter']);
    expect(blocked.text).toContain(`Add \`size: ${value}\` under parameters, or add \`acceptImmutable: 2.0.0\`.`);
    expect(plan([[fixed(16)]], {}, { ...before, acceptImmutable: '1.0.0' }).codes).toEqual(['ImmutableParameter']);
    expect(plan([[fixed(16)]], {}, { ...before, acceptImmutable: '2.0.0' })).toMatchObject({
      params: [{ size: value }],
      problems: [],
    });
    expect(plan([[fixed(16)]], { size: 4 }, before)).toMatchObject({
      state: { values: { size: 4 }, pinned: ['size'] },
      problems: [],
    });
  });

  it('is pinned to the installed value, not to an intermediate default', () => {
    const options = { ...createInstalledState(loose(8)), acceptImmutable: '3.0.0' };
    expect(plan([[loose(12)], [fixed(16)]], {}, options).params).toEqual([{ size: 8 }, { size: 8 }]);
  });

  it('keeps its value after it turns mutable, until the file sets it', () => {
    const freed = plan([[loose(16)], [loose(32)]], {}, installed);
    expect(freed).toMatchObject({ params: [{ size: 8 }, { size: 8 }], state: { immutable: [], pinned: ['size'] } });
    const set = plan([[loose(32)]], { size: 4 }, { installed: freed.state });
    expect(plan([[loose(32)]], {}, { installed: set.state }).params).toEqual([{ size: 32 }]);
  });

  it('may change in the commit that makes it mutable, at the step that does', () => {
    const found = plan([[fixed(8)], [loose(8)]], { size: 4 }, installed);
    expect(found).toMatchObject({ params: [{ size: 8 }, { size: 4 }], problems: [] });
  });

  it('is dropped without consent', () => {
    const found = plan([[]], { size: 8 }, installed);
    expect([found.state, found.problems]).toEqual([{ values: {}, immutable: [], pinned: [], secret: [] }, []]);
  });

  it('is not changed by gaining a type', () => {
    const integer = { ...fixed('1'), type: 'integer' } as const;
    expect(plan([[integer]], { size: 256 }, createInstalledState(fixed('256')))).toMatchObject({
      params: [{ size: 256 }],
      problems: [],
    });
  });

  it('is not compared where its value cannot be seen', () => {
    const required = declared('size', { immutable: true, required: true, type: 'integer' });
    const options = { installed: { values: {}, immutable: ['size'], pinned: ['size'], secret: [] }, unknown: ['size'] };
    expect(plan([[required]], { size: 'placeholder' }, options).problems).toEqual([]);
    expect(plan([[required]], {}, options).problems).toEqual([]);
  });
});

describe('a value', () => {
  it.each<[Declaration['type'], Json, Json]>([
    ['integer', '256', 256],
    ['integer', '010', 10],
    ['integer', '5432\n', 5432],
    ['integer', '9007199254740993', 9007199254740993n],
    ['number', '0.5', 0.5],
    ['boolean', 'false', false],
    ['boolean', 'yes', true],
    ['string', 40817263, '40817263'],
    ['string', 'no', 'no'],
    ['array', [1], [1]],
    [undefined, '3', '3'],
  ])('of type %s reads %o as %o, given or as a default', (type, raw, value) => {
    const found = plan([[declared('a', { type }), declared('b', { type, default: raw })]], { a: raw });
    expect([found.params, found.problems]).toEqual([[{ a: value, b: value }], []]);
  });

  it.each<[Declaration['type'], Json]>([
    ['integer', 1.5],
    ['integer', ''],
    ['integer', true],
    ['number', '0x10'],
    ['boolean', 1],
    ['string', ['a']],
    ['array', 'a'],
    ['map', [1]],
  ])('of type %s cannot be %o', (type, a) => {
    expect(plan([[declared('a', { type })]], { a })).toMatchObject({ codes: ['InvalidParameter'], params: [{ a }] });
  });

  it('keeps its text as typed where text is meant', () => {
    const declarations = [declared('image.tag', { type: 'string' }), declared('b', { default: '1.9' }), declared('c')];
    const typed = { '["parameters","image.tag"]': '1.10', '["parameters","b"]': '1.10', '["parameters","c"]': '1.10' };
    const found = plan([declarations], { 'image.tag': 1.1, b: 1.1, c: 1.1 }, { typed });
    expect(found.params).toEqual([{ image: { tag: '1.10' }, b: '1.10', c: 1.1 }]);
  });

  it('differs by version, and each step gets what it declares', () => {
    const versions = [{ range: '>=3', parameters: { 'db.mode': 'new' } }];
    const [mode, host] = [declared('db.mode'), declared('db.host')];
    const found = plan([[mode], [mode, host, declared('unset')]], { db: { mode: 'old', host: 'h' } }, { versions });
    expect(found.params).toEqual([{ db: { mode: 'old' } }, { db: { mode: 'new', host: 'h' }, unset: null }]);
  });

  it('keeps its installed value until a target that removes it', () => {
    expect(plan([[loose(1)], []], {}, createInstalledState(loose(1), { size: 5 })).params).toEqual([{ size: 5 }, {}]);
    expect(plan([[loose(1)]], {}, createInstalledState(loose(1), { size: 5 })).params).toEqual([{ size: 1 }]);
  });

  it('keeps the dots in the keys of a map', () => {
    const found = plan([[declared('notes', { type: 'map' })]], { notes: { 'example.com/a': 'b' }, 'notes.c': 'd' });
    expect(found.params).toEqual([{ notes: { 'example.com/a': 'b', c: 'd' } }]);
  });

  it('is not taken from an object prototype', () => {
    expect(plan([[declared('constructor', { required: true })]]).codes).toEqual(['InvalidParameter']);
  });

  it('has all its problems reported at once', () => {
    const declarations = [
      declared('host', { required: true }),
      declared('mode', { enum: ['fast', 'safe'] }),
      declared('image.tag'),
    ];
    const found = plan([declarations], { mode: 'fsat', image: { tga: 1 } });
    expect(found.undeclared).toEqual(['image.tga']);
    expect(found.problems.map(({ fix }) => fix)).toEqual([
      'Add `host: VALUE` under parameters.',
      'Did you mean `mode: fast`?',
      'Did you mean image.tag?',
    ]);
  });

  it('may be for another version of the package', () => {
    expect(plan([[]], { old: { name: 1 } }, { otherNames: ['old.name'] })).toMatchObject({
      problems: [],
      undeclared: [],
    });
  });
});

describe('a chart', () => {
  it('gets all given values, defaults and pins, and no nulls that were not given', () => {
    const declarations = [
      declared('image.tag'),
      declared('image.pull', { default: 'Always' }),
      declared('unset'),
      fixed(1),
    ];
    const given = { 'image.tag': 'v1', image: { name: 'web' }, 'grafana.ini': { a: 1 }, probe: null };
    const found = plan([declarations], given, { ...createInstalledState(fixed(8)), allowsUndeclared: true });
    expect(found.problems).toEqual([]);
    expect(found.params).toEqual([
      { image: { tag: 'v1', name: 'web', pull: 'Always' }, 'grafana.ini': { a: 1 }, probe: null, size: 8 },
    ]);
  });

  it('does not lose a value that stands where a map belongs', () => {
    expect(
      plan([[declared('image.tag', { default: 'v1' })]], { image: 'web' }, { allowsUndeclared: true }).text,
    ).toContain('image must be a map');
  });

  it('has its leaf paths listed', () => {
    expect(listLeafPaths({ a: { b: 1, c: {} }, d: [{ e: 1 }], f: null })).toEqual([['a', 'b'], ['a', 'c'], ['d']]);
  });
});

describe('a secret value', () => {
  const key = declared('db.key', { default: 'first-secret', immutable: true });
  const state = (keys: Partial<ParameterState>): ParameterState => ({
    values: { 'db.key': 'first-secret' },
    immutable: [],
    pinned: [],
    secret: [],
    ...keys,
  });

  it.each<[string, Partial<Declaration>, Options, string[]]>([
    ['declared so', { secret: true }, {}, []],
    ['from a Secret', {}, { secretPaths: [['db', 'key']] }, []],
    ['from an encrypted file', {}, { encrypted: [['db']] }, []],
    ['recorded as one', {}, {}, ['db.key']],
  ])('%s is in no message', (_, keys, options, secret) => {
    const given = { db: { key: 'second-secret' } };
    const plans = [
      plan([[{ ...key, ...keys }]], given, { ...options, installed: state({ secret, immutable: ['db.key'] }) }),
      plan([[{ ...key, ...keys }]], {}, { ...options, installed: state({ secret }) }),
      plan([[{ ...key, ...keys, type: 'integer' }]], given, { ...options, installed: state({ secret }) }),
      plan([[{ ...key, ...keys, enum: ['third-secret'] }]], {}, { ...options, installed: state({ secret }) }),
    ];
    for (const { text, steps } of plans) {
      expect(text).toContain('db.key');
      expect(text).not.toContain('-secret');
      expect(steps[0]?.secret).toEqual(['db.key']);
    }
  });

  it('makes the map that holds it secret', () => {
    expect(plan([[declared('db')]], { db: { key: 'x' } }, { secretPaths: [['db', 'key']] }).state?.secret).toEqual([
      'db',
    ]);
  });
});

it('lists the immutable parameters that an adoption takes from defaults', () => {
  const declarations = [fixed(8), declared('zone', { immutable: true, default: 'a' })];
  const app = createApp({ parameters: { zone: 'b', later: 1 } });
  expect(
    planAdoptedParameters({ app, version: '1.0.0', declarations, allowsUndeclared: false, secretPaths: [] }),
  ).toMatchObject({
    params: { size: 8, zone: 'b' },
    defaulted: ['size'],
    problems: [],
  });
});
