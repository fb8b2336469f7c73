import { randomFillSync } from "node:crypto";

export const KEY_BYTES = 32;

// One call to the generator costs as much as thousands of its bytes, so they are drawn ahead.
const pool = Buffer.alloc(16_384);
let used = pool.length;

/** Fills the first `length` bytes of `target` (a key's worth at most), and leaves no copy in the pool. */
export function fillRandom(target: Buffer, length: number): Buffer {
  if (used + length > pool.length) {
    randomFillSync(pool);
    used = 0;
  }
  for (let at = 0; at < length; at++, used++) {
    target[at] = pool[used] as number;
    pool[used] = 0;
  }
  return target;
}

export function randomKey(): Buffer {
  return fillRandom(Buffer.allocUnsafe(KEY_BYTES), KEY_BYTES);
}
