import { PARSER_LIMITS } from '../lib/parser-limits.ts';

export const MIB = 1024 * 1024;

/** Input that exceeds one of these is rejected, for that app only. docs/reference/limits.md lists every row. */
export const LIMITS = {
  ...PARSER_LIMITS,
  /** A parameter file, package.yaml or params.yaml. */
  settingsFileBytes: 1 * MIB,
  /** Files in one chain of `extends`. */
  extendsChain: 20,
  /** One download from a source: a chart, a release URL or a repository's index, as it is sent. */
  downloadBytes: 128 * MIB,
  /** One downloaded release or index, unpacked. */
  unpackedBytes: 256 * MIB,
  /** Files, directories and links in one archive. */
  archiveEntries: 100_000,
  /** Objects and hooks in one version of one app. */
  objectsPerApp: 10_000,
  /** Files and directories that one version is built from. */
  filesPerRender: 20_000,
  /** The files of one chart, its subcharts unpacked, or of one kustomization. */
  renderInputBytes: 128 * MIB,
  /** CPU time of one render: its YAML parsing, templates, patches and every run of helm or kustomize. */
  renderCpuSeconds: 15,
  /** Wall time of one helm, kustomize or worker task. It stops one that waits without using the CPU. */
  renderSeconds: 120,
  /** The objects of one render, with aliases expanded. See `OutputMeter`. */
  renderOutputBytes: 64 * MIB,
  /** The resident set of one helm, kustomize or worker process. */
  processMemoryBytes: 768 * MIB,
  /** CPU time of one health rule, over all objects that have changed, or of one check. */
  healthRuleCpuSeconds: 5,
  /** The objects of one check, as JSON without `managedFields`. */
  checkObjectBytes: 64 * MIB,
  /** Wall time of one Prometheus query. */
  checkQuerySeconds: 10,
  /** The response to one Prometheus query. */
  checkResponseBytes: 1 * MIB,
  /** The body of one push webhook. GitHub sends none larger. */
  webhookBodyBytes: 25 * MIB,
  /** The value of `--shards`. */
  shards: 32,
} as const;
