import { createGunzip } from "node:zlib";
import { StrongroomError } from "../contract/errors.ts";
import { MAX_REQUEST_BYTES, tooMany } from "./limits.ts";

/** Undoes gzip, up to the limit on a request. `reserve` accounts for each piece before it is kept. */
export async function inflate(bytes: Buffer, reserve?: (bytes: number) => Promise<void> | undefined): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of createGunzip({ chunkSize: 262_144 }).end(bytes)) {
      size += chunk.length;
      if (size > MAX_REQUEST_BYTES) throw tooMany("bytes once decompressed", MAX_REQUEST_BYTES);
      await reserve?.(chunk.length);
      chunks.push(chunk);
    }
  } catch (error) {
    throw error instanceof StrongroomError ? error : new StrongroomError("invalid", "The body is not valid gzip.");
  }
  return Buffer.concat(chunks);
}
