import { formatKindName, getObjectRef, type KubeObject, type Manifest } from '../../api/object.ts';
import { ValidationError } from '../../api/problem.ts';
import { getNestedField, getNestedMap, type JsonMap } from '../../lib/json.ts';
import { readHelmOutput } from './output.ts';
import { extractReleaseArchive, parseReleaseArchive } from './release-record.ts';

/** One revision of a release, as Helm recorded it. */
export interface HelmRelease {
  readonly name: string;
  readonly chart: string;
  /** The chart's version, without a leading v. */
  readonly version: string;
  /** Such as `deployed`, `superseded` or `failed`. */
  readonly status: string;
  readonly revision: number;
  /** The user-supplied values. */
  readonly values: JsonMap;
  /** Excludes hooks and crds/. Objects have a namespace only if the chart sets one. */
  readonly manifests: readonly Manifest[];
}

/** Decodes a Secret of type `helm.sh/release.v1`. */
export function readHelmRelease(secret: KubeObject): HelmRelease {
  const record = decodeRelease(secret);
  const getString = (...keys: string[]): string => String(getNestedField(record, ...keys) ?? '');
  const chart = getString('chart', 'metadata', 'name');
  const version = getString('chart', 'metadata', 'version').replace(/^v/, '');
  return {
    name: getString('name'),
    chart,
    version,
    status: getString('info', 'status'),
    revision: Number(getString('version')),
    values: getNestedMap(record, 'config'),
    manifests: readHelmOutput(getString('manifest'), (path) => ({ file: `${chart}@${version}/${path}` })),
  };
}

function decodeRelease(secret: KubeObject): unknown {
  try {
    return parseReleaseArchive(extractReleaseArchive(secret));
  } catch {
    // The parser's message would quote the record, which holds secret values.
    throw new ValidationError({
      code: 'Adoption',
      message: `${formatKindName(getObjectRef(secret))} does not hold a Helm release record that can be read.`,
      fix: "Check the release with `helm status`, or set `adopt.version` in the app's file.",
    });
  }
}
