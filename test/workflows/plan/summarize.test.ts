import { expect, test } from 'vitest';
import { setNestedField } from '../../../src/lib/json.ts';
import { formatClusterPlans } from '../../../src/reporting/index.ts';
import { listFindings } from '../../../src/reporting/plan-findings.ts';
import { Redactor } from '../../../src/secrets/redactor.ts';
import { Mask } from '../../../src/workflows/masking/mask.ts';
import { findSelectionChange, listSelectors } from '../../../src/workflows/plan/selectors.ts';
import { summarizeChange } from '../../../src/workflows/plan/summarize.ts';
import {
  buildConfigMap,
  buildDeployment,
  buildNamespace,
  buildSecret,
  patchContainer,
} from '../../support/manifests.ts';

function summarize(before, after, secrets = []) {
  const redactor = new Redactor();
  redactor.add(secrets);
  return summarizeChange(new Mask(redactor, { anywhere: secrets }), [before, after], before !== undefined);
}

const web = buildDeployment('web', 'web:1');
const setField = (object, path, value) => setNestedField(object, path.split(' '), value);
const setEnv = (env) => patchContainer(web, { env: Object.entries(env).map(([name, value]) => ({ name, value })) });
const setArgs = (...args) => patchContainer(web, { args });

function buildRbac(kind, fields) {
  return { apiVersion: 'rbac.authorization.k8s.io/v1', kind, metadata: { name: 'web' }, ...fields };
}

function buildSchemaCrd(spec, versions = [{ name: 'v1', served: true, storage: true }]) {
  const schema = { openAPIV3Schema: { type: 'object', properties: { spec } } };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: 'carts.example.com' },
    spec: { versions: versions.map((version) => ({ ...version, schema })) },
  };
}

test.each([
  ['nothing', web, {}],
  ['a label', setField(web, 'metadata labels helm.sh/chart', 'web-2'), { labels: ['helm.sh/chart'] }],
  [
    "a release's Pod label",
    setField(web, 'spec template metadata labels chart', '2'),
    { labels: ['chart'], restart: 'labels' },
  ],
  [
    'a Pod label that a selector may use',
    setField(web, 'spec template metadata labels version', 'v2'),
    { restart: 'labels', fields: expect.stringMatching(/^\+ +version: v2$/m) },
  ],
  ['a checksum', setField(web, 'spec template metadata annotations checksum/cm', 'a'), { restart: 'checksum' }],
  ['an image', buildDeployment('web', 'web:2'), { images: [{ from: 'web:1', to: 'web:2' }], restart: 'template' }],
  ['replicas', setField(web, 'spec replicas', 3), { fields: '@@ spec @@\n-  replicas: 1\n+  replicas: 3' }],
  [
    'the selector',
    setField(web, 'spec selector matchLabels tier', 'a'),
    { selector: true, fields: '@@ spec.selector.matchLabels @@\n+  tier: a' },
  ],
])("a change of %s in a Deployment's summary", (_, after, expected) => {
  expect(summarize(web, after)).toEqual(expected);
});

test("a Namespace's labels, and those of a template that is not a Pod's, stay in the diff", () => {
  const buildLabeled = (level) => buildNamespace('shop', { labels: { enforce: level } });
  expect(summarize(buildLabeled('restricted'), buildLabeled('privileged')).fields).toContain('+  enforce: privileged');
  const buildTemplated = (value) => setField(buildConfigMap('a'), 'spec template metadata labels pool', value);
  expect(summarize(buildTemplated('a'), buildTemplated('b')).fields).toContain('+  pool: b');
});

test('list items are compared by name or content, and a move is a change', () => {
  expect(summarize(setEnv({ A: 'a', B: 'b' }), setEnv({ C: 'c', A: 'a', B: 'd' })).fields).toMatch(
    /\.env @@\n\+ {2}- name: C\n\+ {4}value: c\n@@ .*\.env\[B\] @@\n- {2}value: b\n\+ {2}value: d$/,
  );
  expect(summarize(setArgs('a', 'b', 'c'), setArgs('a', 'c', 'd')).fields).toMatch(/args @@\n- {2}- b\n\+ {2}- d$/);
  expect(summarize(setEnv({ A: 'a', B: 'b' }), setEnv({ B: 'b', A: 'a' })).fields).toMatch(/^- {2}- name: (A|B)/m);
});

test('a long line is cut around its difference, and a long diff says what it omits', () => {
  const buildText = (text) => buildConfigMap('a', { text });
  const [before, after] = ['old', 'new'].map((word) => buildText(`${'x'.repeat(900)}${word}${'y'.repeat(900)}`));
  expect(summarize(before, after).fields).toMatch(/^- {2}…x+oldy+…\n\+ {2}…x+newy+…$/m);
  expect(summarize(buildText('a\n'), buildText('b\n'.repeat(200))).fields).toMatch(/\n… \d+ more lines$/);
});

