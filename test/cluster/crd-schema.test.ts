import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { APPLY_PATCH, APPLY_QUERY, captureApiError } from '../../src/kube/index.ts';
import { findSchemaViolations } from '../../src/kube/schema/validate.ts';
import { createTestEnvironment } from '../support/environment.ts';
import { buildConfigMap, buildPackage, buildWidget, buildWidgetCrd } from '../support/manifests.ts';
import { runPlan } from '../support/plan.ts';
import { commitAndCaptureWrites, commitAndSync } from '../support/sync.ts';

const STRING = { type: 'string' };
const INTEGER = { type: 'integer' };
const PRESERVE = { 'x-kubernetes-preserve-unknown-fields': true };

function buildObjectSchema(properties, rest = {}) {
  return { type: 'object', properties, ...rest };
}

function buildCrdWithSpec(group, spec) {
  const crd = buildWidgetCrd(group);
  const status = buildObjectSchema({ phase: { ...STRING, enum: ['Ready'] } });
  const schema = { openAPIV3Schema: buildObjectSchema({ spec, status }) };
  crd.spec.versions = [{ name: 'v1', served: true, storage: true, schema, subresources: { status: {} } }];
  return crd;
}

const PORT = buildObjectSchema({ name: STRING, port: { ...INTEGER, maximum: 10 } }, { required: ['name'] });
const PORT_LISTS = [
  [],
  [{ name: 'a' }],
  [{ port: 1 }],
  [{ name: 'a' }, { name: 'a' }],
  [{ name: 'a', port: 11 }],
  [{ name: 'b' }, { name: 'a', port: 11 }],
  [{ name: 'a', x: 1 }],
];
const OBJECTS = [{}, { a: 'x' }, { a: 1 }, { a: null }, { b: 'x' }, { a: 'x', b: 'x' }, { c: 'x' }, 'x'];

/** By field of `spec`: its schema, and values on both sides of it. */
const FIELDS: Record<string, [schema: object, values: unknown[]]> = {
  text: [{ ...STRING, minLength: 1, maxLength: 2 }, ['', 'ab', 'abc', '😀😀', 1, true, null]],
  choice: [{ ...STRING, enum: ['a', 'b'] }, ['a', 'c', '', null]],
  count: [{ ...INTEGER, minimum: 0, exclusiveMinimum: true, maximum: 6, multipleOf: 2 }, [0, 2, 3, 6, 8, 1.5, '2']],
  ratio: [{ type: 'number', maximum: 1, exclusiveMaximum: true }, [0, 0.5, 1, '1']],
  flag: [{ type: 'boolean' }, [true, 'true', []]],
  pattern: [{ ...STRING, pattern: '(?i)^[[:alpha:]]+\\z' }, ['aB', 'a1', 'a\n']],
  unanchored: [{ ...STRING, pattern: 'b\\-' }, ['ab-c', 'a']],
  nullable: [{ ...STRING, nullable: true }, [null, 'a', 1]],
  intOrString: [
    { 'x-kubernetes-int-or-string': true, anyOf: [INTEGER, STRING], pattern: '^\\d+%$' },
    [1, '1%', 'a', 1.5, true, {}],
  ],
  closed: [buildObjectSchema({ a: STRING, b: STRING }, { required: ['a'] }), OBJECTS],
  defaulted: [buildObjectSchema({ a: { ...STRING, default: 'x' }, b: STRING }, { required: ['a'] }), OBJECTS],
  oneOf: [buildObjectSchema({ a: STRING, b: STRING }, { oneOf: [{ required: ['a'] }, { required: ['b'] }] }), OBJECTS],
  address: [{ ...STRING, oneOf: [{ format: 'ipv4' }, { format: 'ipv6' }] }, ['127.0.0.1', '::1']],
  bare: [{ type: 'object' }, OBJECTS],
  map: [{ type: 'object', additionalProperties: STRING, maxProperties: 1 }, OBJECTS],
  any: [PRESERVE, [1, 'a', [], { a: 1 }, null]],
  open: [
    buildObjectSchema({ a: STRING, nested: buildObjectSchema({ a: STRING }) }, PRESERVE),
    [...OBJECTS, { nested: { c: 1 } }, { nested: { a: 1 } }],
  ],
  embedded: [
    buildObjectSchema({ data: STRING }, { 'x-kubernetes-embedded-resource': true }),
    [
      { data: 'a' },
      ...[{}, { metadata: { name: 'a' } }, { data: 1 }, { x: 1 }].map((rest) => ({
        apiVersion: 'v1',
        kind: 'A',
        ...rest,
      })),
    ],
  ],
  atomic: [{ type: 'array', items: PORT, maxItems: 1 }, PORT_LISTS],
  keyed: [
    { type: 'array', items: PORT, 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['name'] },
    PORT_LISTS,
  ],
  set: [{ type: 'array', items: STRING, 'x-kubernetes-list-type': 'set' }, [['a', 'b'], ['a', 'a'], [1], [null]]],
};
const SPEC = buildObjectSchema(Object.fromEntries(Object.entries(FIELDS).map(([name, [schema]]) => [name, schema])));
const SPECS = Object.entries(FIELDS).flatMap(([name, [, values]]) => values.map((value) => ({ [name]: value })));

