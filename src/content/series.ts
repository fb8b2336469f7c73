import { createHash } from "node:crypto";
import pMap from "p-map";
import type { Logger } from "pino";
import { StrongroomError } from "../contract/errors.ts";
import { newId } from "../contract/ids.ts";
import { createEncryptor } from "../crypto/cobblestone.ts";
import { randomKey } from "../crypto/random.ts";
import { type Db, NOW } from "../db/database.ts";
import type { ObjectStore } from "../objects/store.ts";
import type { Reservation } from "./budget.ts";
import type { Draft } from "./draft.ts";
import { contextOf } from "./envelope.ts";
import { ID_PREFIX, keysOf, PART_BYTES, partKey } from "./layout.ts";
import type { Entry } from "./plan.ts";
import type { Quota } from "./quota.ts";

export interface SeriesDeps {
  db: Db;
  objects: ObjectStore;
  quota: Quota;
  log: Logger;
}

const PARTS_IN_FLIGHT = 4;
/** The intent row is renewed after this many parts or this long, so that the sweep leaves the upload alone. */
const PARTS_PER_RENEWAL = 16;
const RENEW_EVERY_MS = 60_000;

/**
 * Encrypts a large artifact into the bucket, in flat memory, ready to commit. What `source` yields must already count
 * in `reservation`, which shrinks as parts are stored. After a failure nothing stays.
 */
export async function writeSeries(
  deps: SeriesDeps,
  draft: Draft,
  source: AsyncIterable<Buffer> | Iterable<Buffer>,
  reservation?: Reservation,
): Promise<Entry> {
  const id = newId(ID_PREFIX.series);
  const intent = await deps.db
    .insertInto("objects")
    .values({ id, kind: "series", state: "writing" })
    .returning("created_at")
    .executeTakeFirstOrThrow();
  const key = randomKey();
  const digest = createHash("sha256");
  const puts: Promise<void>[] = [];
  let size = 0;
  let length = 0;

  async function* ciphertext(): AsyncGenerator<Buffer[]> {
    const encryptor = createEncryptor(key, Buffer.from(contextOf(draft)));
    for await (const chunk of source) {
      size += chunk.length;
      digest.update(chunk);
      yield encryptor.update(chunk);
    }
    yield encryptor.final();
  }

  try {
    let renewedAt = 0;
    for await (const { pieces, bytes } of cutIntoParts(ciphertext())) {
      const part = puts.length;
      if (part % PARTS_PER_RENEWAL === 0 || performance.now() - renewedAt > RENEW_EVERY_MS) {
        await renew(deps.db, id, (part + PARTS_PER_RENEWAL) * PART_BYTES);
        renewedAt = performance.now();
      }
      await deps.quota.check(draft, size);
      await puts[part - PARTS_IN_FLIGHT];
      length += bytes;
      const put = deps.objects.put(partKey(id, part), pieces).then(() => reservation?.shrink(bytes));
      // It is awaited later. Until then its failure must not count as unhandled.
      put.catch(() => {});
      puts.push(put);
    }
    await Promise.all(puts);
  } catch (error) {
    await Promise.allSettled(puts);
    await abandonSeries(deps, { id, size: length });
    throw error;
  }
  const secret = { key, sha256: digest.digest() };
  const started = { ...draft, started_at: intent.created_at };
  return { draft: started, secret, size, codec: "identity", object: { id, size: length }, offset: 0, length };
}

/** Deletes a series unless its commit claimed it first. What cannot be deleted now is left to the sweep. */
export async function abandonSeries(deps: SeriesDeps, object: { id: string; size: number }): Promise<void> {
  try {
    const claimed = await deps.db
      .updateTable("objects")
      .set({ state: "abandoned" })
      .where("id", "=", object.id)
      .where("state", "<>", "stored")
      .executeTakeFirst();
    if (!claimed.numUpdatedRows) return;
    await pMap(keysOf(object), (key) => deps.objects.delete(key), { concurrency: PARTS_IN_FLIGHT });
    await deps.db.deleteFrom("objects").where("id", "=", object.id).execute();
  } catch (err) {
    deps.log.warn({ err, object_id: object.id }, "an abandoned upload is left to the sweep");
  }
}

async function renew(db: Db, id: string, size: number): Promise<void> {
  const renewed = await db
    .updateTable("objects")
    .set({ size, touched_at: NOW })
    .where("id", "=", id)
    .where("state", "=", "writing")
    .executeTakeFirst();
  if (!renewed.numUpdatedRows) throw new StrongroomError("too_slow", "The upload stalled for too long. Send it again.");
}

async function* cutIntoParts(source: AsyncIterable<Buffer[]>): AsyncGenerator<{ pieces: Buffer[]; bytes: number }> {
  let part = { pieces: [] as Buffer[], bytes: 0 };
  for await (const pieces of source) {
    for (let piece of pieces) {
      while (part.bytes + piece.length >= PART_BYTES) {
        const room = PART_BYTES - part.bytes;
        yield { pieces: [...part.pieces, piece.subarray(0, room)], bytes: PART_BYTES };
        piece = piece.subarray(room);
        part = { pieces: [], bytes: 0 };
      }
      part.pieces.push(piece);
      part.bytes += piece.length;
    }
  }
  if (part.bytes > 0) yield part;
}