test('a truncated diff names the privileges that its omitted lines add', () => {
  const buildPod = (value, privileged) =>
    patchContainer(web, {
      env: Array.from({ length: 40 }, (_, index) => ({ name: `E${index}`, value })),
      securityContext: { privileged },
    });
  expect(summarize(buildPod('a', false), buildPod('b', true)).fields).toMatch(
    /more lines, which add privileged: true$/,
  );
  expect(summarize(buildPod('a', true), buildPod('b', false)).fields).toMatch(/more lines$/);
});

const VERSION_LABEL = 'app.kubernetes.io/version';
const buildSelecting = (apiVersion, kind, spec, namespace = 'web') => ({
  apiVersion,
  kind,
  metadata: { name: 'a', namespace },
  spec,
});
const buildService = (version, namespace = 'web') =>
  buildSelecting('v1', 'Service', { selector: { app: 'web', [VERSION_LABEL]: version } }, namespace);
const POD_LABELS = 'spec template metadata labels';

test.each([
  ['a Service that stops matching', POD_LABELS, buildService('1'), true, ['Service/a']],
  ['a Service that starts matching', POD_LABELS, buildService('2'), true, undefined],
  ['a Service of another version', POD_LABELS, buildService('0'), false, undefined],
  ['a Service in another namespace', POD_LABELS, buildService('1', 'other'), false, undefined],
  ["a Service, for the workload's own label", 'metadata labels', buildService('1'), false, undefined],
  [
    "a NetworkPolicy's peer",
    POD_LABELS,
    buildSelecting('networking.k8s.io/v1', 'NetworkPolicy', {
      ingress: [
        { from: [{ podSelector: { matchExpressions: [{ key: VERSION_LABEL, operator: 'NotIn', values: ['2'] }] } }] },
      ],
    }),
    true,
    ['NetworkPolicy/a'],
  ],
  [
    'a custom resource',
    'metadata labels',
    buildSelecting('example.com/v1', 'Monitor', { selector: { matchLabels: { [VERSION_LABEL]: '1' } } }),
    true,
    ['Monitor/a'],
  ],
])('a version label is compared with the selector of %s', (_, path, selecting, isShown, unselectedBy) => {
  const sides = ['1', '2'].map((version) =>
    setField(setField(web, 'metadata namespace', 'web'), path, { app: 'web', [VERSION_LABEL]: version }),
  );
  const selection = findSelectionChange(listSelectors([selecting]), sides);
  const summary = summarizeChange(new Mask(new Redactor(), {}), sides, true, selection);
  expect([summary.fields?.includes(VERSION_LABEL) ?? false, summary.unselectedBy]).toEqual([isShown, unselectedBy]);
});

test('findings keep a wildcard grant among many, and name a custom resource whose image changes', () => {
  const granted = [...Array.from({ length: 7 }, (_, index) => `get on r${index}`), '* on *.*'];
  const changes = [
    { action: 'update', ref: { kind: 'Role', name: 'web' }, summary: { rbac: { granted, revoked: [] } } },
    { action: 'update', ref: { kind: 'Cluster', name: 'db' }, summary: { images: [{ from: 'pg:15', to: 'pg:16' }] } },
  ];
  expect(
    listFindings({ version: '1.1.0', changes, unchanged: 0, hooks: [] }, 'normal').map(({ text }) => text),
  ).toEqual([
    expect.stringMatching(/^RBAC Role\/web: grants \* on \*\.\*; get on r0; .* and 2 more$/),
    'image pg:15 → pg:16 in Cluster/db',
  ]);
});

test("a CRD's summary has its versions and fields, and no description", () => {
  const text = { type: 'string' };
  const before = buildSchemaCrd(
    {
      properties: {
        size: text,
        mode: text,
        note: text,
        items: { items: { properties: { id: text } } },
        port: text,
        extra: { 'x-kubernetes-preserve-unknown-fields': true },
        level: { enum: ['a'] },
      },
    },
    [
      { name: 'v1alpha1', served: true },
      { name: 'v1', served: true, storage: true },
    ],
  );
  const properties = {
    mode: { ...text, enum: ['a'] },
    note: { ...text, description: 'Reworded.' },
    port: { type: 'integer' },
    extra: {},
    level: { enum: ['a', 'b'] },
    tier: { ...text, default: 'a' },
    items: { items: { required: ['id'], properties: { id: text } } },
  };
  const after = buildSchemaCrd({ required: ['tier'], properties }, [
    { name: 'v1', served: false },
    { name: 'v2', served: true, storage: true },
  ]);
  expect(summarize(before, after).crd).toEqual({
    addedVersions: ['v2'],
    removedVersions: ['v1alpha1'],
    unservedVersions: ['v1'],
    storageVersion: 'v2',
    schemas: [
      {
        version: 'v1',
        added: ['spec.tier'],
        removed: ['spec.size'],
        required: ['spec.items[].id'],
        narrowed: ['spec.mode', 'spec.port', 'spec.extra'],
        changed: ['spec.level'],
      },
    ],
  });
});

