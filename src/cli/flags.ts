/** A CLI flag. Its environment variable (`RUNGS_STATUS_BRANCH`) and config file key are derived from its name. */
export interface Flag {
  /** In commander syntax, such as `--status-branch <name>`. */
  readonly usage: string;
  readonly help: string;
  readonly default?: string;
  readonly choices?: readonly string[];
  readonly repeatable?: boolean;
  /** Its value is YAML text, which a config file may also give as a list or a map. */
  readonly structured?: boolean;
  readonly required?: boolean;
}

export const DEFAULT_SYSTEM_NAMESPACE = 'rungs-system';

export const GLOBAL_FLAGS: readonly Flag[] = [
  { usage: '--config <file>', help: 'YAML file with a key for any flag' },
  { usage: '-o, --output <format>', help: 'text, json, or a command-specific format', default: 'text' },
  { usage: '--kubeconfig <file>', help: "default: $KUBECONFIG, ~/.kube/config, or the Pod's service account" },
  { usage: '--context <name>', help: "default: the kubeconfig's current context" },
  {
    usage: '--system-namespace <name>',
    help: 'namespace of the Installation records and the Lease',
    default: DEFAULT_SYSTEM_NAMESPACE,
  },
  { usage: '--cache-dir <directory>', help: 'default: ~/.cache/rungs' },
  {
    usage: '--log-level <level>',
    help: 'minimum level to log',
    default: 'info',
    choices: ['debug', 'info', 'warn', 'error', 'silent'],
  },
  {
    usage: '--log-format <format>',
    help: 'auto is text on a terminal, else JSON',
    default: 'auto',
    choices: ['auto', 'text', 'json'],
  },
];

export interface GlobalFlags {
  readonly output: string;
  readonly kubeconfig?: string;
  readonly context?: string;
  readonly systemNamespace: string;
  readonly cacheDir?: string;
  readonly logLevel: 'debug' | 'info' | 'warn' | 'error' | 'silent';
  readonly logFormat: 'auto' | 'text' | 'json';
}

const TRUST_FLAGS: readonly Flag[] = [
  { usage: '--ca-file <file>', help: 'extra certificate authorities, for git and sources' },
  { usage: '--ssh-key-file <file>', help: 'private key for git over SSH' },
  { usage: '--known-hosts-file <file>', help: 'host keys for git over SSH' },
];

export const PATH_FLAG: Flag = { usage: '--path <directory>', help: 'the directory of app files', default: 'apps' };
export const CLUSTER_FLAG: Flag = {
  usage: '--cluster <name>',
  help: "this cluster's name, in status and in templates",
  default: 'default',
};

export const KUBE_VERSION_FLAG: Flag = {
  usage: '--kube-version <version>',
  help: "the Kubernetes version to render and check for; default: the cluster's, from the status branch",
};

/** For every command that renders. */
export const RENDER_FLAGS: readonly Flag[] = [
  ...TRUST_FLAGS,
  { usage: '--credentials-file <file>', help: 'credentials for package sources, by host' },
  { usage: '--source-interval <duration>', help: "how long a source's version list is cached", default: '5m' },
  { usage: '--tenants <yaml>', help: 'the namespaces and service account of each directory of apps', structured: true },
  { usage: '--sops-keys <list>', help: 'the KMS and Vault keys that SOPS files may use, separated by commas' },
  { usage: '--sops-pgp-key-file <file>', help: 'OpenPGP private keys for SOPS files' },
  { usage: '--helm <program>', help: 'default: helm on the PATH' },
  { usage: '--kustomize <program>', help: 'default: kustomize on the PATH' },
];

/** For every command that evaluates checks. */
export const PROMETHEUS_FLAGS: readonly Flag[] = [
  { usage: '--prometheus-url <url>', help: 'the Prometheus that checks query' },
  { usage: '--prometheus-token-file <file>', help: 'file with its bearer token; reread on each use, for rotation' },
];

export interface RenderFlags extends GlobalFlags {
  readonly prometheusUrl?: string;
  readonly prometheusTokenFile?: string;
  readonly cluster?: string;
  readonly caFile?: string;
  readonly sshKeyFile?: string;
  readonly knownHostsFile?: string;
  readonly credentialsFile?: string;
  readonly sourceInterval?: string;
  readonly tenants?: string;
  readonly sopsKeys?: string;
  readonly sopsPgpKeyFile?: string;
  readonly helm?: string;
  readonly kustomize?: string;
}

