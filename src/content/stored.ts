import { pMapIterable } from "p-map";
import type { ArtifactRow } from "../catalog/tables.ts";
import { StrongroomError } from "../contract/errors.ts";
import { CHUNK_BYTES, HEADER_BYTES, openChunks, SEALED_CHUNK_BYTES, sealedLength } from "../crypto/cobblestone.ts";
import type { ObjectStore } from "../objects/store.ts";
import { contextOf, type Secret } from "./envelope.ts";
import { PART_BYTES, partKey } from "./layout.ts";
import type { ByteRange } from "./range.ts";

const PARTS_AHEAD = 3;

export async function getStored(objects: ObjectStore, key: string, offset: number, length: number): Promise<Buffer> {
  const bytes = await objects.get(key, { offset, length });
  if (bytes?.length === length) return bytes;
  throw new StrongroomError("damaged", `The bucket's object ${key} is ${bytes ? "cut short" : "missing"}.`);
}

/** Opens a range of a series, a part's worth at a time. No byte is yielded before its chunk is authenticated. */
export async function* openSeries(
  objects: ObjectStore,
  row: ArtifactRow,
  { key }: Secret,
  [first, last]: ByteRange,
): AsyncGenerator<Buffer[]> {
  const total = sealedLength(row.size);
  let index = Math.floor(first / CHUNK_BYTES);
  // A read to the end takes in the closing chunk, even an empty one.
  const start = HEADER_BYTES + index * SEALED_CHUNK_BYTES;
  const end =
    last === row.size - 1
      ? total
      : Math.min(total, HEADER_BYTES + (Math.floor(last / CHUNK_BYTES) + 1) * SEALED_CHUNK_BYTES);
  const header = await getStored(objects, partKey(row.object_id, 0), 0, HEADER_BYTES);
  const open = openChunks(key, contextOf(row), header);

  function* spans(): Generator<[part: number, offset: number, length: number]> {
    for (let at = start; at < end; at += PART_BYTES - (at % PART_BYTES)) {
      yield [Math.floor(at / PART_BYTES), at % PART_BYTES, Math.min(end - at, PART_BYTES - (at % PART_BYTES))];
    }
  }

  // Each part is fetched whole, so that a slow client never holds a read of the store open.
  const parts = pMapIterable(
    spans(),
    ([part, offset, length]) => getStored(objects, partKey(row.object_id, part), offset, length),
    { concurrency: PARTS_AHEAD, backpressure: PARTS_AHEAD },
  );
  let carried: Buffer = Buffer.alloc(0);
  let at = start;
  for await (let rest of parts) {
    const plain: Buffer[] = [];
    while (at < end) {
      const needed = Math.min(SEALED_CHUNK_BYTES, end - at) - carried.length;
      if (rest.length < needed) break;
      const sealed = carried.length ? Buffer.concat([carried, rest.subarray(0, needed)]) : rest.subarray(0, needed);
      const base = index * CHUNK_BYTES;
      plain.push(open(index++, sealed).subarray(Math.max(0, first - base), last + 1 - base));
      at += sealed.length;
      rest = rest.subarray(needed);
      carried = carried.subarray(0, 0);
    }
    carried = Buffer.concat([carried, rest]);
    yield plain;
  }
}
