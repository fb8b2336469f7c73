import { decode, encode } from "./codec.ts";
import { MAX_ITEMS, tooMany } from "./limits.ts";
import { type Entry, type Format, type Item, SIGNALS, type Signal } from "./otlp.ts";
import { REQUESTS } from "./schema.ts";

type Group = Record<string, unknown>;

/** A request's spans or log records, in the order sent. */
export function decodeEntries({ signal, encoding }: Format, bytes: Buffer): Entry[] {
  const names = SIGNALS[signal];
  const entries: Entry[] = [];
  const listed = (list: unknown): Group[] => (list ?? []) as Group[];
  const request = decode(REQUESTS[signal], encoding, bytes);
  for (const { [names.scopes]: scopes, ...resource } of listed(request[names.resources])) {
    for (const { [names.items]: items, ...scope } of listed(scopes)) {
      for (const item of listed(items)) {
        if (entries.push({ resource, scope, item }) > MAX_ITEMS) throw tooMany("spans or log records", MAX_ITEMS);
      }
    }
  }
  return entries;
}

export function encodeEntries({ signal, encoding }: Format, entries: Entry[]): Buffer {
  const ready = encoding === "json" ? entries : entries.map((entry) => ({ ...entry, item: withByteIds(entry.item) }));
  return encode(REQUESTS[signal], encoding, { [SIGNALS[signal].resources]: nest(signal, ready) });
}

/** Puts neighbours back under the resource and scope that they share. */
export function nest(signal: Signal, entries: (Omit<Entry, "item"> & { item: object })[]): Group[] {
  const names = SIGNALS[signal];
  const resources: Group[] = [];
  let scopes: Group[] = [];
  let items: object[] = [];
  entries.forEach(({ resource, scope, item }, index) => {
    const previous = entries[index - 1];
    if (resource !== previous?.resource) {
      scopes = [];
      resources.push({ ...resource, [names.scopes]: scopes });
    }
    if (scopes.length === 0 || scope !== previous?.scope) {
      items = [];
      scopes.push({ ...scope, [names.items]: items });
    }
    items.push(item);
  });
  return resources;
}

function withByteIds(item: Item): object {
  const bytesOf = (id?: string): Buffer | undefined => (id ? Buffer.from(id, "hex") : undefined);
  return {
    ...item,
    traceId: bytesOf(item.traceId),
    spanId: bytesOf(item.spanId),
    parentSpanId: bytesOf(item.parentSpanId),
    links: item.links?.map(withByteIds),
  };
}