/** For every command that writes to a cluster. */
export const WRITE_FLAGS: readonly Flag[] = [
  PATH_FLAG,
  CLUSTER_FLAG,
  { usage: '--take-over', help: 'manage apps and status that another repository, branch, path or cluster recorded' },
  { usage: '--require-service-account', help: 'refuse apps that name no serviceAccount' },
  { usage: '--lock-timeout <duration>', help: 'how long to wait for another Rungs to finish', default: '30s' },
  ...PROMETHEUS_FLAGS,
  ...RENDER_FLAGS,
];

export interface WriteFlags extends RenderFlags {
  readonly path: string;
  readonly takeOver?: boolean;
  readonly requireServiceAccount?: boolean;
  readonly lockTimeout?: string;
}

export const REPO_FLAG: Flag = { usage: '--repo <url>', help: 'HTTPS or SSH URL, or a local path' };

/** For every command that reads a remote, beside REPO_FLAG. */
export const GIT_FLAGS: readonly Flag[] = [
  { usage: '--branch <name>', help: "default: the remote's default branch" },
  { usage: '--status-branch <name>', help: 'branch that status is committed to', default: 'rungs-status' },
  { usage: '--git-token <token>', help: 'for HTTPS; prefer RUNGS_GIT_TOKEN' },
  { usage: '--git-token-file <file>', help: 'file with the token; reread on each use, for rotation' },
  { usage: '--git-username <name>', help: 'username for the token, if the host requires one' },
  {
    usage: '--git-auth-scheme <scheme>',
    help: 'how the token is sent',
    default: 'basic',
    choices: ['basic', 'bearer'],
  },
  { usage: '--github-app-id <id>', help: 'log in to git and the forge as this GitHub App' },
  { usage: '--github-app-installation-id <id>', help: "default: the app's installation on the repository" },
  { usage: '--github-app-key-file <file>', help: "the GitHub App's private key" },
  { usage: '--git-author <identity>', help: 'name and email of status and bump commits' },
  { usage: '--git-signing-key-file <file>', help: 'OpenPGP or SSH private key that signs status and bump commits' },
  { usage: '--git-signing-passphrase <text>', help: 'of the signing key; prefer RUNGS_GIT_SIGNING_PASSPHRASE' },
  { usage: '--git-signing-passphrase-file <file>', help: 'file with the passphrase' },
  { usage: '--allowed-signers-file <file>', help: 'apply only commits signed by these SSH or OpenPGP keys' },
  ...TRUST_FLAGS,
];

export const SYNC_FLAGS: readonly Flag[] = [{ ...REPO_FLAG, required: true }, ...GIT_FLAGS, ...WRITE_FLAGS];

export interface GitFlags extends RenderFlags {
  readonly repo: string;
  readonly path?: string;
  readonly branch?: string;
  readonly statusBranch: string;
  readonly gitToken?: string;
  readonly gitTokenFile?: string;
  readonly gitUsername?: string;
  readonly gitAuthScheme?: 'basic' | 'bearer';
  readonly githubAppId?: string;
  readonly githubAppInstallationId?: string;
  readonly githubAppKeyFile?: string;
  readonly gitAuthor?: string;
  readonly gitSigningKeyFile?: string;
  readonly gitSigningPassphrase?: string;
  readonly gitSigningPassphraseFile?: string;
  readonly allowedSignersFile?: string;
}

/** The flags of `run` that `init` writes into the Deployment. None may contain a secret or name a file. */
export const FORWARDED_FLAGS = [
  ...['repo', 'branch', 'path', 'cluster', 'status-branch', 'interval', 'schedule', 'source-interval'],
  ...['full-check-interval', 'take-over', 'require-service-account', 'commit-status', 'forge', 'forge-url'],
  ...['shards', 'tenants', 'git-auth-scheme', 'git-author', 'prometheus-url'],
  ...['github-app-id', 'github-app-installation-id', 'sops-keys', 'notify-on'],
];
