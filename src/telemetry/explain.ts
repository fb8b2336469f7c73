import { StrongroomError } from "../contract/errors.ts";
import type { Allowlist } from "./allowlist.ts";
import { decodeEntries } from "./entries.ts";
import type { Encoding, Entry, Format } from "./otlp.ts";
import { ACTIONS, type Finding, type Place } from "./screen.ts";
import { transform } from "./transform.ts";

const PLACES: Place[] = ["resource", "scope", "span", "event", "link", "log"];

export interface ExplainedKey extends Pick<Finding, "place" | "key" | "reason"> {
  action: (typeof ACTIONS)[Finding["reason"]];
  count: number;
}

export interface Explanation extends Format {
  /** The request's spans or log records, and how many of them would be stored. */
  items: number;
  vaulted_items: number;
  keys: ExplainedKey[];
}

/** What the gateway would do with a request, by the code that does it. No value is shown. */
export function explain(allowlist: Allowlist, bytes: Buffer): Explanation {
  const { format, entries } = recognise(bytes);
  const keys = new Map<string, ExplainedKey>();
  const observe = ({ place, key, reason }: Finding): void => {
    const id = `${PLACES.indexOf(place)} ${key} ${reason}`;
    keys.set(id, { place, key, action: ACTIONS[reason], reason, count: (keys.get(id)?.count ?? 0) + 1 });
  };
  const items = transform({ allowlist, observe, disguise: () => "0".repeat(64) }, format.signal, entries);
  return {
    ...format,
    items: items.length,
    vaulted_items: items.filter(({ redacted }) => redacted).length,
    keys: [...keys].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, key]) => key),
  };
}

/** In protobuf the two signals differ only inside their items, where a span has an id and a record has a time. */
function recognise(bytes: Buffer): { format: Format; entries: Entry[] } {
  const encodings: Encoding[] = /^\s*\{/.test(bytes.toString("utf8", 0, 256)) ? ["json", "protobuf"] : ["protobuf"];
  let failure: unknown;
  for (const encoding of encodings) {
    for (const signal of ["traces", "logs"] as const) {
      try {
        const entries = decodeEntries({ signal, encoding }, bytes);
        const unsure = encoding === "protobuf" && signal === "traces";
        if (entries.some(({ item }) => !unsure || item.traceId)) return { format: { signal, encoding }, entries };
      } catch (error) {
        if (error instanceof StrongroomError && (error.facts.field || error.code === "too_large")) failure ??= error;
      }
    }
  }
  throw failure ?? new StrongroomError("invalid", "The file is not an OTLP request with spans or log records in it.");
}
