import type { Capabilities } from '../../api/capabilities.ts';
import { collectProblems } from '../../api/problem.ts';
import type { Tree } from '../../api/tree.ts';
import { isOrdered } from '../../api/version.ts';

/** Each line becomes an argument of helm, so anything else in the file is ignored. */
const API_VERSION = /^[a-z\d][\w.-]{0,252}(\/\w{1,253}){0,2}$/;
const MAX_API_COUNT = 20_000;

/** The name has no `.yaml` extension, so no release reads it as an app's status. */
export function getCapabilitiesPath(cluster: string): string {
  return `${cluster}/capabilities`;
}

export function encodeCapabilities({ version, apiVersions }: Capabilities): Buffer {
  return Buffer.from(`${[version, ...apiVersions].join('\n')}\n`);
}

/** Undefined if the file is missing or does not start with a version. */
export async function readCapabilities(tree: Tree, cluster: string): Promise<Capabilities | undefined> {
  const bytes = await collectProblems([], () => tree.read(getCapabilitiesPath(cluster)));
  const [version = '', ...lines] = new TextDecoder().decode(bytes).split(/\r?\n/, MAX_API_COUNT);
  return isOrdered(version) ? { version, apiVersions: lines.filter((line) => API_VERSION.test(line)) } : undefined;
}
