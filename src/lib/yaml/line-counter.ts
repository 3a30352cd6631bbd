/**
 * Returns a function from offset to line number. It resumes from the previous offset, so ascending calls scan `text`
 * once.
 */
export function createLineCounter(text: string, firstLine = 1): (offset: number) => number {
  let line = firstLine;
  let start = 0;
  let end = text.indexOf('\n');
  return (offset) => {
    for (; end >= 0 && end < offset; line++) {
      start = end + 1;
      end = text.indexOf('\n', start);
    }
    for (; start > offset && start > 0; line--) {
      end = start - 1;
      start = end === 0 ? 0 : text.lastIndexOf('\n', end - 1) + 1;
    }
    return line;
  };
}
