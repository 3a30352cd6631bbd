import { expect } from 'vitest';

/** The address that a started `rungs run` or `rungs status --web` prints. */
export async function waitForListenAddress(running: { stdout: string; stderr: string }): Promise<string> {
  const getOutput = () => running.stdout + running.stderr;
  const addressPattern = /(?:Listening|dashboard) at (http:\/\/[\d.]+:\d+)/;
  await expect.poll(getOutput).toMatch(addressPattern);
  return addressPattern.exec(getOutput())[1];
}
