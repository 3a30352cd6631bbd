// Digests are stored in records, gate promotion and seed Job names. Each lists its inputs under their format 1 names,
// so that renaming a TypeScript field changes none of them. A new input must be undefined for a file that omits it.
import { createHash, createHmac, randomBytes } from 'node:crypto';
import type { App, Patch } from '../api/app.ts';
import type { Check } from '../api/check.ts';
import { HOOK_TOKEN_LENGTH, type HookEvent } from '../api/hook.ts';
import type { KubeObject } from '../api/object.ts';
import type { Declaration, Package, Source } from '../api/package.ts';
import type { Problem } from '../api/problem.ts';
import { canonicalJson, getNestedField } from '../lib/json.ts';
import type { Origin } from './types.ts';

const DIGEST_LENGTH = 16;

const unkeyedDigests = new WeakMap<KubeObject, string>();

export function computeDigest(text: string): string {
  return createHash('sha256').update(text).digest('base64url').slice(0, DIGEST_LENGTH);
}

export function computeInputsDigest(settings: string, target: string | undefined, content: string | undefined): string {
  return computeDigest(`${settings} ${target} ${content}`);
}

export function computeOriginDigest({ repository, branch, path }: Origin): string {
  return computeDigest(JSON.stringify({ repository, branch, path }));
}

export function computeHooksDigest(hooks: readonly { readonly digest: string }[]): string | undefined {
  return hooks.length > 0 ? computeDigest(hooks.map(({ digest }) => digest).join()) : undefined;
}

/** Identifies one run of a hook. `revisionId` is random, so no two apps or steps share a token. */
export function computeHookToken(revisionId: string, event: HookEvent | undefined, hookDigest: string): string {
  return createHash('sha256').update(`${revisionId} ${event} ${hookDigest}`).digest('hex').slice(0, HOOK_TOKEN_LENGTH);
}

function encodePatch(patch: Patch): unknown {
  const { target } = patch;
  if ('merge' in patch) return { target, merge: patch.merge };
  return 'json' in patch ? { target, json: patch.json } : { target, remove: true };
}

function encodeCheck({ name, when, objects, prometheus, expression, message, gracePeriodMs }: Check): unknown {
  const query = objects && { kind: objects.kind, namespace: objects.namespace, labelSelector: objects.labelSelector };
  return {
    name,
    when,
    objects: query,
    prometheus: prometheus && { query: prometheus.query },
    expression,
    message,
    gracePeriodMs,
  };
}

function encodeApp(app: App): unknown {
  const { window, after, adopt } = app;
  return {
    name: app.name,
    package: app.package,
    namespace: app.namespace,
    version: app.version,
    path: app.path,
    releaseName: app.releaseName,
    parameters: app.parameters,
    versions: app.versions.map(({ range, parameters, prune }) => ({ range, parameters, prune })),
    patches: app.patches.map(encodePatch),
    dependsOn: app.dependsOn.map(({ app: name, version }) => ({ app: name, version })),
    window: window && { cron: window.cron, durationMs: window.durationMs, timezone: window.timezone },
    after: after && {
      cluster: after.clusters.length === 1 ? after.clusters[0] : after.clusters,
      soakMs: after.soakMs,
      match: after.match,
    },
    // Editing these must not void an approval, restart a promotion, or supersede a step that is running.
    freeze: undefined,
    approval: undefined,
    timeoutMs: app.timeoutMs,
    suspend: app.suspend,
    serviceAccount: app.serviceAccount,
    tenant: app.tenant && { namespaces: app.tenant.namespaces },
    acceptImmutable: app.acceptImmutable,
    acceptDowngrade: app.acceptDowngrade,
    acceptContent: app.acceptContent,
    replace: app.replace,
    adopt: adopt && { version: adopt.version, objects: adopt.objects },
    allowUninstall: app.allowUninstall,
    backup: app.backup && { volumeSnapshotClass: app.backup.volumeSnapshotClass, keep: app.backup.keep },
    onFailure: app.onFailure,
    checks: app.checks?.map(encodeCheck),
    skipChecks: app.skipChecks,
    file: app.file,
    locate: null,
    encrypted: app.encrypted,
    typed: app.typed,
    patchSecrets: app.patchSecrets,
    placeholders: app.placeholders,
  } satisfies Record<keyof App, unknown>;
}

/** The keys that permit or schedule a step, or say what happens around it. None can make a failed step succeed. */
const WITHOUT_POLICY_KEYS: Partial<App> = {
  window: undefined,
  after: undefined,
  suspend: false,
  acceptImmutable: undefined,
  acceptDowngrade: undefined,
  acceptContent: undefined,
  adopt: undefined,
  allowUninstall: undefined,
  backup: undefined,
  onFailure: undefined,
  file: '',
};

function encodeSource(source: Source): unknown {
  if (source.kind === 'helm')
    return {
      kind: 'helm',
      repo: source.repo,
      chart: source.chart,
      verify: source.verify && { publicKeyFile: source.verify.publicKeyFile },
      digests: source.digests,
    };
  if (source.kind === 'path') return { kind: 'path', directory: source.directory };
  if (source.kind === 'git') return { kind: 'git', url: source.url, tag: source.tag };
  if (source.kind === 'urls') return { kind: 'urls', urls: source.urls, versions: source.versions };
  return { kind: source.kind === 'any' ? 'any' : 'folder' };
}

