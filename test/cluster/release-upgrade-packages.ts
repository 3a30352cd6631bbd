import { buildHookJob } from '../support/hooks.ts';
import {
  buildConfigMap,
  buildDeployment,
  buildJob,
  buildSecret,
  patchContainer,
  serializeManifests,
} from '../support/manifests.ts';

const VERSIONS = ['1.0.0', '1.1.0'];

/** One app for each renderer, since each computes its own input digest. */
export const APPS = ['plain', 'templated', 'kustomized', 'chart'];

export const PARAMETERS = {
  plain: '',
  templated: 'parameters: {size: large, password: planted-password, token: {secretRef: {name: issued, key: token}}}\n',
  kustomized: '',
  chart: 'parameters: {size: large}\n',
};

const CHART_SECRET = `apiVersion: v1
kind: Secret
metadata: {name: chart}
stringData: {password: {{ randAlphaNum 20 | quote }} }
`;

/** Jobs in the order in which a step runs them. Kustomize rejects an object that has only `generateName`. */
export function listHookNames(app) {
  return ['prepare', 'migrate', ...(app === 'kustomized' ? [] : ['seed']), 'verify'];
}

/** Each image is `APP-COMPONENT:VERSION`. `podAnnotations` maps a component to its Pods' annotations. */
function buildObjects(app, version, podAnnotations = {}) {
  const hooks = { prepare: ['pre', 1], migrate: ['pre', 2], verify: ['post', 1] };
  const jobs = listHookNames(app).map((name) => {
    const [image, pod] = [`${app}-${name}:${version}`, podAnnotations[name]];
    if (name === 'seed') return buildJob({ generateName: `${app}-seed-` }, image, { pod });
    const [phase, weight] = hooks[name];
    return buildHookJob(`${app}-${name}`, `${phase}-install,${phase}-upgrade`, image, { weight, pod });
  });
  const deployment = buildDeployment(app, `${app}-server:${version}`, { pod: podAnnotations.server });
  // A held Pod then fails the rollout, with no step timeout that a slow hook could also exceed.
  if (podAnnotations.server) deployment.spec.progressDeadlineSeconds = 1;
  return [deployment, buildConfigMap(app, { version }), ...jobs];
}

const FILE_BUILDERS = {
  plain: (objects) => ({ 'all.yaml': serializeManifests(...objects) }),
  templated(objects) {
    const env = [{ name: 'PASSWORD', value: `\${{ params.password }}` }];
    const secret = buildSecret('templated', { password: env[0].value, token: `\${{ params.token }}` });
    // A secret in a hook makes the hook's identity depend on the keyed digest.
    const withPassword = objects.map((object) => (object.kind === 'Job' ? patchContainer(object, { env }) : object));
    return {
      'params.yaml':
        'parameters: [{name: size}, {name: token}, {name: password, secret: true, required: true, immutable: true}]\n',
      'templates/all.yaml': serializeManifests(secret, ...withPassword),
    };
  },
  kustomized: ([deployment, ...objects]) => ({
    'kustomization.yaml': 'resources: [all.yaml]\nsecretGenerator: [{name: login, literals: [key=planted-key]}]\n',
    'all.yaml': serializeManifests(
      patchContainer(deployment, { envFrom: [{ secretRef: { name: 'login' } }] }),
      ...objects,
    ),
  }),
  chart([deployment, ...objects], version) {
    const { metadata } = deployment.spec.template;
    const checksum = '{{ include (print .Template.BasePath `/secret.yaml`) . | sha256sum }}';
    metadata.annotations = { ...metadata.annotations, 'checksum/secret': checksum };
    return {
      'Chart.yaml': `apiVersion: v2\nname: chart\nversion: ${version}\n`,
      'templates/secret.yaml': CHART_SECRET,
      'templates/all.yaml': serializeManifests(deployment, ...objects).replaceAll('rungs.dev/hook', 'helm.sh/hook'),
    };
  },
};

/** The packages of `APPS`. `podAnnotations[app][component]` applies to version 1.1.0 only. */
export function buildPackages(podAnnotations = {}) {
  const entries = APPS.flatMap((app) =>
    VERSIONS.flatMap((version) => {
      const objects = buildObjects(app, version, version === '1.1.0' ? podAnnotations[app] : undefined);
      const files = FILE_BUILDERS[app](objects, version);
      return Object.entries(files).map(([path, text]) => [`packages/${app}/${version}/${path}`, text]);
    }),
  );
  return Object.fromEntries(entries);
}
