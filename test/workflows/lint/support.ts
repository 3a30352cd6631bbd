import { mkdir, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';
import type { ServiceSettings } from '../../../src/manager/index.ts';
import { Redactor } from '../../../src/secrets/redactor.ts';
import { lint } from '../../../src/workflows/lint/index.ts';
import type { LintOptions, LintReport } from '../../../src/workflows/lint/lint.ts';
import { requireProgram } from '../../support/programs.ts';

export type Files = Record<string, string>;

export const VERSION = 'app.kubernetes.io/version';

const [kustomize, helm] = [await requireProgram('kustomize'), await requireProgram('helm')];

export async function createDirectory(files: Files): Promise<string> {
  const dir = await mkdtemp(join(tmpdir(), 'rungs-lint-'));
  onTestFinished(() => rm(dir, { recursive: true, force: true }));
  for (const [path, text] of Object.entries(files)) {
    await mkdir(dirname(join(dir, path)), { recursive: true });
    await writeFile(join(dir, path), text);
  }
  return dir;
}

export function buildSettings(dir: string): ServiceSettings {
  const sources = { env: process.env, cacheDirectory: join(dir, '.cache'), allowLocal: true };
  return { clusterName: 'default', redactor: new Redactor(), env: process.env, sources, kustomize, helm };
}

export function lintDirectory(dir: string, options?: LintOptions): Promise<LintReport> {
  return lint(buildSettings(dir), dir, options);
}

export async function lintFiles(files: Files, options?: LintOptions): Promise<LintReport> {
  return lintDirectory(await createDirectory(files), options);
}

export function readText(dir: string, file: string): Promise<string> {
  return readFile(join(dir, file), 'utf8');
}

/** Each problem as `severity code file:line`. */
export function summarizeProblems({ problems }: LintReport): string[] {
  return problems.map(
    ({ warning, code, at }) => `${warning ? 'warning' : 'error'} ${code} ${at?.file}:${at?.line ?? ''}`,
  );
}

/** Its selector's labels start on line 8. */
export function buildWorkload(name: string, selector: string[], pods = selector): string {
  return `apiVersion: apps/v1
kind: Deployment
metadata:
  name: ${name}
spec:
  selector:
    matchLabels:
${selector.map((label) => `      ${label}\n`).join('')}  template:
    metadata:
      labels:
${pods.map((label) => `        ${label}\n`).join('')}`;
}

export function buildService(selector: string): string {
  return `apiVersion: v1\nkind: Service\nmetadata: {name: web}\nspec:\n  selector: ${selector}\n`;
}

export function buildConfigMap(name: string, data: string): string {
  return `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\ndata:\n  ${data}\n`;
}
