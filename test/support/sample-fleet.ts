import { buildSyncedStatus } from './statuses.ts';

const COMMIT = '3f2a9c41d07be5a8';

function buildStatus(app, version, fields = {}) {
  const base = { installed: version, target: version, message: `${version} is healthy.`, package: app, namespace: app };
  return buildSyncedStatus(app, { ...base, commit: COMMIT, healthySince: '2027-01-04T09:00:00.000Z', ...fields });
}

function buildStep(from, version, minute, fields = {}) {
  const [started, finished] = [`${minute}:00`, `${minute + 1}:37`].map((time) => `2027-01-08T01:${time}.000Z`);
  return { from, version, commit: COMMIT, started, finished, ...fields };
}

function buildWaitingStatus(app, installed, remaining, wait, message, fields = {}) {
  return buildStatus(app, installed, {
    phase: 'Waiting',
    remaining,
    target: remaining.at(-1),
    wait,
    message,
    ...fields,
  });
}

const FAILED = buildStatus('longhorn', '1.9.2', {
  phase: 'Failed',
  attempted: '1.10.1',
  target: '1.11.0',
  remaining: ['1.10.1', '1.11.0'],
  newest: { version: '1.11.0', behind: 3 },
  healthySince: undefined,
  failedAt: '2027-01-08T01:44:10.000Z',
  reversible: false,
  irreversibleReasons: ['it changes CustomResourceDefinition/volumes.longhorn.io'],
  message: 'Not healthy after 10m: DaemonSet/longhorn-manager has 4 of 6 Pods ready',
  unhealthy: ['DaemonSet/longhorn-manager has 4 of 6 Pods ready (CrashLoopBackOff)'],
  checks: [
    {
      name: 'no-faulted-volumes',
      when: 'after',
      version: '1.10.1',
      state: 'failed',
      message: 'Repair `data-0` first.',
    },
  ],
  backups: [
    {
      version: '1.9.2',
      kind: 'Job',
      namespace: 'longhorn',
      name: 'backup-x7k2',
      restore: 'Run `restore backup-x7k2`.',
    },
  ],
  steps: [
    buildStep('1.8.1', '1.9.2', 30, {
      approvedBy: 'release-manager',
      migrations: [{ crd: 'volumes.longhorn.io', from: ['v1beta1'], to: 'v1beta2', objects: 12 }],
    }),
  ],
});

/** By cluster, statuses that use every part of the page. */
export const SAMPLE_FLEET = {
  dev: [
    buildStatus('cert-manager', '1.19.1'),
    buildStatus('istio', '1.26.1'),
    buildStatus('longhorn', '1.11.0'),
    buildStatus('web', '2.9.0'),
    buildStatus('cassandra', undefined, {
      message: 'Removed. Kept: PersistentVolumeClaim/data-0.',
      removal: { state: 'done', installed: '4.1.0' },
      kept: ['PersistentVolumeClaim/data-0: it holds data'],
      healthySince: undefined,
    }),
  ],
  prod: [
    buildWaitingStatus(
      'cert-manager',
      '1.18.2',
      ['1.19.1'],
      { gate: 'approval' },
      'The step from 1.18.2 to 1.19.1 needs approval. Run `rungs approve cert-manager`.',
      {
        approval: { id: 'a', from: '1.18.2', version: '1.19.1' },
        newest: { version: '1.19.1', behind: 2 },
      },
    ),
    buildWaitingStatus(
      'istio',
      '1.24.2',
      ['1.25.3', '1.26.1'],
      { gate: 'freeze', until: '2027-01-09T01:00:00.000Z' },
      'The freeze ends at 2027-01-09T01:00:00.000Z.',
    ),
    buildWaitingStatus(
      'longhorn',
      '1.9.2',
      ['1.10.1', '1.11.0'],
      { gate: 'halt', cluster: 'staging' },
      'The upgrade is halted: cluster "staging" has 1.9.2 installed, not 1.11.0, and is Failed on its way there.',
    ),
    buildWaitingStatus(
      'web',
      undefined,
      ['2.9.0'],
      { gate: 'promotion', cluster: 'staging' },
      'Promotion is waiting: cluster "staging" has 2.9.0 installed, and is Degraded.',
      {
        healthySince: undefined,
      },
    ),
  ],
  staging: [
    buildStatus('cert-manager', '1.19.1'),
    buildStatus('istio', '1.25.3', {
      phase: 'Progressing',
      attempted: '1.26.1',
      target: '1.26.1',
      remaining: ['1.26.1'],
      message: 'Deployment/istiod has 1 of 2 replicas ready',
    }),
    FAILED,
    buildStatus('web', '2.9.0', {
      phase: 'Degraded',
      healthySince: undefined,
      message: 'Deployment/web has 2 of 3 replicas ready',
      unhealthy: ['Deployment/web has 2 of 3 replicas ready'],
    }),
  ],
};

export const SAMPLE_REPORT_TIMES = {
  dev: '2027-01-07T16:20:05Z',
  prod: '2027-01-08T01:44:31Z',
  staging: '2027-01-08T01:44:12Z',
};
