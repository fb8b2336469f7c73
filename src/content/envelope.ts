import { promisify } from "node:util";
import { brotliCompress, brotliCompressSync, brotliDecompressSync, constants } from "node:zlib";
import type { ArtifactRow, Codec } from "../catalog/tables.ts";
import { StrongroomError } from "../contract/errors.ts";
import { KIB } from "../contract/limits.ts";
import { decrypt } from "../crypto/cobblestone.ts";
import { KEY_BYTES } from "../crypto/random.ts";
import type { Db } from "../db/database.ts";
import type { Keyring, Wrapper } from "../keyring/keyring.ts";

/** What is wrapped in an artifact's row, and destroyed to erase it. */
export interface Secret {
  key: Buffer;
  sha256: Buffer;
}

export type Labels = Pick<
  ArtifactRow,
  "tenant" | "id" | "run_id" | "trace_id" | "kind" | "sensitivity" | "size" | "codec"
>;

/** Ties ciphertext to its artifact. */
export function contextOf({ tenant, id }: Pick<Labels, "tenant" | "id">): Buffer {
  return Buffer.from(`${tenant}/${id}`);
}

/** The wrap authenticates these, so a relabelled row fails to open. */
export function wrapAad({ tenant, id, run_id, trace_id, kind, sensitivity, size, codec }: Labels): Buffer {
  return Buffer.from(JSON.stringify([tenant, id, run_id, trace_id, kind, sensitivity, size, codec]));
}

export function wrapSecret(wrapper: Wrapper, labels: Labels, { key, sha256 }: Secret): Buffer {
  return wrapper.wrap(Buffer.concat([key, sha256]), wrapAad(labels));
}

export async function unwrapSecret(db: Db, keyring: Keyring, row: ArtifactRow): Promise<Secret> {
  if (!row.wrapped_key) throw new StrongroomError("damaged", `Artifact ${row.id} has lost its key.`);
  const secret = (await keyring.wrapper(db, row.tenant, row.key_version)).unwrap(row.wrapped_key, wrapAad(row));
  return { key: secret.subarray(0, KEY_BYTES), sha256: secret.subarray(KEY_BYTES) };
}

const MIN_COMPRESSED_BYTES = KIB;
/** From this size on, compressing on another thread is worth the hand-over, and quality 0 is faster than 1. */
const OFF_THREAD_BYTES = 32 * KIB;
const compressOffThread = promisify(brotliCompress);

/** Compresses a small artifact if that saves a tenth or more. */
export async function compress(bytes: Buffer): Promise<{ codec: Codec; body: Buffer }> {
  if (bytes.length >= MIN_COMPRESSED_BYTES && !looksRandom(bytes)) {
    const long = bytes.length >= OFF_THREAD_BYTES;
    const options = { params: { [constants.BROTLI_PARAM_QUALITY]: long ? 0 : 1 }, chunkSize: bytes.length };
    const body = long ? await compressOffThread(bytes, options) : brotliCompressSync(bytes, options);
    if (body.length <= bytes.length * 0.9) return { codec: "br", body };
  }
  return { codec: "identity", body: bytes };
}

const SAMPLES = 256;
const seen = new Uint8Array(256);

/** 256 random bytes hold about 162 different values; text in any script holds far fewer. */
function looksRandom(bytes: Buffer): boolean {
  seen.fill(0);
  const step = Math.floor(bytes.length / SAMPLES);
  let different = 0;
  for (let sample = 0; sample < SAMPLES; sample++) {
    const value = bytes[sample * step] ?? 0;
    if (!seen[value]) different++;
    seen[value] = 1;
  }
  return different > 135;
}

/** Opens a packed artifact's stored bytes. */
export function openPacked(row: ArtifactRow, { key }: Secret, stored: Buffer): Buffer {
  const body = decrypt(key, contextOf(row), stored);
  return row.codec === "br" ? brotliDecompressSync(body, { chunkSize: row.size + 1 }) : body;
}
