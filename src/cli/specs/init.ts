import { type Flag, FORWARDED_FLAGS } from '../flags.ts';
import type { CommandSpec } from './command-spec.ts';
import { NOTIFY_FLAGS, RUN_COMMANDS } from './run.ts';

/** Defaults are removed, so that an omitted flag keeps its installed value. */
const RUN_FLAGS: readonly Flag[] = (RUN_COMMANDS.find(({ usage }) => usage === 'run')?.flags ?? [])
  .filter(({ usage }) => FORWARDED_FLAGS.some((name) => usage.split(' ')[0] === `--${name}` && name !== 'repo'))
  .map(({ default: fallback, ...flag }) =>
    fallback ? { ...flag, help: `${flag.help}; initial value: ${fallback}` } : flag,
  );

/** A webhook's URL is a credential. */
const NOTIFY_SECRET_FLAGS: readonly Flag[] = NOTIFY_FLAGS.filter(({ usage }) => !usage.startsWith('--notify-on')).map(
  (flag) => ({ ...flag, help: `stored in the Secret; ${flag.help}` }),
);

export const INIT_COMMANDS: readonly CommandSpec[] = [
  {
    usage: 'init',
    summary: 'install or upgrade Rungs in a cluster; omitted flags keep their installed values',
    outputs: ['yaml'],
    flags: [
      { usage: '--repo <url>', help: 'HTTPS or SSH URL; required for the first install' },
      { usage: '--image <name>', help: "built from Rungs' Dockerfile; default: localhost/rungs, on the nodes" },
      { usage: '--version <version>', help: "the release to run, which becomes the image's tag" },
      { usage: '--image-pull-secret <name>', help: 'a Secret for pulling the image' },
      { usage: '--replicas <count>', help: '2 adds a standby; initial value: 1' },
      { usage: '--memory <quantity>', help: 'the memory limit; initial value: 2Gi' },
      ...RUN_FLAGS,
      { usage: '--secret <name>', help: 'the Secret of credentials; initial value: rungs-credentials' },
      { usage: '--git-token <token>', help: 'stored in the Secret; prefer RUNGS_GIT_TOKEN' },
      { usage: '--git-token-file <file>', help: 'stored in the Secret as git-token' },
      { usage: '--git-username <name>', help: 'stored in the Secret' },
      { usage: '--github-app-key-file <file>', help: 'stored in the Secret as github-app-key' },
      { usage: '--git-signing-key-file <file>', help: 'stored in the Secret as git-signing-key' },
      { usage: '--git-signing-passphrase <text>', help: 'stored in the Secret; prefer RUNGS_GIT_SIGNING_PASSPHRASE' },
      { usage: '--git-signing-passphrase-file <file>', help: 'stored in the Secret as git-signing-passphrase' },
      { usage: '--forge-token <token>', help: 'stored in the Secret; prefer RUNGS_FORGE_TOKEN' },
      { usage: '--forge-token-file <file>', help: 'stored in the Secret as forge-token' },
      { usage: '--ssh-key-file <file>', help: 'stored in the Secret as ssh-key' },
      { usage: '--known-hosts-file <file>', help: 'stored in the Secret as known-hosts' },
      { usage: '--ca-file <file>', help: 'stored in the Secret as ca' },
      { usage: '--allowed-signers-file <file>', help: 'stored in the Secret as allowed-signers' },
      { usage: '--credentials-file <file>', help: 'stored in the Secret as credentials' },
      { usage: '--prometheus-token-file <file>', help: 'stored in the Secret as prometheus-token' },
      { usage: '--age-key-file <file>', help: 'stored in the Secret as age-key' },
      { usage: '--sops-pgp-key-file <file>', help: 'stored in the Secret as sops-pgp-key' },
      ...NOTIFY_SECRET_FLAGS,
      { usage: '--webhook-secret <secret>', help: 'stored in the Secret; prefer RUNGS_WEBHOOK_SECRET' },
      { usage: '--unset <name>', help: 'remove a setting, or a key of the Secret', repeatable: true },
      { usage: '--dry-run', help: 'show the objects of a first install, without a cluster; add -o yaml' },
      { usage: '--crd-only', help: 'install only the Installation CRD' },
      { usage: '--check', help: 'only check that this Rungs can read the stored records' },
      { usage: '--wait', help: 'wait until the new Pods are ready' },
      { usage: '--timeout <duration>', help: 'timeout for --wait', default: '5m' },
    ],
    load: async () => (await import('../commands/init.ts')).runInitCommand,
  },
  {
    usage: 'sandbox [command...]',
    summary: 'start a temporary local control plane; with -- COMMAND, stop it when the command exits',
    flags: [
      { usage: '--fail <text>', help: 'Pods whose name or image contains this never become ready', repeatable: true },
      { usage: '--kube-version <version>', help: 'the Kubernetes minor to install and run' },
      { usage: '--kubeconfig-out <file>', help: 'also write the kubeconfig here' },
      { usage: '--audit-log <file>', help: "write the API server's audit log here" },
    ],
    load: async () => (await import('../commands/sandbox.ts')).runSandboxCommand,
  },
];
