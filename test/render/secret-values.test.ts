import { expect, test } from 'vitest';
import { requireProgram } from '../support/programs.ts';
import { buildChartYaml, createRenderer, prefixPaths, renderPackage } from './setup.ts';

const CHART = {
  'Chart.yaml': buildChartYaml(),
  'templates/_users.tpl': '{{ define "users" }}{{ range .Values.users }}{{ sha1sum . }}{{ end }}{{ end }}',
  'templates/secret.yaml': `{{ if eq .Values.mode "on" }}
{apiVersion: v1, kind: Secret, metadata: {name: s, labels: {team: {{ .Values.team }} }}, stringData: {a: x{{ include "users" . }} }}
{{ end }}`,
  'templates/pod.yaml': `apiVersion: v1
kind: Pod
metadata: {name: p, labels: {team: {{ .Values.team }} }}
spec: {containers: [{name: a, image: "a:{{ .Values.tag }}", envFrom: [{secretRef: {name: {{ .Values.envFromSecret }} }}]}]}`,
};

test('hashed values and credentials are secret; switches, tags, labels and the names of Secrets are not', async () => {
  const params = {
    users: { ann: 'pw' },
    adminPassword: 'unused',
    mode: 'on',
    team: 'web',
    tag: 'v2',
    envFromSecret: 'db',
  };
  const renderer = createRenderer({ helm: await requireProgram('helm') });
  expect((await renderPackage(prefixPaths('1.0.0', CHART), { renderer, params })).secretParameters).toEqual([
    'adminPassword',
    'users.ann',
  ]);
});
