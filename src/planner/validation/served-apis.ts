import { formatKindName } from '../../api/object.ts';
import type { Problem } from '../../api/problem.ts';
import { describeVersion } from '../../api/version.ts';
import type { ResourceClient } from '../../kube/index.ts';
import { CRD, getCrdGroupKind, getGroupKind, hasStatus, listCrdResources } from '../../kube/index.ts';
import { getNestedField } from '../../lib/json.ts';
import type { DesiredObject, Step } from '../desired/step.ts';

/** The APIs that the CRDs and APIServices on an upgrade path provide. A CRD overrides discovery for its kind. */
export class ProvidedApis {
  readonly #kinds = new Map<string, readonly string[]>();
  readonly #apiVersions = new Set<string>();

  add(objects: readonly DesiredObject[]): this {
    for (const { object } of objects) {
      const kind = getGroupKind(object);
      if (kind === CRD) {
        const served = listCrdResources(object).map(({ apiVersion }) => apiVersion);
        this.#kinds.set(getCrdGroupKind(object), served);
      } else if (kind === 'APIService.apiregistration.k8s.io') {
        this.#apiVersions.add(
          `${getNestedField(object, 'spec', 'group')}/${getNestedField(object, 'spec', 'version')}`,
        );
      }
    }
    return this;
  }

  /** Undefined if no CRD or APIService on the path covers the object. */
  serves({ object }: DesiredObject): boolean | undefined {
    if (this.#apiVersions.has(object.apiVersion)) return true;
    return this.#kinds.get(getGroupKind(object))?.includes(object.apiVersion);
  }
}

/** One problem for each unserved API that `step` uses. Without `objects`, checks only against `provided`. */
export async function checkServedApis(
  objects: ResourceClient | undefined,
  step: Step,
  provided: ProvidedApis,
): Promise<Problem[]> {
  const users = new Map<string, DesiredObject>();
  for (const desired of [...step.objects, ...step.hooks])
    users.set(`${desired.object.apiVersion} ${desired.object.kind}`, desired);
  const problems: Problem[] = [];
  for (const desired of users.values()) {
    const { apiVersion, kind } = desired.object;
    const isProvided = provided.serves(desired);
    if (isProvided ?? (objects === undefined || (await isServed(objects, desired)))) continue;
    const alternative =
      isProvided === undefined ? await objects?.discovery.findInGroup(desired.ref.group, kind) : undefined;
    const server =
      isProvided === undefined ? 'neither the cluster nor an earlier step serves' : "the app's own CRD does not serve";
    problems.push({
      code: 'UnservedApi',
      prerequisite: isProvided === undefined ? getGroupKind(desired.object) : undefined,
      at: desired.at,
      message: `${describeVersion(step.version, 'The app')} has ${formatKindName(desired.ref)} in ${apiVersion}, which ${server}.`,
      fix: alternative
        ? `Use a release that has it in ${alternative.apiVersion}, or patch its apiVersion.`
        : 'Install what serves it and name that app in `dependsOn`, use another release, or remove the object with a patch.',
    });
  }
  return problems;
}

async function isServed({ discovery }: ResourceClient, { object }: DesiredObject): Promise<boolean> {
  try {
    return (await discovery.find(object.apiVersion, object.kind)) !== undefined;
  } catch (error) {
    // An aggregated API that is temporarily unavailable counts as served.
    if (hasStatus(error, 503)) return true;
    throw error;
  }
}
