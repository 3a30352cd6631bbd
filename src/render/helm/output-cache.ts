import { hash } from 'node:crypto';
import { posix } from 'node:path';
import type { Manifest } from '../../api/object.ts';
import { collectProblems, type Location, type Problem, ValidationError } from '../../api/problem.ts';
import type { DiskCache } from '../../lib/disk-cache.ts';
import { OutputMeter } from '../common/output-size.ts';
import { runTask } from '../common/render-limiter.ts';
import { ResultCache } from '../common/result-cache.ts';
import { checkObjectCount } from '../objects/assemble.ts';
import { orderHelmManifests, READ_HELM_OUTPUT, splitHelmOutput } from './output.ts';

/** A part of helm's output, parsed. Its locations are relative to the chart, so that versions can share it. */
interface Segment {
  readonly hash: string;
  readonly manifests: readonly Manifest[];
  readonly bytes: number;
}

/** It has no `segments` if helm failed. */
export interface HelmOutput {
  readonly segments?: readonly Segment[];
  readonly bytes: number;
}

/** The disk cache, as one render may use it. */
export interface DiskAccess {
  readonly cache: DiskCache;
  /** What to run once the render is known to have read no secret. */
  readonly pendingWrites: (() => Promise<unknown>)[];
}

/** Parses and caches helm's output. A CRD that several runs or versions print is parsed once. */
export class HelmOutputCache {
  readonly #outputs = new ResultCache<HelmOutput>();
  readonly #segments = new ResultCache<Segment>();
  readonly #storedSegments = new WeakSet<Segment>();

  get(key: string, compute: () => Promise<HelmOutput>, disk?: DiskAccess): Promise<HelmOutput> {
    return this.#outputs.get(key, async () => {
      const stored = disk && (await this.#read(disk.cache, key));
      if (stored) return stored;
      const output = await compute();
      disk?.pendingWrites.push(() => this.#write(disk.cache, key, output));
      return output;
    });
  }

  async parse(stdout: Buffer, chart: Location): Promise<HelmOutput> {
    const meter = new OutputMeter(chart);
    const problems: Problem[] = [];
    const segments: Segment[] = [];
    for (const bytes of splitHelmOutput(stdout)) {
      const key = hash('sha256', bytes);
      const parse = async (): Promise<Segment> => ({
        hash: key,
        manifests: await runTask(READ_HELM_OUTPUT, bytes),
        bytes: bytes.length,
      });
      const segment = await collectProblems(problems, () => this.#segments.get(key, parse));
      if (segment === undefined && problems.at(-1)?.code === 'LimitExceeded') break;
      // The parser's limits apply to each segment, and not to their sum.
      meter.addManifests(segment?.manifests ?? []);
      if (segment) segments.push(segment);
    }
    if (problems.length === 0) return { segments, bytes: stdout.length };
    throw new ValidationError(...problems.map((problem) => ({ ...problem, at: locateInChart(chart, problem.at) })));
  }

  async #read(disk: DiskCache, key: string): Promise<HelmOutput | undefined> {
    const stored = await disk.read<{ hashes?: readonly string[] }>(key);
    if (stored?.hashes === undefined) return stored && { bytes: 0 };
    const readSegment = async (segmentHash: string): Promise<Segment | undefined> => {
      const segment = this.#segments.find(segmentHash) ?? (await disk.read<Segment>(segmentHash));
      if (segment) this.#storedSegments.add(segment);
      return segment && this.#segments.get(segmentHash, async () => segment);
    };
    const segments = await Promise.all(stored.hashes.map(readSegment));
    if (!segments.every((segment) => segment !== undefined)) return undefined;
    return { segments, bytes: segments.reduce((sum, { bytes }) => sum + bytes, 0) };
  }

  async #write(disk: DiskCache, key: string, { segments }: HelmOutput): Promise<void> {
    const unstored = segments?.filter((segment) => !this.#storedSegments.has(segment)) ?? [];
    for (const segment of unstored) this.#storedSegments.add(segment);
    await Promise.all(unstored.map((segment) => disk.write(segment.hash, segment)));
    await disk.write(key, { hashes: segments?.map((segment) => segment.hash) });
  }
}

export function listOutputManifests(segments: readonly Segment[], chart: Location): Manifest[] {
  const manifests = segments.flatMap((segment) => segment.manifests);
  checkObjectCount(manifests.length, chart);
  return orderHelmManifests(manifests).map(({ object, at }) => ({ object, at: locateInChart(chart, at) }));
}

/** A problem of the render as a whole, such as an exceeded limit, is located already. */
function locateInChart(chart: Location, at: Location | undefined): Location {
  return at?.file.startsWith('./') ? { file: posix.join(chart.file, at.file) } : (at ?? chart);
}
