import { availableParallelism } from "node:os";
import type { Logger } from "pino";
import { Piscina } from "piscina";
import { newId } from "../contract/ids.ts";
import { KIB } from "../contract/limits.ts";
import { KEY_BYTES } from "../crypto/random.ts";
import { contextOf } from "./envelope.ts";
import { ID_PREFIX, PACK_BYTES } from "./layout.ts";
import type { Entry } from "./plan.ts";
import { type Ciphertexts, joined, type Plaintexts, readerOf, sealAll } from "./seal.ts";

/** A small upload, not yet encrypted. */
export interface Loose extends Pick<Entry, "draft" | "size"> {
  chunks: Buffer[];
}

/** A pack is its artifacts' ciphertexts end to end, and nothing else. */
export interface Pack {
  id: string;
  size: number;
  pieces: Buffer[];
}

const SHA256_BYTES = 32;
/** Below this, handing a group to another thread costs more than it saves. */
const OFF_THREAD_BYTES = 256 * KIB;

const threads = new Piscina<Plaintexts, Ciphertexts>({
  // The same file from `src/content` and from `dist/content`.
  filename: new URL("../../dist/content/seal-thread.js", import.meta.url).href,
  minThreads: 0,
  maxThreads: availableParallelism() > 2 ? 2 : 1,
  concurrentTasksPerWorker: 2,
  idleTimeout: 60_000,
  recordTiming: false,
});
// Without a listener, a thread that cannot start would end the process.
threads.on("error", () => {});
// Once its last thread is gone, the pool would keep its queue waiting. This rejects the queue, and it stays usable.
threads.on("workerDestroy", () => queueMicrotask(() => threads.threads.length === 0 && threads.destroy()));

/** Encrypts uploads into packs, keeping their order. A pack holds one retention period, so it expires whole. */
export async function packAll(uploads: Loose[], log: Logger): Promise<{ packs: Pack[]; entries: Entry[] }> {
  const sealed = await seal(uploads, log);
  const [nextBytes, nextSecret] = [readerOf(sealed.bytes), readerOf(sealed.secrets)];
  const packs: Pack[] = [];
  const filling = new Map<number, Pack>();
  const entries = sealed.items.map(({ length, compressed }, index): Entry => {
    const { draft, size } = uploads[index] as Loose;
    let pack = filling.get(draft.retentionSeconds);
    if (!pack || pack.size >= PACK_BYTES) {
      pack = { id: newId(ID_PREFIX.pack), size: 0, pieces: [] };
      filling.set(draft.retentionSeconds, pack);
      packs.push(pack);
    }
    const offset = pack.size;
    pack.size += length;
    pack.pieces.push(nextBytes(length));
    const secret = { key: nextSecret(KEY_BYTES), sha256: nextSecret(SHA256_BYTES) };
    return { draft, secret, size, codec: compressed ? "br" : "identity", object: pack, offset, length };
  });
  return { packs, entries };
}

async function seal(uploads: Loose[], log: Logger): Promise<Ciphertexts> {
  const plaintexts = plaintextsOf(uploads);
  if (plaintexts.bytes.byteLength < OFF_THREAD_BYTES) return sealAll(plaintexts);
  try {
    return await threads.run(plaintexts, { transferList: [plaintexts.bytes] });
  } catch (err) {
    log.warn({ err }, "the encrypting thread ended or could not start, so the main thread does its work");
    // The first copy may have gone with the thread.
    return sealAll(plaintextsOf(uploads));
  }
}

function plaintextsOf(uploads: Loose[]): Plaintexts {
  const items = uploads.map(({ draft, size }) => ({
    size,
    context: contextOf(draft),
    // Restricted content is not compressed, since its stored length would tell of it.
    mayCompress: draft.sensitivity !== "restricted",
  }));
  return { bytes: joined(uploads.flatMap(({ chunks }) => chunks)), items };
}
