import { type SpawnSyncReturns, spawnSync } from 'node:child_process';
import { mkdtempDisposableSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createObject, withConditions } from './support.ts';

const MAIN = join(import.meta.dirname, '../../../src/cli/main.ts');
const READY = JSON.stringify(createObject('Widget.example.com', withConditions('Ready')));

function runHealth(files: Record<string, string>, args: string[], input = ''): SpawnSyncReturns<string> {
  using directory = mkdtempDisposableSync(join(tmpdir(), 'rungs-health-'));
  for (const [name, text] of Object.entries(files)) writeFileSync(join(directory.path, name), text);
  return spawnSync(process.execPath, [MAIN, 'health', ...args], { cwd: directory.path, encoding: 'utf8', input });
}

test('prints every object of documents, Lists, JSON and stdin, and exits 0 whatever their health', () => {
  const documents = `apiVersion: velero.io/v1
kind: Backup
metadata: {name: nightly}
status: {phase: Failed}
---
{apiVersion: example.com/v1, kind: Widget}
`;
  const list = `apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}
- {apiVersion: batch/v1, kind: Job, metadata: {name: migrate}}
`;
  const result = runHealth({ 'a.yaml': documents, 'b.json': READY }, ['a.yaml', '-', 'b.json', '-o', 'json'], list);
  expect([result.status, result.stderr]).toEqual([0, '']);
  expect(JSON.parse(result.stdout)).toEqual({
    objects: [
      { file: 'a.yaml', kind: 'Backup', name: 'nightly', health: 'Failed', message: 'has phase "Failed"' },
      { file: 'a.yaml', kind: 'Widget', name: '', health: 'Unknown', message: 'has no status' },
      { file: '-', kind: 'ConfigMap', name: 'settings', health: 'Healthy', message: '' },
      { file: '-', kind: 'Job', name: 'migrate', health: 'Progressing', message: 'has not finished' },
      { file: 'b.json', kind: 'Widget', name: 'one', health: 'Healthy', message: '' },
    ],
  });
});

test('invalid input is named on stderr with exit code 1, and hides no other object', () => {
  const files = { 'syntax.yaml': 'a: [', 'empty.yaml': '', 'mixed.yaml': `a: b\n---\n${READY}` };
  const { status, stdout, stderr } = runHealth(files, ['missing.yaml', ...Object.keys(files)]);
  expect(status).toBe(1);
  expect(stdout).toBe('FILE        OBJECT      HEALTH   MESSAGE\nmixed.yaml  Widget/one  Healthy\n');
  expect(stderr).toContain('missing.yaml  The file cannot be read: ENOENT');
  expect(stderr).toMatch(/^syntax\.yaml:\d/m);
  expect(stderr).toContain('empty.yaml  The file is empty.');
  expect(stderr).toContain('mixed.yaml:1  This document is not an object with apiVersion and kind.');
});

test("--package applies the package's rules, and warns of one that matches no object", () => {
  const rules = 'health:\n- {kind: Widget, ready: status.size > 1}\n- {kind: Gadget, ready: "true"}\n';
  const { status, stdout, stderr } = runHealth({ 'package.yaml': rules }, ['--package', 'package.yaml', '-'], READY);
  expect(status).toBe(0);
  expect(stdout).toContain('Progressing  does not meet `status.size > 1` (No such key: size.)');
  expect(stderr).toBe('package.yaml  warning: The health rule for Gadget was applied to no object.\n');
});

test('--package with an invalid expression names its line and evaluates nothing', () => {
  const rules = 'health:\n- kind: Widget\n  ready: status.size >\n';
  const { status, stdout, stderr } = runHealth({ 'package.yaml': rules }, ['--package', 'package.yaml', '-'], READY);
  expect([status, stdout]).toEqual([1, '']);
  expect(stderr).toContain('package.yaml:3');
});
