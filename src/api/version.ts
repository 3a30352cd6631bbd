// Versions as projects publish them: semver, with leading zeros, a fourth number or a vendor suffix. Ranges are semver's.
import { LRUCache } from 'lru-cache';
import semver from 'semver';

const VERSION = /^[vV]?(\d+)(?:\.(\d+))?(?:\.(\d+))?(?:\.(\d+))?(?:-([0-9A-Za-z.-]+))?(?:\+([0-9A-Za-z.-]+))?$/;
const IMAGE_TAG = /^\w[\w.-]{0,127}$/;
const PRERELEASE_WORD =
  /(^|[^a-z])(a|b|m|alpha|beta|rc|cr|pre|preview|prerelease|dev|devel|develop|snapshot|nightly|canary|edge|next|test|ea|milestone|unstable|experimental|main|master)([^a-z]|$)/i;
const LEADING_ZEROS = /(?<=^|[\s.<>=^~|v])0+(?=\d)/g;

/** The version of an app with `path`, as its record and status show it. It has no order. */
export const UNVERSIONED = 'unversioned';

/** `version` as a noun in a sentence. An app with `path` has none to name, so `substitute` takes its place. */
export function describeVersion(version: string | undefined, substitute = 'the app'): string {
  return version === undefined || version === UNVERSIONED ? substitute : version;
}

/** Such as ` to 1.2.0`, and nothing for an app with `path`. */
export function formatVersionPhrase(preposition: string, version: string | undefined): string {
  return version === undefined || version === UNVERSIONED ? '' : ` ${preposition} ${version}`;
}

/** Such as `web 1.2.0`, and only `name` for an app with `path`. */
export function formatVersionedName(name: string, version: string): string {
  return version === UNVERSIONED ? name : `${name} ${version}`;
}

export interface ParsedVersion {
  readonly major: number;
  readonly minor: number;
  readonly patch: number;
  readonly fourth?: number;
  /** What follows the hyphen: a prerelease, or a vendor's suffix. */
  readonly suffix?: string;
  readonly build?: string;
}

/** Planning one path parses each version many times. */
const parsedVersions = new LRUCache<string, ParsedVersion>({ max: 2000 });

/** As in Helm, `v1.2` is 1.2.0 and `2024.01.05` is 2024.1.5. */
export function parseVersion(name: string): ParsedVersion | undefined {
  const cached = parsedVersions.get(name);
  if (cached) return cached;
  const [, major, minor = '0', patch = '0', fourth, suffix, build] = VERSION.exec(name) ?? [];
  if (major === undefined || ![major, minor, patch, fourth ?? 0].map(Number).every(Number.isSafeInteger))
    return undefined;
  const numbers = { major: Number(major), minor: Number(minor), patch: Number(patch) };
  const parsed = { ...numbers, fourth: fourth === undefined ? undefined : Number(fourth), suffix, build };
  parsedVersions.set(name, parsed);
  return parsed;
}

function formatCore({ major, minor, patch }: ParsedVersion): string {
  return `${major}.${minor}.${patch}`;
}

/** The spelling under which a source lists the version `name`. */
export function normalizeVersion(name: string): string | undefined {
  const parsed = parseVersion(name);
  if (parsed === undefined) return undefined;
  const { fourth, suffix, build } = parsed;
  return `${formatCore(parsed)}${fourth === undefined ? '' : `.${fourth}`}${suffix ? `-${suffix}` : ''}${build ? `+${build}` : ''}`;
}

/** A tag that is a bare number is a moving alias (`v1`), a date or a commit, never a release. */
export function looksLikeVersion(name: string): boolean {
  return /^v?\d+\.\d/i.test(name);
}

/** False for an image tag such as `sha-3f2a9c1`, which is neither older nor newer than any version. */
export function isOrdered(version: string): boolean {
  return looksLikeVersion(version) && parseVersion(version) !== undefined;
}

/** In an app file, `1.2` is a range. */
export function isExactVersion(text: string): boolean {
  return /^[vV]?\d+\.\d+\.\d/.test(text) && parseVersion(text) !== undefined;
}

/** What an app of a `source: {any: true}` package can ask for. `1.x` is a range. */
export function isTag(text: string): boolean {
  return isExactVersion(text) || (IMAGE_TAG.test(text) && !/^(v?[\d.]+\.)?[xX](\.[xX])*$/.test(text));
}

/** Removes leading zeros, which semver rejects. */
export function normalizeRange(range: string): string {
  return range.replace(LEADING_ZEROS, '');
}

