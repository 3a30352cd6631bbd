import { readManifests } from '../../api/files/manifests.ts';
import { formatObjectKey, getObjectRef, type Manifest } from '../../api/object.ts';
import { type Location, ValidationError } from '../../api/problem.ts';
import { exhaustInlineBudget, getInlineBudget } from '../../lib/isolation/inline-budget.ts';
import { flatMapCollectingProblems } from '../common/collect-problems.ts';
import { OutputMeter } from '../common/output-size.ts';
import type { Task } from '../common/task.ts';

/** Helm prefixes the path with the chart name, except for CRDs in some Helm 3 versions. */
const SOURCE_COMMENT = /^---\r?\n# Source: (?:(?!crds\/)[^/\n]+\/)?(.*)$/m;

const SECTION_START = '\n---\n# Source: ';
/** A section of this size is typically a CRD, which other runs and versions print too. */
const LARGE_SECTION_BYTES = 32 * 1024;

/** Parses a part of Helm's output. Each object is located at `./` and the path of the file that produced it. */
export const READ_HELM_OUTPUT: Task<Uint8Array, Manifest[]> = {
  name: 'readHelmOutput',
  description: 'the YAML parser',
  run(bytes) {
    if (bytes.length > getInlineBudget()) exhaustInlineBudget();
    const manifests = readSections(Buffer.from(bytes).toString());
    // The parser's limits apply to each section, and not to their sum.
    new OutputMeter().addManifests(manifests);
    return manifests;
  },
};

/** Splits Helm's output into its large sections and the runs of sections between them. */
export function splitHelmOutput(output: Buffer): Buffer[] {
  const boundaries = new Set([0]);
  for (let start = 0; start < output.length;) {
    const end = output.indexOf(SECTION_START, start) + 1 || output.length;
    if (end - start >= LARGE_SECTION_BYTES) boundaries.add(start).add(end);
    start = end;
  }
  const offsets = [...boundaries.add(output.length)];
  return offsets.slice(1).map((end, index) => output.subarray(offsets[index], end));
}

export function readHelmOutput(text: string, locate: (path: string) => Location): Manifest[] {
  return orderHelmManifests(readSections(text)).map(({ object, at }) => ({ object, at: locate(getChartPath(at)) }));
}

/** Sorts parent charts before subcharts, so that the order is the same for stdout and for `--output-dir`. */
export function orderHelmManifests(manifests: readonly Manifest[]): Manifest[] {
  const getChartDepth = (path: string): number => path.split('charts/').length;
  const files = [...Map.groupBy(manifests, ({ at }) => getChartPath(at))].sort(
    ([left], [right]) => getChartDepth(left) - getChartDepth(right) || left.localeCompare(right, 'en'),
  );
  const crds = new Set<string>();
  return files.flatMap(([path, inFile]) =>
    inFile.filter(({ object }) => {
      // If several subcharts have the same CRD in crds/, Helm installs the first.
      const key = formatObjectKey(getObjectRef(object));
      return !isInCrdsDirectory(path) || (!crds.has(key) && crds.add(key));
    }),
  );
}

function getChartPath({ file }: Location): string {
  return file.slice('./'.length);
}

function readSections(text: string): Manifest[] {
  const [unnamed = '', ...rest] = text.split(SOURCE_COMMENT);
  const sections = [{ path: 'Chart.yaml', yaml: unnamed }];
  for (let index = 0; index < rest.length; index += 2)
    sections.push({ path: rest[index] ?? '', yaml: rest[index + 1] ?? '' });
  return flatMapCollectingProblems(sections, ({ path, yaml }) => readSection(yaml, { file: `./${path}` }));
}

export function isInCrdsDirectory(path: string): boolean {
  return /^(charts\/[^/]+\/)*crds\//.test(path);
}

/** Drops line numbers, which refer to Helm's output and not to the template. */
function readSection(yaml: string, at: Location): Manifest[] {
  try {
    return readManifests(Buffer.from(yaml), at.file, { lenient: 'helm' }).map(({ object }) => ({ object, at }));
  } catch (error) {
    throw error instanceof ValidationError
      ? new ValidationError(...error.problems.map((problem) => ({ ...problem, at })))
      : error;
  }
}
