import { beforeAll, expect, test } from 'vitest';
import type { JsonMap } from '../../src/lib/json.ts';
import { sortMapIteration } from '../../src/render/helm/map-order.ts';
import { requireProgram } from '../support/programs.ts';
import {
  buildChartYaml,
  buildConfigMap,
  createFakeCluster,
  createRenderer,
  getField,
  getProblems,
  type RenderOptions,
  renderPackage,
} from './setup.ts';

const LETTERS = [...'abcdefghijklmnop'];
const PARAMS: JsonMap = {
  map: Object.fromEntries(LETTERS.map((letter, index) => [letter, LETTERS.length - index]).reverse()),
  nested: { y: { n: 1 }, x: { q: 3, p: 2 } },
  single: { z: 10_000_000 },
};
const KEYS = LETTERS.join('');

let helm: string;
beforeAll(async () => {
  helm = await requireProgram('helm');
});

function renderChart(template: string, options: RenderOptions = {}, files = {}): ReturnType<typeof renderPackage> {
  return renderPackage(
    { '1.0.0/Chart.yaml': buildChartYaml(), '1.0.0/templates/a.yaml': template, ...files },
    { renderer: createRenderer({ helm }), params: PARAMS, ...options },
  );
}

test.each(['helm3', 'helm'] as const)(
  'with %s, each form of `keys` and `values` returns key order and keeps its types',
  async (program) => {
    const cases = [
      ['{{ range keys .Values.map }}{{ . }}{{ end }}', KEYS],
      ['{{ range $i, $key := keys .Values.map -}} {{ if lt $i 2 }}{{ $i }}{{ $key }}{{ end }}{{ end }}', '0a1b'],
      ['{{ .Values.map | keys | join "" }}', KEYS],
      ['{{$list:=keys .Values.map}}{{ join "" $list }}', KEYS],
      ['{{ keys (omit .Values.map "a" ")|}}")\n | first }}', 'b'],
      ['{{ keys .Values.single .Values.nested | join "" }}', 'zxy'],
      ['{{ values .Values.map | join "," }}', '16,15,14,13,12,11,10,9,8,7,6,5,4,3,2,1'],
      ['{{ values (first (values .Values.nested)) | join "" }}', '23'],
      ['{{ values .Values.single | first }}', '10000000'],
      ['{{ values (dict "a" nil) | toJson }}', '[null]'],
      ['{{ .Values.missing | keys | toJson }} {{ values (.Values.missing) | toJson }}', '[] []'],
      ['{{ typeOf (keys dict) }} {{ typeOf (values .Values) }}', '[]string []interface {}'],
      ['{{ tpl `{{ include "listKeys" .Values.map }}` . }}', KEYS],
      ['{{ (dict "ékeys" "field").ékeys }}', 'field'],
      ['keys {{ $keys := dict "values" "keys" }}{{ $keys.values }}{{/* keys . */}}', 'keys keys'],
    ];
    const renderer = createRenderer({ helm: await requireProgram(program) });
    const data = cases.map(([template], index) => `  case${index}: '${template}'`).join('\n');
    const rendered = await renderChart(
      buildConfigMap('a', `data:\n${data}`),
      { renderer },
      {
        '1.0.0/charts/sub/Chart.yaml': buildChartYaml('1.0.0', '', 'sub'),
        '1.0.0/charts/sub/templates/_helpers.tpl': '{{ define "listKeys" }}{{ keys . | join "" }}{{ end }}',
      },
    );
    expect(
      cases.map(([template], index) => [template, getField(rendered, 'ConfigMap/a', 'data', `case${index}`)]),
    ).toEqual(cases);
  },
);

test('map order is not a generated value, so a changed entry is applied beside a preserved password', async () => {
  const template = buildConfigMap(
    'a',
    'data: {password: "{{ randAlpha 16 }}", list: {{ values .Values.map | toJson }} }',
  );
  const buildParams = (suffix: string): JsonMap => ({
    map: Object.fromEntries(LETTERS.map((letter) => [letter, letter + suffix])),
  });
  const first = await renderChart(template, { params: buildParams('1') });
  const second = await renderChart(template, { params: buildParams('2'), cluster: createFakeCluster(first) });
  expect(getField(second, 'ConfigMap/a', 'data')).toEqual({
    password: getField(first, 'ConfigMap/a', 'data', 'password'),
    list: LETTERS.map((letter) => `${letter}2`),
  });
});

test.each(['keys "text"', 'keys .Values.missing', 'values .Values.missing', 'keys .Values.map .Values.missing'])(
  "as with helm, `%s` is an error at the chart's own line",
  async (call) => {
    const [problem] = await getProblems(renderChart(`# {{ keys .Values.map | len }}\n# {{ ${call} }}`));
    expect(problem?.at).toEqual({ file: 'packages/web/1.0.0/templates/a.yaml', line: 2 });
  },
);

test('a chart whose calls are all piped to sortAlpha is passed to helm unchanged', () => {
  const files = new Map([['templates/a.yaml', Buffer.from('{{ range (keys .Values.map | sortAlpha) }}{{ end }}')]]);
  expect(sortMapIteration(files)).toBe(files);
});