function encodeDeclaration(declaration: Declaration): unknown {
  const { name, description, type, required, immutable, secret, at } = declaration;
  const values = { default: declaration.default, enum: declaration.enum };
  return { name, description, type, ...values, required, immutable, secret, at: { file: at.file, line: at.line } };
}

function encodePackage(pkg: Package): unknown {
  // An entry's keys are no input, so that a newer catalog leaves every installed app up to date.
  if (pkg.catalog) return { name: pkg.name, ownKeys: pkg.catalog.ownKeys };
  const { rulesOn, minAgeMs, lockstep } = pkg.upgrade;
  const { step, maxJump, stops, skip, shortcuts, latestPatchFirst, onSkip, supports, downgrade, soakMs } = pkg.upgrade;
  return {
    name: pkg.name,
    folder: `packages/${pkg.name}`,
    source: encodeSource(pkg.source),
    path: pkg.path,
    versionLabel: pkg.versionLabel,
    crds: pkg.crds,
    reversibleHooks: pkg.reversibleHooks,
    upgrade: {
      step,
      maxJump,
      stops,
      skip,
      shortcuts,
      latestPatchFirst,
      onSkip,
      supports,
      downgrade,
      soakMs,
      rulesOn,
      minAgeMs,
      lockstep,
    },
    declare: pkg.declare.map(encodeDeclaration),
    versions: pkg.versions.map(
      ({ range, from, requires, declare, patches, replace, prune, checks, avoid, tested, notes, url }) => ({
        avoid,
        tested: tested && { kubernetes: tested.kubernetes },
        notes,
        url,
        range,
        from,
        requires: { kubernetes: requires.kubernetes, apps: requires.apps },
        declare: declare.map(encodeDeclaration),
        patches: patches.map(encodePatch),
        replace,
        prune,
        checks: checks?.map(encodeCheck),
      }),
    ),
    health: pkg.health.map(({ kind, all, ready, failed }) => ({ kind, all, ready, failed })),
    checks: pkg.checks?.map(encodeCheck),
    locate: null,
  } satisfies Record<
    Exclude<keyof Package, 'directory' | 'blankFile' | 'catalog' | 'releaseMetadata'> | 'folder',
    unknown
  >;
}

/** HMAC digests of content that may hold secrets, so that a record offers nothing to test guesses against. */
export class KeyedDigests {
  readonly #key: Buffer;
  /** Identifies the key without revealing it. */
  readonly keyId: string;

  /** The default key is random, so its digests match nothing that is stored. */
  constructor(key: Buffer = randomBytes(32)) {
    this.#key = key;
    this.keyId = this.#digest('key id');
  }

  digestApp(app: App): string {
    return this.#digest(canonicalJson(encodeApp(app)));
  }

  digestSettings(app: App, pkg: Package, clusterName: string): string {
    return this.#digest(canonicalJson([encodeApp(app), encodePackage(pkg), clusterName]));
  }

  /** See `StepInputs`. */
  digestStepSettings(app: App, pkg: Package, clusterName: string): string {
    return this.digestSettings({ ...app, ...WITHOUT_POLICY_KEYS }, pkg, clusterName);
  }

  digestReference(objectKey: string, entry: string, value: string): string {
    return this.#digest(canonicalJson([objectKey, entry, value]));
  }

  /** For a package that starts from a catalog entry, covers only what its own file says about the source. */
  digestSource({ source, path, catalog }: Package): string {
    const getOwnValue = (...keys: string[]): unknown => getNestedField(catalog?.ownKeys, ...keys) ?? null;
    if (catalog)
      return this.#digest(
        canonicalJson([catalog.name, getOwnValue('source'), getOwnValue('path'), getOwnValue('upgrade', 'rulesOn')]),
      );
    return this.#digest(canonicalJson([encodeSource(source), path]));
  }

  digestProblems(problems: readonly Problem[]): string {
    return this.#digest(canonicalJson(problems.map(({ code, at, message, fix }) => ({ code, at, message, fix }))));
  }

  /** Only an object that holds one of `secrets` gets a keyed digest, so that losing the key reruns no other Job. */
  digestObject(object: KubeObject, secrets: readonly string[]): string {
    // Versions of a chart share their unchanged CRDs, which are large.
    if (secrets.length === 0 && object.kind !== 'Secret')
      return unkeyedDigests.getOrInsertComputed(object, () => computeDigest(canonicalJson(object)));
    const text = canonicalJson(object);
    const isKeyed = object.kind === 'Secret' || secrets.some((secret) => text.includes(secret));
    return isKeyed ? this.#digest(text) : computeDigest(text);
  }

  #digest(text: string): string {
    return createHmac('sha256', this.#key).update(text).digest('base64url').slice(0, DIGEST_LENGTH);
  }
}
