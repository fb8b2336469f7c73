import { createPublicKey, hash, type KeyObject, sign, verify } from "node:crypto";
import { StrongroomError } from "../contract/errors.ts";

// C2SP signed-note, with Ed25519 keys.

const ED25519 = 1;
const KEY_ID_BYTES = 4;
const MAX_NOTE_LENGTH = 128 * 1024;
const VERIFIER_KEY = /^([^\s+]+)\+([0-9a-f]{8})\+(\S+)$/;
const SIGNATURE_LINE = /^— ([^\s+]+) (\S+)$/;
const CONTROL = /[^\n -\uffff]/;

export interface Signer {
  name: string;
  /** What a verifier needs: `name+key id+public key`. */
  verifierKey: string;
  /** `text` ends in a newline. The same text always gives the same note. */
  sign(text: string): string;
}

export function createSigner(name: string, privateKey: KeyObject): Signer {
  const { x = "" } = createPublicKey(privateKey).export({ format: "jwk" });
  const typedKey = Buffer.concat([Buffer.of(ED25519), Buffer.from(x, "base64url")]);
  const id = keyId(name, typedKey);
  return {
    name,
    verifierKey: `${name}+${id.toString("hex")}+${typedKey.toString("base64")}`,
    sign(text: string): string {
      const signature = Buffer.concat([id, sign(null, Buffer.from(text), privateKey)]);
      return `${text}\n— ${name} ${signature.toString("base64")}\n`;
    },
  };
}

/** Returns the note's text if the key signed it. Signatures by other keys, such as witnesses, are ignored. */
export function openNote(note: string, verifierKey: string): { name: string; text: string } {
  const { name, id, publicKey } = parseVerifierKey(verifierKey);
  const { text, signatures } = parseNote(note);
  const own = signatures.filter((line) => line.name === name && line.bytes.subarray(0, KEY_ID_BYTES).equals(id));
  if (own.length === 0) throw new StrongroomError("damaged", "The note is not signed by this key.");
  if (!own.every(({ bytes }) => verify(null, Buffer.from(text), publicKey, bytes.subarray(KEY_ID_BYTES)))) {
    throw new StrongroomError("damaged", "The note's signature is wrong: it was changed after it was signed.");
  }
  return { name, text };
}

/** Standard, padded base64 only. Node's own decoder skips what it does not know, and would hide a change. */
export function decodeBase64(text: string): Buffer | undefined {
  const bytes = Buffer.from(text, "base64");
  return bytes.toString("base64") === text ? bytes : undefined;
}

function parseNote(note: string): { text: string; signatures: { name: string; bytes: Buffer }[] } {
  if (note.length > MAX_NOTE_LENGTH) throw malformed("it is too long");
  if (!note.isWellFormed() || CONTROL.test(note)) throw malformed("it holds a control character, such as a CR");
  const blank = note.lastIndexOf("\n\n");
  if (blank < 0 || !note.endsWith("\n")) throw malformed("it needs text, an empty line and signature lines");
  const signatures = note
    .slice(blank + 2, -1)
    .split("\n")
    .map((line) => {
      const [, name, encoded = ""] = SIGNATURE_LINE.exec(line) ?? [];
      const bytes = decodeBase64(encoded);
      if (!name || !bytes || bytes.length <= KEY_ID_BYTES) throw malformed("a signature line is not valid");
      return { name, bytes };
    });
  return { text: note.slice(0, blank + 1), signatures };
}

function parseVerifierKey(verifierKey: string): { name: string; id: Buffer; publicKey: KeyObject } {
  const [, name = "", hex, encoded = ""] = VERIFIER_KEY.exec(verifierKey.trim()) ?? [];
  const typedKey = decodeBase64(encoded);
  if (typedKey?.length !== 33 || typedKey[0] !== ED25519 || keyId(name, typedKey).toString("hex") !== hex) {
    throw new StrongroomError("invalid", "The key is not a verifier key. Pass the line that /v1/audit/key returns.", {
      field: "key",
    });
  }
  const key = { kty: "OKP", crv: "Ed25519", x: typedKey.toString("base64url", 1) };
  return { name, id: keyId(name, typedKey), publicKey: createPublicKey({ key, format: "jwk" }) };
}

function keyId(name: string, typedKey: Buffer): Buffer {
  return hash("sha256", Buffer.concat([Buffer.from(`${name}\n`), typedKey]), "buffer").subarray(0, KEY_ID_BYTES);
}

function malformed(why: string): StrongroomError {
  return new StrongroomError("damaged", `This is not a signed note: ${why}.`);
}
