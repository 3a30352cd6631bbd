const NOT_NORMALIZED = /(^|\/)\.{0,2}(\/|$)/;

/** Whether `path` has no empty, `.` or `..` segment. Most paths have none, and `posix.normalize` is slow. */
export function isNormalizedPath(path: string): boolean {
  return !NOT_NORMALIZED.test(path);
}
