import { expect, test } from 'vitest';
import { ExpressionError } from '../../src/lib/cel/environment.ts';
import { compileExpression } from '../../src/lib/cel/expression.ts';

const params = {
  replicas: 2,
  ratio: 0.5,
  big: 9007199254740993n,
  name: 'hunter2',
  none: null,
  image: { tag: '1.10' },
  ports: [80, 443],
  constructor: 'x',
};
const evaluate = (source: string) => compileExpression(source).evaluate({ params });

test.each([
  ['params.replicas + 1', 3],
  ['params.replicas * 1.5 + params.ratio * 2', 4],
  ['params.big + 2', 9007199254740995n],
  ['params', params],
  ['params.none == null && params.image != null && params.name != null', true],
  [
    'params.ports.map(p, {"port": p, "name": "p" + string(p)})',
    [
      { port: 80, name: 'p80' },
      { port: 443, name: 'p443' },
    ],
  ],
  ['params.?absent.orValue("a")', 'a'],
  ['has(params.toString)', false],
  ['params.replicas > 1 ? "many" : null', 'many'],
  ['fromBase64(base64("größe")) + base64("a")', 'größeYQ=='],
  ['toJson(params.image) + toYaml(params.image)', '{"tag":"1.10"}tag: "1.10"\n'],
  ['params.image.tag.replace(".", "-")', '1-10'],
  ['params.name.matches("^h.*2$")', true],
  ['[timestamp("2024-01-01T00:00:00Z"), duration("90s"), 1u]', ['2024-01-01T00:00:00Z', '90s', 1]],
])('%s', (source, value) => {
  expect(evaluate(source)).toEqual(value);
});

test.each([
  ['1 +', 'Unexpected token'],
  ['nope(1)', 'no matching overload'],
  ['other', 'Unknown variable: other'],
  ['params.absent', 'No such key: absent'],
  ['params.name + 1', 'No such overload'],
  ['1.0 / 0.0', 'not a finite number'],
  ['bool(params.name)', 'bool(params.name) failed'],
  ['params.image[params.name]', 'No such key'],
  ['"a".matches(params.name + "(")', 'failed'],
])('%s fails without showing a value', (source, message) => {
  expect(() => evaluate(source)).toThrow(ExpressionError);
  expect(() => evaluate(source)).toThrow(message);
  expect(() => evaluate(source)).not.toThrow('hunter2');
});

test.each([
  ['params.a.b + params["c"].d + app.name', ['a.b', 'c.d']],
  ['has(params.a) ? params.?b.orValue(1) : params.c.size()', ['a', 'b', 'c']],
  ['params.a[params.b].c', ['a', 'b']],
  ['params.a.map(params, params.b)', ['a']],
  ['toJson(params)', ['']],
])('%s reads %j', (source, paths) => {
  expect(compileExpression(source).references('params')).toEqual(paths);
});

test('a key that is not there can be told from other failures', () => {
  expect(() => evaluate('params.status.ready')).toThrow(expect.objectContaining({ missingKey: true }));
  expect(() => evaluate('params.name + 1')).toThrow(expect.objectContaining({ missingKey: false }));
});

const ten = '[0,1,2,3,4,5,6,7,8,9]';

test.each([
  ['nested loops', `${`${ten}.all(x, `.repeat(12)}true${')'.repeat(12)}`],
  ['loops that swallow errors', `${`${ten}.exists(x, `.repeat(12)}1 / (x - x) == 1${')'.repeat(12)} || true`],
  ['doubling text', `cel.bind(a, "x", ${'cel.bind(a, a + a, '.repeat(40)}a${')'.repeat(41)}`],
  ['doubling lists', `cel.bind(a, [1], ${'cel.bind(a, [a, a], '.repeat(40)}a${')'.repeat(41)}`],
  ['a backtracking pattern', `"${'a'.repeat(60)}!".matches("^(a+)+$")`],
  ['its length', `"${'a'.repeat(10_000)}"`],
])('an expression is stopped for %s', (_, source) => {
  expect(() => evaluate(source)).toThrow('the limit of');
});

test('each evaluation has its own budget', () => {
  const expression = compileExpression('size(text)');
  const text = 'a'.repeat(3_000_000);
  expect([expression.evaluate({ text }), expression.evaluate({ text })]).toEqual([3_000_000, 3_000_000]);
});
