import { hash } from "node:crypto";

const SIZES = { sha256: { block: 64, digest: 32 }, sha512: { block: 128, digest: 64 } };

/**
 * RFC 2104, for a key no longer than a block. An artifact takes four short HMACs, and Node's `createHmac` spends more
 * on its object than two one-shot hashes take in all.
 */
export function hmac(algorithm: keyof typeof SIZES, key: Buffer, message: Buffer): Buffer {
  const { block, digest } = SIZES[algorithm];
  if (key.length > block) throw new RangeError("The key is longer than a block.");
  const inner = Buffer.allocUnsafe(block + message.length);
  const outer = Buffer.allocUnsafe(block + digest);
  for (let at = 0; at < block; at++) {
    const byte = at < key.length ? (key[at] as number) : 0;
    inner[at] = byte ^ 0x36;
    outer[at] = byte ^ 0x5c;
  }
  inner.set(message, block);
  outer.write(hash(algorithm, inner, "binary"), block, "binary");
  return digestOf(algorithm, outer);
}

/** By way of a string, since the bytes then come from Node's pool rather than from an allocation of their own. */
export function digestOf(algorithm: keyof typeof SIZES, bytes: Buffer): Buffer {
  return Buffer.from(hash(algorithm, bytes, "binary"), "binary");
}
