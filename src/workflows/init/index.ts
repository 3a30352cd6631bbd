export { CREDENTIAL_KEYS, type CredentialKey } from './credentials.ts';
export { type Change, type InstallResult, installCrd, installRungs, previewInstall } from './install.ts';
export { type InstallRequest, LOCAL_IMAGE } from './install-spec.ts';
export { loadCrdManifests } from './manifests.ts';
export { checkRecords } from './record-formats.ts';
export { waitForRollout } from './rollout.ts';
