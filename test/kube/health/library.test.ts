import { expect, test } from 'vitest';
import rules from '../../../config/health/rules.json' with { type: 'json' };
import { isBuiltIn } from '../../../src/api/built-in-kinds.ts';
import { evaluateHealth, hasHealthRule, isStatelessKind } from '../../../src/kube/health/index.ts';
import { SAMPLES } from './library-samples.ts';
import { createObject, withConditions } from './support.ts';

const KINDS = rules.flatMap(({ kinds }) => kinds);

test('each kind is a custom kind with one rule', () => {
  expect(KINDS.filter((kind, index) => isBuiltIn(kind) || KINDS.indexOf(kind) !== index)).toEqual([]);
});

test.each(rules.map((rule) => [rule.kinds[0], rule]))('the rule for %s tells its samples apart', (_, rule) => {
  // Rules with the same expressions share their samples.
  const sampledRule = rules.find(
    (other) => other.ready === rule.ready && other.failed === rule.failed && other.kinds[0] in SAMPLES,
  );
  expect(sampledRule, 'Add samples to library-samples.ts').toBeDefined();
  const { spec, ...statuses } = SAMPLES[sampledRule.kinds[0]];
  for (const kind of rule.kinds) {
    const states = Object.values(statuses).map((status) => evaluateHealth(createObject(kind, status, spec)).state);
    expect(states).toEqual(['Healthy', 'Progressing', ...(rule.failed ? ['Failed'] : [])]);
  }
});

test('no rule passes an object with no status, or with a status of another API', () => {
  const states = KINDS.flatMap((kind) =>
    [undefined, { color: 'blue' }].map((status) => [kind, evaluateHealth(createObject(kind, status)).state]),
  );
  expect(states.filter(([, state]) => state === 'Healthy' || state === 'Failed')).toEqual([]);
});

test("the reason quotes the controller's condition", () => {
  const conditions = [{ type: 'Ready', status: 'False', reason: 'DoesNotExist', message: 'Issuing certificate' }];
  expect(evaluateHealth(createObject('Certificate.cert-manager.io', { conditions }))).toEqual({
    state: 'Progressing',
    reason: 'is not ready (DoesNotExist: Issuing certificate)',
  });
});

test('a status that the rule cannot read is Unknown, even if the generic reading would pass it', () => {
  expect(evaluateHealth(createObject('Backup.velero.io', withConditions('Ready'))).state).toBe('Unknown');
});

test("the default status from a Gateway's CRD is no status", () => {
  const pending = { type: 'Accepted', status: 'Unknown', reason: 'Pending' };
  const evaluateAt = (lastTransitionTime) =>
    evaluateHealth(
      createObject('Gateway.gateway.networking.k8s.io', { conditions: [{ ...pending, lastTransitionTime }] }),
    );
  expect(evaluateAt('1970-01-01T00:00:00Z')).toEqual({ state: 'Unknown', reason: 'has no status' });
  expect(evaluateAt('2026-01-01T00:00:00Z').state).toBe('Progressing');
});

test("a route's entry for a parent of an earlier generation is ignored", () => {
  const parents = [withConditions('Accepted=False@1'), withConditions('Accepted@2 ResolvedRefs@2')];
  expect(evaluateHealth(createObject('HTTPRoute.gateway.networking.k8s.io', { parents })).state).toBe('Healthy');
});

test.each([
  [1, 'Healthy'],
  [3, 'Progressing'],
])('a yellow Elasticsearch of %i nodes is %s', (count, expected) => {
  const status = { phase: 'Ready', health: 'yellow' };
  const object = createObject('Elasticsearch.elasticsearch.k8s.elastic.co', status, { nodeSets: [{ count }] });
  expect(evaluateHealth(object).state).toBe(expected);
});

test.each([
  ['postgresql.cnpg.io', 'Cluster', true, false],
  ['example.com', 'Cluster', false, false],
  ['gateway.networking.k8s.io', 'HTTPRoute', true, true],
  ['gateway.networking.k8s.io', 'Gateway', true, false],
  ['cert-manager.io', 'Certificate', true, false],
  ['kyverno.io', 'ClusterPolicy', true, false],
  ['monitoring.coreos.com', 'ServiceMonitor', false, true],
  ['networking.istio.io', 'VirtualService', false, true],
  ['metallb.io', 'IPAddressPool', false, false],
  ['constructor', 'name', false, false],
])('%s %s has a rule: %s, and is stateless: %s', (group, kind, hasRule, isStateless) => {
  expect([hasHealthRule(group, kind), isStatelessKind(group, kind)]).toEqual([hasRule, isStateless]);
});
