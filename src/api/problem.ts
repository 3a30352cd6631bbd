/** A location in the user's repository. `file` is relative to its root, with forward slashes. */
export interface Location {
  readonly file: string;
  readonly line?: number;
}

export type ProblemCode =
  | 'InvalidFile'
  | 'InvalidPackage'
  | 'InvalidManifest'
  | 'InvalidParameter'
  | 'LimitExceeded'
  | 'UnknownVersion'
  | 'VersionGap'
  | 'SkipRefused'
  | 'Unsupported'
  | 'Downgrade'
  | 'ImmutableParameter'
  | 'ImmutableField'
  | 'UnstableSelector'
  | 'RemovedValue'
  | 'Requirement'
  | 'Untested'
  | 'LongPath'
  | 'DependencyCycle'
  | 'UnservedApi'
  | 'StoredVersion'
  | 'Conflict'
  | 'Adoption'
  | 'Identity'
  | 'Forbidden'
  | 'Rejected'
  | 'RenderFailed'
  | 'SourceUnreachable'
  | 'SourceChanged'
  | 'MissingSecret'
  | 'RotationBlocked'
  | 'DataLoss';

/** An error in the user's input. Problems are collected, so that one run reports all of them. */
export interface Problem {
  readonly code: ProblemCode;
  readonly at?: Location;
  /** The cause, as a sentence. */
  readonly message: string;
  /** What to do, as a sentence. */
  readonly fix: string;
  /** A warning is reported and does not block. */
  readonly warning?: boolean;
  /** The object key or `Kind.group` whose absence is the cause. Another app may be about to provide it. */
  readonly prerequisite?: string;
  readonly renderCause?: RenderCause;
}

/** Why a render failed, where it is known. `parameters` are the dotted names that the failed expression references. */
export type RenderCause =
  { readonly kind: 'syntax' | 'noObjects' } | { readonly kind: 'expression'; readonly parameters: readonly string[] };

/** Removes the fields that are not part of the JSON output. */
export function omitInternalFields({ prerequisite: _, renderCause: __, ...problem }: Problem): Problem {
  return problem;
}

export function formatProblem({ at, message, fix, warning }: Problem): string {
  const prefix = at ? `${at.file}${at.line === undefined ? '' : `:${at.line}`}  ` : '';
  return `${prefix}${warning ? 'warning: ' : ''}${message}\n  ${fix}`;
}

export function selectErrors(problems: readonly Problem[]): Problem[] {
  return problems.filter(({ warning }) => !warning);
}

export function formatProblems(problems: readonly Problem[]): string {
  return [...new Set(problems.map(formatProblem))].join('\n');
}

/** Blocks one app. The others are unaffected. */
export class ValidationError extends Error {
  readonly problems: readonly Problem[];

  constructor(...problems: readonly Problem[]) {
    super(formatProblems(problems));
    this.problems = problems;
  }
}

/** Runs `operation`, moving the problems of a ValidationError into `problems`, so that the checks after it still run. */
export async function collectProblems<T>(problems: Problem[], operation: () => T | Promise<T>): Promise<T | undefined> {
  try {
    return await operation();
  } catch (error) {
    if (!(error instanceof ValidationError)) throw error;
    problems.push(...error.problems);
    return undefined;
  }
}

/** Ends the command with exit code 2: an unreachable remote or cluster, invalid credentials, an invalid flag. */
export class FatalError extends Error {}

export function getErrorMessage(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function isOutOfSpaceError(error: unknown): error is Error & { code: string; path?: string } {
  return error instanceof Error && 'code' in error && (error.code === 'ENOSPC' || error.code === 'EDQUOT');
}

/** Describes an error that no caller handled. `detail` is shown unless the cause is a full file system. */
export function formatUnhandledError(error: unknown, detail = getErrorMessage(error)): string {
  if (!isOutOfSpaceError(error)) return `Unexpected error: ${detail}`;
  const subject = error.path ? `The file system of ${error.path}` : 'The temporary directory or the cache directory';
  return `${subject} is full (${error.code}). Free space, or set TMPDIR or --cache-dir to a directory with more space.`;
}