/** The schema without its value constraints, so that an object which violates them can be stored. */
function omitConstraints(schema) {
  const keywords = /^(enum|pattern|oneOf|multipleOf|(min|max|exclusive)(imum|[A-Z]\w+))$/;
  const replace = function (key, value) {
    const isKeyword = this !== schema.properties && (keywords.test(key) || (key === 'required' && value[0] !== 'name'));
    return isKeyword ? undefined : value;
  };
  return JSON.parse(JSON.stringify(schema, replace));
}

async function createWidgetApi(spec) {
  const env = await createTestEnvironment();
  const group = `${env.id}.example.com`;
  const applyAt = (path, body, query = {}) =>
    captureApiError(
      env.kube.client.request({
        method: 'PATCH',
        path,
        query: { ...APPLY_QUERY, ...query },
        contentType: APPLY_PATCH,
        body,
      }),
    );
  const apply = (widget, query = {}) =>
    applyAt(`/apis/${group}/v1/namespaces/${env.systemNamespace}/widgets/${widget.metadata.name}`, widget, query);
  const build = (name, widgetSpec) => buildWidget(`${group}/v1`, name, widgetSpec);
  const dryRun = (widget) => apply(widget, { dryRun: 'All' });
  const setSchema = async (schema, expectedStatus) => {
    const crd = buildCrdWithSpec(group, schema);
    expect(
      await applyAt(`/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${crd.metadata.name}`, crd),
    ).toBeUndefined();
    await expect.poll(async () => (await dryRun(build('probe', { choice: 'c' })))?.status).toBe(expectedStatus);
    return crd;
  };
  return { apply, dryRun, build, setSchema, crd: await setSchema(spec, spec === SPEC ? 422 : undefined) };
}

test('the verdict on a new custom resource is that of the API server', async () => {
  const { crd, build, dryRun } = await createWidgetApi(SPEC);
  const pairs = await fc.sample(fc.tuple(fc.constantFrom(...SPECS), fc.constantFrom(...SPECS)), {
    numRuns: 100,
    seed: 1,
  });
  const widgets = [
    ...[...SPECS, { other: 1 }, { constructor: 1 }, ...pairs.map(([left, right]) => ({ ...left, ...right }))].map(
      (spec) => build('a', spec),
    ),
    ...[
      { other: 1 },
      { status: { phase: 'Other' } },
      { status: { other: 1 } },
      { metadata: { name: 'a', other: 1 } },
    ].map((rest) => ({ ...build('a', {}), ...rest })),
  ];
  const disagreements = [];
  for (const widget of widgets) {
    const [error, violations] = [await dryRun(widget), findSchemaViolations(crd, widget)];
    if (!!error !== violations.length > 0)
      disagreements.push(JSON.stringify([widget.spec, error?.message, violations]));
  }
  expect(disagreements).toEqual([]);
});

