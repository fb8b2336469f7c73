import protobuf from "protobufjs";
import { StrongroomError } from "../contract/errors.ts";
import { toJsonForm } from "./json-form.ts";
import { MAX_FIELDS, tooMany } from "./limits.ts";
import type { Encoding } from "./otlp.ts";

/** A key followed by an integer that `JSON.parse` would round. Inside a string the quote would be escaped. */
const LONG_NUMBER = /((?:Nano|_nano|intValue|int_value)"\s*:\s*)(-?\d{16,20})(?![\d.eE])/g;
const [QUOTE, BACKSLASH, COMMA, OPEN_ARRAY, OPEN_OBJECT] = Buffer.from('"\\,[{');

/** A message in OTLP's JSON form, whichever encoding it came in. */
export function decode(type: protobuf.Type, encoding: Encoding, bytes: Buffer): Record<string, unknown> {
  let parsed: unknown;
  try {
    parsed = encoding === "json" ? parseJson(bytes) : type.decode(new CountingReader(bytes));
  } catch (error) {
    if (error instanceof StrongroomError) throw error;
    // The parser's own message quotes the input, so it is not passed on.
    throw new StrongroomError("invalid", `The body is not an ${type.name} in ${encoding}. Check its Content-Type.`);
  }
  return toJsonForm(type, parsed);
}

/** For protobuf, ids must already be bytes: the library would read a string as base64. */
export function encode(type: protobuf.Type, encoding: Encoding, message: object): Buffer {
  if (encoding === "json") return Buffer.from(JSON.stringify(message));
  const { buffer, byteOffset, length } = type.encode(message).finish();
  return Buffer.from(buffer, byteOffset, length);
}

function parseJson(bytes: Buffer): unknown {
  if (bytes.length > MAX_FIELDS && countJsonFields(bytes) > MAX_FIELDS) throw tooMany("fields", MAX_FIELDS);
  return JSON.parse(bytes.toString().trim().replace(LONG_NUMBER, '$1"$2"') || "{}");
}

function countJsonFields(bytes: Buffer): number {
  let count = 0;
  let quoted = false;
  for (let at = 0; at < bytes.length; at++) {
    const byte = bytes[at];
    if (byte === BACKSLASH) at++;
    else if (byte === QUOTE) quoted = !quoted;
    else if (!quoted && (byte === COMMA || byte === OPEN_ARRAY || byte === OPEN_OBJECT)) count++;
  }
  return count;
}

class CountingReader extends protobuf.BufferReader {
  fields = 0;

  override tag(): number {
    if (++this.fields > MAX_FIELDS) throw tooMany("fields", MAX_FIELDS);
    return super.tag();
  }
}
