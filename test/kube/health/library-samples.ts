import type { JsonMap } from '../../../src/lib/json.ts';
import { withConditions } from './support.ts';

/** One status for each state that a rule can give, in this order, and the spec that they share. */
interface Samples {
  readonly healthy: JsonMap;
  readonly progressing: JsonMap;
  readonly failed?: JsonMap;
  readonly spec?: JsonMap;
}

const TIME = '2026-01-01T00:00:00Z';

function createFieldSamples(field: string, healthy: string, progressing: string, failed?: string): Samples {
  return {
    healthy: { [field]: healthy },
    progressing: { [field]: progressing },
    ...(failed && { failed: { [field]: failed } }),
  };
}

function createConditionSamples(healthy: string, progressing: string, failed?: string): Samples {
  return {
    healthy: withConditions(healthy),
    progressing: withConditions(progressing),
    ...(failed && { failed: withConditions(failed) }),
  };
}

/** By the first kind of a rule in config/health/rules.json. */
export const SAMPLES: Readonly<Record<string, Samples>> = {
  'Cluster.postgresql.cnpg.io': {
    healthy: { phase: 'Cluster in healthy state', readyInstances: 3 },
    progressing: { phase: 'Cluster in healthy state', readyInstances: 2 },
    failed: { phase: 'Cluster is in an unrecoverable state, needs manual intervention' },
    spec: { instances: 3 },
  },
  'Backup.postgresql.cnpg.io': createFieldSamples('phase', 'completed', 'running', 'failed'),
  'Database.postgresql.cnpg.io': { healthy: { applied: true }, progressing: { applied: false } },
  'Pooler.postgresql.cnpg.io': { healthy: { instances: 2 }, progressing: { instances: 1 }, spec: { instances: 2 } },
  'ScheduledBackup.postgresql.cnpg.io': {
    healthy: { lastCheckTime: TIME },
    progressing: { lastCheckTime: TIME, error: 'no cluster' },
  },
  'postgresql.acid.zalan.do': createFieldSamples('PostgresClusterStatus', 'Running', 'Updating', 'UpdateFailed'),
  'PostgresCluster.postgres-operator.crunchydata.com': {
    healthy: { instances: [{ replicas: 2, readyReplicas: 2, updatedReplicas: 2 }] },
    progressing: { instances: [{ replicas: 2, readyReplicas: 2 }] },
  },
  'PerconaPGCluster.pg.percona.com': createFieldSamples('state', 'ready', 'initializing'),
  'PerconaPGBackup.pg.percona.com': createFieldSamples('state', 'Succeeded', 'Running', 'Failed'),
  'PerconaServerMongoDBBackup.psmdb.percona.com': createFieldSamples('state', 'ready', 'running', 'rejected'),
  'InnoDBCluster.mysql.oracle.com': {
    healthy: { cluster: { status: 'ONLINE', onlineInstances: 3 } },
    progressing: { cluster: { status: 'ONLINE_PARTIAL', onlineInstances: 2 } },
    failed: { cluster: { status: 'INVALID' } },
    spec: { instances: 3 },
  },
  'MariaDB.k8s.mariadb.com': createConditionSamples('Ready', 'Ready=False'),
  'Backup.k8s.mariadb.com': createConditionSamples(
    'Complete=True:JobComplete',
    'Complete=False:JobRunning',
    'Complete=True:JobFailed',
  ),
  'MongoDBCommunity.mongodbcommunity.mongodb.com': {
    healthy: { phase: 'Running', version: '8.0.0' },
    progressing: { phase: 'Running', version: '7.0.0' },
    failed: { phase: 'Failed' },
    spec: { version: '8.0.0' },
  },
  'RedisCluster.redis.redis.opstreelabs.in': createFieldSamples('state', 'Ready', 'Bootstrap'),
  'RedisEnterpriseCluster.app.redislabs.com': {
    healthy: { state: 'Running', specStatus: 'Valid' },
    progressing: { state: 'RollingUpdate' },
    failed: { state: 'Running', specStatus: 'Invalid' },
  },
  'RedisEnterpriseDatabase.app.redislabs.com': createFieldSamples(
    'status',
    'active',
    'active-change-pending',
    'creation-failed',
  ),
  'Dragonfly.dragonflydb.io': { healthy: { phase: 'ready' }, progressing: { phase: 'ready', isRollingUpdate: true } },
  'ClickHouseInstallation.clickhouse.altinity.com': createFieldSamples('status', 'Completed', 'InProgress', 'Aborted'),
  'Elasticsearch.elasticsearch.k8s.elastic.co': {
    healthy: { phase: 'Ready', health: 'green' },
    progressing: { phase: 'ApplyingChanges', health: 'green' },
    failed: { phase: 'Invalid' },
  },
  'Kibana.kibana.k8s.elastic.co': {
    healthy: { health: 'green', version: '9.1.0' },
    progressing: { health: 'green', version: '9.0.0' },
    spec: { version: '9.1.0' },
  },
  'ScyllaCluster.scylla.scylladb.com': createConditionSamples('Available Progressing=False', 'Available Progressing'),
  'Kafka.kafka.strimzi.io': createConditionSamples(
    'Ready Warning',
    'NotReady=True:Creating',
    'NotReady=True:InvalidResourceException',
  ),
  'KafkaNodePool.kafka.strimzi.io': { healthy: { replicas: 3 }, progressing: { replicas: 2 }, spec: { replicas: 3 } },
  'Kafka.platform.confluent.io': {
    healthy: { phase: 'RUNNING', replicas: 3, readyReplicas: 3 },
    progressing: { phase: 'RUNNING', replicas: 3 },
  },
  'Connector.platform.confluent.io': {
    healthy: { connectorState: 'RUNNING' },
    progressing: { connectorState: 'RUNNING', failedTasksCount: 1 },
  },
  'RabbitmqCluster.rabbitmq.com': createConditionSamples(
    'AllReplicasReady ClusterAvailable ReconcileSuccess',
    'AllReplicasReady=False ClusterAvailable ReconcileSuccess',
  ),
  'FlinkDeployment.flink.apache.org': {
    healthy: { jobManagerDeploymentStatus: 'READY', jobStatus: { state: 'RUNNING' } },
    progressing: { jobManagerDeploymentStatus: 'READY', jobStatus: { state: 'RESTARTING' } },
    failed: { lifecycleState: 'ROLLED_BACK' },
    spec: { job: { state: 'running' } },
  },
  'FlinkSessionJob.flink.apache.org': {
    healthy: { lifecycleState: 'SUSPENDED' },
    progressing: { lifecycleState: 'UPGRADING', jobStatus: { state: 'CANCELLING' } },
    failed: { lifecycleState: 'FAILED' },
    spec: { job: { state: 'suspended' } },
  },
  'SparkApplication.sparkoperator.k8s.io': {
    healthy: { applicationState: { state: 'RUNNING' }, executorState: { first: 'RUNNING' } },
    progressing: { applicationState: { state: 'RUNNING' } },
    failed: { applicationState: { state: 'SUBMISSION_FAILED' } },
  },
  'CephCluster.ceph.rook.io': {
    healthy: { phase: 'Ready', ceph: { health: 'HEALTH_OK' } },
    progressing: { phase: 'Ready', ceph: { health: 'HEALTH_WARN' } },
  },
  'CephBlockPool.ceph.rook.io': createFieldSamples('phase', 'Ready', 'Failure'),
  'ObjectBucketClaim.objectbucket.io': createFieldSamples('phase', 'Bound', 'Pending', 'Failed'),
  'Volume.longhorn.io': {
    healthy: { state: 'detached', robustness: 'unknown' },
    progressing: { state: 'attached', robustness: 'degraded' },
    failed: { state: 'detached', robustness: 'faulted' },
  },
  'EngineImage.longhorn.io': createFieldSamples('state', 'deployed', 'deploying'),
  'SystemBackup.longhorn.io': createFieldSamples('state', 'Ready', 'Uploading', 'Error'),
  'Tenant.minio.min.io': {
    healthy: { currentState: 'Initialized', healthStatus: 'green' },
    progressing: { currentState: 'Initialized', healthStatus: 'red' },
  },
  'VolumeSnapshot.snapshot.storage.k8s.io': { healthy: { readyToUse: true }, progressing: { readyToUse: false } },
  'Backup.velero.io': createFieldSamples('phase', 'Completed', 'InProgress', 'PartiallyFailed'),
  'Schedule.velero.io': createFieldSamples('phase', 'Enabled', 'New', 'FailedValidation'),
  'BackupStorageLocation.velero.io': createFieldSamples('phase', 'Available', 'Unavailable'),
  'BackupRepository.velero.io': createFieldSamples('phase', 'Ready', 'NotReady'),
  'Certificate.cert-manager.io': createConditionSamples('Ready', 'Ready Issuing'),
  'CertificateRequest.cert-manager.io': createConditionSamples(
    'Approved Ready',
    'Approved Ready=False:Pending',
    'Denied',
  ),
  'Order.acme.cert-manager.io': createFieldSamples('state', 'valid', 'ready', 'errored'),
  'Bundle.trust.cert-manager.io': createConditionSamples('Synced', 'Synced=False'),
  'ClusterExternalSecret.external-secrets.io': {
    healthy: withConditions('Ready'),
    progressing: withConditions('Ready', { failedNamespaces: [{ namespace: 'shop' }] }),
  },
  'VaultStaticSecret.secrets.hashicorp.com': { healthy: { lastGeneration: 2 }, progressing: { lastGeneration: 1 } },
  'Keycloak.k8s.keycloak.org': createConditionSamples('Ready HasErrors=False', 'Ready RollingUpdate'),
  'KeycloakRealmImport.k8s.keycloak.org': createConditionSamples('Done', 'Done=False Started'),
  'GatewayClass.gateway.networking.k8s.io': createConditionSamples('Accepted', 'Accepted=False'),
  'Gateway.gateway.networking.k8s.io': {
    healthy: withConditions('Accepted Programmed', { listeners: [withConditions('Programmed Conflicted=False')] }),
    progressing: withConditions('Accepted Programmed', { listeners: [withConditions('ResolvedRefs=False')] }),
  },
  'HTTPRoute.gateway.networking.k8s.io': {
    healthy: { parents: [withConditions('Accepted ResolvedRefs')] },
    progressing: { parents: [withConditions('Accepted'), withConditions('Accepted ResolvedRefs=False')] },
  },
  'BackendTLSPolicy.gateway.networking.k8s.io': {
    healthy: { ancestors: [withConditions('Accepted@2')] },
    progressing: { ancestors: [withConditions('Accepted=False@2')] },
  },
  'IstioOperator.install.istio.io': createFieldSamples('status', 'HEALTHY', 'RECONCILING', 'ERROR'),
  'Istio.sailoperator.io': createConditionSamples('Ready Reconciled', 'Ready Reconciled=False'),
  'CiliumLoadBalancerIPPool.cilium.io': createConditionSamples(
    'cilium.io/PoolConflict=False',
    'cilium.io/PoolConflict',
  ),
  'Installation.operator.tigera.io': createConditionSamples('Ready Degraded=False', 'Ready Degraded'),
  'HTTPProxy.projectcontour.io': createFieldSamples('currentStatus', 'valid', 'orphaned'),
  'VirtualServer.k8s.nginx.org': createFieldSamples('state', 'Valid', 'Warning', 'Invalid'),
  'Upstream.gloo.solo.io': {
    healthy: { statuses: { gloo: { state: 'Accepted' } } },
    progressing: { statuses: { gloo: { state: 'Rejected' } } },
  },
  'Route.route.openshift.io': {
    healthy: { ingress: [withConditions('Admitted')] },
    progressing: { ingress: [withConditions('Admitted=False')] },
  },
  'InferenceService.serving.kserve.io': {
    healthy: withConditions('Ready'),
    progressing: withConditions('Ready', { modelStatus: { transitionStatus: 'InProgress' } }),
    failed: { modelStatus: { transitionStatus: 'InvalidSpec' } },
  },
  'Rollout.argoproj.io': createFieldSamples('phase', 'Healthy', 'Paused', 'Degraded'),
  'AnalysisRun.argoproj.io': createFieldSamples('phase', 'Successful', 'Running', 'Error'),
  'Workflow.argoproj.io': createFieldSamples('phase', 'Succeeded', 'Running', 'Failed'),
  'Application.argoproj.io': {
    healthy: { health: { status: 'Healthy' }, sync: { status: 'Synced' } },
    progressing: { health: { status: 'Healthy' }, sync: { status: 'OutOfSync' } },
  },
  'ApplicationSet.argoproj.io': createConditionSamples('ResourcesUpToDate', 'ResourcesUpToDate RolloutProgressing'),
  'Canary.flagger.app': createFieldSamples('phase', 'Initialized', 'Promoting', 'Failed'),
  'ScaledObject.keda.sh': createConditionSamples('Ready Active=False', 'Ready Fallback'),
  'PipelineRun.tekton.dev': createConditionSamples('Succeeded', 'Succeeded=Unknown', 'Succeeded=False'),
  'VirtualMachine.kubevirt.io': {
    healthy: { printableStatus: 'Stopped' },
    progressing: { printableStatus: 'Stopping' },
    spec: { runStrategy: 'Halted' },
  },
  'DataVolume.cdi.kubevirt.io': createFieldSamples('phase', 'Succeeded', 'ImportInProgress', 'Failed'),
  'Kustomization.kustomize.toolkit.fluxcd.io': createConditionSamples(
    'Ready',
    'Ready Reconciling',
    'Ready=False Stalled',
  ),
  'ClusterServiceVersion.operators.coreos.com': createFieldSamples('phase', 'Succeeded', 'Installing', 'Failed'),
  'Subscription.operators.coreos.com': {
    healthy: { state: 'AtLatestKnown' },
    progressing: { state: 'UpgradePending' },
    failed: withConditions('InstallPlanFailed'),
  },
  'Provider.pkg.crossplane.io': createConditionSamples('Installed Healthy', 'Installed Healthy=Unknown'),
  'CompositeResourceDefinition.apiextensions.crossplane.io': createConditionSamples(
    'Established',
    'Established Offered=False',
  ),
  'Object.kubernetes.crossplane.io': createConditionSamples('Ready Synced', 'Ready Synced=False'),
  'Cluster.cluster.x-k8s.io': {
    healthy: withConditions('Available', { phase: 'Provisioned' }),
    progressing: withConditions('Available RollingOut', { phase: 'Provisioned' }),
    failed: { phase: 'Failed' },
  },
  'Machine.cluster.x-k8s.io': createFieldSamples('phase', 'Running', 'Provisioned', 'Failed'),
  'MachineDeployment.cluster.x-k8s.io': {
    healthy: { phase: 'Running', replicas: 2, readyReplicas: 2, upToDateReplicas: 2 },
    progressing: { phase: 'Running', replicas: 2, readyReplicas: 2, updatedReplicas: 1 },
    failed: { phase: 'Failed' },
  },
  'MachinePool.cluster.x-k8s.io': {
    healthy: { phase: 'Running', replicas: 2, readyReplicas: 2 },
    progressing: { phase: 'Running', replicas: 2 },
    failed: { phase: 'Failed' },
  },
  'KubeadmControlPlane.controlplane.cluster.x-k8s.io': {
    healthy: { replicas: 3, readyReplicas: 3, updatedReplicas: 3 },
    progressing: { replicas: 4, readyReplicas: 3, updatedReplicas: 1 },
    spec: { replicas: 3 },
  },
  'MachineHealthCheck.cluster.x-k8s.io': {
    healthy: withConditions('RemediationAllowed', { expectedMachines: 2, currentHealthy: 2 }),
    progressing: withConditions('RemediationAllowed', { expectedMachines: 2, currentHealthy: 1 }),
  },
  'Prometheus.monitoring.coreos.com': {
    healthy: withConditions('Available Reconciled', { replicas: 2, updatedReplicas: 2 }),
    progressing: withConditions('Available=Degraded Reconciled', { replicas: 2, updatedReplicas: 2 }),
  },
  'VMCluster.operator.victoriametrics.com': createFieldSamples('updateStatus', 'operational', 'expanding', 'failed'),
  'Grafana.grafana.integreatly.org': {
    healthy: { stage: 'complete', stageStatus: 'success' },
    progressing: { stage: 'deployment', stageStatus: 'in progress' },
  },
  'OpenTelemetryCollector.opentelemetry.io': {
    healthy: { scale: { statusReplicas: '2/2' } },
    progressing: { scale: { statusReplicas: '1/2' } },
  },
  'ConstraintTemplate.templates.gatekeeper.sh': {
    healthy: { created: true, byPod: [{ observedGeneration: 2 }] },
    progressing: { created: true, byPod: [{ observedGeneration: 1 }] },
  },
  'ClusterPolicy.kyverno.io': { healthy: withConditions('Ready'), progressing: withConditions('Ready=False') },
  'ValidatingPolicy.policies.kyverno.io': {
    healthy: { conditionStatus: { ready: true } },
    progressing: { conditionStatus: { ready: false } },
  },
};
