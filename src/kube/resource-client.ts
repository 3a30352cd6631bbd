import { isBuiltIn } from '../api/built-in-kinds.ts';
import { formatObjectKey, getApiGroup, getObjectRef, type KubeObject, type ObjectRef } from '../api/object.ts';
import { deepMerge } from '../lib/deep-merge.ts';
import { getNestedField, getNestedMap, type Json, setNestedField } from '../lib/json.ts';
import { serializeAsYamlJson } from '../lib/yaml/json-subset.ts';
import { ApiError, hasStatus, ignoreStatusCodes } from './api-error.ts';
import type { ApiClient, ApiRequest } from './client.ts';
import { buildResourcePath, CRD, type Discovery, getGroupKind } from './discovery.ts';
import type { CachedObject } from './informer.ts';
import type { InformerCache } from './informer-cache.ts';
import { listAllPages } from './list-watch.ts';
import type { LiveObject } from './live-object.ts';
import type { Resource } from './resource.ts';
import { omitControllerOwnedFields, omitPlaceholderFields } from './ssa/conflicts.ts';
import { addManagedLabel, FIELD_MANAGER } from './ssa/managed-fields.ts';
import { listStalePolicyTypes } from './ssa/policy-types.ts';
import { listResetPatches } from './ssa/reset-fields.ts';
import { listLeftoverAccountFields } from './ssa/service-account-alias.ts';

const PATCH_MANAGER = `${FIELD_MANAGER}-handover`;

export const APPLY_PATCH = 'application/apply-patch+yaml';
export const MERGE_PATCH = 'application/merge-patch+json';

/**
 * Server-side apply rejects unknown fields regardless of `fieldValidation`. Validation would only parse the body a
 * second time to detect duplicate keys.
 */
export const APPLY_QUERY = { fieldManager: FIELD_MANAGER, fieldValidation: 'Ignore' } as const;

export interface ApplyOptions {
  readonly dryRun?: boolean;
  readonly repairing?: boolean;
  /** Fail with 409 if the object exists. */
  readonly createOnly?: boolean;
}

/** The limits of a client that acts for untrusted configuration. */
export interface Restrictions {
  /** The user to impersonate for writes and dry runs. */
  readonly user?: string;
  /** Whether `read` impersonates `user` too. */
  readonly readsAsUser?: boolean;
  /** Applied to every request. Throws to refuse one. */
  readonly admit?: (request: ApiRequest) => ApiRequest;
  /** The objects that `listVisible` omits. */
  readonly isHidden?: (ref: ObjectRef) => boolean;
  /** The namespaces that `listVisible` covers. Undefined for all. */
  readonly namespaces?: readonly string[];
}

/** A dynamic client for objects of any kind. Write responses update the informer cache. */
export class ResourceClient {
  /** Keeps the original identity, so that safety checks see every object. */
  readonly client: ApiClient;
  /** The client of `read`. */
  readonly readClient: ApiClient;
  readonly discovery: Discovery;
  readonly informers: InformerCache;

  readonly #writeClient: ApiClient;
  readonly #restrictions: Restrictions;

  constructor(client: ApiClient, discovery: Discovery, informers: InformerCache, restrictions: Restrictions = {}) {
    const { user, readsAsUser, admit } = restrictions;
    this.client = admit ? client.withOptions({ admit }) : client;
    this.#writeClient = user ? this.client.withOptions({ impersonate: user }) : this.client;
    this.readClient = readsAsUser ? this.#writeClient : this.client;
    this.#restrictions = restrictions;
    this.discovery = discovery;
    this.informers = informers;
  }

