import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { CHUNK_BYTES, createEncryptor, decrypt, encrypt } from "../../src/crypto/cobblestone.ts";
import { findProgram } from "../support/programs.ts";

/** For each line of key, context and sealed message: opens it, and prints the plaintext and a sealing of its own. */
const PYTHON = `
import sys
from cryptography.cobblestone import Cobblestone256Decryptor, Cobblestone256Encryptor
for line in sys.stdin:
    key, context, sealed = map(bytes.fromhex, line.split(","))
    opener, sealer = Cobblestone256Decryptor(key, context), Cobblestone256Encryptor(key, context)
    plain = opener.update(sealed) + opener.finalize()
    print(plain.hex(), (sealer.update(plain) + sealer.finalize()).hex(), sep=",")
`;

// Past 256 chunks, the counter reaches a second byte of the nonce.
const SIZES = [0, 1, CHUNK_BYTES - 1, CHUNK_BYTES, CHUNK_BYTES + 1, 2 * CHUNK_BYTES, 258 * CHUNK_BYTES + 7];

function stream(key: Buffer, context: Buffer, plain: Buffer) {
  const encryptor = createEncryptor(key, context);
  return [...encryptor.update(plain.subarray(0, 999)), ...encryptor.update(plain.subarray(999)), ...encryptor.final()];
}

test.each([encrypt, stream])("Python's cryptography opens what we seal, and we what it seals (%#)", async (seal) => {
  const cases = SIZES.map((size, n) => ({
    key: randomBytes(32),
    context: randomBytes(n * 40),
    plain: randomBytes(size),
  }));
  const lines = cases.map(({ key, context, plain }) =>
    [key, context, Buffer.concat(seal(key, context, plain))].map((bytes) => bytes.toString("hex")).join(),
  );
  const options = { input: lines.join("\n"), maxBuffer: 2 ** 27, encoding: "utf8" } as const;
  const answers = execFileSync(await findProgram("python", "python"), ["-c", PYTHON], options).split("\n");
  for (const [n, { key, context, plain }] of cases.entries()) {
    const [opened, sealed] = answers[n]!.split(",").map((hex) => Buffer.from(hex, "hex"));
    expect(opened!.equals(plain)).toBe(true);
    expect(decrypt(key, context, sealed!).equals(plain)).toBe(true);
  }
});
