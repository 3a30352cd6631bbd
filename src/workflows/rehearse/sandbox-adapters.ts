import type { App } from '../../api/app.ts';
import type { KubeObject } from '../../api/object.ts';
import type { Package } from '../../api/package.ts';
import type { Tree } from '../../api/tree.ts';
import { ConfigReader } from '../../config/index.ts';
import { CRD, getGroupKind } from '../../kube/index.ts';
import { getNestedField, isList, isMap, setNestedField } from '../../lib/json.ts';
import { isCustomResourceRun } from '../../planner/index.ts';
import type { RenderRequest, RenderResult } from '../../render/index.ts';
import { Renderer } from '../../render/index.ts';

/** Returns the apps of a rehearsal, and their packages without the rules that need a real cluster. */
export class SandboxConfigReader extends ConfigReader {
  readonly #apps: App[];
  readonly #isSetup: boolean;

  /** With `isSetup`, ignores `skip` and `requires`, so that the applied version can be installed. */
  constructor(apps: App[], { isSetup }: { readonly isSetup: boolean }) {
    super();
    this.#apps = apps;
    this.#isSetup = isSetup;
  }

  override async readApps(): ReturnType<ConfigReader['readApps']> {
    return { found: true, apps: this.#apps, broken: [] };
  }

  override async readPackage(tree: Tree, name: string): Promise<Package> {
    const pkg = await super.readPackage(tree, name);
    const isSetup = this.#isSetup;
    return {
      ...pkg,
      health: [],
      checks: undefined,
      upgrade: { ...pkg.upgrade, soakMs: 0, lockstep: undefined, skip: isSetup ? [] : pkg.upgrade.skip },
      versions: pkg.versions.map((rule) => ({
        ...rule,
        checks: undefined,
        avoid: isSetup ? undefined : rule.avoid,
        requires: { apps: isSetup ? {} : rule.requires.apps },
      })),
    };
  }
}

/** Removes the dependency of `object` on a server in a container. Undefined for an aggregated APIService. */
function removeServerDependencies(object: KubeObject): KubeObject | undefined {
  const kind = getGroupKind(object);
  if (kind === 'APIService.apiregistration.k8s.io' && getNestedField(object, 'spec', 'service')) return undefined;
  if (kind === CRD && getNestedField(object, 'spec', 'conversion', 'strategy') === 'Webhook') {
    return setNestedField(object, ['spec', 'conversion'], { strategy: 'None' });
  }
  const { webhooks } = object;
  if (!kind.endsWith('WebhookConfiguration.admissionregistration.k8s.io') || !isList(webhooks)) return object;
  // A webhook's URL may point to a production server, which must not receive a rehearsal's objects.
  const never = { matchExpressions: [{ key: 'rungs.dev/never-set', operator: 'Exists' }] };
  return { ...object, webhooks: webhooks.map((hook) => (isMap(hook) ? { ...hook, objectSelector: never } : hook)) };
}

/** Disables the rendered webhooks and aggregated APIs, which have no server in a sandbox. */
export class SandboxRenderer extends Renderer {
  override async render(request: RenderRequest): Promise<RenderResult> {
    const rendered = await super.render(request);
    const adaptManifests = <T extends { object: KubeObject }>(manifests: readonly T[]): T[] =>
      manifests.flatMap((manifest) => {
        const object = removeServerDependencies(manifest.object);
        return object ? [{ ...manifest, object }] : [];
      });
    // No operator would complete a backup that is a custom resource.
    const hooks = rendered.hooks.map((hook) =>
      isCustomResourceRun(hook) ? { ...hook, events: hook.events.filter((event) => event !== 'backup') } : hook,
    );
    return { ...rendered, objects: adaptManifests(rendered.objects), hooks: adaptManifests(hooks) };
  }
}
