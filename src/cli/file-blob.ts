import { createReadStream, type Stats } from "node:fs";
import { stat } from "node:fs/promises";
import { MIB } from "../contract/limits.ts";

/**
 * A file as the SDK sends a Blob: with its size known, and from its start again on a retry. `fs.openAsBlob` reads in
 * such small pieces that an upload costs over twice the processor time.
 */
export function fileBlob(path: string, { size, mtimeMs }: Stats): Blob {
  async function* chunks(): AsyncGenerator<Buffer> {
    let read = 0;
    for await (const chunk of createReadStream(path, { highWaterMark: MIB, end: size - 1 })) {
      read += chunk.length;
      // The last chunk completes the upload, so this is the last moment to refuse a torn copy.
      if (read === size && (await stat(path)).mtimeMs !== mtimeMs) break;
      yield chunk;
      if (read === size) return;
    }
    throw new Error(`${path} changed while it was read.`);
  }
  const stream = (): ReadableStream<Buffer> => ReadableStream.from(chunks());
  return Object.defineProperties(new Blob([]), { size: { value: size }, stream: { value: stream } });
}
