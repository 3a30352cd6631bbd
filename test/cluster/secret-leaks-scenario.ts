// The generated inputs of secret-leaks.test.ts: secrets, the ways in which an app gets one, and what it does with it.
import { createHash } from 'node:crypto';
import * as fc from 'fast-check';
import { writeYaml } from '../../src/lib/yaml/write.ts';
import { buildSecret, buildWidget, serializeManifests } from '../support/manifests.ts';

/** Each builds a secret around random `parts`. Only those parts are searched for. */
const SHAPES = {
  plain: ([first, second]) => first + second,
  alias: ([first]) => `*${first}`,
  tag: ([first]) => `!!${first}`,
  map: ([first, second]) => `{${first}: ${second}}`,
  list: ([first]) => `[${first}]`,
  colon: ([first, second]) => `${first}: ${second}`,
  quotes: ([first, second]) => `${first}"'\\${second}`,
  markup: ([first, second]) => `<${first}>&%${second}#`,
  whitespace: ([first, second]) => `${first} \t  ${second}`,
  lines: ([first, second]) => `${first}\n  ${second}\n`,
  unicode: ([first, second]) => `${first}ü😀\u00a0${second}`,
  long: ([first, second]) => `${first}${'-'.repeat(500)}${second}`,
};
const SEARCH_WINDOW = 7;

const buildWord = (alphabet, length) =>
  fc.string({ unit: fc.constantFrom(...alphabet), minLength: length, maxLength: length });
const part = buildWord('abcdefghjkmnprstuvwyzABCDEFGHJKLMNPRSTUVWYZ0124568', 12);
const shapedSecret = fc
  .tuple(fc.constantFrom(...Object.keys(SHAPES)), part, part)
  .map(([shape, ...parts]) => ({ shape, parts, value: SHAPES[shape](parts) }));
const bareSecret = (shape, arbitrary) => arbitrary.map((value) => ({ shape, parts: [value], value }));
const secret = fc.oneof(
  { weight: 10, arbitrary: shapedSecret },
  bareSecret('number', buildWord('12456', 11)),
  // Consonants that no message has in a row.
  bareSecret('short word', buildWord('jkvwz', 5)),
);

/** What a chart does with the secret in `$secret`, and the phase that results. Undefined if it depends on the secret. */
const USES = {
  fails: ['{{ fail (printf "%s is too weak" (upper $secret)) }}', 'Blocked'],
  failsCut: ['{{ fail (printf "not %q" (trunc 20 $secret | b64enc)) }}', 'Blocked'],
  unquoted: ['apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ .Release.Name }}}\ndata:\n  a: {{ $secret }}'],
  badName: ['{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ printf "_%s" (lower $secret) | toJson }}}}'],
  badLabel: [
    '{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }}, labels: {a: {{ cat "user" (upper $secret) | toJson }}}}}',
    'Blocked',
  ],
  quotedByOperator: [
    '{apiVersion: GROUP/v1, kind: Widget, metadata: {name: {{ .Release.Name }}}, spec: {quoted: {{ printf "user=%s;" (upper $secret) | toJson }}}}',
    'Degraded',
  ],
};

const quoteJson = JSON.stringify;
const buildSecretRef = (name) => `parameters: {value: {secretRef: {name: ${name}, key: value}}}`;

/** The ways into a chart. `expression` reads the secret, and `stored` is the namespace of a Secret that holds it. */
const CHART_SOURCES = {
  secretRef: ({ name, namespace }) => ({
    expression: '.Values.value',
    appYaml: buildSecretRef(name),
    stored: namespace,
  }),
  encryptedParameter: ({ value }) => ({
    expression: '.Values.value',
    appYaml: `parameters: {value: ${quoteJson(value)}}`,
    isAppEncrypted: true,
  }),
  encryptedValues: ({ value, sops }) => ({
    expression: '.Values.value',
    files: { '1.0.0/values.yaml': sops.encrypt('values.yaml', writeYaml({ value })) },
  }),
  declared: ({ value }) => ({
    expression: '.Values.value',
    appYaml: `parameters: {value: ${quoteJson(value)}}`,
    files: { 'package.yaml': 'declare: [{name: value, secret: true}]' },
  }),
  undeclared: ({ value }) => ({ expression: '.Values.dbPwd', appYaml: `parameters: {dbPwd: ${quoteJson(value)}}` }),
  lookup: ({ name, otherNamespace }) => ({
    expression: `lookup "v1" "Secret" "${otherNamespace}" "${name}" | dig "data" "value" "" | b64dec`,
    stored: otherNamespace,
  }),
};

