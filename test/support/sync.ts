import { expect } from 'vitest';

/** Commits `files`, runs `rungs sync`, and asserts that it exits with `expectedCode`. */
export async function commitAndSync(env, files, expectedCode = 0) {
  await env.repo.commit(files);
  const result = await env.sync();
  expect(result.code, result.stdout + result.stderr).toBe(expectedCode);
  return result;
}

/** As `commitAndSync`, plus `writes`: the write requests, except those to Rungs' own state and Events. */
export async function commitAndCaptureWrites(env, files, expectedCode = 0) {
  let result = {};
  const writes = await env.captureWrites(async () => {
    result = await commitAndSync(env, files, expectedCode);
  });
  return {
    ...result,
    writes: writes.filter((write) => !/installations|create events|secrets\/(app-|rungs-)/.test(write)),
  };
}

export function listStepVersions({ steps }) {
  return steps.map(({ version }) => version);
}

export function getPhases({ apps }) {
  return Object.fromEntries(Object.values(apps).map(({ app, phase }) => [app, phase]));
}

/** Asserts that another sync succeeds with no write request and no status commit. */
export async function expectNoOpSync(env) {
  const commits = await env.repo.log('rungs-status');
  expect(commits).not.toEqual([]);
  expect(await env.captureWrites(() => commitAndSync(env, {}))).toEqual([]);
  expect(await env.repo.log('rungs-status')).toEqual(commits);
}