  restrict(restrictions: Restrictions): ResourceClient {
    return new ResourceClient(this.client, this.discovery, this.informers, { ...this.#restrictions, ...restrictions });
  }

  /** Passes the API server's warnings to `onWarning`. */
  withWarningListener(onWarning: (text: string) => void): ResourceClient {
    return new ResourceClient(
      this.client.withOptions({ onWarning }),
      this.discovery,
      this.informers,
      this.#restrictions,
    );
  }

  /** Sends every request as the impersonated user, for reads that untrusted configuration requests. */
  withImpersonatedReads(): ResourceClient {
    return new ResourceClient(this.#writeClient, this.discovery, this.informers, this.#restrictions);
  }

  /** Reads with the original identity, for safety checks that reveal no field of an object. */
  withOwnReads(): ResourceClient {
    return this.restrict({ readsAsUser: false });
  }

  async read(apiVersion: string, ref: ObjectRef): Promise<LiveObject | undefined> {
    const resource = await this.discovery.findWithVersionFallback(apiVersion, ref.kind);
    if (!resource) return undefined;
    const get = (client: ApiClient): Promise<LiveObject | undefined> =>
      ignoreStatusCodes(client.request({ method: 'GET', path: buildResourcePath(resource, ref) }), 404);
    return get(this.readClient).catch(async (error) => {
      // An absent object has nothing to reveal, and the dry run of its creation reports the missing permission.
      if (hasStatus(error, 403) && this.readClient !== this.client && !(await get(this.client))) return undefined;
      throw error;
    });
  }

  /** Throws a 403 unless the impersonated user, if there is one, may get `ref`. */
  async authorizeRead(apiVersion: string, ref: ObjectRef): Promise<void> {
    if (this.#restrictions.user || this.#restrictions.isHidden?.(ref))
      await this.withImpersonatedReads().read(apiVersion, ref);
  }

  /** Throws a 403 unless the impersonated user may list all that `listVisible` returns. */
  async authorizeList(resource: Resource): Promise<void> {
    for (const namespace of (resource.namespaced && this.#restrictions.namespaces) || ['']) {
      const path = buildResourcePath(resource, { namespace });
      await this.#writeClient.request({ method: 'GET', path, query: { limit: 1 } });
    }
  }

  /** The objects of a kind that the restrictions allow, from a shared informer that uses the original identity. */
  async listVisible(resource: Resource): Promise<CachedObject[]> {
    const { isHidden, namespaces } = this.#restrictions;
    const isVisible = (ref: ObjectRef): boolean =>
      !isHidden?.(ref) && (ref.namespace === '' || (namespaces?.includes(ref.namespace) ?? true));
    return (await this.informers.listUnfiltered(resource)).filter(
      ({ object }) => object && isVisible(getObjectRef(object)),
    );
  }

  async list(apiVersion: string, kind: string, namespace: string, labelSelector?: string): Promise<LiveObject[]> {
    const resource = await this.discovery.findWithVersionFallback(apiVersion, kind);
    if (!resource) return [];
    const { items } = await listAllPages(this.client, {
      path: buildResourcePath(resource, { namespace }),
      query: { labelSelector },
    });
    return items.map((item) => ({ ...item, apiVersion: resource.apiVersion, kind }));
  }

  /** Server-side apply, which also removes the fields that an apply alone would leave behind. */
  async apply(object: KubeObject, options: ApplyOptions = {}): Promise<LiveObject> {
    const applied = await this.#applyWithReset(object, options);
    // Drift correction restarts no Pod for a field that an earlier step left.
    if (options.repairing) return applied;
    const leftovers = [...listLeftoverAccountFields(applied, object), ...listStalePolicyTypes(applied)];
    if (leftovers.length === 0) return applied;
    if (options.dryRun) return leftovers.reduce((result, path) => setNestedField(result, path, undefined), applied);
    return this.patch(
      applied,
      leftovers.map((path) => ({ op: 'remove', path: `/${path.join('/')}` })),
    );
  }

  /** If leftover fields make the merged object invalid, they are reset first: see `listResetPatches`. */
  async #applyWithReset(object: KubeObject, options: ApplyOptions): Promise<LiveObject> {
    try {
      return await this.#sendApply(object, options);
    } catch (error) {
      const canReset = hasStatus(error, 422) && !options.createOnly;
      const live = canReset ? await this.read(object.apiVersion, getObjectRef(object)) : undefined;
      if (!live || !canReset) throw error;
      const { dryRun, repairing = false } = options;
      const desired = omitControllerOwnedFields(omitPlaceholderFields(object), { live, autoscaled: false, repairing });
      for (const patch of listResetPatches(live, desired, error.invalidFields)) {
        const reset = await ignoreStatusCodes(this.patch(live, patch, options), 400, 422);
        if (!reset) continue;
        if (dryRun) return deepMerge(reset, object) as LiveObject;
        return this.#releasePatchedFields(await this.#sendApply(object, options));
      }
      throw error;
    }
  }

  /** A field that PATCH_MANAGER shares with the apply would survive its removal from the manifest. */
  async #releasePatchedFields(applied: LiveObject): Promise<LiveObject> {
    const index = applied.metadata.managedFields?.findIndex(({ manager }) => manager === PATCH_MANAGER) ?? -1;
    if (index === -1) return applied;
    const path = `/metadata/managedFields/${index}`;
    return this.patch(applied, [
      { op: 'test', path: `${path}/manager`, value: PATCH_MANAGER },
      { op: 'remove', path },
    ]).catch(async (error) => {
      // The failed `test` means that another manager's entry has moved this one.
      const live = hasStatus(error, 422) && (await this.read(applied.apiVersion, getObjectRef(applied)));
      if (!live || live.metadata.resourceVersion === applied.metadata.resourceVersion) throw error;
      return this.#releasePatchedFields(live);
    });
  }

  /**
   * First without `force`, so that the common case is one request. On a conflict, the fields that a controller is
   * expected to own are omitted and the others are forced.
   */
  async #sendApply(
    object: KubeObject,
    { dryRun = false, repairing = false, createOnly = false }: ApplyOptions,
  ): Promise<LiveObject> {
    const resource = await this.#resolveResource(object);
    const send = (body: KubeObject, force: boolean): Promise<LiveObject> =>
      this.#writeClient.request({
        method: 'PATCH',
        path: buildResourcePath(resource, getObjectRef(object)),
        query: { ...APPLY_QUERY, force: force || undefined, dryRun: dryRun ? 'All' : undefined },
        contentType: APPLY_PATCH,
        // The server parses the body of an apply as YAML, even if it is JSON.
        body: serializeAsYamlJson(body),
      });
    const desired = addManagedLabel(omitPlaceholderFields(object));
    const applyWithoutForce = (): Promise<LiveObject | undefined> => ignoreStatusCodes(send(desired, false), 409);
    // No object has resource version 1, so with it an apply either creates the object or conflicts.
    const create = (): Promise<LiveObject> =>
      send(setNestedField(desired, ['metadata', 'resourceVersion'], '1'), false);
    let applied = await (createOnly ? create() : applyWithoutForce()).catch(async (error) => {
      if (dryRun || createOnly || !hasStatus(error, 500) || !(await this.#repairManagedFieldsVersions(object)))
        throw error;
      return applyWithoutForce();
    });
    if (applied === undefined) {
      const live = await this.read(object.apiVersion, getObjectRef(object));
      const autoscaled =
        getNestedField(object, 'spec', 'replicas') !== undefined && (await this.isAutoscaled(getObjectRef(object)));
      applied = await send(live ? omitControllerOwnedFields(desired, { live, autoscaled, repairing }) : desired, true);
    }
    if (dryRun) return applied;
    this.informers.observe(resource, applied);
    if (getGroupKind(object) === CRD) this.discovery.invalidateGroup(String(getNestedField(object, 'spec', 'group')));
    return applied;
  }

  /** Creates a Namespace without MANAGED_LABEL, unless it exists. */
  async createNamespace(name: string): Promise<void> {
    const body = { apiVersion: 'v1', kind: 'Namespace', metadata: { name } };
    const resource = await this.#resolveResource(body);
    const created = await ignoreStatusCodes(
      this.#writeClient.request<LiveObject>({ method: 'POST', path: buildResourcePath(resource), body }),
      409,
    );
    if (created) this.informers.observe(resource, created);
  }

  /** Throws unless `object` is valid as a new object. The server validates it before it checks for a name conflict. */
  async dryRunCreate(object: KubeObject): Promise<void> {
    const path = buildResourcePath(await this.#resolveResource(object), { namespace: object.metadata.namespace });
    const query = { dryRun: 'All', fieldValidation: 'Strict' };
    // With `generateName`, the server answers a name conflict with Retry-After, and the client would retry.
    const metadata = { ...object.metadata, ...(object.metadata.name && { generateName: undefined }) };
    const body = omitPlaceholderFields({ ...object, metadata });
    await ignoreStatusCodes(this.#writeClient.request({ method: 'POST', path, query, body }), 409);
  }

  /** `object` with the server's defaults and no other field. Undefined if the server rejects the dry run. */
  async dryRunReplace(object: KubeObject): Promise<LiveObject | undefined> {
    const path = buildResourcePath(await this.#resolveResource(object), getObjectRef(object));
    const request = this.#writeClient.request<LiveObject>({
      method: 'PUT',
      path,
      query: { dryRun: 'All' },
      body: object,
    });
    return ignoreStatusCodes(request, 400, 403, 409, 422);
  }

  /** Sends a JSON patch if `body` is a list and a merge patch otherwise, as a field manager that drift checks ignore. */
  async patch(object: LiveObject, body: Json, { dryRun }: Pick<ApplyOptions, 'dryRun'> = {}): Promise<LiveObject> {
    const resource = await this.#resolveResource(object);
    const patched = await this.#writeClient.request<LiveObject>({
      method: 'PATCH',
      path: buildResourcePath(resource, getObjectRef(object)),
      query: { fieldManager: PATCH_MANAGER, dryRun: dryRun ? 'All' : undefined },
      contentType: Array.isArray(body) ? 'application/json-patch+json' : MERGE_PATCH,
      body,
    });
    if (!dryRun && this.informers.get(formatObjectKey(getObjectRef(patched))))
      this.informers.observe(resource, patched);
    return patched;
  }

  /** Deletes with a UID precondition, so that a newer object of the same name is never deleted. */
  async delete(object: LiveObject, propagationPolicy: 'Background' | 'Foreground' | 'Orphan'): Promise<void> {
    const path = buildResourcePath(await this.#resolveResource(object), getObjectRef(object));
    const body = { propagationPolicy, preconditions: { uid: object.metadata.uid } };
    await ignoreStatusCodes(this.#writeClient.request({ method: 'DELETE', path, body }), 404, 409);
    this.informers.evict(object);
  }

  async isAutoscaled({ group, kind, namespace, name }: ObjectRef): Promise<boolean> {
    const autoscalers = await ignoreStatusCodes(this.list('autoscaling/v2', 'HorizontalPodAutoscaler', namespace), 403);
    return (autoscalers ?? []).some((autoscaler) => {
      const target = getNestedMap(autoscaler, 'spec', 'scaleTargetRef');
      const targetGroup = getApiGroup(String(target.apiVersion ?? `${group}/`));
      return target.kind === kind && target.name === name && targetGroup === group;
    });
  }

  /**
   * An apply to a custom resource fails with 500 while a managedFields entry has an `apiVersion` that the CRD no longer
   * serves, and the server never repairs this. Returns whether an entry was rewritten.
   */
  async #repairManagedFieldsVersions(object: KubeObject): Promise<boolean> {
    const { apiVersion, kind } = object;
    const live = isBuiltIn(getGroupKind(object))
      ? undefined
      : await ignoreStatusCodes(this.read(apiVersion, getObjectRef(object)), 500, 503);
    const operations: Json[] = [];
    for (const [index, entry] of (live?.metadata.managedFields ?? []).entries()) {
      if (await this.discovery.find(String(entry.apiVersion), kind)) continue;
      operations.push({ op: 'replace', path: `/metadata/managedFields/${index}/apiVersion`, value: apiVersion });
    }
    if (live === undefined || operations.length === 0) return false;
    await this.patch(live, [
      { op: 'replace', path: '/metadata/resourceVersion', value: live.metadata.resourceVersion },
      ...operations,
    ]);
    return true;
  }

  async #resolveResource({ apiVersion, kind }: KubeObject): Promise<Resource> {
    const resource = await this.discovery.find(apiVersion, kind);
    if (resource) return resource;
    throw new ApiError(404, JSON.stringify({ message: `the cluster does not serve ${kind} in ${apiVersion}` }));
  }
}
