import { StrongroomError } from "../contract/errors.ts";
import type { Page } from "../contract/fields.ts";

/** Makes a page from a query that asked for `limit + 1` rows. */
export function toPage<Row, Item>(
  rows: Row[],
  limit: number,
  cursorOf: (row: Row) => string | number,
  itemOf: (row: Row) => Item,
): Page<Item> {
  const last = rows.length > limit ? rows[limit - 1] : undefined;
  return { items: rows.slice(0, limit).map(itemOf), next_cursor: last === undefined ? null : String(cursorOf(last)) };
}

/** Checks a cursor against the shape that its list hands out: by default, a number. */
export function checkCursor(cursor: string, shape: RegExp = /^\d{1,15}$/): string {
  if (shape.test(cursor)) return cursor;
  throw new StrongroomError("invalid", "cursor: pass the next_cursor of an earlier page of this list.", {
    field: "cursor",
  });
}