export function isValidRange(range: string): boolean {
  return isExactVersion(range) || semver.validRange(normalizeRange(range)) !== null;
}

/** The lowest version that `range` can match. */
export function getMinVersion(range: string): string | undefined {
  if (isExactVersion(range)) return normalizeVersion(range);
  return isValidRange(range) ? semver.minVersion(normalizeRange(range))?.version : undefined;
}

/** Orders `up9` before `up10`, and otherwise as semver orders dot-separated identifiers. */
function compareIdentifiers(left: string, right: string): number {
  if (left === right) return 0;
  const getSortKey = (text: string): string =>
    text.replace(/\d+/g, (digits) => digits.padStart(24, '0')).replaceAll('.', ' ');
  const [leftKey, rightKey] = [getSortKey(left), getSortKey(right)];
  return Number(leftKey > rightKey) - Number(leftKey < rightKey);
}

export function compareParsed(left: ParsedVersion, right: ParsedVersion): number {
  return (
    left.major - right.major ||
    left.minor - right.minor ||
    left.patch - right.patch ||
    (left.fourth ?? 0) - (right.fourth ?? 0) ||
    Number(right.suffix !== undefined) - Number(left.suffix !== undefined) ||
    compareIdentifiers(left.suffix ?? '', right.suffix ?? '') ||
    compareIdentifiers(left.build ?? '', right.build ?? '')
  );
}

/** Zero if either version has no order. */
export function compareVersions(left: string, right: string): number {
  const [parsedLeft, parsedRight] = [left, right].map((name) => (isOrdered(name) ? parseVersion(name) : undefined));
  return parsedLeft && parsedRight ? compareParsed(parsedLeft, parsedRight) : 0;
}

export function isNewer(version: string, other: string): boolean {
  return compareVersions(version, other) > 0;
}

/** `1.2` for 1.2.3. A version with no order is its own minor. */
export function getMinor(version: string): string {
  const parsed = isOrdered(version) ? parseVersion(version) : undefined;
  return parsed ? `${parsed.major}.${parsed.minor}` : version;
}

/** What the releases of one series share: '' for no suffix, `acme#` for `-acme2`. Undefined for a prerelease. */
export function getSeries(version: string): string | undefined {
  const suffix = parseVersion(version)?.suffix ?? '';
  return PRERELEASE_WORD.test(suffix) ? undefined : suffix.replace(/\d+/g, '#');
}

/** The series that a range selects from: the versions without a suffix or, if there are none, the only vendor's. */
export function getDefaultSeries(versions: readonly string[]): string {
  const [only = '', other] = new Set(versions.flatMap((version) => getSeries(version) ?? []));
  return other === undefined ? only : '';
}

/** Returns `1.30.2` for `v1.30.2-eks-abc`, which semver would treat as a prerelease that fails `>=1.30`. */
export function getCoreVersion(version: string): string {
  const parsed = isOrdered(version) ? parseVersion(version) : undefined;
  return parsed ? formatCore(parsed) : version;
}

/** Whether `range` names a prerelease of the same core version and includes `version`. */
export function satisfiesAsPrerelease(version: string, range: string): boolean {
  return version.includes('-') && semver.satisfies(version, normalizeRange(range));
}

/** Matches the core version. An exact `range` also compares the fourth number. Only `*` matches a version with no order. */
export function satisfies(version: string, range: string): boolean {
  // A Kubernetes minor can be reported as `1.30+`.
  const parsed = looksLikeVersion(version) ? parseVersion(version.replace(/\+$/, '')) : undefined;
  if (parsed === undefined) return range === '*' || range === version;
  const exact = isExactVersion(range) ? parseVersion(range) : undefined;
  if (exact === undefined)
    return semver.satisfies(formatCore(parsed), normalizeRange(range)) || satisfiesAsPrerelease(version, range);
  return compareParsed({ ...parsed, suffix: exact.suffix && parsed.suffix, build: exact.build }, exact) === 0;
}

/** Whether `version` is newer than every version that `range` matches. */
export function isAboveRange(version: string, range: string): boolean {
  const floor = getMinVersion(range);
  return floor !== undefined && isNewer(version, floor) && !satisfies(version, range);
}

/** Whether `consent`, such as the value of `acceptDowngrade`, is exactly `version`. */
export function consentsTo(consent: string | undefined, version: string): boolean {
  const stripBuild = (name: string): string | undefined => normalizeVersion(name)?.replace(/\+.*/, '');
  if (consent === undefined || !isExactVersion(consent)) return consent === version;
  return stripBuild(consent) === stripBuild(version);
}
