import { decodeText } from "../../sdk/bytes.ts";
import { type Message, toConversation } from "./messages.ts";

/** What some bytes can be shown as. Their declared type plays no part, since the uploader chose it. */
export interface Interpretation {
  text?: string;
  json?: object;
  messages?: Message[];
}

const SAMPLE_CHARACTERS = 4096;

export function interpret(bytes: Uint8Array): Interpretation {
  if (isBinary(bytes)) return {};
  const text = decodeText(bytes);
  const json = parseJson(text);
  return { text, json, messages: toConversation(json) };
}

/** The object or array that a text holds. Whole numbers too large for a double keep their digits. */
export function parseJson(text: string): object | undefined {
  if (!/^\s*[[{]/.test(text)) return undefined;
  try {
    return JSON.parse(text.trimStart(), /[:,[]\s*-?\d{16}/.test(text) ? keepDigits : undefined);
  } catch {
    return undefined;
  }
}

function keepDigits(_name: string, value: unknown, context?: { source?: string }): unknown {
  const source = context?.source ?? "";
  return typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? BigInt(source) : value;
}

/** A stray NUL or broken character does not make a text unreadable. One in ten does. */
function isBinary(bytes: Uint8Array): boolean {
  const sample = new TextDecoder().decode(bytes.subarray(0, SAMPLE_CHARACTERS));
  const odd = sample.match(/\ufffd|[^\P{Cc}\s]/gu)?.length ?? 0;
  return odd > 3 && odd * 10 > sample.length;
}
