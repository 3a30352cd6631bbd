import * as fc from 'fast-check';
import { buildHookJob, FAIL_ANNOTATIONS } from '../support/hooks.ts';
import { buildConfigMap, buildDeployment, buildPvc, serializeManifests } from '../support/manifests.ts';

export const APPS = ['ant', 'bee', 'cat'];
export const PASSWORD = 'never-to-be-printed';
/** Appears only in app files that must be rejected, so it must never reach the cluster. */
export const REJECTED_VALUE = 'refused-colour';
const VERSIONS = ['1.0.0', '1.1.0', '1.1.1', '1.2.0', '1.3.0', '1.4.0'];

/** Each invalid input as a change to the app file, with the strings that its error message must contain. */
export const INVALID_INPUTS = {
  syntax: { text: '\n{unclosed', names: ['apps/'] },
  parameters: { parameters: { shards: 9, colur: 'red' }, names: ['shards', 'colur'] },
  gap: { keys: { version: '1.6.0' }, names: ['1.5'] },
  downgrade: { keys: { version: '0.9.0' }, names: ['acceptDowngrade'] },
  patch: { keys: { patches: [{ target: 'Service/absent', merge: {} }] }, names: ['Service/absent'] },
};

/** The content of an app file. The migration of the minor version `failAt` fails. */
export interface DesiredSpec {
  readonly version: string;
  readonly colour: string;
  readonly replicas: number;
  readonly failAt?: string;
  readonly invalidInput?: keyof typeof INVALID_INPUTS;
  readonly removed?: boolean;
}

export const INITIAL_SPEC: DesiredSpec = { version: '1.0.0', colour: 'blue', replicas: 1 };
export const FIXED = { failAt: undefined, invalidInput: undefined, removed: false };

export function getMinor(version: string): number {
  return Number(version.split('.')[1]);
}

export function buildScenarioPackage(app: string) {
  const parameters = [
    { name: 'colour', type: 'string' },
    { name: 'failAt', type: 'string', default: 'none' },
    { name: 'shards', type: 'integer', default: 4, immutable: true },
    { name: 'password', secret: true },
  ];
  const buildObjects = (version) => {
    const pod = `\${{ params.failAt == '1.${getMinor(version)}' ? ${JSON.stringify(FAIL_ANNOTATIONS)} : {} }}`;
    return [
      buildDeployment(app, `${app}:${version}`),
      buildConfigMap(app, { colour: '${{ params.colour }}' }),
      buildConfigMap(`${app}-only-${version}`),
      { apiVersion: 'v1', kind: 'Secret', metadata: { name: app }, stringData: { password: '${{ params.password }}' } },
      buildHookJob(`${app}-migrate`, 'post-upgrade', `${app}:${version}`, { pod }),
      buildPvc(`${app}-data`),
      ...(version === '1.0.0' ? [buildPvc(`${app}-old-data`)] : []),
    ];
  };
  return Object.fromEntries([
    [`packages/${app}/package.yaml`, JSON.stringify({ declare: parameters })],
    ...['0.9.0', ...VERSIONS, '1.6.0'].map((version) => [
      `packages/${app}/${version}/templates/all.yaml`,
      serializeManifests(...buildObjects(version)),
    ]),
  ]);
}

export function buildScenarioAppFile(app: string, namespace: string, desired: DesiredSpec): string | null {
  if (desired.removed) return null;
  const { version, colour, failAt, replicas } = desired;
  const invalidInput = INVALID_INPUTS[desired.invalidInput];
  const file = {
    version,
    namespace,
    acceptDowngrade: version,
    parameters: {
      colour: invalidInput ? REJECTED_VALUE : colour,
      failAt,
      password: PASSWORD,
      ...invalidInput?.parameters,
    },
    patches: [{ target: `Deployment/${app}`, merge: { spec: { replicas } } }],
    ...invalidInput?.keys,
  };
  return JSON.stringify(file, null, 2) + (invalidInput?.text ?? '');
}

const app = fc.constantFrom(...APPS);
const version = fc.constantFrom(...VERSIONS);
const buildValidChange = (change) => fc.record(change).map((values) => ({ ...FIXED, ...values }));
const change = fc.oneof(
  { weight: 4, arbitrary: buildValidChange({ version }) },
  { weight: 2, arbitrary: buildValidChange({ version, failAt: fc.constantFrom('1.1', '1.2', '1.3') }) },
  { weight: 2, arbitrary: fc.record({ version, invalidInput: fc.constantFrom(...Object.keys(INVALID_INPUTS)) }) },
  fc.record({ version }),
  buildValidChange({ colour: fc.constantFrom('red', 'green', 'no', '010') }),
  buildValidChange({ replicas: fc.integer({ min: 1, max: 2 }) }),
  fc.constant({ removed: true }),
);
const round = fc.record({
  edits: fc.array(fc.tuple(app, change), { minLength: 1, maxLength: 3 }),
  drift: fc.array(fc.tuple(app, fc.constantFrom('scale', 'edit', 'delete')), { maxLength: 2 }),
  // In a race, the edits are pushed while `rungs run` is still reconciling the previous commit.
  mode: fc.constantFrom('sync', 'sync', 'crash', 'crash', 'race'),
  atWrite: fc.integer({ min: 2, max: 24 }),
  delivered: fc.boolean(),
});

/** Deterministic in `seed`. A shorter scenario is a prefix of a longer one. */
export function generateScenario(seed: number, length: number) {
  return fc.sample(round, { seed, numRuns: length, unbiased: true });
}
