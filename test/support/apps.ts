import { expect } from 'vitest';
import { buildPackage, serializeManifests } from './manifests.ts';

/** One package for each entry of `packages`, which maps a name to each version's objects. */
export function buildPackages(packages) {
  return Object.assign({}, ...Object.entries(packages).map(([name, versions]) => buildPackage(name, versions)));
}

/** The same app file for each of `apps`. */
export function buildAppFiles(env, apps, version, extraYaml = '') {
  return Object.assign({}, ...apps.map((app) => env.buildAppFile(app, version, extraYaml)));
}

/** A version of a package as a Helm chart. `templates` is template text, or objects. */
export function buildChartFiles(name, version, { templates, crds = [] }) {
  const directory = `packages/${name}/${version}`;
  return {
    [`${directory}/Chart.yaml`]: `apiVersion: v2\nname: ${name}\nversion: ${version}\n`,
    [`${directory}/templates/all.yaml`]: typeof templates === 'string' ? templates : serializeManifests(...templates),
    ...(crds.length > 0 && { [`${directory}/crds/all.yaml`]: serializeManifests(...crds) }),
  };
}

/** The first line of YAML for `key` that `message` suggests in backticks, so that a test can commit it verbatim. */
export function extractSuggestion(message, key) {
  const pattern = new RegExp(`\`(${key}: [^\`]+)\``);
  expect(message).toMatch(pattern);
  return `${pattern.exec(message)[1]}\n`;
}

/** By app, `phase installed`. */
export function summarizeApps({ apps }) {
  return Object.fromEntries(
    Object.values(apps).map(({ app, phase, installed }) => [app, `${phase} ${installed ?? '-'}`]),
  );
}

/** Commits `files`, runs `rungs sync`, and asserts `phase installed` for the apps in `expected`. */
export async function commitAndExpect(env, files, expected) {
  await env.repo.commit(files);
  const result = await env.sync();
  const messages = Object.values(result.apps).map(({ app, message }) => `${app}: ${message}`);
  expect(summarizeApps(result), messages.join('\n') || result.stderr).toMatchObject(expected);
  return result;
}

/** For `commitAndExpect`: the same `phase installed` for each of `apps`. */
export function mapAppsTo(apps, summary) {
  return Object.fromEntries(apps.map((app) => [app, summary]));
}

/** The sorted `Kind/name` of each object that the app's status lists as kept. */
export function listKept({ kept = [] }) {
  return kept.map((line) => line.split(/[ :]/)[0]).sort();
}