function buildChartApp(source, use, context) {
  const { expression, files, ...rest } = CHART_SOURCES[source](context);
  const [template, phase] = USES[use];
  return {
    ...rest,
    phase,
    files: {
      ...files,
      '1.0.0/Chart.yaml': `apiVersion: v2\nname: ${context.name}\nversion: 1.0.0\n`,
      '1.0.0/templates/all.yaml': `{{- $secret := ${expression} }}\n${template.replace('GROUP', context.group)}\n`,
    },
  };
}

const serializeWidget = ({ group, name }, spec) => serializeManifests(buildWidget(`${group}/v1`, name, spec));
const encryptData = ({ sops }, text) => sops.encrypt('a.yaml', text, '--encrypted-regex', '^(stringData|spec)$');

/** The ways in without a chart. Each has a Widget, whose operator quotes the secret. */
const OTHER_SOURCES = {
  templateParameter: (context) => ({
    appYaml: `parameters: {password: ${quoteJson(context.value)}}`,
    files: { '1.0.0/templates/a.yaml': serializeWidget(context, { quoted: `\${{ params.password }}` }) },
  }),
  encryptedSecret: (context) => ({
    files: {
      '1.0.0/a.yaml': serializeWidget(context, {}),
      '1.0.0/b.yaml': encryptData(context, serializeManifests(buildSecret(context.name, { password: context.value }))),
    },
  }),
  encryptedManifest: (context) => ({
    files: { '1.0.0/a.yaml': encryptData(context, serializeWidget(context, { password: context.value })) },
  }),
  encryptedKustomization: (context) => ({
    files: {
      '1.0.0/kustomization.yaml': 'resources: [a.yaml]',
      '1.0.0/a.yaml': encryptData(context, serializeWidget(context, { password: context.value })),
    },
  }),
  referencedSecret: (context) => ({
    stored: context.namespace,
    files: { '1.0.0/a.yaml': serializeWidget(context, { login: { secretKeyRef: { name: context.name } } }) },
  }),
  ownedSecret: (context) => ({ isOwned: true, files: { '1.0.0/a.yaml': serializeWidget(context, {}) } }),
};

/** Every way into a chart with a quoting operator and two other uses, and every other way in. */
export async function generateApps(seed, context) {
  const failingUses = Object.keys(USES).filter((use) => use !== 'quotedByOperator');
  const [useOrder] = await fc.sample(fc.shuffledSubarray(failingUses, { minLength: failingUses.length }), {
    seed,
    numRuns: 1,
  });
  const cases = [
    ...Object.keys(CHART_SOURCES).flatMap((source, index) =>
      ['quotedByOperator', ...[0, 1].map((offset) => useOrder[(2 * index + offset) % useOrder.length])].map((use) => [
        source,
        use,
      ]),
    ),
    ...Object.keys(OTHER_SOURCES).map((source) => [source]),
  ];
  const secrets = await fc.sample(secret, { seed, numRuns: cases.length, unbiased: true });
  return cases.map(([source, use], index) => {
    const { shape, parts, value } = secrets[index];
    const name = [source, use].filter(Boolean).join('-').toLowerCase();
    const appContext = { ...context, name, value };
    const app = use
      ? buildChartApp(source, use, appContext)
      : { ...OTHER_SOURCES[source](appContext), phase: 'Degraded' };
    return { ...app, name, shape, parts, value };
  });
}

/** The excerpts of `text` that show some of `parts`, in any case, or that show `value` in base64, hex or as a digest. */
export function findSecretExcerpts(text, { value, parts }) {
  const windows = parts.flatMap((whole) =>
    Array.from({ length: Math.max(1, whole.length - SEARCH_WINDOW + 1) }, (_, start) =>
      whole.slice(start, start + SEARCH_WINDOW),
    ),
  );
  const bytes = Buffer.from(value);
  const encoded = [
    bytes.toString('base64').replaceAll('=', ''),
    bytes.toString('hex'),
    createHash('sha256').update(bytes).digest('hex'),
  ];
  const alternatives = [...windows, ...encoded.map((whole) => whole.slice(0, 14))].map(RegExp.escape);
  return [...text.matchAll(new RegExp(alternatives.join('|'), 'gi'))].map(({ index }) =>
    text.slice(Math.max(0, index - 120), index + 40),
  );
}
