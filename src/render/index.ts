export { listBlankFiles } from './blank-files.ts';
export type {
  ClusterView,
  DependencyRelease,
  PackageVersion,
  RenderRequest,
  RenderResult,
  SecretInputs,
  SecretValue,
  UserValue,
} from './common/types.ts';
export { listDefinedApiVersions } from './helm/capabilities.ts';
export { isInCrdsDirectory } from './helm/output.ts';
export { type HelmRelease, readHelmRelease } from './helm/release.ts';
export { createBetaObjectFinder, extractReleaseArchive, readChartMetadata } from './helm/release-record.ts';
export { listUserValues } from './helm/secret-values.ts';
export { KUSTOMIZATION_NAMES } from './kustomize/kustomization.ts';
export { createOfflineClusterView } from './objects/scope.ts';
export { registerChecksums, registerSecrets } from './objects/secrets.ts';
export { buildPlaceholderRequest } from './render-secrets.ts';
export { Renderer } from './renderer.ts';
