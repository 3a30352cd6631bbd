import type { App, Locate } from '../../src/api/app.ts';
import type { Declaration, Package, UpgradeRules, VersionRule } from '../../src/api/package.ts';

/** Puts the keys where the line would be, so that a test can see which key a problem points at. */
function createLocator(file: string): Locate {
  return (...keys) => ({ file: `${file}#${keys.join('/')}` });
}

export function createApp(keys: Partial<App> = {}): App {
  return {
    name: 'web',
    package: 'web',
    namespace: 'web',
    version: '1.0.0',
    parameters: {},
    versions: [],
    patches: [],
    dependsOn: [],
    timeoutMs: 600_000,
    suspend: false,
    replace: [],
    file: 'apps/web.yaml',
    locate: createLocator('apps/web.yaml'),
    encrypted: [],
    typed: {},
    ...keys,
  };
}

export type RuleKeys = Partial<VersionRule> & { readonly range: string };

export function createPackage(upgrade: Partial<UpgradeRules> = {}, versions: readonly RuleKeys[] = []): Package {
  return {
    name: 'web',
    directory: 'packages/web',
    source: { kind: 'directory' },
    path: '',
    versionLabel: 'app.kubernetes.io/version',
    upgrade: {
      step: 'minor',
      maxJump: 1,
      stops: [],
      skip: [],
      shortcuts: [],
      latestPatchFirst: false,
      onSkip: 'walk',
      downgrade: 'patch',
      soakMs: 0,
      ...upgrade,
    },
    declare: [],
    versions: versions.map((rule) => ({ requires: { apps: {} }, declare: [], patches: [], replace: [], ...rule })),
    health: [],
    locate: createLocator('packages/web/package.yaml'),
  };
}

export function declared(name: string, keys: Partial<Declaration> = {}): Declaration {
  return { name, required: false, immutable: false, secret: false, at: { file: 'params.yaml', line: 1 }, ...keys };
}

/** Splits a space-separated list. */
export function splitWords(text: string): string[] {
  return text.split(' ').filter(Boolean);
}
