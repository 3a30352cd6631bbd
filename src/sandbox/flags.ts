import { SERVER_CERTIFICATE, SIGNING_KEY, TOKEN_FILE, USERS } from './credentials.ts';

// Paths are relative to the workspace directory, which is every server's working directory.

/**
 * Unix sockets in a private directory, so that other users cannot reach etcd. etcd requires host:port names for them.
 */
const ETCD_CLIENTS = 'unix://etcd:0';
const ETCD_PEERS = 'unix://etcd-peers:0';

export const ETCD_FLAGS: readonly string[] = [
  '--data-dir=etcd-data',
  `--listen-client-urls=${ETCD_CLIENTS}`,
  `--advertise-client-urls=${ETCD_CLIENTS}`,
  `--listen-peer-urls=${ETCD_PEERS}`,
  `--initial-advertise-peer-urls=${ETCD_PEERS}`,
  `--initial-cluster=default=${ETCD_PEERS}`,
  '--enable-grpc-gateway=false',
  '--unsafe-no-fsync',
  // A single member waits for one election timeout before it becomes leader.
  '--heartbeat-interval=10',
  '--election-timeout=100',
  '--logger=zap',
  '--log-level=error',
];

export const AUDIT_POLICY_FILE = 'audit-policy.json';

export const AUDIT_POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived'],
  rules: [{ level: 'None', users: ['system:apiserver', USERS.controllers, USERS.fakeKubelet] }, { level: 'Metadata' }],
};

export function buildApiServerFlags(port: number, auditLog: string | undefined): string[] {
  const audit = [
    `--audit-policy-file=${AUDIT_POLICY_FILE}`,
    `--audit-log-path=${auditLog}`,
    '--audit-log-mode=blocking',
    // In megabytes. Rotation would remove earlier requests from the file.
    '--audit-log-maxsize=1000000',
  ];
  return [
    `--etcd-servers=${ETCD_CLIENTS}`,
    '--cert-dir=.',
    `--secure-port=${port}`,
    '--bind-address=127.0.0.1',
    '--advertise-address=127.0.0.1',
    '--endpoint-reconciler-type=none',
    // These make a call to a webhook Service fail immediately, on loopback.
    '--service-cluster-ip-range=127.96.0.0/16',
    '--enable-aggregator-routing',
    `--token-auth-file=${TOKEN_FILE}`,
    '--authorization-mode=RBAC',
    '--service-account-issuer=https://kubernetes.default.svc',
    `--service-account-key-file=${SIGNING_KEY}`,
    `--service-account-signing-key-file=${SIGNING_KEY}`,
    '--allow-privileged',
    // Only the node lifecycle controller, which is disabled, would remove the taint.
    '--disable-admission-plugins=TaintNodesByCondition',
    '--profiling=false',
    ...(auditLog ? audit : []),
  ];
}

export function buildControllerFlags(kubeconfig: string): string[] {
  const busy = ['deployment', 'replicaset', 'statefulset', 'job', 'namespace'];
  return [
    `--kubeconfig=${kubeconfig}`,
    '--secure-port=0',
    '--leader-elect=false',
    `--service-account-private-key-file=${SIGNING_KEY}`,
    `--root-ca-file=${SERVER_CERTIFICATE}`,
    // The node sends no heartbeats and attaches no volumes.
    '--controllers=*,-nodelifecycle,-attachdetach',
    '--kube-api-qps=2000',
    '--kube-api-burst=4000',
    ...busy.map((kind) => `--concurrent-${kind}-syncs=16`),
    // After a write conflict, a PVC is not reconciled again until the next sync period.
    '--pvclaimbinder-sync-period=2s',
    // The default is a system directory, which the controller manager would create.
    '--flex-volume-plugin-dir=volume-plugins',
  ];
}
