import { createReadStream, openAsBlob } from "node:fs";
import { readFile, stat } from "node:fs/promises";
import { StrongroomError } from "../contract/errors.ts";
import { MIB } from "../contract/limits.ts";

/**
 * A file for `put`: with its size known, and sent from its start again on a retry. `fs.openAsBlob` alone reads in such
 * small pieces that an upload costs over twice the processor time.
 */
export async function fileBlob(path: string, options?: { type?: string }): Promise<Blob> {
  const stats = await stat(path);
  if (!stats.isFile()) throw new StrongroomError("invalid", `${path} is not a regular file. Put a pipe as a stream.`);
  const { size, mtimeMs } = stats;
  // A small file of /proc or /sys misstates its size.
  if (size < MIB) return new Blob([await readFile(path)], options);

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
  return Object.defineProperties(await openAsBlob(path, options), { size: { value: size }, stream: { value: stream } });
}
