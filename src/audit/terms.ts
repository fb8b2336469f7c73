import type { EventFilter } from "../contract/audit.ts";
import type { AuditEvent } from "../contract/events.ts";

export type Field = Exclude<keyof EventFilter, "since" | "until">;

interface Indexed {
  /** Starts the field's terms. It is stored, so it never changes. */
  code: string;
  valuesOf(event: AuditEvent): string | string[] | undefined;
}

const FIELDS: Record<Field, Indexed> = {
  action: { code: "a", valuesOf: (event) => event.action },
  outcome: { code: "o", valuesOf: (event) => event.outcome },
  actor_id: { code: "c", valuesOf: (event) => event.actor_id },
  artifact_id: { code: "f", valuesOf: (event) => event.artifact_ids },
  run_id: { code: "r", valuesOf: (event) => event.run_ids },
  grant_id: { code: "g", valuesOf: (event) => event.grant_id },
  erasure_id: { code: "e", valuesOf: (event) => event.erasure_id },
  hold_id: { code: "h", valuesOf: (event) => event.hold_id },
  principal_id: { code: "p", valuesOf: (event) => event.principal_id },
};

const ALL_FIELDS = Object.keys(FIELDS) as Field[];

/**
 * Artifact ids are most of the index and seldom repeat, so they are indexed as they are sealed: that spreads the work
 * evenly, and keeps it at the index's growing end. The rest repeat, and wait to get one row for a complete tile.
 */
export const EAGER_FIELDS: Field[] = ["artifact_id"];
export const TILE_FIELDS = ALL_FIELDS.filter((field) => !EAGER_FIELDS.includes(field));

export type Masks = Map<string, bigint>;

const MAX_TERM_LENGTH = 300;
const CONTROL = /\p{Cc}/gu;

/** Which events are wanted: those that have, for each field given, one of its values. */
export type Selection = Partial<Record<Field, string | readonly string[]>> & Pick<EventFilter, "since" | "until">;

export interface Condition {
  field: Field;
  values: readonly string[];
}

export function conditionsOf(selection: Selection): Condition[] {
  return ALL_FIELDS.flatMap((field) => {
    const wanted = selection[field];
    return wanted === undefined ? [] : [{ field, values: listOf(wanted) }];
  });
}

/** The index only proposes entries. This decides, from the entry itself. */
export function matcherOf(selection: Selection): (event: AuditEvent) => boolean {
  const since = selection.since === undefined ? -Infinity : Date.parse(selection.since);
  const until = selection.until === undefined ? Infinity : Date.parse(selection.until);
  const tests = conditionsOf(selection).map(({ field, values }) => ({ ...FIELDS[field], wanted: new Set(values) }));
  return (event: AuditEvent): boolean => {
    const time = Date.parse(event.time);
    if (time < since || time >= until) return false;
    return tests.every(({ valuesOf, wanted }) => listOf(valuesOf(event)).some((value) => wanted.has(value)));
  };
}

/** Whatever a value holds, its term is one line that fits an index row. */
export function termOf(field: Field, value: string): string {
  return FIELDS[field].code + value.slice(0, MAX_TERM_LENGTH).replace(CONTROL, " ").toWellFormed();
}

const BITS = Array.from({ length: 64 }, (_, bit) => BigInt.asIntN(64, 1n << BigInt(bit)));

/**
 * Each term of consecutive events of a tile, with a bit set for each event that has it.
 * Masks are signed, as `bigint` is in SQL.
 */
export function masksOf(fields: readonly Field[], events: readonly AuditEvent[], firstPlace = 0): Masks {
  const masks: Masks = new Map();
  for (const field of fields) {
    events.forEach((event, place) => {
      const bit = BITS[firstPlace + place] ?? 0n;
      for (const value of listOf(FIELDS[field].valuesOf(event))) {
        const term = termOf(field, value);
        const known = masks.get(term);
        masks.set(term, known === undefined ? bit : known | bit);
      }
    });
  }
  return masks;
}

/** The places in a tile whose bits are set. */
export function placesOf(mask: bigint): number[] {
  return BITS.flatMap((bit, place) => ((mask & bit) === 0n ? [] : [place]));
}

function listOf(values: string | readonly string[] | undefined): readonly string[] {
  return typeof values === "string" ? [values] : (values ?? []);
}