test('the verdict on an update under a stricter schema is that of the API server', async () => {
  const { build, apply, dryRun, setSchema } = await createWidgetApi(omitConstraints(SPEC));
  const stored = [];
  for (const [index, spec] of SPECS.entries()) {
    const widget = build(`widget-${index}`, spec);
    if ((await apply(widget)) === undefined) stored.push(widget);
  }
  expect(stored.length).toBeGreaterThan(SPECS.length / 2);
  const crd = await setSchema(SPEC, 422);
  const disagreements = [];
  for (const previous of stored) {
    const [name] = Object.keys(previous.spec);
    // An apply that removes every field of a map turns it into null, depending on the map's other managers.
    for (const value of FIELDS[name][1].filter((item) => JSON.stringify(item) !== '{}')) {
      const widget = { ...previous, spec: { flag: false, [name]: value } };
      const [error, violations] = [await dryRun(widget), findSchemaViolations(crd, widget, previous)];
      if (!!error !== violations.length > 0)
        disagreements.push(JSON.stringify([previous.spec, widget.spec, error?.message, violations]));
    }
  }
  expect(disagreements).toEqual([]);
});

/** 1.2.0 changes the CRD to `schema` and the Widget to `spec`. */
async function installWidget(schema, spec, extraObjects = []) {
  const env = await createTestEnvironment();
  const group = `${env.id}.example.com`;
  const buildObjects = (version, specSchema, widgetSpec) => [
    buildConfigMap('web', { version }),
    buildCrdWithSpec(group, specSchema),
    buildWidget(`${group}/v1`, 'main', widgetSpec),
  ];
  const original = buildObjectSchema({ size: INTEGER, mode: STRING, zone: STRING });
  const files = buildPackage('web', {
    '1.0.0': buildObjects('1.0.0', original, { size: 20 }),
    '1.1.0': buildObjects('1.1.0', original, { size: 20 }),
    '1.2.0': [...buildObjects('1.2.0', schema, spec), ...extraObjects],
  });
  await commitAndSync(env, { ...files, ...env.buildAppFile('web', '1.0.0') });
  return { env, kind: `Widget@${group}/v1` };
}

const STRICT = buildObjectSchema({ size: { ...INTEGER, maximum: 10 }, mode: { ...STRING, enum: ['a'] }, zone: STRING });

test.each(['a later', 'the first'])(
  'an object that violates the CRD of %s step blocks before any write',
  async (position) => {
    const { env } = await installWidget(STRICT, { size: 11, mode: 'hunter2', colour: 'red' });
    if (position === 'the first') await commitAndSync(env, env.buildAppFile('web', '1.1.0'));
    const { apps, writes } = await commitAndCaptureWrites(env, env.buildAppFile('web', '1.2.0'), 1);
    expect([apps.web.phase, writes]).toEqual(['Blocked', []]);
    const offline = (await runPlan(env)).apps.web;
    expect(offline.action).toBe('blocked');
    for (const message of [apps.web.message, offline.problems[0].message]) {
      expect(message).toContain('Widget/main of 1.2.0 does not match');
      for (const part of ['spec.size must be <= 10', 'spec.mode must be one of ["a"]', 'spec.colour is not declared'])
        expect(message).toContain(part);
      expect(message).not.toContain('hunter2');
    }
  },
);

test('an unchanged invalid value, and a required field that another manager set, block nothing', async () => {
  const { env, kind } = await installWidget({ ...STRICT, required: ['zone'] }, { size: 20, mode: 'a' });
  await commitAndSync(env, env.buildAppFile('web', '1.2.0'), 1);
  expect((await runPlan(env)).apps.web.problems).toMatchObject([
    { warning: true, message: expect.stringContaining('spec.zone is required') },
  ]);
  await env.kube.patch(kind, 'main', { spec: { zone: 'east' } });
  expect((await env.sync()).apps.web).toMatchObject({ phase: 'Synced', installed: '1.2.0' });
});

test("a missing field that the app's own mutating webhook may set is only a warning", async () => {
  const webhook = {
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'MutatingWebhookConfiguration',
    metadata: { name: 'defaults' },
    webhooks: [
      {
        name: 'defaults.example.com',
        sideEffects: 'None',
        admissionReviewVersions: ['v1'],
        clientConfig: { service: { namespace: 'web', name: 'web' } },
      },
    ],
  };
  const { env } = await installWidget({ ...STRICT, required: ['zone'] }, { mode: 'a' }, [webhook]);
  await env.repo.commit(env.buildAppFile('web', '1.2.0'));
  expect((await runPlan(env, '--live')).apps.web).toMatchObject({
    action: 'walk',
    problems: [{ warning: true, message: expect.stringContaining('spec.zone is required') }],
  });
});
