/** Quotes `text`, if necessary, as one argument for a POSIX shell. */
export function quoteShellArgument(text: string): string {
  return /^[\w./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}
