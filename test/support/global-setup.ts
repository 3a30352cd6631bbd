import { execFile } from 'node:child_process';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import type { TestProject } from 'vitest/node';
import { startSandbox } from '../../src/sandbox/index.ts';

/** Runs once, and only when a test of the `cluster` project is selected. */
export default async function setup(project: TestProject): Promise<() => Promise<void>> {
  const sandbox = await startSandbox({ env: process.env, audit: true, onProgress: console.error });
  try {
    // Inside the sandbox's directory, the build is removed with it even if the run is killed.
    const cli = await buildCli(project.config.root, join(dirname(sandbox.kubeconfig), 'cli'));
    const { kubeconfig, server, auditLog = '' } = sandbox;
    project.provide('sandbox', { kubeconfig, server, auditLog, cli });
    return sandbox.stop;
  } catch (error) {
    await sandbox.stop();
    throw error;
  }
}

async function buildCli(root: string, directory: string): Promise<string> {
  await promisify(execFile)(process.execPath, [join(root, 'scripts/build.ts'), directory]);
  return join(directory, 'rungs.js');
}
