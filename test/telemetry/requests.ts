import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import type { AnyValue, Attribute, Attributed, Entry, Format, Item } from "../../src/telemetry/otlp.ts";

export type Plain = string | number | boolean | Plain[] | { [key: string]: Plain };

export const JSON_TRACES: Format = { signal: "traces", encoding: "json" };
export const PROTOBUF_TRACES: Format = { signal: "traces", encoding: "protobuf" };
export const JSON_LOGS: Format = { signal: "logs", encoding: "json" };

/** What the samples hold that must never be forwarded. */
export const SAMPLE_CONTENT = /CANARY_|iVBORw0KGgo|0\.7734375|mina\.park/;

export const SAMPLES = [
  "langfuse.traces",
  "openinference-openai.traces",
  "otel-openai.traces",
  "otel-openai.logs",
  "vercel-ai.traces",
].flatMap((name) =>
  (["json", "protobuf"] as const).map((encoding) => ({
    name: `${name}.${encoding === "json" ? "json" : "pb"}`,
    format: { signal: name.endsWith("logs") ? "logs" : "traces", encoding } satisfies Format as Format,
  })),
);

export function sample(name: string): Buffer {
  return readFileSync(new URL(`../fixtures/otlp/${name}`, import.meta.url));
}

export function newTraceId(): string {
  return randomBytes(16).toString("hex");
}

export function anyValue(plain: Plain): AnyValue {
  if (typeof plain === "string") return { stringValue: plain };
  if (typeof plain === "boolean") return { boolValue: plain };
  if (typeof plain === "number") return Number.isInteger(plain) ? { intValue: String(plain) } : { doubleValue: plain };
  if (Array.isArray(plain)) return { arrayValue: { values: plain.map(anyValue) } };
  return { kvlistValue: { values: attributes(plain) } };
}

export function attributes(plain: Record<string, Plain>): Attribute[] {
  return Object.entries(plain).map(([key, value]) => ({ key, value: anyValue(value) }));
}

export function attributesOf(holder: Attributed | undefined): Record<string, AnyValue | undefined> {
  return Object.fromEntries((holder?.attributes ?? []).map(({ key, value }) => [key, value]));
}

export function span(plain: Record<string, Plain>, fields: Item = {}, resource: Record<string, Plain> = {}): Entry {
  return {
    resource: { resource: { attributes: attributes({ "service.name": "support-agent", ...resource }) } },
    scope: { scope: { name: "agent" } },
    item: {
      traceId: newTraceId(),
      spanId: randomBytes(8).toString("hex"),
      name: "chat",
      startTimeUnixNano: "1798872981416000001",
      endTimeUnixNano: "1798872981532407741",
      attributes: attributes(plain),
      ...fields,
    },
  };
}

export function logRecord(plain: Record<string, Plain>, fields: Item = {}): Entry {
  return { ...span({}), item: { timeUnixNano: "1798872981416000001", attributes: attributes(plain), ...fields } };
}
