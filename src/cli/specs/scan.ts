import { PROMETHEUS_FLAGS, RENDER_FLAGS } from '../flags.ts';
import type { CommandSpec } from './command-spec.ts';

export const SCAN_COMMANDS: readonly CommandSpec[] = [
  {
    usage: 'scan',
    summary: "list a cluster's add-ons, their upgrade paths and what would block them; only reads",
    outputs: ['markdown'],
    flags: [
      { usage: '--kube-version <version>', help: 'add the order of upgrades to this Kubernetes, and removed APIs' },
      { usage: '--ignore <app>', help: 'with --kube-version: leave this app out of the order', repeatable: true },
      { usage: '--offline', help: "use the catalog's versions, and contact no source" },
      { usage: '-n, --namespace <name>', help: 'only this namespace; default: all', repeatable: true },
      ...PROMETHEUS_FLAGS,
      ...RENDER_FLAGS.filter(({ usage }) => /^--(ca-file|credentials-file|source-interval) /.test(usage)),
    ],
    load: async () => (await import('../commands/scan.ts')).runScanCommand,
  },
];
