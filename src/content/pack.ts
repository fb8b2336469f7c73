import { newId } from "../contract/ids.ts";
import { encrypt, sealedLength } from "../crypto/cobblestone.ts";
import { randomKey } from "../crypto/random.ts";
import { contextOf } from "./envelope.ts";
import { ID_PREFIX, PACK_BYTES } from "./layout.ts";
import type { Entry } from "./plan.ts";

/** A small upload, ready to encrypt. */
export interface Loose extends Pick<Entry, "draft" | "size" | "codec"> {
  sha256: Buffer;
  body: Buffer;
}

export interface Sealed extends Pick<Entry, "draft" | "size" | "codec" | "secret" | "length"> {
  pieces: Buffer[];
}

/** A pack is its artifacts' ciphertexts end to end, and nothing else. */
export interface Pack {
  id: string;
  size: number;
  pieces: Buffer[];
}

/** Each call uses a new key, so a copy left in a pack that it was not committed to can never be opened. */
export function seal({ draft, size, codec, sha256, body }: Loose): Sealed {
  const key = randomKey();
  const pieces = encrypt(key, contextOf(draft), body);
  return { draft, size, codec, secret: { key, sha256 }, length: sealedLength(body.length), pieces };
}

/** Places sealed uploads in packs, keeping their order. A pack holds one retention period, so it expires whole. */
export function createPacker(): { packs: Pack[]; place(item: Sealed): Entry } {
  const packs: Pack[] = [];
  const filling = new Map<number, Pack>();
  return {
    packs,
    place({ draft, secret, size, codec, length, pieces }) {
      let pack = filling.get(draft.retentionSeconds);
      if (!pack || pack.size >= PACK_BYTES) {
        pack = { id: newId(ID_PREFIX.pack), size: 0, pieces: [] };
        filling.set(draft.retentionSeconds, pack);
        packs.push(pack);
      }
      const offset = pack.size;
      pack.size += length;
      pack.pieces.push(...pieces);
      return { draft, secret, size, codec, object: pack, offset, length };
    },
  };
}
