// The inputs of test/fixtures/format-1/digests.json. Do not edit them: the expected values cannot be computed again.

export const DIGEST_KEY = Buffer.alloc(32, 7);
export const CLUSTER_NAME = 'production';
export const REVISION_ID = '141658278a';

const CONFIG_MAP = 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: web}\ndata: {old: "1", other: "2"}\n';

const PATCHES = `[
      {target: ConfigMap/web, merge: {data: {added: "3"}}},
      {target: ConfigMap/web, json: [{op: copy, from: /data/old, path: /data/copied}, {op: add, path: /data/new, value: "4"}]},
      {target: ConfigMap/TARGET, remove: true}]`;

const DECLARATION = `{name: NAME, description: The size., type: integer, default: 2, required: false, enum: [2, 4],
      immutable: true, secret: false, displayName: Size, hint: Even., group: main, advanced: true, trigger: update,
      forcePodRestart: true}`;

/** Every key of the released app schema except `sops`, which `ENCRYPTED_APP` gets. */
const FULL_APP = `$schema: app.schema.json
extends: _base.yaml
name: full
package: full
namespace: shop
version: 1.1.0
parameters: {tag: 1.10, shards: 4, password: example-password}
versions: {">=1.1": {parameters: {replicas: 4}}}
patches: ${PATCHES.replace('TARGET', 'unused')}
dependsOn: [minimal, {app: helm, version: ">=1"}]
window: {cron: "0 2 * * 6", duration: 4h, timezone: Europe/Berlin}
after: {cluster: staging, soak: 1h, match: [tag]}
timeout: 7m
suspend: true
serviceAccount: deployer
acceptImmutable: 1.1.0
acceptDowngrade: 1.1.0
acceptContent: 0123456789ab
replace: [Deployment/web]
adopt: {version: 1.0.0}
`;

/** Every key of the released package schema except `source`, which the other packages cover. */
const FULL_PACKAGE = `$schema: package.schema.json
path: deploy
versionLabel: example.com/version
upgrade:
  step: every
  maxJump: 2
  stops: ["1.1"]
  skip: [1.0.5]
  shortcuts: [{from: "1.0", to: "1.3"}]
  latestPatchFirst: true
  onSkip: refuse
  supports: 3
  downgrade: never
  soak: 5m
declare:
  - ${DECLARATION.replace('NAME', 'shards')}
  - {name: tag, type: string}
  - {name: color}
  - {name: password, secret: true}
versions:
  "1.1":
    from: ">=1.0.0"
    requires: {kubernetes: ">=1.30", apps: {minimal: ">=1"}}
    declare:
    - ${DECLARATION.replace('NAME', 'replicas')}
    patches: ${PATCHES.replace('TARGET', 'legacy').replaceAll(/added|copied|new/g, '$&ByPackage')}
    replace: [StatefulSet/db]
health: [{kind: Volume.example.com, all: true, ready: "self.status.ready", failed: "self.status.failed"}]
`;

function buildHook(metadata: string, events: string): string {
  return `---
apiVersion: batch/v1
kind: Job
metadata: {${metadata}, annotations: {helm.sh/hook: "${events}"}}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: "tool:1"}]}}}
`;
}

const TEMPLATES = `apiVersion: v1
kind: Secret
metadata: {name: credentials}
stringData: {password: "\${{ params.password }}"}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: with-secret}
data: {url: "db://user:\${{ params.password }}@db", tag: "\${{ params.tag }}"}
`;

export const FILES: Readonly<Record<string, string>> = {
  'apps/_base.yaml': 'parameters: {color: blue}\n',
  'apps/full.yaml': FULL_APP,
  'packages/full/package.yaml': FULL_PACKAGE,
  'packages/full/1.1.0/deploy/objects.yaml': [
    CONFIG_MAP,
    ...['unused', 'legacy'].map((name) => `---\n${CONFIG_MAP.replace('web', name)}`),
    buildHook('name: migrate', 'pre-install,pre-upgrade'),
    buildHook('generateName: verify-', 'pre-upgrade'),
  ].join(''),
  'packages/full/1.1.0/templates/secrets.yaml': TEMPLATES,
  'apps/minimal.yaml': 'version: 1.0.0\n',
  'packages/minimal/1.0.0/objects.yaml': CONFIG_MAP,
  'packages/encrypted/params.yaml': 'parameters: [{name: token}]\n',
  'packages/encrypted/1.0.0/objects.yaml': CONFIG_MAP,
  'apps/chart.yaml': 'version: 1.0.0\n',
  'packages/chart/1.0.0/Chart.yaml': 'apiVersion: v2\nname: chart\nversion: 1.0.0\n',
  'packages/chart/1.0.0/templates/objects.yaml': CONFIG_MAP,
  'apps/kustomized.yaml': 'version: 1.0.0\n',
  'packages/kustomized/1.0.0/kustomization.yaml': 'resources: [objects.yaml]\n',
  'packages/kustomized/1.0.0/objects.yaml': CONFIG_MAP,
  'apps/any.yaml': 'version: 2.0.0\n',
  'packages/any/package.yaml': 'source: {any: true}\n',
  'packages/any/templates/objects.yaml': CONFIG_MAP,
  'apps/helm.yaml': 'version: "1.2"\n',
  'packages/helm/package.yaml': 'source: {helm: {repo: "https://charts.example.com", chart: web}}\n',
  'apps/git.yaml': 'version: v1.2.3\n',
  'packages/git/package.yaml':
    'source: {git: {url: "https://git.example.com/web.git", tag: "web-{version}"}}\npath: deploy\n',
  'apps/urls.yaml': 'version: 1.0.0\n',
  'packages/urls/package.yaml': 'source: {urls: ["https://example.com/{version}/web.yaml"], versions: [1.0.0]}\n',
};

/** Encrypted by the test, as apps/encrypted.yaml. */
export const ENCRYPTED_APP = `version: 1.0.0
parameters: {token: example-token}
patches: [{target: ConfigMap/web, merge: {data: {key: example-key}}}]
`;