test("a CRD's version annotation is shown only if its schema is unchanged", () => {
  const buildStamped = (version, spec) =>
    setField(buildSchemaCrd(spec), 'metadata annotations controller-gen.kubebuilder.io/version', version);
  expect(summarize(buildStamped('v1', {}), buildStamped('v2', { properties: { size: {} } })).fields).toBeUndefined();
  expect(summarize(buildStamped('v1', {}), buildStamped('v2', {})).fields).toContain('version: v2');
});

test('RBAC is compared by what it grants', () => {
  const buildRole = (...rules) =>
    buildRbac('ClusterRole', { rules: rules.map(([resources, verbs]) => ({ apiGroups: [''], resources, verbs })) });
  const before = buildRole([['pods', 'nodes'], ['get']]);
  expect(summarize(before, buildRole([['nodes'], ['get']], [['pods'], ['get']]))).toEqual({});
  expect(summarize(before, buildRole([['pods', 'secrets'], ['get']]))).toEqual({
    rbac: { granted: ['get on secrets'], revoked: ['get on nodes'] },
  });
  expect(summarize(before, setField(before, 'metadata labels aggregate-to-view', 'true')).rbac).toBeDefined();
  const buildBinding = (name) =>
    buildRbac('RoleBinding', { roleRef: { kind: 'Role', name: 'view' }, subjects: [{ kind: 'Group', name }] });
  expect(summarize(buildBinding('dev'), buildBinding('all')).rbac).toEqual({
    granted: ['Role/view to Group/all'],
    revoked: ['Role/view to Group/dev'],
  });
});

test.each([
  ['an image', web, buildDeployment('web', 'web:hunter-two')],
  ['a label key', web, setField(web, 'metadata labels hunter-two', 'a')],
  ['an earlier argument', setArgs('-a', '-p=older-one'), setArgs('-b', '-p=hunter-two', '-a')],
  ['an earlier variable', setEnv({ A: 'a', P: 'older-one' }), setEnv({ P: 'hunter-two' })],
  ['a schema', buildSchemaCrd({}), buildSchemaCrd({ properties: { 'hunter-two': {} }, required: ['pin4711'] })],
  ['a role', undefined, buildRbac('Role', { rules: [{ nonResourceURLs: ['/hunter-two'], verbs: ['get'] }] })],
  ['a Secret', buildSecret('a', { key: 'older-one' }), buildSecret('a', { key: 'unregistered' })],
])('a summary hides a secret in %s', (_, before, after) => {
  const text = JSON.stringify(summarize(before, after, ['hunter-two', '4711']));
  expect(text).toContain('[redacted');
  expect(text).not.toMatch(/hunter|older|4711|unregistered/);
});

test('the text leads with risks, counts label changes, and has whole diffs only with `full`', () => {
  const buildChange = (action, name, fields = {}) => ({
    action,
    ref: { kind: 'Service', namespace: '', name },
    ...fields,
  });
  const changes = [
    buildChange('update', 'labeled', { diff: '+helm.sh/chart: web-2', summary: { labels: ['helm.sh/chart'] } }),
    buildChange('update', 'edited', { summary: { fields: '+  port: 80' } }),
    buildChange('update', 'existing', { adopted: true, summary: {} }),
    buildChange('prune', 'old\nweb: no change'),
  ];
  const steps = [{ version: '1.1.0', changes, unchanged: 0, hooks: [] }];
  const apps = [{ app: 'web', action: 'walk', installed: '1.0.0', steps, waits: [], notes: [], problems: [] }];
  const formatLines = (full) =>
    formatClusterPlans([{ cluster: 'prod', path: 'apps', basis: 'none', notes: [], apps }], { now: new Date(), full });
  expect(formatLines(false).slice(2, 8)).toEqual([
    { text: 'web: 1.0.0 → 1.1.0', style: 'bold' },
    { text: '  1.1.0: 1 to adopt (no value changes), 2 to update (1 only in labels), 1 to prune, 0 unchanged' },
    { text: '    prune Service/old web: no change', style: 'red' },
    { text: '' },
    { text: '=== prod/web 1.1.0: update Service/edited', style: 'bold' },
    { text: '+  port: 80', style: 'green' },
  ]);
  expect(JSON.stringify(formatLines(false))).not.toContain('helm.sh/chart');
  expect(JSON.stringify(formatLines(true))).toContain('+helm.sh/chart: web-2');
});
