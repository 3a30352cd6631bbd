/** Buffers a response body, and throws `createError()` as soon as it exceeds `maxBytes`. */
export async function readLimitedBody(
  body: AsyncIterable<Buffer>,
  maxBytes: number,
  createError: () => Error,
): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of body) {
    size += chunk.length;
    if (size > maxBytes) throw createError();
    chunks.push(chunk);
  }
  return Buffer.concat(chunks, size);
}
